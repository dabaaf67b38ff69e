//! Checks the actions that send, read, write and delete data.

use std::sync::Arc;

use super::attacks::Attack;
use super::{DataKind, has_words, known_text, with_partial_text};
use crate::Language;
use crate::rules::model::{ActionKind, TextKind};
use crate::solve::domain::taint::IMPRECISE;
use crate::solve::domain::{Action, Bound, HOLE, Origin, Summary, Symbol, Taint, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::binding::Binding;
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;

/// An action is passed up through at most this many calls between files. Beyond that, most flows in
/// a large program are false.
const MAXIMUM_DISTANCE: u16 = 3;
/// A longer text is not treated as a path or an address.
const MAXIMUM_PATH_BYTES: usize = 4096;

impl Interpreter<'_, '_> {
    pub(super) fn action(
        &self,
        does: &ActionKind,
        call: &Call,
        targets: Vec<Value>,
        data: Vec<Value>,
    ) -> Action {
        let location = self.location(call.span);
        Action {
            does: does.clone(),
            name: call.callee.name,
            location,
            reported_at: self.malicious.replayed_at.unwrap_or(location),
            language: self.frame.file.lowered.language,
            distance: 0,
            targets,
            data,
        }
    }

    /// Checks an action now. If it depends on a parameter, it is also checked at each call.
    pub(super) fn check_action(&mut self, action: Action, result: Value) -> Value {
        self.spend(action.inputs().map(Value::weight).sum());
        let result = match action.does {
            ActionKind::Evaluate | ActionKind::EvaluateAs(_) => {
                self.check_evaluation(&action, result)
            }
            ActionKind::Run => self.check_run(&action, result),
            ActionKind::Request | ActionKind::Connect => self.check_network(&action, result),
            ActionKind::Open | ActionKind::Read | ActionKind::List => {
                self.check_read(&action, result)
            }
            _ => {
                self.check_change(&action);
                result
            }
        };
        action.targets.iter().for_each(|it| self.want_constants(it));
        if !matches!(
            action.does,
            ActionKind::Open | ActionKind::Read | ActionKind::List | ActionKind::Verify
        ) {
            self.defer(action);
        }
        result
    }

    fn defer(&mut self, mut action: Action) {
        if action.distance >= MAXIMUM_DISTANCE {
            return;
        } else if action.targets.iter().any(Value::has_parameter) {
            // Each caller sets its own location.
            action.reported_at = action.location;
        }
        let mut routines = Vec::new();
        for input in action.inputs() {
            input.each_taint(&mut |taint| match taint.origin {
                Origin::Parameter(routine, _)
                    if !routines.contains(&routine) && taint.flags & IMPRECISE == 0 =>
                {
                    routines.push(routine);
                }
                _ => {}
            });
        }
        for routine in routines {
            let Some(Summary { actions, .. }) = self.draft(routine) else {
                continue;
            };
            let is_same = |it: &Action| {
                (it.location, it.reported_at, &it.does)
                    == (action.location, action.reported_at, &action.does)
            };
            match actions.iter().position(is_same) {
                Some(at) => {
                    let Action {
                        targets,
                        data,
                        distance,
                        ..
                    } = &mut actions[at];
                    *distance = action.distance.min(*distance);
                    for (known, given) in [(targets, &action.targets), (data, &action.data)] {
                        known
                            .iter_mut()
                            .zip(given)
                            .for_each(|it| *it.0 = it.1.join(it.0));
                    }
                }
                None if actions.len() < Bound::ACTIONS => actions.push(action.clone()),
                None => self.note_bound(Bound::Actions),
            }
        }
    }

    /// Checks a callee's actions with this call's arguments.
    pub(in crate::solve::transfer) fn pass_to_actions(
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
        for mut action in summary.actions.iter().cloned() {
            if action.targets.iter().any(Value::has_parameter) {
                action.reported_at = self
                    .malicious
                    .replayed_at
                    .unwrap_or(self.location(call.span));
            }
            action.distance +=
                u16::from(self.program.file_number(binding.routine) != self.frame.file.number);
            for input in action.targets.iter_mut().chain(&mut action.data) {
                *input = self.substitute(input, binding);
            }
            self.check_action(action, self.untainted.clone());
        }
    }

    /// Reports each indicator for this kind of text that matches it.
    pub(super) fn check_indicators(&mut self, text_kind: TextKind, text: &str, action: &Action) {
        self.spend(text.len() / 256);
        for indicator in self
            .indicators(text_kind)
            .filter(|it| has_words(text) || it.of != TextKind::Address)
        {
            if indicator.is_in(text) {
                self.report_indicator(indicator, action);
            }
        }
    }

    fn check_network(&mut self, action: &Action, result: Value) -> Value {
        let addresses = texts_in(&action.targets);
        for address in &addresses {
            self.check_indicators(TextKind::Address, address, action);
        }
        self.check_sending(action, &addresses);
        let span = action.location.span;
        if action.does == ActionKind::Connect {
            self.set_flag(Store::Connects(self.frame.routine));
            return self.mark(result, DataKind::Connection, span);
        }
        if addresses.iter().any(|it| it.contains("//"))
            || action
                .targets
                .iter()
                .any(|it| self.hidden_origin(it).is_some())
        {
            self.set_flag(Store::NamesHost(action.location.file));
        }
        let mut urls = addresses.iter().filter(|it| it.contains("://")).peekable();
        if urls.peek().is_some() && urls.all(|it| self.matches_indicator(TextKind::Installer, it)) {
            return result;
        }
        let result = self.mark(result, DataKind::Downloaded, span);
        let download = self.taint_of_kind(&result, DataKind::Downloaded);
        if let Some(draft) = self.draft(self.frame.routine) {
            draft.download = draft.download.or(download);
        }
        result
    }

    pub(super) fn check_sending(&mut self, action: &Action, addresses: &[Arc<str>]) {
        for message in texts_in(&action.data) {
            self.check_indicators(TextKind::Message, &message, action);
        }
        let mut taints = Vec::new();
        // Ignore the target of a write: a connection has the taints of everything that was used to
        // open it.
        let targets = action
            .targets
            .iter()
            .filter(|_| action.does != ActionKind::Write);
        for input in targets.chain(&action.data) {
            input.each_taint(&mut |taint| taints.extend(taint.is_source().then_some(*taint)));
        }
        // Sending a token to its own provider, or to an address that the user configures, is not
        // exfiltration.
        let names_host = |it: &Arc<str>| {
            let host = it.split_once("://").map(|it| it.1.split(['/', '?']).next());
            host.flatten()
                .is_some_and(|it| has_words(it) && !it.contains(HOLE))
        };
        let is_foreign_host = |this: &Self| {
            (action.does == ActionKind::Write || addresses.iter().any(names_host))
                && !addresses
                    .iter()
                    .any(|it| this.matches_indicator(TextKind::Provider, it))
        };
        for taint in taints {
            let attack = match self.kind_of(&taint) {
                Some(DataKind::Session) => Attack::ReverseShell,
                Some(DataKind::Credential) => Attack::Exfiltration,
                Some(DataKind::Identity) if self.runs_at_install(action.location.file) => {
                    Attack::Exfiltration
                }
                Some(DataKind::Environment) => match self.variable_read(&taint) {
                    None => Attack::Exfiltration,
                    Some(name)
                        if self.matches_indicator(TextKind::Token, self.names.word(name))
                            && is_foreign_host(self) =>
                    {
                        Attack::Exfiltration
                    }
                    Some(_) => continue,
                },
                _ => continue,
            };
            self.report_attack_flow(attack, action, taint, None);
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
            Some(DataKind::Environment) => self.variable_read(taint).is_none(),
            kind => kind.is_some(),
        });
        Value::tainted(taints)
    }

    fn check_read(&mut self, action: &Action, mut result: Value) -> Value {
        for target in &action.targets {
            result = self.content_of(target, action, result);
        }
        match action.targets.first() {
            Some(path) if action.does == ActionKind::Open => {
                let known = known_text(path);
                match has_words(&known) {
                    true => with_partial_text(result, &known),
                    false => with_partial_text(result, &self.file_identity(path)),
                }
            }
            Some(path)
                if action.does == ActionKind::List
                    && self.matches_indicator(TextKind::Removed, &known_text(path)) =>
            {
                self.mark(result, DataKind::Everything, action.location.span)
            }
            _ => result,
        }
    }

    /// Adds to a value what the file at this path holds.
    pub(super) fn content_of(&mut self, path: &Value, action: &Action, mut value: Value) -> Value {
        for text in texts_in(std::slice::from_ref(path)) {
            if self.is_socket(&text, action) {
                return self.open_socket_path(&text, action, value);
            } else if self.matches_indicator(TextKind::SecretFile, &text) {
                value = self.mark(value, DataKind::Credential, action.location.span);
            }
        }
        // A file listed in a directory of keys is a key, and reading a connection gives remote
        // data.
        let kinds = [DataKind::Credential, DataKind::Connection];
        let inherited = kinds.map(|kind| self.taint_of_kind(path, kind));
        let saved = self.saved_in(path, action.location.file);
        value.with_taints(inherited.into_iter().flatten().chain(saved))
    }

    /// Bash opens a connection for paths such as `/dev/tcp/host/port`, and may keep it as a
    /// numbered descriptor.
    fn is_socket(&mut self, path: &str, action: &Action) -> bool {
        let is_descriptor = path.parse::<u16>().is_ok_and(|it| it > 2);
        path.starts_with("/dev/tcp/")
            || path.starts_with("/dev/udp/")
            || (is_descriptor && self.has_flag(Store::SocketDescriptor(action.location.file)))
    }

    fn open_socket_path(&mut self, path: &str, action: &Action, value: Value) -> Value {
        self.check_indicators(TextKind::Address, path, action);
        self.set_flag(Store::SocketDescriptor(action.location.file));
        self.mark(value, DataKind::Connection, action.location.span)
    }

    fn check_change(&mut self, action: &Action) {
        match action.does {
            ActionKind::Verify => self.set_flag(Store::Verifies(action.location.file)),
            ActionKind::Start => action.targets.iter().for_each(|it| self.start(it, action)),
            ActionKind::Remove => {
                // Skip a path that may be any text: `/` is then only a fallback, not the intended
                // target.
                let aimed = action.targets.iter().filter(|it| !it.constant.may_be_any());
                for path in texts_in(&aimed.cloned().collect::<Vec<_>>()) {
                    self.check_indicators(TextKind::Removed, &path, action);
                }
                let mut targets = action.targets.iter();
                if let Some(taint) =
                    targets.find_map(|it| self.taint_of_kind(it, DataKind::Everything))
                {
                    self.report_attack_flow(Attack::Destruction, action, taint, None);
                }
            }
            _ => action
                .targets
                .iter()
                .for_each(|it| self.check_write(it, action)),
        }
    }

    fn check_write(&mut self, target: &Value, action: &Action) {
        let path = known_text(target);
        let is_socket = self.is_socket(&path, action);
        if is_socket {
            self.open_socket_path(&path, action, Value::default());
        }
        let mut kinds = [DataKind::Connection, DataKind::Downloaded].into_iter();
        let is_remote =
            !has_words(&path) && kinds.any(|it| self.taint_of_kind(target, it).is_some());
        if is_socket || is_remote {
            self.check_sending(action, &[]);
        }
        self.save(target, action);
        let content = action.data.first().map(known_text).unwrap_or_default();
        for path in texts_in(std::slice::from_ref(target)) {
            for indicator in self
                .indicators(TextKind::Written)
                .filter(|it| has_words(&path) && it.is_in(&path))
            {
                self.spend(content.len() / 256);
                let is_hidden = action
                    .data
                    .iter()
                    .any(|it| self.hidden_origin(it).is_some());
                let is_harmless = (indicator.harmless.as_ref())
                    .is_some_and(|harmless| content.lines().all(|line| harmless.is_match(line)));
                let is_suspicious = indicator
                    .content
                    .as_ref()
                    .is_none_or(|it| it.is_match(&content));
                // One harmless-looking line may still hold a command.
                if is_harmless {
                    self.add_embedded_script(Language::Bash, content.clone(), action, None);
                }
                if (is_suspicious
                    || (is_hidden
                        && !has_words(&content)
                        && WORDS.package_directories.iter().any(|it| path.contains(it))))
                    && !is_harmless
                {
                    self.report_indicator(indicator, action);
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
