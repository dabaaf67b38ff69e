//! Checks the actions that send, read, write and delete data.

use std::sync::Arc;

use super::verdict::Offence;
use super::{Kind, has_words, reading_like, spelling};
use crate::Language;
use crate::rules::model::{Does, Topic};
use crate::solve::domain::taint::VAGUE;
use crate::solve::domain::{Bound, Deed, HOLE, Origin, Summary, Symbol, Taint, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::binding::Binding;
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared::Store;

/// An action is passed up through at most this many calls between files. Beyond that, most flows in
/// a large program are false.
const MAXIMUM_DISTANCE: u16 = 3;
/// A longer text is not treated as a path or an address.
const MAXIMUM_PATH_BYTES: usize = 4096;

impl Interpreter<'_, '_> {
    pub(super) fn deed(
        &self,
        does: &Does,
        call: &Call,
        targets: Vec<Value>,
        data: Vec<Value>,
    ) -> Deed {
        let place = self.place(call.span);
        Deed {
            does: does.clone(),
            name: call.callee.name,
            place,
            blamed: self.conduct.replayed_at.unwrap_or(place),
            language: self.frame.file.lowered.language,
            distance: 0,
            targets,
            data,
        }
    }

    /// Checks an action now. If it depends on a parameter, it is also checked at each call.
    pub(super) fn perform(&mut self, deed: Deed, result: Value) -> Value {
        self.spend(deed.inputs().map(Value::weight).sum());
        let result = match deed.does {
            Does::Evaluate | Does::EvaluateAs(_) => self.judge_evaluation(&deed, result),
            Does::Run => self.judge_run(&deed, result),
            Does::Request | Does::Connect => self.judge_contact(&deed, result),
            Does::Open | Does::Read | Does::List => self.judge_read(&deed, result),
            _ => {
                self.judge_change(&deed);
                result
            }
        };
        deed.targets.iter().for_each(|it| self.want_constants(it));
        if !matches!(
            deed.does,
            Does::Open | Does::Read | Does::List | Does::Verify
        ) {
            self.defer(deed);
        }
        result
    }

    fn defer(&mut self, mut deed: Deed) {
        if deed.distance >= MAXIMUM_DISTANCE {
            return;
        } else if deed.targets.iter().any(Value::has_parameter) {
            // Each caller sets its own location.
            deed.blamed = deed.place;
        }
        let mut routines = Vec::new();
        for input in deed.inputs() {
            input.each_taint(&mut |taint| match taint.origin {
                Origin::Parameter(routine, _)
                    if !routines.contains(&routine) && taint.flags & VAGUE == 0 =>
                {
                    routines.push(routine);
                }
                _ => {}
            });
        }
        for routine in routines {
            let Some(Summary { deeds, .. }) = self.draft(routine) else {
                continue;
            };
            let is_same = |it: &Deed| {
                (it.place, it.blamed, &it.does) == (deed.place, deed.blamed, &deed.does)
            };
            match deeds.iter().position(is_same) {
                Some(at) => {
                    let Deed {
                        targets,
                        data,
                        distance,
                        ..
                    } = &mut deeds[at];
                    *distance = deed.distance.min(*distance);
                    for (known, given) in [(targets, &deed.targets), (data, &deed.data)] {
                        known
                            .iter_mut()
                            .zip(given)
                            .for_each(|it| *it.0 = it.1.join(it.0));
                    }
                }
                None if deeds.len() < Bound::DEEDS => deeds.push(deed.clone()),
                None => self.note_bound(Bound::Deeds),
            }
        }
    }

    /// Checks a callee's actions with this call's arguments.
    pub(in crate::solve::transfer) fn pass_to_deeds(
        &mut self,
        summary: &Summary,
        call: &Call,
        binding: &Binding,
    ) {
        let mut inputs = call
            .arguments
            .iter()
            .chain(&call.receiver)
            .map(|it| &it.value);
        if !inputs.any(|it| it.is_followed() || it.shape.is_some() || !it.texts().is_empty()) {
            return;
        }
        for mut deed in summary.deeds.iter().cloned() {
            if deed.targets.iter().any(Value::has_parameter) {
                deed.blamed = self.conduct.replayed_at.unwrap_or(self.place(call.span));
            }
            deed.distance +=
                u16::from(self.program.file_number(binding.routine) != self.frame.file.number);
            for input in deed.targets.iter_mut().chain(&mut deed.data) {
                *input = self.substitute(input, binding);
            }
            self.perform(deed, self.nothing.clone());
        }
    }

    /// Reports each indicator for this kind of text that matches it.
    pub(super) fn look_for(&mut self, topic: Topic, text: &str, deed: &Deed) {
        self.spend(text.len() / 256);
        for sign in self
            .signs(topic)
            .filter(|it| has_words(text) || it.of != Topic::Address)
        {
            if sign.is_in(text) {
                self.note_sign(sign, deed);
            }
        }
    }

    fn judge_contact(&mut self, deed: &Deed, result: Value) -> Value {
        let addresses = texts_in(&deed.targets);
        for address in &addresses {
            self.look_for(Topic::Address, address, deed);
        }
        self.judge_sending(deed, &addresses);
        let span = deed.place.span;
        if deed.does == Does::Connect {
            self.raise(Store::Connects(self.frame.routine));
            return self.mark(result, Kind::Connection, span);
        }
        if addresses.iter().any(|it| it.contains("//"))
            || deed.targets.iter().any(|it| self.concealed(it).is_some())
        {
            self.raise(Store::NamesHost(deed.place.file));
        }
        let mut urls = addresses.iter().filter(|it| it.contains("://")).peekable();
        if urls.peek().is_some() && urls.all(|it| self.shows(Topic::Installer, it)) {
            return result;
        }
        let result = self.mark(result, Kind::Downloaded, span);
        let download = self.carried(&result, Kind::Downloaded);
        if let Some(draft) = self.draft(self.frame.routine) {
            draft.download = draft.download.or(download);
        }
        result
    }

    pub(super) fn judge_sending(&mut self, deed: &Deed, addresses: &[Arc<str>]) {
        for message in texts_in(&deed.data) {
            self.look_for(Topic::Message, &message, deed);
        }
        let mut taints = Vec::new();
        // Ignore the target of a write: a connection has the taints of everything that was used to
        // open it.
        let targets = deed.targets.iter().filter(|_| deed.does != Does::Write);
        for input in targets.chain(&deed.data) {
            input.each_taint(&mut |taint| taints.extend(taint.is_source().then_some(*taint)));
        }
        // Sending a token to its own provider, or to an address that the user configures, is not
        // exfiltration.
        let names_host = |it: &Arc<str>| {
            let host = it.split_once("://").map(|it| it.1.split(['/', '?']).next());
            host.flatten()
                .is_some_and(|it| has_words(it) && !it.contains(HOLE))
        };
        let is_abroad = |this: &Self| {
            (deed.does == Does::Write || addresses.iter().any(names_host))
                && !addresses.iter().any(|it| this.shows(Topic::Provider, it))
        };
        for taint in taints {
            let offence = match self.kind_of(&taint) {
                Some(Kind::Session) => Offence::ReverseShell,
                Some(Kind::Credential) => Offence::Exfiltration,
                Some(Kind::Identity) if self.runs_at_install(deed.place.file) => {
                    Offence::Exfiltration
                }
                Some(Kind::Environment) => match self.variable_read(&taint) {
                    None => Offence::Exfiltration,
                    Some(name)
                        if self.shows(Topic::Token, self.names.word(name)) && is_abroad(self) =>
                    {
                        Offence::Exfiltration
                    }
                    Some(_) => continue,
                },
                _ => continue,
            };
            self.note_flow(offence, deed, taint, None);
        }
    }

    /// The environment variable that a taint stands for, or `None` if it is the whole environment.
    pub(super) fn variable_read(&self, taint: &Taint) -> Option<Symbol> {
        let segments = self.names.segments(taint.key);
        let Some((_, steps)) = segments.split_first() else {
            return Some(Symbol::EMPTY);
        };
        let is_field = |symbol| self.names.word(symbol).contains(char::is_alphabetic);
        let mut reads = steps.iter().enumerate().filter(|(_, step)| !step.called);
        let read = reads.find(|(at, step)| *at == 0 || is_field(step.symbol));
        read.map(|(_, step)| step.symbol)
    }

    /// A header's taints, without single environment variables. Sending one in a header is normal
    /// authentication.
    pub(super) fn without_tokens(&self, header: &Value) -> Value {
        let mut taints = header.all_taints();
        taints.retain(|taint| match self.kind_of(taint) {
            Some(Kind::Environment) => self.variable_read(taint).is_none(),
            kind => kind.is_some(),
        });
        Value::tainted(taints)
    }

    fn judge_read(&mut self, deed: &Deed, mut result: Value) -> Value {
        for target in &deed.targets {
            result = self.content_of(target, deed, result);
        }
        match deed.targets.first() {
            Some(path) if deed.does == Does::Open => {
                let known = spelling(path);
                match has_words(&known) {
                    true => reading_like(result, &known),
                    false => reading_like(result, &self.identity(path)),
                }
            }
            Some(path)
                if deed.does == Does::List && self.shows(Topic::Removed, &spelling(path)) =>
            {
                self.mark(result, Kind::Everything, deed.place.span)
            }
            _ => result,
        }
    }

    /// Adds to a value what the file at this path holds.
    pub(super) fn content_of(&mut self, path: &Value, deed: &Deed, mut value: Value) -> Value {
        for text in texts_in(std::slice::from_ref(path)) {
            if self.is_socket(&text, deed) {
                return self.open_socket_path(&text, deed, value);
            } else if self.shows(Topic::SecretFile, &text) {
                value = self.mark(value, Kind::Credential, deed.place.span);
            }
        }
        // A file listed in a directory of keys is a key, and reading a connection gives remote
        // data.
        let kinds = [Kind::Credential, Kind::Connection];
        let inherited = kinds.map(|kind| self.carried(path, kind));
        let saved = self.saved_in(path, deed.place.file);
        value.with_taints(inherited.into_iter().flatten().chain(saved))
    }

    /// Bash opens a connection for paths such as `/dev/tcp/host/port`, and may keep it as a
    /// numbered descriptor.
    fn is_socket(&mut self, path: &str, deed: &Deed) -> bool {
        let is_descriptor = path.parse::<u16>().is_ok_and(|it| it > 2);
        path.starts_with("/dev/tcp/")
            || path.starts_with("/dev/udp/")
            || (is_descriptor && self.is_raised(Store::SocketDescriptor(deed.place.file)))
    }

    fn open_socket_path(&mut self, path: &str, deed: &Deed, value: Value) -> Value {
        self.look_for(Topic::Address, path, deed);
        self.raise(Store::SocketDescriptor(deed.place.file));
        self.mark(value, Kind::Connection, deed.place.span)
    }

    fn judge_change(&mut self, deed: &Deed) {
        match deed.does {
            Does::Verify => self.raise(Store::Verifies(deed.place.file)),
            Does::Start => deed.targets.iter().for_each(|it| self.start(it, deed)),
            Does::Remove => {
                // Skip a path that may be any text: `/` is then only a fallback, not the intended
                // target.
                let aimed = deed.targets.iter().filter(|it| !it.constant.may_be_any());
                for path in texts_in(&aimed.cloned().collect::<Vec<_>>()) {
                    self.look_for(Topic::Removed, &path, deed);
                }
                let mut targets = deed.targets.iter();
                if let Some(taint) = targets.find_map(|it| self.carried(it, Kind::Everything)) {
                    self.note_flow(Offence::Destruction, deed, taint, None);
                }
            }
            _ => deed
                .targets
                .iter()
                .for_each(|it| self.judge_write(it, deed)),
        }
    }

    fn judge_write(&mut self, target: &Value, deed: &Deed) {
        let path = spelling(target);
        let is_socket = self.is_socket(&path, deed);
        if is_socket {
            self.open_socket_path(&path, deed, Value::default());
        }
        let mut kinds = [Kind::Connection, Kind::Downloaded].into_iter();
        let is_remote = !has_words(&path) && kinds.any(|it| self.carried(target, it).is_some());
        if is_socket || is_remote {
            self.judge_sending(deed, &[]);
        }
        self.save(target, deed);
        let content = deed.data.first().map(spelling).unwrap_or_default();
        for path in texts_in(std::slice::from_ref(target)) {
            for sign in self
                .signs(Topic::Written)
                .filter(|it| has_words(&path) && it.is_in(&path))
            {
                self.spend(content.len() / 256);
                let is_hidden = deed.data.iter().any(|it| self.concealed(it).is_some());
                let is_harmless = (sign.harmless.as_ref())
                    .is_some_and(|harmless| content.lines().all(|line| harmless.is_match(line)));
                let is_telling = sign.content.as_ref().is_none_or(|it| it.is_match(&content));
                // One harmless-looking line may still hold a command.
                if is_harmless {
                    self.embed(Language::Bash, content.clone(), deed, None);
                }
                if (is_telling
                    || (is_hidden
                        && !has_words(&content)
                        && WORDS.package_directories.iter().any(|it| path.contains(it))))
                    && !is_harmless
                {
                    self.note_sign(sign, deed);
                }
            }
        }
    }
}

/// The texts of the values and of their parts, with `/` as the separator of paths.
pub fn texts_in(values: &[Value]) -> Vec<Arc<str>> {
    let parts = values
        .iter()
        .flat_map(|it| it.shape.iter().flat_map(|it| it.parts()));
    let texts = values.iter().chain(parts).flat_map(|it| it.texts());
    let texts = texts.filter(|it| it.len() <= MAXIMUM_PATH_BYTES);
    let normal = texts.map(|it| match it.contains('\\') {
        true => it.replace('\\', "/").into(),
        false => it.clone(),
    });
    normal.collect()
}
