//! Reports the attacks that were detected.

use std::sync::Arc;

use crate::ir::{FunctionKind, RUNS_AT_INSTALL};
use crate::rules::model::Sign;
use crate::solve::domain::{Deed, HOLE, Note, Origin, Place, Script, Taint};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared::Store;
use crate::{Language, Span};

/// A flow between files is ignored if it has more steps than this.
const LONGEST_WAY: usize = 16;

/// The attacks that the analysis detects itself, each with a built-in rule. An indicator names its
/// own rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offence {
    DecodedExecution,
    DownloadedExecution,
    Exfiltration,
    ReverseShell,
    Destruction,
    ForkBomb,
    HiddenName,
}

impl Offence {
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
    pub(super) fn note_flow(
        &mut self,
        offence: Offence,
        deed: &Deed,
        taint: Taint,
        decoded: Option<Arc<str>>,
    ) {
        let Origin::Source(source) = taint.origin else {
            return;
        };
        if decoded.is_none() && self.is_far_fetched(&taint) {
            return;
        }
        let data = &self.model.sources[source as usize].label;
        let says = match self.names.spell(deed.name) {
            name if name.is_empty() || name.starts_with('<') => format!("{data} arrives here"),
            name => format!("{data} reaches `{name}`"),
        };
        if let Some(note) =
            self.bare_note(self.model.rule_named(offence.rule_id()), deed.place, &says)
        {
            self.remarks.notes.push(Note {
                taint: Some(taint),
                decoded,
                ..note
            });
        }
    }

    /// Whether the flow is long and crosses files. In a large program, most such flows are false.
    fn is_far_fetched(&self, taint: &Taint) -> bool {
        let steps = self.traces.steps(taint.trace);
        steps.len() > LONGEST_WAY && steps.iter().any(|step| step.0.file != steps[0].0.file)
    }

    pub(super) fn note_sign(&mut self, sign: &Sign, deed: &Deed) {
        if sign.is_expected_in(&self.program.numbered_file(deed.blamed.file).lowered.path) {
            return;
        }
        let mut concealed = deed
            .targets
            .iter()
            .filter(|it| self.concealed(it).is_some());
        let decoded = concealed.find_map(|it| it.text().cloned());
        if let Some(note) = self.bare_note(sign.rule, deed.place, &sign.says) {
            self.remarks.notes.push(Note {
                place: deed.blamed,
                decoded,
                ..note
            });
        }
    }

    pub(super) fn note_conduct(&mut self, offence: Offence, place: Place, says: &str) {
        let note = self.bare_note(self.model.rule_named(offence.rule_id()), place, says);
        self.remarks.notes.extend(note);
    }

    fn bare_note(&self, rule: Option<usize>, place: Place, says: &str) -> Option<Note> {
        Some(Note {
            rule: rule?,
            place,
            action: place,
            message: format!("{}: {says}", self.model.rules[rule?].message),
            taint: None,
            decoded: None,
        })
    }

    /// Notes code that is run from a string.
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
                .conduct
                .known_scripts
                .insert((deed.blamed, text.clone()))
        {
            let (place, blamed) = (deed.place, deed.blamed);
            self.remarks.scripts.push(Script {
                language,
                text,
                place,
                blamed,
                decoded,
            });
        }
    }

    pub(super) fn runs_at_install(&self, file: u32) -> bool {
        let path = &self.program.numbered_file(file).lowered.path;
        WORDS.runs_at_install(path, self.program.setting(RUNS_AT_INSTALL))
    }

    /// Runs the checks that need the whole function to have been analysed.
    pub(in crate::solve::transfer) fn conclude_conduct(&mut self) {
        self.judge_started_files();
        self.judge_shells();
        if self.frame.function.kind == FunctionKind::TopLevel {
            self.judge_names();
        }
    }

    /// Reports a reverse shell: a shell without a command, in a function that opens a connection.
    fn judge_shells(&mut self) {
        for (routine, place) in std::mem::take(&mut self.conduct.shells) {
            let mut enclosing = self.program.enclosing(routine);
            if enclosing.any(|it| self.is_raised(Store::Connects(it))) {
                let says = "a shell with no command is started beside a connection";
                self.note_conduct(Offence::ReverseShell, place, says);
            }
        }
    }

    /// JavaScript obfuscators rename everything to `_0x` and a few hexadecimal digits.
    fn judge_names(&mut self) {
        const TELLING_COUNT: usize = 10;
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
        let starts: Vec<_> = variables.take(TELLING_COUNT).collect();
        if starts.len() == TELLING_COUNT {
            let place = self.place(Span {
                start: starts[0],
                end: starts[0],
            });
            let says = "an obfuscator has replaced the names in this file";
            self.note_conduct(Offence::HiddenName, place, says);
        }
    }
}
