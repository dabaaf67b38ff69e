//! Analyses the code that reviewed code runs from a string, in whatever language that is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::deeds::Deed;
use crate::ir::RUNS_AT_INSTALL;
use crate::solve::trace::Place;
use crate::solve::value::HOLE;
use crate::solve::{Solver, solve_within};
use crate::{Budget, Category, Finding, Language, RuleSet};

/// How many layers of code inside code are opened.
const MAXIMUM_LAYERS: u8 = 16;
/// How much code one file may run from strings, through all its layers.
const MAXIMUM_BYTES: usize = 8 << 20;
/// What the smallest script counts as, which bounds their number.
const SMALLEST_SCRIPT: usize = 256;
const PARSE_TIME: Duration = Duration::from_secs(60);

pub struct Script {
    language: Language,
    text: Arc<str>,
    place: Place,
    blamed: Place,
    /// What was decoded to make it, if anything was.
    decoded: Option<Arc<str>>,
}

/// What an analysis needs in order to start another.
pub struct Nesting<'a> {
    pub rules: &'a RuleSet,
    budget: Budget,
    layer: u8,
    bytes_left: usize,
}

impl<'a> Nesting<'a> {
    pub fn outermost(rules: &'a RuleSet, budget: Budget) -> Self {
        Self {
            rules,
            budget,
            layer: 0,
            bytes_left: MAXIMUM_BYTES,
        }
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.layer == 0
    }
}

impl Solver<'_> {
    pub(super) fn embed(
        &mut self,
        language: Language,
        text: Arc<str>,
        deed: &Deed,
        decoded: Option<Arc<str>>,
    ) {
        let is_empty = text
            .chars()
            .all(|it| it == HOLE || it == '\'' || it.is_whitespace());
        self.spend(text.len() / 4096);
        if !is_empty
            && self
                .malice
                .known_scripts
                .insert((deed.blamed, text.clone()))
        {
            self.malice.scripts.push(Script {
                language,
                text,
                place: deed.place,
                blamed: deed.blamed,
                decoded,
            });
        }
    }

    pub(super) fn examine_scripts(&mut self, nesting: &mut Nesting) {
        let mut allowances = FxHashMap::default();
        for script in std::mem::take(&mut self.malice.scripts) {
            let file = script.blamed.file;
            let allowance = allowances.entry(file).or_insert(nesting.bytes_left);
            let mut inner = Nesting {
                layer: nesting.layer + 1,
                bytes_left: *allowance,
                ..*nesting
            };
            let (findings, failure) = match self.examine(&script, &mut inner) {
                Ok(outcome) => outcome,
                Err(reason) => (Vec::new(), Some(reason)),
            };
            *allowance = inner.bytes_left;
            if !nesting.is_outermost() {
                nesting.bytes_left = inner.bytes_left;
            }
            if let Some(reason) = failure {
                self.malice.failures.entry(file).or_insert(reason);
            }
            for finding in findings
                .into_iter()
                .filter(|it| it.category == Category::Malicious)
            {
                self.note_inner(
                    finding,
                    (script.place, script.blamed),
                    script.decoded.clone(),
                );
            }
        }
    }

    /// A script's findings, and why they may not be all.
    fn examine(
        &self,
        script: &Script,
        nesting: &mut Nesting,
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
        let path = &self.program.files[script.blamed.file as usize].lowered.path;
        let opening = match script.language {
            Language::Php if !script.text.contains("<?") => "<?php ",
            _ => "",
        };
        let text = [opening, &script.text, "\n"].concat();
        let tree = crate::parse(script.language, path, &text, Instant::now() + PARSE_TIME)
            .map_err(|error| format!("in code that it runs from a string, {error}"))?;
        let mut lowered = crate::lower(script.language, path, &text, &tree, nesting.rules);
        if self.runs_at_install(script.blamed.file) {
            lowered
                .settings
                .push((RUNS_AT_INSTALL.into(), path.as_str().into()));
        }
        let mut solution = solve_within(&[&lowered], nesting.budget, nesting);
        let exhausted = (!solution.exhausted.is_empty())
            .then(|| "following code that it runs from a string took too many steps".to_owned());
        let failure = solution.failed.pop().map(|it| it.1);
        Ok((
            solution.findings,
            failure.or(lowered.incomplete).or(exhausted),
        ))
    }
}
