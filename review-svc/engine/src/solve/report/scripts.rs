//! Analyses the code that reviewed code runs from a string, in whatever language that is.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::reporter::Reporter;
use crate::ir::RUNS_AT_INSTALL;
use crate::solve::domain::EmbeddedScript;
use crate::solve::models::vocabulary::WORDS;
use crate::{Budget, Category, Finding, Language, LoweredFile, RuleSet, Solution};

/// How many levels of code inside strings are analysed.
const MAXIMUM_LAYERS: u8 = 16;
/// How much code one file may run from strings, through all its layers.
const MAXIMUM_BYTES: usize = 8 << 20;
/// Each script counts as at least this many bytes, which bounds the number of scripts.
const SMALLEST_SCRIPT: usize = 256;
const PARSE_TIME: Duration = Duration::from_secs(60);

type Solve = fn(&[&LoweredFile], &mut NestedAnalysis) -> Solution;

/// What an analysis needs to start a nested analysis of embedded code.
pub struct NestedAnalysis<'a> {
    pub rules: &'a RuleSet,
    pub budget: Budget,
    solve: Solve,
    layer: u8,
    bytes_left: usize,
}

impl<'a> NestedAnalysis<'a> {
    pub fn outermost(rules: &'a RuleSet, budget: Budget, solve: Solve) -> Self {
        Self {
            rules,
            budget,
            solve,
            layer: 0,
            bytes_left: MAXIMUM_BYTES,
        }
    }

    pub fn is_outermost(&self) -> bool {
        self.layer == 0
    }
}

impl Reporter<'_> {
    /// The malicious-code findings in each script. A file whose scripts exceed a limit is added to
    /// `failures`.
    pub(super) fn examine_scripts(
        &self,
        mut scripts: Vec<EmbeddedScript>,
        nesting: &mut NestedAnalysis,
        failures: &mut BTreeMap<u32, String>,
    ) -> Vec<(EmbeddedScript, Vec<Finding>)> {
        let (mut allowances, mut seen, mut examined) =
            (FxHashMap::default(), FxHashSet::default(), Vec::new());
        scripts.retain(|it| seen.insert((it.reported_at, it.text.clone())));
        for script in scripts {
            let file = script.reported_at.file;
            let allowance = allowances.entry(file).or_insert(nesting.bytes_left);
            let mut inner = NestedAnalysis {
                layer: nesting.layer + 1,
                bytes_left: *allowance,
                ..*nesting
            };
            let (mut findings, failure) = match self.examine(&script, &mut inner) {
                Ok(outcome) => outcome,
                Err(reason) => (Vec::new(), Some(reason)),
            };
            *allowance = inner.bytes_left;
            if !nesting.is_outermost() {
                nesting.bytes_left = inner.bytes_left;
            }
            if let Some(reason) = failure {
                failures.entry(file).or_insert(reason);
            }
            findings.retain(|it| it.category == Category::Malicious);
            examined.push((script, findings));
        }
        examined
    }

    /// A script's findings, and the reason if they may be incomplete.
    fn examine(
        &self,
        script: &EmbeddedScript,
        nesting: &mut NestedAnalysis,
    ) -> Result<(Vec<Finding>, Option<String>), String> {
        if nesting.layer > MAXIMUM_LAYERS {
            return Err(format!(
                "it runs code from strings more than {MAXIMUM_LAYERS} layers deep"
            ));
        }
        nesting.bytes_left = (nesting.bytes_left)
            .checked_sub(script.text.len().max(SMALLEST_SCRIPT))
            .ok_or_else(|| {
                format!(
                    "it runs more than {} MiB of code from strings",
                    MAXIMUM_BYTES >> 20
                )
            })?;
        let path = &self.index.files[script.reported_at.file as usize]
            .lowered
            .path;
        let opening = match script.language {
            Language::Php if !script.text.contains("<?") => "<?php ",
            _ => "",
        };
        let text = [opening, &script.text, "\n"].concat();
        let tree = crate::parse(script.language, path, &text, Instant::now() + PARSE_TIME)
            .map_err(|error| format!("in code that it runs from a string, {error}"))?;
        let mut lowered = crate::lower(script.language, path, &text, &tree, nesting.rules);
        if WORDS.runs_at_install(path, self.index.settings.get(RUNS_AT_INSTALL)) {
            lowered
                .settings
                .push((RUNS_AT_INSTALL.into(), path.as_str().into()));
        }
        let mut solution = (nesting.solve)(&[&lowered], nesting);
        let exhausted = (!solution.exhausted.is_empty())
            .then(|| "following code that it runs from a string took too many steps".to_owned());
        let failure = solution.failed.pop().map(|it| it.1);
        Ok((
            solution.findings,
            failure.or(lowered.incomplete).or(exhausted),
        ))
    }
}
