//! Detects malicious code by its behaviour.
//!
//! Rule files map each library's functions to a few actions: evaluate, run, request, write and so
//! on. The checks on those actions are the same for every language. Suspicious data, such as a
//! download or a key file, is followed as taint. Encoded constants are decoded. Text that is
//! executed is recorded, to be parsed and analysed later.

mod command_line;
mod deeds;
mod files;
mod floods;
mod folding;
mod launch;
mod replay;
mod shell;
mod verdict;

use std::sync::Arc;

use super::call_site::Call;
use super::interpreter::Interpreter;
use super::shared::Store;
use crate::rules::model::{Does, Role, Sign, Source, Topic, context};
use crate::rules::selector::Selector;
use crate::solve::domain::{
    Constant, Event, HOLE, Meaning, Name, Origin, Symbol, Taint, Target, Trace, Value, abridge,
};
use crate::solve::models::vocabulary::WORDS;
use crate::{Language, Span};

/// The kinds of suspicious data. `rules/shared/malicious.toml` declares a source for each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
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

const KINDS: [(Kind, &str); 9] = [
    (Kind::Decoded, "decoded"),
    (Kind::Downloaded, "downloaded"),
    (Kind::Connection, "connection"),
    (Kind::Environment, "whole-environment"),
    (Kind::Credential, "credential-file"),
    (Kind::Identity, "machine-identity"),
    (Kind::Session, "shell-session"),
    (Kind::Assembled, "assembled-name"),
    (Kind::Everything, "every-file"),
];

impl<'m> Interpreter<'_, 'm> {
    fn kind_name(&self, source: &Source) -> Option<&'m str> {
        self.model
            .kinds
            .get(source.kind.trailing_zeros() as usize)
            .map(String::as_str)
    }

    fn kind_of(&self, taint: &Taint) -> Option<Kind> {
        let Origin::Source(index) = taint.origin else {
            return None;
        };
        let name = self.kind_name(self.model.sources.get(index as usize)?)?;
        Some(KINDS.iter().find(|it| it.1 == name)?.0)
    }

    /// The value's taint of this kind. Of several, the one that rests on the fewest guesses.
    fn carried(&self, value: &Value, kind: Kind) -> Option<Taint> {
        let mut found = None::<Taint>;
        value.each_taint(&mut |taint| {
            if self.kind_of(taint) == Some(kind)
                && found.is_none_or(|it| taint.doubt() < it.doubt())
            {
                found = Some(*taint);
            }
        });
        found
    }

    /// Applies the actions of a library's function. Returns its result with what they add.
    pub(super) fn act(&mut self, call: &Call, meanings: &[Meaning], mut result: Value) -> Value {
        let command = self.is_shell().then(|| self.read_command(call));
        let call = command.as_ref().unwrap_or(call);
        for index in actions(meanings) {
            let action = &self.model.actions[index];
            if !self.holds(&action.conditions, call) {
                continue;
            }
            let targets = self.selected(&action.target, call);
            let mut data = self.selected(&action.data, call);
            let first = targets.first().unwrap_or(&self.nothing).clone();
            result = match &action.does {
                Does::Decode(encoding) => self.decode(*encoding, &first, result, call.span),
                Does::Fold(fold) => self.fold(*fold, &targets, &data, result, call.span),
                Does::Variable => self.variable(&first, result, call.span),
                Does::LookUp => {
                    self.check_name(&first, call.span);
                    result
                }
                Does::Relay => self.relay(&first, result),
                Does::Fork | Does::Spawn => {
                    self.check_flood(&action.does, call);
                    result
                }
                Does::Environment | Does::Identify | Does::Interact | Does::StandsFor(_) => {
                    self.act_on_read(index, result, call.span)
                }
                does => {
                    if *does == Does::Write && action.data.is_none() {
                        data.push(Value::tainted(result.all_taints()));
                    }
                    let headers = self.selected(&action.headers, call);
                    data.extend(headers.iter().map(|it| self.without_tokens(it)));
                    let result = self.perform(self.deed(does, call, targets, data), result);
                    if *does == Does::Open {
                        self.lend_handle(&result, call);
                    }
                    result
                }
            };
        }
        result
    }

    /// Applies an action that needs no arguments.
    pub(super) fn act_on_read(&mut self, action: usize, value: Value, span: Span) -> Value {
        match &self.model.actions[action].does {
            Does::Environment => self.mark(value, Kind::Environment, span),
            Does::Identify => self.mark(value, Kind::Identity, span),
            Does::Interact => self.mark(value, Kind::Session, span),
            // A page that names no host requests from its own server, whose code it runs anyway.
            Does::Request => match self.is_raised(Store::NamesHost(self.frame.file.number)) {
                true => self.mark(value, Kind::Downloaded, span),
                false => value,
            },
            Does::StandsFor(text) => reading_like(value, text),
            Does::Variable => {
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
    fn lend_handle(&mut self, handle: &Value, call: &Call) {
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
            self.kind_of(it) == Some(Kind::Environment)
                && self.variable_read(it) == Some(Symbol::ELEMENT)
        };
        match key.taints.iter().any(is_each_name) {
            true => value.with_taints(self.carried(object, Kind::Environment)),
            false => value,
        }
    }

    fn variable(&mut self, name: &Value, value: Value, span: Span) -> Value {
        match name.text().map(|it| &**it) {
            Some(name) if WORDS.home_variables.has(name) => reading_like(value, "~"),
            Some(name) if self.shows(Topic::Token, name) => {
                let (all, symbol) = (
                    self.mark(Value::default(), Kind::Environment, span),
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
    fn mark(&mut self, value: Value, kind: Kind, span: Span) -> Value {
        let name = KINDS.iter().find(|it| it.0 == kind).map(|it| it.1);
        let source = (0..)
            .zip(&self.model.sources)
            .find(|it| self.kind_name(it.1) == name);
        let Some((index, _)) = source.filter(|_| self.carried(&value, kind).is_none()) else {
            return value;
        };
        let (place, symbol) = (self.place(span), self.names.symbol("<marked>"));
        let path = self.names.extend(Name::UNKNOWN, symbol, false);
        let trace = (self.traces).step(Trace::default(), place, Event::Source(index));
        let taint = Taint::new(Origin::Source(index), path, trace);
        value.with_taints([Taint {
            safe: context::ALL,
            ..taint
        }])
    }

    fn signs(&self, topic: Topic) -> impl Iterator<Item = &'m Sign> + use<'m> {
        self.model.signs.iter().filter(move |sign| sign.of == topic)
    }

    fn shows(&self, topic: Topic, text: &str) -> bool {
        self.signs(topic).any(|sign| sign.is_in(text))
    }

    fn is_shell(&self) -> bool {
        self.frame.file.lowered.language == Some(Language::Bash)
    }
}

/// The indexes of a call's actions, in the order of the rule files.
fn actions(meanings: &[Meaning]) -> Vec<usize> {
    let actions = meanings.iter().filter_map(|meaning| match meaning.role {
        Role::Action(index) => Some(index),
        _ => None,
    });
    let mut actions: Vec<_> = actions.collect();
    actions.sort_unstable();
    actions.dedup();
    actions
}

/// Gives the value a partly known text, which cannot rule out a branch.
fn reading_like(mut value: Value, text: &str) -> Value {
    value.edit().constant = Constant::Partial(abridge(text).into());
    value
}

/// What is known of a value as text, with a hole for what is not.
fn spelling(value: &Value) -> Arc<str> {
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
