//! Reads a shell command's words for the rules.
//!
//! A command is matched against the signs as one line. For its actions it gains keywords:
//! `operands` are the words that are no options, `last` is the last of those and `others` the
//! rest. A network client also gains `address`, `sent`, `header` and `saved`.

use std::sync::Arc;

use super::{has_words, spelling};
use crate::ir::Passing;
use crate::rules::conduct::{Does, Topic};
use crate::solve::Solver;
use crate::solve::calls::{Call, Input};
use crate::solve::value::{Constant, Value};

/// Options whose value is a file that a client uses and does not send.
const PRIVATE_OPTIONS: [&str; 16] = [
    "-i",
    "-e",
    "-E",
    "-K",
    "-o",
    "-O",
    "--key",
    "--cert",
    "--cacert",
    "--config",
    "--netrc-file",
    "--output",
    "--private-key",
    "--certificate",
    "--password-file",
    "--rsh",
];
const HEADER_OPTIONS: [&str; 5] = ["-H", "--header", "-u", "--user", "--oauth2-bearer"];
const CLIENTS: [&str; 8] = [
    "curl", "wget", "scp", "rsync", "sftp", "ftp", "http", "tftp",
];

impl Solver<'_> {
    pub(super) fn read_command(&mut self, call: &Call) -> Call {
        let program = self.names.last_word(call.callee.name).to_owned();
        let mut command = call.clone();
        if program.starts_with('<') {
            self.excuse_verified(&mut command);
            return command;
        }
        let words: Vec<_> = call.positional().cloned().collect();
        let texts: Vec<_> = words.iter().map(|it| spelling(&it.value)).collect();
        let spelled: Vec<&str> = texts.iter().map(|it| &**it).collect();
        let deed = self.deed(&Does::Run, call, Vec::new(), Vec::new());
        let fed = call
            .keywords()
            .map(|it| spelling(it.1))
            .filter(|it| has_words(it));
        let line = std::iter::once(Arc::from(&*program))
            .chain(texts.iter().cloned())
            .chain(fed);
        self.look_for(Topic::Command, &line.collect::<Vec<_>>().join(" "), &deed);

        // The lowering names a program without its directory, and spells its dots as `_`.
        let callee = call
            .callee_node
            .map(|it| self.frame.file.lowered.node(it).span);
        if callee.is_some_and(|it| it.range().len() > program.len()) && program != "source" {
            let dotted = program.rsplit_once('_').map(|it| [it.0, it.1].join("."));
            for name in dotted.into_iter().chain([program.clone()]) {
                self.start(&Constant::Text(name.into()).into(), &deed);
            }
        }
        let whole = [&[program.as_str()], &spelled[..]].concat();
        if let Some(at @ 1..) = super::launch::launched(&whole) {
            self.start(&words[at - 1].value, &deed);
        }
        self.excuse_verified(&mut command);

        let mut added = Vec::new();
        let operands = words
            .iter()
            .zip(&spelled)
            .filter(|it| !it.1.starts_with('-'));
        let operands: Vec<_> = operands.map(|it| it.0.value.clone()).collect();
        for (at, operand) in operands.iter().enumerate() {
            let place = if at + 1 == operands.len() {
                "last"
            } else {
                "others"
            };
            added.extend([("operands", operand.clone()), (place, operand.clone())]);
        }
        if CLIENTS.contains(&program.as_str()) {
            for (at, word) in words.iter().enumerate() {
                let (before, value) = (whole[at], word.value.clone());
                let option = spelled[at].split('=').next().unwrap_or_default();
                let follows =
                    |options: &[&str]| options.contains(&before) || options.contains(&option);
                if follows(&HEADER_OPTIONS) {
                    added.push(("header", value));
                } else if !follows(&PRIVATE_OPTIONS) {
                    let path = spelled[at]
                        .rsplit(['@', '=', '<'])
                        .next()
                        .unwrap_or_default();
                    let is_sent =
                        before.starts_with('-') || option.starts_with('-') || at + 1 < words.len();
                    if is_sent && !spelled[at].contains(':') {
                        let path = Constant::Text(path.into()).into();
                        added.push(("sent", self.content_of(&path, &deed, Value::default())));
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

    /// Drops a saved download that is about to be run, if the script has checked its checksum.
    fn excuse_verified(&mut self, command: &mut Call) {
        if self.files(self.frame.file_index).verifies {
            let code = self.names.symbol("code");
            let files: Vec<_> = command.positional().map(|it| it.span).collect();
            (command.arguments).retain(|it| it.keyword != code || !files.contains(&it.span));
        }
    }
}

/// The file in which `curl` or `wget` saves a download.
pub fn saved_as<'w>(program: &str, words: &[&'w str]) -> Option<&'w str> {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let (letter, long) = match program {
        "curl" => ('o', "--output"),
        "wget" => ('O', "--output-document"),
        _ => return None,
    };
    for (at, word) in words.iter().enumerate() {
        if *word == long || (is_short(word) && word.ends_with(letter)) {
            return words.get(at + 1).copied();
        } else if let Some((option, file)) = word.split_once('=')
            && option == long
        {
            return Some(file);
        }
    }
    let keeps_name = |it: &&str| (is_short(it) && it.contains('O')) || *it == "--remote-name";
    let url = words
        .iter()
        .find(|it| it.contains('/') && !it.starts_with('-'))?;
    let name = url.split('?').next()?.rsplit('/').next();
    name.filter(|_| (program == "curl") == words.iter().any(keeps_name))
}
