//! Runs a rule's examples.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{RuleFile, RuleSet, format};
use crate::{Budget, Finding, Language, Template};

const PARSE_TIME: Duration = Duration::from_secs(30);

/// Inside an example, a line that starts so begins a file, and gives its path.
const FILE_HEADER: &str = "--- ";

/// The result of running one rule's examples.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExampleOutcome {
    pub rule_id: String,
    pub passed: u32,
    pub failures: Vec<ExampleFailure>,
}

/// An example that did not behave as its rule says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ExampleFailure {
    /// The rule file, and the example's line in it.
    pub file: String,
    pub line: u32,
    /// Starts with "missed finding", "false alarm", "bad fix" or "syntax error".
    pub message: String,
}

pub fn run(rules: &RuleSet, file: &RuleFile, rule: &format::Rule) -> ExampleOutcome {
    let trial = Trial {
        rules,
        id: rule.id.get_ref(),
        languages: file.content.languages.get_ref(),
    };
    tally(
        file,
        rule,
        |it| trial.expect_finding(it),
        |it| trial.expect_silence(it),
    )
}

/// Tries each of the rule's bad and good examples, and gives a failure its line.
pub(super) fn tally(
    file: &RuleFile,
    rule: &format::Rule,
    try_bad: impl Fn(&str) -> Result<(), String>,
    try_good: impl Fn(&str) -> Result<(), String>,
) -> ExampleOutcome {
    let bad = rule.bad.iter().map(|it| (it, try_bad(it.get_ref())));
    let good = rule.good.iter().map(|it| (it, try_good(it.get_ref())));
    let mut outcome = ExampleOutcome {
        rule_id: rule.id.get_ref().clone(),
        passed: 0,
        failures: Vec::new(),
    };
    for (example, result) in bad.chain(good) {
        match result {
            Ok(()) => outcome.passed += 1,
            Err(message) => outcome.failures.push(ExampleFailure {
                file: file.path.clone(),
                line: super::line_at(&file.text, example.span().start),
                message,
            }),
        }
    }
    outcome
}

struct Trial<'a> {
    rules: &'a RuleSet,
    id: &'a str,
    languages: &'a [Language],
}

impl Trial<'_> {
    fn expect_finding(&self, example: &str) -> Result<(), String> {
        let mut files = self.split(example);
        let findings = self.review(&files)?;
        if findings.is_empty() {
            return Err(format!(
                "missed finding: {} is silent on this bad example",
                self.id
            ));
        }
        if findings.iter().any(|finding| finding.fix.is_empty()) {
            return Ok(());
        }
        // Fixes may share an edit, such as an import.
        let mut edits: Vec<_> = findings.iter().flat_map(|finding| &finding.fix).collect();
        edits.sort_by_key(|edit| (&edit.location, &edit.replacement));
        edits.dedup();
        for edit in edits.into_iter().rev() {
            for (_, text) in files.iter_mut().filter(|file| file.0 == edit.location.path) {
                text.replace_range(edit.location.span.range(), &edit.replacement);
            }
        }
        match self.review(&files) {
            Ok(left) if left.is_empty() => Ok(()),
            _ => Err("bad fix: the fixed example is broken or still reported".into()),
        }
    }

    fn expect_silence(&self, example: &str) -> Result<(), String> {
        let files = self.split(example);
        let Some(finding) = self.review(&files)?.into_iter().next() else {
            return Ok(());
        };
        let file = files.iter().find(|file| file.0 == finding.location.path);
        let code = file.and_then(|file| file.1.get(finding.location.span.range()));
        Err(format!(
            "false alarm: {} reports `{}`",
            self.id,
            code.unwrap_or_default()
        ))
    }

    fn split(&self, example: &str) -> Vec<(String, String)> {
        let path = format!("example.{}", self.languages[0].extension());
        let mut files = Vec::new();
        let mut current = (path, String::new());
        for line in example.split_inclusive('\n') {
            match line.strip_prefix(FILE_HEADER) {
                Some(path) => {
                    files.push(std::mem::replace(
                        &mut current,
                        (path.trim().into(), "".into()),
                    ));
                }
                None => current.1.push_str(line),
            }
        }
        files.push(current);
        files.retain(|file| !file.1.is_empty());
        files
    }

    fn review(&self, files: &[(String, String)]) -> Result<Vec<Finding>, String> {
        let mut lowered = Vec::new();
        for (path, text) in files {
            let deadline = Instant::now() + PARSE_TIME;
            if crate::is_auxiliary(path) {
                lowered.push(crate::lower_auxiliary(path, text, self.rules, deadline));
                continue;
            }
            if let Some(template) = Template::read(path, text) {
                let read = template.lower_with_scripts(path, self.rules, deadline).ok();
                let read = read.filter(|it| it.fault.is_none());
                lowered.extend(read.ok_or_else(|| format!("syntax error in {path}"))?.files);
                if !Template::is_inside_code(path) {
                    continue;
                }
            }
            let extension = path
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .replace("sx", "s");
            let by_extension = Language::ALL
                .into_iter()
                .find(|it| it.extension() == extension);
            let language = by_extension.unwrap_or(self.languages[0]);
            let tree = crate::parse(language, path, text, deadline).ok();
            let tree = tree.filter(|tree| !tree.root_node().has_error());
            let tree = tree.ok_or_else(|| format!("syntax error in {path}"))?;
            lowered.push(crate::lower(language, path, text, &tree, self.rules));
        }
        let lowered: Vec<_> = lowered.iter().collect();
        let mut findings = crate::solve(&lowered, self.rules, Budget::default()).findings;
        findings.retain(|finding| finding.rule_id == self.id);
        Ok(findings)
    }
}
