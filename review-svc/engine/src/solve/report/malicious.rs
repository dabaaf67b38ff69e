//! Findings of malicious code.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::messages::plain_finding;
use super::reporter::Reporter;
use crate::ir::RUNS_AT_INSTALL;
use crate::solve::domain::taint::ASSUMED;
use crate::solve::domain::{AttackReport, EmbeddedScript};
use crate::solve::index::Settings;
use crate::solve::models::vocabulary::WORDS;
use crate::{Category, Confidence, Finding, Severity, Solution, Span};

/// A finding keeps this much of what was decoded.
const MAXIMUM_SHOWN_BYTES: usize = 8192;

/// By rule, file and span.
type AttackReports = BTreeMap<(usize, u32, Span), AttackReport>;

impl Reporter<'_> {
    /// Adds the findings of malicious code. `inner` holds those in code that is run from strings,
    /// which are reported where the string is run.
    pub(super) fn add_malicious(
        &self,
        found: Vec<AttackReport>,
        inner: Vec<(EmbeddedScript, Vec<Finding>)>,
        solution: &mut Solution,
    ) {
        let mut attacks = AttackReports::new();
        found.into_iter().for_each(|it| keep(&mut attacks, it));
        for (script, findings) in inner {
            findings
                .into_iter()
                .for_each(|it| self.keep_inner(&mut attacks, &script, it));
        }
        for (&(rule, file, span), report) in &attacks {
            // If the action is reported in the function itself, do not also report its callers.
            let action = (
                rule,
                report.action_location.file,
                report.action_location.span,
            );
            if action == (rule, file, span) || !attacks.contains_key(&action) {
                solution.findings.push(self.malicious_finding(report));
            }
        }
    }

    fn keep_inner(&self, attacks: &mut AttackReports, script: &EmbeddedScript, finding: Finding) {
        let Some(rule) = self.model.rule_named(&finding.rule_id) else {
            return;
        };
        let innermost = finding.decoded.map(Arc::from);
        let known = attacks.get_mut(&(rule, script.location.file, script.location.span));
        if let Some(known) = known.filter(|it| it.taint.is_some() && script.decoded.is_some()) {
            known.decoded = innermost.or(known.decoded.take());
            return;
        }
        let report = AttackReport {
            rule,
            location: script.reported_at,
            action_location: script.location,
            message: finding.message,
            taint: None,
            decoded: innermost.or(script.decoded.clone()),
        };
        keep(attacks, report);
    }

    fn malicious_finding(&self, report: &AttackReport) -> Finding {
        let mut finding = plain_finding(
            &self.model.rules[report.rule],
            self.finding_location(report.location),
        );
        finding.message.clone_from(&report.message);
        let shown = |it: &str| it[..it.floor_char_boundary(MAXIMUM_SHOWN_BYTES)].to_owned();
        finding.decoded = report.decoded.as_deref().map(shown);
        if let Some(taint) = &report.taint {
            if taint.flags & ASSUMED != 0 && report.decoded.is_none() {
                finding.confidence = Confidence::Medium;
            }
            finding.trace = self.trace(taint, report.location);
            finding
                .trace
                .push(self.step(report.location, "is used here".to_owned()));
        }
        finding
    }
}

/// Makes malicious code critical if it runs at installation, where nobody has to call it.
pub fn escalate_install_scripts(findings: &mut [Finding], settings: &Settings) {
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
fn keep(attacks: &mut AttackReports, report: AttackReport) {
    let rank = |it: &AttackReport| {
        (
            it.decoded.is_none(),
            it.taint.map(|it| it.uncertainty()).unwrap_or_default(),
        )
    };
    let key = (report.rule, report.location.file, report.location.span);
    if attacks
        .get(&key)
        .is_none_or(|known| rank(&report) < rank(known))
    {
        attacks.insert(key, report);
    }
}
