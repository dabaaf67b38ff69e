//! The rule catalogue, and custom rules.

use std::sync::{Arc, LazyLock};

use glovebox_common::identity::Caller;
use glovebox_engine::RuleSet;
pub use glovebox_engine::{ExampleOutcome, RuleError, RuleInfo};

use crate::config::Config;
use crate::worker::{Digest, Failure, Pool, Retention, Want, digest};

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

/// The text of custom rule files. Only workers ever interpret it.
#[derive(Clone, Debug, Default)]
pub struct RuleFiles {
    pub(crate) files: Arc<[(String, String)]>,
    /// `None` if there are no files.
    pub(crate) digest: Option<Digest>,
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
    /// Decodes `(path, content)` pairs, however an editor saved them.
    pub fn decode<'a>(
        files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Self, RuleError> {
        let decode = |(path, bytes): (&str, &[u8])| match glovebox_scan::source::decode_text(bytes)
        {
            Ok(text) => Ok((path.to_owned(), text)),
            Err(cause) => Err(RuleError {
                file: path.to_owned(),
                line: 1,
                message: cause.to_string(),
            }),
        };
        let files: Arc<[_]> = files.into_iter().map(decode).collect::<Result<_, _>>()?;
        let parts = files
            .iter()
            .flat_map(|(path, text)| [path.as_bytes(), text.as_bytes()]);
        let digest = (!files.is_empty()).then(|| digest(parts));
        Ok(Self { files, digest })
    }

    /// Checks the files in a worker, and gives their rules.
    pub(crate) async fn load(
        &self,
        pool: &Pool,
        caller: &Caller,
    ) -> Result<Vec<RuleInfo>, BadRules> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let mut worker = pool.lease(caller, Want::Any).await?;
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
        let mut places = self.files.iter().flat_map(|(path, text)| {
            let lines = (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.contains(id));
            lines.map(move |(number, _)| (path.clone(), number))
        });
        let (file, line) = places.next().unwrap_or_default();
        let message = format!("`{id}`: {message}");
        RuleError {
            file,
            line,
            message,
        }
    }
}

/// Lists and tests rules on this machine, in workers like those of a review.
pub struct Workbench {
    pool: Pool,
    files: RuleFiles,
    custom: Vec<RuleInfo>,
}

impl Workbench {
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
        let mut worker = self.pool.lease(&Caller::local(), Want::Any).await?;
        worker.test_rule(&self.files, rule_id).await
    }
}
