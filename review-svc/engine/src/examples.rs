//! Tests a rule by reviewing each of its examples. It needs every step of a review, so it stands
//! above them all.

use std::time::{Duration, Instant};

use crate::rules::examples::tally;
use crate::{Budget, ExampleOutcome, Finding, Language, RuleSet, Template};

const PARSE_TIME: Duration = Duration::from_secs(30);

/// Inside an example, a line that starts so begins a file, and gives its path.
const FILE_HEADER: &str = "--- ";

impl RuleSet {
    /// Runs a rule's examples; `None` if there is no such rule.
    pub fn test(&self, rule_id: &str) -> Option<ExampleOutcome> {
        let (file, rule) = self
            .rules()
            .find(|(_, rule)| rule.id.get_ref() == rule_id)?;
        if let Some(on_text) = self.text_rule(rule_id) {
            return Some(on_text.test(file, rule));
        }
        let runner = ExampleRunner {
            rules: self,
            id: rule.id.get_ref(),
            languages: file.content.languages.get_ref(),
        };
        Some(tally(
            file,
            rule,
            |it| runner.expect_finding(it),
            |it| runner.expect_silence(it),
        ))
    }
}

struct ExampleRunner<'a> {
    rules: &'a RuleSet,
    id: &'a str,
    languages: &'a [Language],
}

impl ExampleRunner<'_> {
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
