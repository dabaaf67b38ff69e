//! Rules as data: the built-in files under `rules/LANGUAGE/`, and users' files in the same format.

mod action_kind;
pub(crate) mod characters;
pub(crate) mod code_pattern;
mod compile;
pub mod context;
pub(crate) mod custom_names;
mod effect;
mod error;
pub(crate) mod examples;
mod file;
mod foreign;
mod format;
pub(crate) mod model;
pub(crate) mod name_pattern;
mod paths;
mod role;
pub(crate) mod selector;
mod text;
mod text_regex;
pub(crate) mod uses;

use std::sync::OnceLock;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

pub use self::error::RuleError;
pub use self::examples::{ExampleFailure, ExampleOutcome};
use self::file::RuleFile;
use self::model::Model;
use self::paths::Paths;
use self::text::TextRule;
use crate::{Category, Finding, Language, Severity};

static BUILTIN_DIRECTORY: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

const SHARED_DIRECTORY: &str = "shared";

/// One entry for each language; only the first of a family is used.
type PerFamily<T> = [OnceLock<T>; Language::ALL.len()];

/// The built-in rules, and any custom ones.
#[derive(Debug, Default)]
pub struct RuleSet {
    custom: Vec<RuleFile>,
    on_text: Vec<TextRule>,
    /// The files that each custom rule on code reports in, by its id.
    paths: rustc_hash::FxHashMap<String, Paths>,
    /// The built-in files that serve every language.
    shared: OnceLock<Vec<RuleFile>>,
    builtin: PerFamily<Vec<RuleFile>>,
    models: PerFamily<Model>,
}

/// A rule as the catalogue lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleInfo {
    pub id: String,
    /// Empty for a rule that applies to any text.
    pub languages: Vec<Language>,
    pub category: Category,
    pub severity: Severity,
    pub cwes: Vec<u32>,
    pub summary: String,
    /// Markdown: the risk, a bad example and the corrected one.
    pub help: String,
    /// Whether it came from a custom rule file.
    pub custom: bool,
}

impl RuleSet {
    /// The built-in rules. Cheap: a language's rules are read when first needed.
    pub fn builtin() -> Self {
        Self::default()
    }

    /// The built-in rules and those of the given `(path, text)` rule files.
    pub fn with_custom(files: &[(&str, &str)]) -> Result<Self, RuleError> {
        let mut rules = Self::default();
        for (path, text) in files {
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            rules.custom.push(RuleFile::parse(path, text.into(), true)?);
        }
        if !files.is_empty() {
            rules.check_ids()?;
        }
        for file in &rules.custom {
            for rule in &file.content.rule {
                if rule.is_on_text() {
                    rules.on_text.push(TextRule::compile(file, rule)?);
                } else {
                    let paths = Paths::compile(file, rule)?;
                    rules.paths.insert(rule.id.get_ref().clone(), paths);
                }
            }
        }
        for family in Language::ALL {
            if rules.custom.iter().any(|file| file.serves(family)) {
                let model = compile::compile(family, &rules.files_of(family), false)?;
                rules.models[family as usize] = model.into();
            }
        }
        Ok(rules)
    }

    /// Checks the built-in files as strictly as custom ones are checked when loaded.
    pub fn check(&self) -> Result<(), RuleError> {
        read_builtin(SHARED_DIRECTORY)?;
        for family in Language::ALL {
            read_builtin(family.name())?;
            compile::compile(family, &self.files_of(family), true)?;
        }
        self.check_ids()
    }

    /// Every rule, sorted by id.
    pub fn catalogue(&self) -> Vec<RuleInfo> {
        let mut catalogue: Vec<_> = self
            .rules()
            .map(|(file, rule)| file.describe(rule))
            .collect();
        catalogue.sort_by(|left, right| left.id.cmp(&right.id));
        catalogue
    }

    pub(crate) fn text_rule(&self, rule_id: &str) -> Option<&TextRule> {
        self.on_text.iter().find(|it| it.id() == rule_id)
    }

    /// What the rules on text find in one file, in the order of the text. Of more than 1,001
    /// findings the most severe are kept. No message quotes the text.
    pub fn match_text(&self, path: &str, text: &str) -> Vec<Finding> {
        text::find(&self.on_text, path, text)
    }

    /// Whether the finding is in a file that its rule applies to.
    pub(crate) fn admits(&self, finding: &Finding) -> bool {
        let paths = self.paths.get(&finding.rule_id);
        paths.is_none_or(|it| it.admit(&finding.location.path))
    }

    pub(crate) fn model(&self, language: Language) -> &Model {
        let family = language.family();
        self.models[family as usize].get_or_init(|| {
            compile::compile(family, &self.files_of(family), false)
                .unwrap_or_else(|error| panic!("a built-in rule file is broken: {error}"))
        })
    }

    /// Answers without reading the built-in rules, which use names and not code patterns.
    pub(crate) fn has_code_patterns(&self, language: Language) -> bool {
        self.custom
            .iter()
            .any(|file| file.serves(language.family()))
    }

    fn builtin_files(&self, family: Language) -> &[RuleFile] {
        self.builtin[family as usize].get_or_init(|| load_builtin(family.name()))
    }

    fn shared_files(&self) -> &[RuleFile] {
        self.shared.get_or_init(|| load_builtin(SHARED_DIRECTORY))
    }

    fn files_of(&self, family: Language) -> Vec<&RuleFile> {
        let custom = self.custom.iter().filter(|file| file.serves(family));
        self.builtin_files(family)
            .iter()
            .chain(self.shared_files())
            .chain(custom)
            .collect()
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = (&RuleFile, &format::Rule)> {
        let builtin = Language::ALL
            .into_iter()
            .flat_map(|it| self.builtin_files(it));
        let files = builtin.chain(self.shared_files()).chain(&self.custom);
        files.flat_map(|file| file.content.rule.iter().map(move |rule| (file, rule)))
    }

    fn check_ids(&self) -> Result<(), RuleError> {
        let mut seen = rustc_hash::FxHashSet::default();
        for (file, rule) in self.rules() {
            let id = rule.id.get_ref();
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
            let is_on_code = !rule.sink.is_empty() || !rule.patterns.is_empty();
            let fault = if !(1..=100).contains(&id.len()) || !id.chars().all(is_plain) {
                "an id is 1 to 100 letters, digits, `.`, `_` and `-`".to_owned()
            } else if !seen.insert(id) {
                format!("there is already a rule `{id}`")
            } else if file.custom && !is_on_code && !rule.is_on_text() {
                format!(
                    "`{id}` can match nothing: give it `patterns`, `regexes` or a `[[rule.sink]]`"
                )
            } else if is_on_code && rule.is_on_text() {
                format!("`{id}` has `regexes`, so it can have no `patterns` and no sink")
            } else if !rule.is_on_text() && (rule.group.is_some() || rule.entropy.is_some()) {
                format!("`{id}` has no `regexes`, so it can have no `group` and no `entropy`")
            } else if rule.is_on_text()
                && (rule.focus.is_some() || rule.r#where.len() + rule.where_not.len() > 0)
            {
                format!("`{id}` has `regexes`, so it has no metavariables: use `group` and `not`")
            } else {
                continue;
            };
            return Err(file.error(&rule.id, fault));
        }
        Ok(())
    }
}

fn load_builtin(directory: &str) -> Vec<RuleFile> {
    read_builtin(directory)
        .unwrap_or_else(|error| panic!("a built-in rule file is broken: {error}"))
}

fn read_builtin(directory: &str) -> Result<Vec<RuleFile>, RuleError> {
    let directory = BUILTIN_DIRECTORY.get_dir(directory);
    let files = directory.into_iter().flat_map(Dir::files).map(|file| {
        let text = String::from_utf8_lossy(file.contents());
        RuleFile::parse(&format!("rules/{}", file.path().display()), text, false)
    });
    files.collect()
}

impl RuleFile {
    /// The rule's catalogue entry. Its help ends with the first bad and the first good example.
    fn describe(&self, rule: &format::Rule) -> RuleInfo {
        let languages = match rule.is_on_text() {
            true => Vec::new(),
            false => self.content.languages.get_ref().clone(),
        };
        let language = languages.first().map_or("text", |it| it.name());
        let mut help = rule.help.trim().to_owned();
        for (title, examples) in [("Reported", &rule.bad), ("Repaired", &rule.good)] {
            if let Some(example) = examples.first() {
                let code = example.get_ref().trim_end();
                help.push_str(&format!("\n\n{title}:\n\n```{language}\n{code}\n```"));
            }
        }
        RuleInfo {
            id: rule.id.get_ref().clone(),
            languages,
            category: rule.category,
            severity: rule.severity,
            cwes: rule.cwes.clone(),
            summary: rule.summary.clone(),
            help: help.trim_start().to_owned(),
            custom: self.custom,
        }
    }
}
