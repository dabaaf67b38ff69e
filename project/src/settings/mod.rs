//! A project's settings: the `[review]` table of `glovebox.toml`.

mod table;

use globset::{Glob, GlobMatcher};
use glovebox_source::decode_text;
use glovebox_toml::Lookalike;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
pub use table::{Gates, Thresholds};
use toml::Spanned;

use crate::rating::{Confidence, Severity};
use crate::secrets::redact;

pub const MAX_SETTINGS_BYTES: usize = 256 << 10;
/// Path and rule patterns together.
pub const MAX_PATTERNS: usize = 2_000;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_DUPLICATE_LINES: u32 = 1_000;
const DEFAULT_RULES: &str = ".glovebox/rules";

#[derive(Clone, Debug)]
pub struct Settings {
    /// The table's body, as a request carries it.
    body: String,
    exclude: Gitignore,
    /// `None` if the file names none.
    rule_paths: Option<Vec<String>>,
    /// Each with the paths that it is limited to.
    disabled: Vec<(Option<Gitignore>, Vec<GlobMatcher>)>,
    pub min_severity: Severity,
    pub min_confidence: Confidence,
    pub allow_new_suppressions: bool,
    /// Whether other scanners' comments are honoured.
    pub foreign_suppressions: bool,
    /// The baseline file, relative to the project's root.
    pub baseline: Option<String>,
    pub gates: Gates,
    pub quality: Thresholds,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct SettingsError {
    pub line: Option<usize>,
    pub message: String,
}

impl Settings {
    /// Reads `glovebox.toml`, however an editor saved it.
    pub fn from_file(bytes: &[u8]) -> Result<Self, SettingsError> {
        let text = decode_text(bytes).map_err(SettingsError::without_line)?;
        let reader = Reader::new(&text)?;
        let mut settings = reader.compile(reader.parse::<table::File>()?.review)?;
        if let Some(body) = reader.parse::<toml::Table>()?.get("review") {
            settings.body = toml::to_string(body).map_err(SettingsError::without_line)?;
        }
        Ok(settings)
    }

    /// Reads a request's `config`: the table's body, with or without its `[review]` header.
    pub fn from_request(config: &str) -> Result<Self, SettingsError> {
        let text = decode_text(config.as_bytes()).map_err(SettingsError::without_line)?;
        let reader = Reader::new(&text)?;
        if reader.parse::<toml::Table>()?.contains_key("review") {
            return Self::from_file(text.as_bytes());
        }
        let mut settings = reader.compile(reader.parse()?)?;
        settings.body = text;
        Ok(settings)
    }

    /// What goes in a request's `config`.
    pub fn request_config(&self) -> &str {
        &self.body
    }

    pub fn is_excluded(&self, path: &str) -> bool {
        matches(&self.exclude, path)
    }

    /// The files and directories that hold custom rules, relative to the project's root.
    pub fn rule_paths(&self) -> impl Iterator<Item = &str> {
        let default = self.rule_paths.is_none().then_some(DEFAULT_RULES);
        self.named_rule_paths().chain(default)
    }

    /// Those that the settings name. Unlike the default, they are expected to hold rules.
    pub fn named_rule_paths(&self) -> impl Iterator<Item = &str> {
        self.rule_paths.iter().flatten().map(String::as_str)
    }

    pub fn is_disabled(&self, rule_id: &str, path: &str) -> bool {
        self.disabled.iter().any(|(paths, rules)| {
            rules.iter().any(|rule| rule.is_match(rule_id))
                && paths.as_ref().is_none_or(|paths| matches(paths, path))
        })
    }

    pub fn disables_rules(&self) -> bool {
        self.disabled.iter().any(|(_, rules)| !rules.is_empty())
    }

    /// The first pattern in a `disable` list that matches none of these rules.
    pub fn unknown_rule(&self, rule_ids: &[&str]) -> Option<&str> {
        let mut patterns = self.disabled.iter().flat_map(|(_, rules)| rules);
        let unknown = patterns.find(|pattern| !rule_ids.iter().any(|id| pattern.is_match(id)));
        unknown.map(|pattern| pattern.glob().glob())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            body: String::new(),
            exclude: Gitignore::empty(),
            rule_paths: None,
            disabled: Vec::new(),
            min_severity: Severity::Low,
            min_confidence: Confidence::Low,
            allow_new_suppressions: false,
            foreign_suppressions: false,
            baseline: None,
            gates: Gates::default(),
            quality: Thresholds::default(),
        }
    }
}

impl SettingsError {
    fn without_line(cause: impl ToString) -> Self {
        Self {
            line: None,
            message: cause.to_string(),
        }
    }
}

fn matches(patterns: &Gitignore, path: &str) -> bool {
    let path = path.trim_start_matches('/');
    !patterns.is_empty()
        && patterns
            .matched_path_or_any_parents(path, false)
            .is_ignore()
}

/// Holds the text, so that each error can name its line.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Result<Self, SettingsError> {
        if text.len() > MAX_SETTINGS_BYTES {
            return Err(SettingsError::without_line(format!(
                "larger than {MAX_SETTINGS_BYTES} bytes"
            )));
        }
        Ok(Self(text))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, SettingsError> {
        toml::from_str(self.0).map_err(|error| {
            let at = error.span().map(|span| span.start);
            match (Lookalike::blame(self.0, error.message(), at), at) {
                (Some(found), _) => SettingsError {
                    line: Some(found.line),
                    message: redact(&found.message()),
                },
                (None, Some(at)) => self.error_at(at, error.message()),
                (None, None) => SettingsError::without_line(error.message()),
            }
        })
    }

    fn compile(&self, table: table::Table) -> Result<Settings, SettingsError> {
        let in_overrides = table
            .overrides
            .iter()
            .map(|it| it.paths.len() + it.disable.len());
        if table.exclude.len() + table.disable.len() + in_overrides.sum::<usize>() > MAX_PATTERNS {
            return Err(SettingsError::without_line(format!(
                "more than {MAX_PATTERNS} patterns"
            )));
        }
        if table.quality.duplicate_lines.get() > MAX_DUPLICATE_LINES {
            return Err(SettingsError::without_line(format!(
                "quality.duplicate_lines is above {MAX_DUPLICATE_LINES}"
            )));
        }
        let mut disabled = vec![(None, self.rule_patterns(&table.disable)?)];
        for entry in &table.overrides {
            let paths = self.path_patterns(&entry.paths)?;
            disabled.push((Some(paths), self.rule_patterns(&entry.disable)?));
        }
        let defaults = Settings::default();
        Ok(Settings {
            body: String::new(),
            exclude: self.path_patterns(&table.exclude)?,
            rule_paths: (table.rules)
                .map(|paths| {
                    paths
                        .iter()
                        .map(|path| self.project_path("rules", path))
                        .collect()
                })
                .transpose()?,
            disabled,
            min_severity: table.min_severity.unwrap_or(defaults.min_severity),
            min_confidence: table.min_confidence.unwrap_or(defaults.min_confidence),
            allow_new_suppressions: table.allow_new_suppressions,
            foreign_suppressions: table.foreign_suppressions,
            baseline: (table.baseline)
                .map(|path| self.project_path("baseline", &path))
                .transpose()?,
            gates: table.gates,
            quality: table.quality,
        })
    }

    fn path_patterns(&self, patterns: &[Spanned<String>]) -> Result<Gitignore, SettingsError> {
        let mut builder = GitignoreBuilder::new("");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            let text = self.within_limit(pattern)?;
            // `./vendor` is what a shell completes; to git it would match nothing.
            let text = text
                .strip_prefix('.')
                .filter(|it| it.starts_with('/'))
                .unwrap_or(text);
            let added = builder.add_line(None, text);
            added.map_err(|error| self.error_at(pattern.span().start, error))?;
        }
        builder.build().map_err(SettingsError::without_line)
    }

    fn rule_patterns(
        &self,
        patterns: &[Spanned<String>],
    ) -> Result<Vec<GlobMatcher>, SettingsError> {
        let compile = |pattern: &Spanned<String>| {
            let text = self.within_limit(pattern)?;
            let at = pattern.span().start;
            if text.contains(['{', '[', '\\']) {
                return Err(self.error_at(at, "a rule is named by its id, with `*` for any text"));
            }
            let glob = Glob::new(text).map_err(|error| self.error_at(at, error))?;
            Ok(glob.compile_matcher())
        };
        patterns.iter().map(compile).collect()
    }

    fn project_path(&self, key: &str, path: &Spanned<String>) -> Result<String, SettingsError> {
        let text = self.within_limit(path)?;
        let names: Vec<&str> = text
            .split(['/', '\\'])
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        if text.starts_with('/') || names.is_empty() || names.contains(&"..") {
            let message = format!("`{key}` takes a path inside the project");
            return Err(self.error_at(path.span().start, message));
        }
        Ok(names.join("/"))
    }

    fn within_limit<'b>(&self, text: &'b Spanned<String>) -> Result<&'b str, SettingsError> {
        if text.get_ref().len() > MAX_PATTERN_BYTES {
            let message = format!("longer than {MAX_PATTERN_BYTES} bytes");
            return Err(self.error_at(text.span().start, message));
        }
        Ok(text.get_ref())
    }

    fn error_at(&self, offset: usize, cause: impl ToString) -> SettingsError {
        let before = self.0.bytes().take(offset);
        SettingsError {
            line: Some(before.filter(|byte| *byte == b'\n').count() + 1),
            message: redact(&cause.to_string()),
        }
    }
}
