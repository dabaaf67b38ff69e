//! Reports the attacks that were detected.

use std::sync::Arc;

use crate::ir::{FunctionKind, RUNS_AT_INSTALL};
use crate::rules::model::Indicator;
use crate::solve::domain::{
    Action, AttackReport, CodeLocation, EmbeddedScript, HOLE, Origin, Taint,
};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;
use crate::{Language, Span};

/// A flow between files is ignored if it has more steps than this.
const MAXIMUM_STEPS_ACROSS_FILES: usize = 16;

/// The attacks that the analysis detects itself, each with a built-in rule. An indicator names its
/// own rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attack {
    DecodedExecution,
    DownloadedExecution,
    Exfiltration,
    ReverseShell,
    Destruction,
    ForkBomb,
    HiddenName,
}

impl Attack {
    fn rule_id(self) -> &'static str {
        match self {
            Self::DecodedExecution => "malicious.decoded-execution",
            Self::DownloadedExecution => "malicious.downloaded-execution",
            Self::Exfiltration => "malicious.exfiltration",
            Self::ReverseShell => "malicious.reverse-shell",
            Self::Destruction => "malicious.destruction",
            Self::ForkBomb => "malicious.fork-bomb",
            Self::HiddenName => "malicious.hidden-name",
        }
    }
}

impl Interpreter<'_, '_> {
    /// Reports that suspicious data reaches an action.
    pub(super) fn report_attack_flow(
        &mut self,
        attack: Attack,
        action: &Action,
        taint: Taint,
        decoded: Option<Arc<str>>,
    ) {
        let Origin::Source(source) = taint.origin else {
            return;
        };
        if decoded.is_none() && self.is_implausible(&taint) {
            return;
        }
        let data = &self.model.sources[source as usize].label;
        let says = match self.names.spell(action.name) {
            name if name.is_empty() || name.starts_with('<') => format!("{data} arrives here"),
            name => format!("{data} reaches `{name}`"),
        };
        if let Some(report) = self.attack_report(
            self.model.rule_named(attack.rule_id()),
            action.location,
            &says,
        ) {
            self.diagnostics.attacks.push(AttackReport {
                taint: Some(taint),
                decoded,
                ..report
            });
        }
    }

    /// Whether the flow is long and crosses files. In a large program, most such flows are false.
    fn is_implausible(&self, taint: &Taint) -> bool {
        let steps = self.traces.steps(taint.trace);
        steps.len() > MAXIMUM_STEPS_ACROSS_FILES
            && steps.iter().any(|step| step.0.file != steps[0].0.file)
    }

    pub(super) fn report_indicator(&mut self, indicator: &Indicator, action: &Action) {
        if indicator.is_expected_in(
            &self
                .program
                .numbered_file(action.reported_at.file)
                .lowered
                .path,
        ) {
            return;
        }
        let mut hidden_origin = action
            .targets
            .iter()
            .filter(|it| self.hidden_origin(it).is_some());
        let decoded = hidden_origin.find_map(|it| it.text().cloned());
        if let Some(report) = self.attack_report(indicator.rule, action.location, &indicator.says) {
            self.diagnostics.attacks.push(AttackReport {
                location: action.reported_at,
                decoded,
                ..report
            });
        }
    }

    pub(super) fn report_attack(&mut self, attack: Attack, location: CodeLocation, says: &str) {
        let report = self.attack_report(self.model.rule_named(attack.rule_id()), location, says);
        self.diagnostics.attacks.extend(report);
    }

    fn attack_report(
        &self,
        rule: Option<usize>,
        location: CodeLocation,
        says: &str,
    ) -> Option<AttackReport> {
        Some(AttackReport {
            rule: rule?,
            location,
            action_location: location,
            message: format!("{}: {says}", self.model.rules[rule?].message),
            taint: None,
            decoded: None,
        })
    }

    /// Notes code that is run from a string.
    pub(super) fn add_embedded_script(
        &mut self,
        language: Language,
        text: Arc<str>,
        action: &Action,
        decoded: Option<Arc<str>>,
    ) {
        let is_empty = text
            .chars()
            .all(|it| it == HOLE || it == '\'' || it.is_whitespace());
        self.spend(text.len() / 4096);
        if !is_empty
            && self
                .malicious
                .known_scripts
                .insert((action.reported_at, text.clone()))
        {
            let (location, reported_at) = (action.location, action.reported_at);
            self.diagnostics.scripts.push(EmbeddedScript {
                language,
                text,
                location,
                reported_at,
                decoded,
            });
        }
    }

    pub(super) fn runs_at_install(&self, file: u32) -> bool {
        let path = &self.program.numbered_file(file).lowered.path;
        WORDS.runs_at_install(path, self.program.setting(RUNS_AT_INSTALL))
    }

    /// Runs the checks that need the whole function to have been analysed.
    pub(in crate::solve::transfer) fn finish_malicious_checks(&mut self) {
        self.check_started_files();
        self.check_shells();
        if self.frame.function.kind == FunctionKind::TopLevel {
            self.check_obfuscated_names();
        }
    }

    /// Reports a reverse shell: a shell without a command, in a function that opens a connection.
    fn check_shells(&mut self) {
        for (routine, location) in std::mem::take(&mut self.malicious.shells) {
            let mut enclosing = self.program.enclosing(routine);
            if enclosing.any(|it| self.has_flag(Store::Connects(it))) {
                let says = "a shell with no command is started beside a connection";
                self.report_attack(Attack::ReverseShell, location, says);
            }
        }
    }

    /// JavaScript obfuscators rename everything to `_0x` and a few hexadecimal digits.
    fn check_obfuscated_names(&mut self) {
        const OBFUSCATED_NAMES: usize = 10;
        let is_mangled = |name: &str| {
            let digits = name.split_once("_0x").map_or("", |it| it.1);
            (4..=8).contains(&digits.len()) && digits.chars().all(|it| it.is_ascii_hexdigit())
        };
        let lowered = self.frame.file.lowered;
        let variables = lowered.functions.iter().flat_map(|function| {
            let names = function
                .variables
                .iter()
                .map(|it| lowered.identifier(it.name));
            names
                .filter(|it| is_mangled(it))
                .map(|_| function.span.start)
        });
        let starts: Vec<_> = variables.take(OBFUSCATED_NAMES).collect();
        if starts.len() == OBFUSCATED_NAMES {
            let location = self.location(Span {
                start: starts[0],
                end: starts[0],
            });
            let says = "an obfuscator has replaced the names in this file";
            self.report_attack(Attack::HiddenName, location, says);
        }
    }
}
