//! The rule catalogue, and custom rules.

use std::sync::LazyLock;

use glovebox_common::identity::Caller;
use glovebox_engine::RuleSet;
pub use glovebox_engine::{ExampleOutcome, RuleError, RuleInfo};

use crate::config::Config;
pub use crate::worker::RuleFiles;
use crate::worker::{Failure, Pool, Preference, Retention};

/// Every built-in rule, sorted by id.
pub fn builtin() -> &'static [RuleInfo] {
    static CATALOGUE: LazyLock<Vec<RuleInfo>> = LazyLock::new(|| {
        let mut rules = RuleSet::builtin().catalogue();
        rules.extend(glovebox_scan::rules::catalogue());
        rules.sort_by(|a, b| a.id.cmp(&b.id));
        rules
    });
    &CATALOGUE
}

/// Why custom rules cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BadRules {
    #[error(transparent)]
    Invalid(#[from] RuleError),
    #[error("the rules could not be loaded or run: {0}")]
    Worker(#[from] Failure),
}

impl RuleFiles {
    /// Checks the files in a worker, and gives their rules.
    pub(crate) async fn load(
        &self,
        pool: &Pool,
        caller: &Caller,
    ) -> Result<Vec<RuleInfo>, BadRules> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let mut worker = pool.lease(caller, Preference::Any).await?;
        let rules = worker.load_rules(self).await??;
        let is_taken = |id: &str| {
            let is_ours = ["secret.", "quality.", "malicious."]
                .iter()
                .any(|it| id.starts_with(it));
            is_ours && builtin().iter().any(|rule| rule.id == id)
        };
        match rules.iter().find(|rule| is_taken(&rule.id)) {
            Some(rule) => Err(self.fault(&rule.id, "a built-in rule has this id").into()),
            None => Ok(rules),
        }
    }

    /// An error at the place where a rule's id is written.
    fn fault(&self, id: &str, message: &str) -> RuleError {
        let mut mentions = self.files.iter().flat_map(|(path, text)| {
            let lines = (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.contains(id));
            lines.map(move |(number, _)| (path.clone(), number))
        });
        let (file, line) = mentions.next().unwrap_or_default();
        let message = format!("`{id}`: {message}");
        RuleError {
            file,
            line,
            message,
        }
    }
}

/// Lists and tests rules on this machine, in workers like those of a review.
pub struct RuleTester {
    pool: Pool,
    files: RuleFiles,
    custom: Vec<RuleInfo>,
}

impl RuleTester {
    pub async fn open(files: RuleFiles, config: &Config) -> Result<Self, BadRules> {
        let pool = Pool::new(&config.workers, Retention::OneReview);
        let custom = files.load(&pool, &Caller::local()).await?;
        Ok(Self {
            pool,
            files,
            custom,
        })
    }

    /// The built-in rules, and then the custom ones.
    pub fn catalogue(&self) -> impl Iterator<Item = &RuleInfo> {
        builtin().iter().chain(&self.custom)
    }

    /// Runs a rule's examples; `None` if it is not the kind of rule that has any.
    pub async fn test(&self, rule_id: &str) -> Result<Option<ExampleOutcome>, Failure> {
        let mut worker = self.pool.lease(&Caller::local(), Preference::Any).await?;
        worker.test_rule(&self.files, rule_id).await
    }
}
