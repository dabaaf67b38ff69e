//! Detects malicious code by its behaviour.
//!
//! Rule files map each library's functions to a few actions: evaluate, run, request, write and so
//! on. The checks on those actions are the same for every language. Suspicious data, such as a
//! download or a key file, is followed as taint. Encoded constants are decoded. Text that is
//! executed is recorded, to be parsed and analysed later.

mod actions;
mod attacks;
mod command_line;
mod execution;
mod files;
mod folding;
mod fork_bombs;
mod replay;
mod shell;

use std::sync::Arc;

use super::call_site::Call;
use super::interpreter::Interpreter;
use super::shared_state::Store;
use crate::rules::model::{ActionKind, Indicator, Role, Source, TextKind, context};
use crate::rules::selector::Selector;
use crate::solve::domain::{
    Constant, Event, HOLE, Meaning, Name, Origin, Symbol, Taint, Target, Trace, Value, elide_middle,
};
use crate::solve::models::vocabulary::WORDS;
use crate::{Language, Span};

/// The kinds of suspicious data. `rules/shared/malicious.toml` declares a source for each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DataKind {
    Decoded,
    Downloaded,
    Connection,
    Environment,
    Credential,
    Identity,
    /// The output of an interactive shell.
    Session,
    /// A dangerous name that was built from pieces.
    Assembled,
    /// The names of the files in the root or home directory.
    Everything,
}

const KINDS: [(DataKind, &str); 9] = [
    (DataKind::Decoded, "decoded"),
    (DataKind::Downloaded, "downloaded"),
    (DataKind::Connection, "connection"),
    (DataKind::Environment, "whole-environment"),
    (DataKind::Credential, "credential-file"),
    (DataKind::Identity, "machine-identity"),
    (DataKind::Session, "shell-session"),
    (DataKind::Assembled, "assembled-name"),
    (DataKind::Everything, "every-file"),
];

impl<'m> Interpreter<'_, 'm> {
    fn kind_name(&self, source: &Source) -> Option<&'m str> {
        self.model
            .kinds
            .get(source.kind.trailing_zeros() as usize)
            .map(String::as_str)
    }

    fn kind_of(&self, taint: &Taint) -> Option<DataKind> {
        let Origin::Source(index) = taint.origin else {
            return None;
        };
        let name = self.kind_name(self.model.sources.get(index as usize)?)?;
        Some(KINDS.iter().find(|it| it.1 == name)?.0)
    }

    /// The value's taint of this kind. Of several, the one that rests on the fewest guesses.
    fn taint_of_kind(&self, value: &Value, kind: DataKind) -> Option<Taint> {
        let mut found = None::<Taint>;
        value.each_taint(&mut |taint| {
            if self.kind_of(taint) == Some(kind)
                && found.is_none_or(|it| taint.uncertainty() < it.uncertainty())
            {
                found = Some(*taint);
            }
        });
        found
    }

    /// Applies the actions of a library's function. Returns its result with what they add.
    pub(super) fn apply_actions(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
        mut result: Value,
    ) -> Value {
        let command = self.is_shell().then(|| self.read_command(call));
        let call = command.as_ref().unwrap_or(call);
        for index in action_indexes(meanings) {
            let rule = &self.model.actions[index];
            if !self.holds(&rule.conditions, call) {
                continue;
            }
            let targets = self.selected(&rule.target, call);
            let mut data = self.selected(&rule.data, call);
            let first = targets.first().unwrap_or(&self.untainted).clone();
            result = match &rule.does {
                ActionKind::Decode(encoding) => self.decode(*encoding, &first, result, call.span),
                ActionKind::Fold(fold) => self.fold(*fold, &targets, &data, result, call.span),
                ActionKind::Variable => self.variable(&first, result, call.span),
                ActionKind::LookUp => {
                    self.check_name(&first, call.span);
                    result
                }
                ActionKind::Relay => self.relay(&first, result),
                ActionKind::Fork | ActionKind::Spawn => {
                    self.check_fork_bomb(&rule.does, call);
                    result
                }
                ActionKind::Environment
                | ActionKind::Identify
                | ActionKind::Interact
                | ActionKind::StandsFor(_) => self.apply_read_action(index, result, call.span),
                does => {
                    if *does == ActionKind::Write && rule.data.is_none() {
                        data.push(Value::tainted(result.all_taints()));
                    }
                    let headers = self.selected(&rule.headers, call);
                    data.extend(headers.iter().map(|it| self.without_tokens(it)));
                    let result = self.check_action(self.action(does, call, targets, data), result);
                    if *does == ActionKind::Open {
                        self.pass_handle_to_block(&result, call);
                    }
                    result
                }
            };
        }
        result
    }

    /// Applies an action that needs no arguments.
    pub(super) fn apply_read_action(&mut self, rule: usize, value: Value, span: Span) -> Value {
        match &self.model.actions[rule].does {
            ActionKind::Environment => self.mark(value, DataKind::Environment, span),
            ActionKind::Identify => self.mark(value, DataKind::Identity, span),
            ActionKind::Interact => self.mark(value, DataKind::Session, span),
            // A page that names no host requests from its own server, whose code it runs anyway.
            ActionKind::Request => match self.has_flag(Store::NamesHost(self.frame.file.number)) {
                true => self.mark(value, DataKind::Downloaded, span),
                false => value,
            },
            ActionKind::StandsFor(text) => with_partial_text(value, text),
            ActionKind::Variable => {
                let name = self.names.last_word(value.name).trim_start_matches('$');
                self.variable(&Constant::Text(name.into()).into(), value, span)
            }
            _ => value,
        }
    }

    fn relay(&mut self, function: &Value, result: Value) -> Value {
        let Target::Function(routine) = function.target else {
            return result;
        };
        result.with_taints(self.summary_of(routine).and_then(|it| it.download))
    }

    /// A function that is given to `open` is called with the handle.
    fn pass_handle_to_block(&mut self, handle: &Value, call: &Call) {
        for block in call.arguments.iter().map(|it| &it.value) {
            if matches!(block.target, Target::Function(_)) {
                self.call(&self.implied_call(block.clone(), vec![handle.clone()], call.span));
            }
        }
    }

    /// Looking up every key of the environment in turn reads the whole environment.
    pub(super) fn with_whole_environment(
        &self,
        object: &Value,
        key: &Value,
        value: Value,
    ) -> Value {
        let is_each_name = |it: &Taint| {
            self.kind_of(it) == Some(DataKind::Environment)
                && self.variable_read(it) == Some(Symbol::ELEMENT)
        };
        match key.taints.iter().any(is_each_name) {
            true => value.with_taints(self.taint_of_kind(object, DataKind::Environment)),
            false => value,
        }
    }

    fn variable(&mut self, name: &Value, value: Value, span: Span) -> Value {
        match name.text().map(|it| &**it) {
            Some(name) if WORDS.home_variables.has(name) => with_partial_text(value, "~"),
            Some(name) if self.matches_indicator(TextKind::Token, name) => {
                let (all, symbol) = (
                    self.mark(Value::default(), DataKind::Environment, span),
                    self.names.symbol(name),
                );
                let one = self.member_of(&all, symbol);
                value.with_taints(one.all_taints())
            }
            _ => value,
        }
    }

    fn selected(&mut self, selector: &Option<Selector>, call: &Call) -> Vec<Value> {
        let inputs = selector.iter().flat_map(|it| self.select(it, call));
        inputs.map(|it| it.value).collect()
    }

    /// Taints a value with suspicious data. The taint is safe for every context, so it does not
    /// affect the rules for vulnerabilities.
    fn mark(&mut self, value: Value, kind: DataKind, span: Span) -> Value {
        let name = KINDS.iter().find(|it| it.0 == kind).map(|it| it.1);
        let source = (0..)
            .zip(&self.model.sources)
            .find(|it| self.kind_name(it.1) == name);
        let Some((index, _)) = source.filter(|_| self.taint_of_kind(&value, kind).is_none()) else {
            return value;
        };
        let (location, symbol) = (self.location(span), self.names.symbol("<marked>"));
        let path = self.names.extend(Name::UNKNOWN, symbol, false);
        let trace = (self.traces).step(Trace::default(), location, Event::Source(index));
        let taint = Taint::new(Origin::Source(index), path, trace);
        value.with_taints([Taint {
            safe: context::ALL,
            ..taint
        }])
    }

    fn indicators(&self, text_kind: TextKind) -> impl Iterator<Item = &'m Indicator> + use<'m> {
        self.model
            .indicators
            .iter()
            .filter(move |indicator| indicator.of == text_kind)
    }

    fn matches_indicator(&self, text_kind: TextKind, text: &str) -> bool {
        self.indicators(text_kind)
            .any(|indicator| indicator.is_in(text))
    }

    fn is_shell(&self) -> bool {
        self.frame.file.lowered.language == Some(Language::Bash)
    }
}

/// The indexes of a call's actions, in the order of the rule files.
fn action_indexes(meanings: &[Meaning]) -> Vec<usize> {
    let actions = meanings.iter().filter_map(|meaning| match meaning.role {
        Role::Action(index) => Some(index),
        _ => None,
    });
    let mut actions: Vec<_> = actions.collect();
    actions.sort_unstable();
    actions.dedup();
    actions
}

/// Gives the value a partly known text, which cannot action out a branch.
fn with_partial_text(mut value: Value, text: &str) -> Value {
    value.edit().constant = Constant::Partial(elide_middle(text).into());
    value
}

/// What is known of a value as text, with a hole for what is not.
fn known_text(value: &Value) -> Arc<str> {
    match (&value.constant, value.texts().last()) {
        (_, Some(text)) => text.clone(),
        (Constant::Integer(number), _) => number.to_string().into(),
        (Constant::Bytes(bytes), _) => String::from_utf8_lossy(bytes).into(),
        _ => HOLE.to_string().into(),
    }
}

/// Whether the known part of the text has a letter or a digit.
fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}
