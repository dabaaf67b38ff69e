//! Findings of malicious code.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::reporter::Reporter;
use super::wording::plain_finding;
use crate::ir::RUNS_AT_INSTALL;
use crate::solve::domain::taint::ASSUMED;
use crate::solve::domain::{Note, Script};
use crate::solve::index::Settings;
use crate::solve::models::vocabulary::WORDS;
use crate::{Category, Confidence, Finding, Severity, Solution, Span};

/// A finding keeps this much of what was decoded.
const MAXIMUM_SHOWN_BYTES: usize = 8192;

/// By rule, file and span.
type Notes = BTreeMap<(usize, u32, Span), Note>;

impl Reporter<'_> {
    /// Adds the findings of malicious code. `inner` holds those in code that is run from strings,
    /// which are reported where the string is run.
    pub(super) fn add_conduct(
        &self,
        found: Vec<Note>,
        inner: Vec<(Script, Vec<Finding>)>,
        solution: &mut Solution,
    ) {
        let mut notes = Notes::new();
        found.into_iter().for_each(|it| keep(&mut notes, it));
        for (script, findings) in inner {
            findings
                .into_iter()
                .for_each(|it| self.keep_inner(&mut notes, &script, it));
        }
        for (&(rule, file, span), note) in &notes {
            // If the action is reported in the function itself, do not also report its callers.
            let action = (rule, note.action.file, note.action.span);
            if action == (rule, file, span) || !notes.contains_key(&action) {
                solution.findings.push(self.malicious_finding(note));
            }
        }
    }

    fn keep_inner(&self, notes: &mut Notes, script: &Script, finding: Finding) {
        let Some(rule) = self.model.rule_named(&finding.rule_id) else {
            return;
        };
        let innermost = finding.decoded.map(Arc::from);
        let known = notes.get_mut(&(rule, script.place.file, script.place.span));
        if let Some(known) = known.filter(|it| it.taint.is_some() && script.decoded.is_some()) {
            known.decoded = innermost.or(known.decoded.take());
            return;
        }
        let note = Note {
            rule,
            place: script.blamed,
            action: script.place,
            message: finding.message,
            taint: None,
            decoded: innermost.or(script.decoded.clone()),
        };
        keep(notes, note);
    }

    fn malicious_finding(&self, note: &Note) -> Finding {
        let mut finding = plain_finding(&self.model.rules[note.rule], self.location(note.place));
        finding.message.clone_from(&note.message);
        let shown = |it: &str| it[..it.floor_char_boundary(MAXIMUM_SHOWN_BYTES)].to_owned();
        finding.decoded = note.decoded.as_deref().map(shown);
        if let Some(taint) = &note.taint {
            if taint.flags & ASSUMED != 0 && note.decoded.is_none() {
                finding.confidence = Confidence::Medium;
            }
            finding.trace = self.trace(taint, note.place);
            finding
                .trace
                .push(self.step(note.place, "is used here".to_owned()));
        }
        finding
    }
}

/// Makes malicious code critical if it runs at installation, where nobody has to call it.
pub fn stress_installation(findings: &mut [Finding], settings: &Settings) {
    let named = settings.get(RUNS_AT_INSTALL);
    for finding in findings {
        if finding.category == Category::Malicious
            && WORDS.runs_at_install(&finding.location.path, named)
        {
            finding.severity = Severity::Critical;
            finding.message += ", when the package is installed or built";
        }
    }
}

/// Of two reports at one location, keeps the one with decoded text, and then the one with fewer
/// guesses.
fn keep(notes: &mut Notes, note: Note) {
    let rank = |it: &Note| {
        (
            it.decoded.is_none(),
            it.taint.map(|it| it.doubt()).unwrap_or_default(),
        )
    };
    let key = (note.rule, note.place.file, note.place.span);
    if notes
        .get(&key)
        .is_none_or(|known| rank(&note) < rank(known))
    {
        notes.insert(key, note);
    }
}
