//! Presents a shell command's words to the rules.
//!
//! Indicators are matched against the command as one line. For actions, the command gets keyword
//! arguments: `operands` are the words that are not options, `last` is the last of those and
//! `others` the rest. A network client also gets `address`, `sent`, `header` and `saved`.

use std::sync::Arc;

use super::command_line::{launched, saved_as};
use super::{has_words, known_text};
use crate::ir::Passing;
use crate::rules::model::{ActionKind, TextKind};
use crate::solve::domain::{Constant, Value};
use crate::solve::models::vocabulary::{WORDS, Words};
use crate::solve::transfer::call_site::{Call, Input};
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;

impl Interpreter<'_, '_> {
    pub(super) fn read_command(&mut self, call: &Call) -> Call {
        let program = self.names.last_word(call.callee.name).to_owned();
        let mut command = call.clone();
        if program.starts_with('<') {
            self.ignore_verified(&mut command);
            return command;
        }
        let words: Vec<_> = call.positional().cloned().collect();
        let texts: Vec<_> = words.iter().map(|it| known_text(&it.value)).collect();
        let spelled: Vec<&str> = texts.iter().map(|it| &**it).collect();
        let action = self.action(&ActionKind::Run, call, Vec::new(), Vec::new());
        let fed = call
            .keywords()
            .map(|it| known_text(it.1))
            .filter(|it| has_words(it));
        let line = std::iter::once(Arc::from(&*program))
            .chain(texts.iter().cloned())
            .chain(fed);
        self.check_indicators(
            TextKind::Command,
            &line.collect::<Vec<_>>().join(" "),
            &action,
        );

        // The lowering names a program without its directory, and spells its dots as `_`.
        let callee = call
            .callee_node
            .map(|it| self.frame.file.lowered.node(it).span);
        if callee.is_some_and(|it| it.range().len() > program.len())
            && !WORDS.includers.has(&program)
        {
            let dotted = program.rsplit_once('_').map(|it| [it.0, it.1].join("."));
            for name in dotted.into_iter().chain([program.clone()]) {
                self.start(&Constant::Text(name.into()).into(), &action);
            }
        }
        let whole = [&[program.as_str()], &spelled[..]].concat();
        if let Some(at @ 1..) = launched(&whole) {
            self.start(&words[at - 1].value, &action);
        }
        self.ignore_verified(&mut command);

        let mut added = Vec::new();
        let operands = words
            .iter()
            .zip(&spelled)
            .filter(|it| !it.1.starts_with('-'));
        let operands: Vec<_> = operands.map(|it| it.0.value.clone()).collect();
        for (at, operand) in operands.iter().enumerate() {
            let keyword = if at + 1 == operands.len() {
                "last"
            } else {
                "others"
            };
            added.extend([("operands", operand.clone()), (keyword, operand.clone())]);
        }
        if WORDS.network_clients.has(&program) {
            for (at, word) in words.iter().enumerate() {
                let (before, value) = (whole[at], word.value.clone());
                let option = spelled[at].split('=').next().unwrap_or_default();
                let follows = |options: &Words| options.has(before) || options.has(option);
                if follows(&WORDS.header_options) {
                    added.push(("header", value));
                } else if !follows(&WORDS.private_options) {
                    let path = spelled[at]
                        .rsplit(['@', '=', '<'])
                        .next()
                        .unwrap_or_default();
                    let is_sent =
                        before.starts_with('-') || option.starts_with('-') || at + 1 < words.len();
                    if is_sent && !spelled[at].contains(':') {
                        let path = Constant::Text(path.into()).into();
                        added.push(("sent", self.content_of(&path, &action, Value::default())));
                    }
                    added.push(("address", value));
                }
            }
            let saved = saved_as(&program, &spelled);
            added.extend(saved.map(|it| ("saved", Constant::Text(it.into()).into())));
        }
        for (keyword, value) in added {
            command.arguments.push(Input {
                keyword: self.names.symbol(keyword),
                passing: Passing::Keyword(crate::ir::Identifier::default()),
                ..Input::new(value, call.span, None)
            });
        }
        command
    }

    /// Ignores a saved download that is about to be run, if the script verifies a checksum.
    fn ignore_verified(&mut self, command: &mut Call) {
        if self.has_flag(Store::Verifies(self.frame.file.number)) {
            let code = self.names.symbol("code");
            let files: Vec<_> = command.positional().map(|it| it.span).collect();
            (command.arguments).retain(|it| it.keyword != code || !files.contains(&it.span));
        }
    }
}
