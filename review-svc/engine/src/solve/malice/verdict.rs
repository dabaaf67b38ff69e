//! From what was noted of the code's conduct to findings.

use std::sync::Arc;

use super::Nesting;
use super::deeds::Deed;
use crate::ir::RUNS_AT_INSTALL;
use crate::rules::conduct::Sign;
use crate::solve::report::plain_finding;
use crate::solve::taint::{GUESSED, Origin, Taint};
use crate::solve::trace::Place;
use crate::solve::{Solution, Solver};
use crate::{Category, Confidence, Finding, Severity, Span, Step};

/// A finding keeps this much of what was decoded.
const MAXIMUM_SHOWN_BYTES: usize = 8192;

/// The most steps by which data is followed into another file.
const LONGEST_WAY: usize = 16;

/// Files that a package manager runs, by their names in lower case.
const INSTALL_FILES: [&str; 5] = [
    "setup.py",
    "build.rs",
    "extconf.rb",
    "hatch_build.py",
    "pdm_build.py",
];

/// The rules that the judgement reports by itself. Signs name theirs.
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

pub struct Note {
    /// Where the action is, which a caller's note shares with its callee's.
    action: Place,
    message: String,
    taint: Option<Taint>,
    decoded: Option<Arc<str>>,
}

impl Solver<'_> {
    /// Followed data reaches an action.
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
        let rule = self.rule_named(offence.rule_id());
        let note = Note {
            taint: Some(taint),
            decoded,
            ..self.bare_note(rule, deed.place, &says)
        };
        self.keep(rule, deed.place, note);
    }

    /// Data that passes through several files and many hands reaches much of any large program,
    /// by ways that it never takes.
    fn is_far_fetched(&self, taint: &Taint) -> bool {
        let steps = self.traces.steps(taint.trace);
        steps.len() > LONGEST_WAY && steps.iter().any(|step| step.0.file != steps[0].0.file)
    }

    pub(super) fn note_sign(&mut self, sign: &Sign, deed: &Deed) {
        let mut inputs = deed
            .targets
            .iter()
            .filter(|it| self.concealed(it).is_some());
        let note = Note {
            decoded: inputs.find_map(|it| it.text().cloned()),
            ..self.bare_note(sign.rule, deed.place, &sign.says)
        };
        self.keep(sign.rule, deed.blamed, note);
    }

    pub(super) fn note_conduct(&mut self, offence: Offence, place: Place, says: &str) {
        let rule = self.rule_named(offence.rule_id());
        self.keep(rule, place, self.bare_note(rule, place, says));
    }

    /// A finding in code that is run from a string belongs to the place that runs it.
    pub(super) fn note_inner(
        &mut self,
        finding: Finding,
        (action, blamed): (Place, Place),
        decoded: Option<Arc<str>>,
    ) {
        let rule = self.rule_named(&finding.rule_id);
        let innermost = finding.decoded.map(Arc::from);
        let known = rule.and_then(|rule| self.malice.notes.get_mut(&(rule, action)));
        if let Some(known) = known.filter(|it| it.taint.is_some() && decoded.is_some()) {
            known.decoded = innermost.or(known.decoded.take());
            return;
        }
        let note = Note {
            action,
            message: finding.message,
            taint: None,
            decoded: innermost.or(decoded),
        };
        self.keep(rule, blamed, note);
    }

    fn rule_named(&self, id: &str) -> Option<usize> {
        self.model.rules.iter().position(|rule| rule.id == id)
    }

    fn bare_note(&self, rule: Option<usize>, action: Place, says: &str) -> Note {
        let message = rule.map(|it| format!("{}: {says}", self.model.rules[it].message));
        Note {
            action,
            message: message.unwrap_or_default(),
            taint: None,
            decoded: None,
        }
    }

    fn keep(&mut self, rule: Option<usize>, place: Place, note: Note) {
        let Some(rule) = rule else { return };
        let known = self.malice.notes.get(&(rule, place));
        if known.is_none_or(|known| known.decoded.is_none() && note.decoded.is_some()) {
            self.malice.notes.insert((rule, place), note);
        }
    }

    pub(super) fn runs_at_install(&self, file: u32) -> bool {
        self.is_install_file(&self.program.files[file as usize].lowered.path)
    }

    fn is_install_file(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let named = self.settings.get(RUNS_AT_INSTALL);
        INSTALL_FILES.iter().any(|it| it.eq_ignore_ascii_case(name))
            || named.is_some_and(|paths| paths.iter().any(|it| ***it == *path))
    }

    /// Adds the malicious-code findings, and the files that hid too much to be judged.
    pub(in crate::solve) fn conclude_malice(
        &mut self,
        nesting: &mut Nesting,
        solution: &mut Solution,
    ) {
        self.judge_started_files();
        self.judge_shells();
        self.judge_names();
        self.examine_scripts(nesting);
        let notes = std::mem::take(&mut self.malice.notes);
        for (&(rule, place), note) in &notes {
            // What a function does whatever it is given is not blamed on each of its callers too.
            if place == note.action || !notes.contains_key(&(rule, note.action)) {
                solution
                    .findings
                    .push(self.malicious_finding(rule, place, note));
            }
        }
        for (file, reason) in std::mem::take(&mut self.malice.failures) {
            let path = self.program.files[file as usize].lowered.path.clone();
            solution.failed.push((path, reason));
        }
        let findings = solution
            .findings
            .iter_mut()
            .filter(|_| nesting.is_outermost());
        for finding in findings.filter(|it| it.category == Category::Malicious) {
            const REMARK: &str = ", when the package is installed or built";
            if self.is_install_file(&finding.location.path) && !finding.message.ends_with(REMARK) {
                finding.severity = Severity::Critical;
                finding.message.push_str(REMARK);
            }
        }
    }

    /// A shell that is given no command, beside a connection, is there to be driven through it.
    fn judge_shells(&mut self) {
        for (routine, place) in std::mem::take(&mut self.malice.shells) {
            let mut enclosing = self.program.enclosing(routine);
            if enclosing.any(|it| self.malice.connections.contains(&it)) {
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
        for (index, file) in (0..).zip(&self.program.files) {
            let lowered = file.lowered;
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
                let span = Span {
                    start: starts[0],
                    end: starts[0],
                };
                let says = "an obfuscator has replaced the names in this file";
                self.note_conduct(Offence::HiddenName, Place { file: index, span }, says);
            }
        }
    }

    fn malicious_finding(&self, rule: usize, place: Place, note: &Note) -> Finding {
        let mut finding = plain_finding(&self.model.rules[rule], self.location(place));
        finding.message.clone_from(&note.message);
        let shown = |it: &str| it[..it.floor_char_boundary(MAXIMUM_SHOWN_BYTES)].to_owned();
        finding.decoded = note.decoded.as_deref().map(shown);
        if let Some(taint) = note.taint {
            if taint.flags & GUESSED != 0 && note.decoded.is_none() {
                finding.confidence = Confidence::Medium;
            }
            let steps = self.traces.steps(taint.trace).into_iter();
            let steps = steps.filter(|step| step.0.span != Span::default());
            let steps = steps.map(|(place, event)| (place, self.describe(event)));
            let steps = steps.chain([(place, "is used here".to_owned())]);
            let step = |(place, message)| Step {
                location: self.location(place),
                message,
            };
            finding.trace = steps.map(step).collect();
        }
        finding
    }
}
