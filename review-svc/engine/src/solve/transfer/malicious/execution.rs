//! Checks the actions that execute something: evaluated text, and commands.

use std::sync::Arc;

use super::attacks::Attack;
use super::command_line::{
    is_all_code, is_code_option, is_launcher, launched, program_name, saved_as, words_of,
};
use super::{DataKind, has_words, known_text};
use crate::Language;
use crate::rules::model::{ActionKind, TextKind};
use crate::solve::domain::{Action, Constant, Taint, Target, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;

impl Interpreter<'_, '_> {
    /// The taint that shows a value to be hidden from a reader of the code, because it was
    /// received, downloaded or decoded.
    pub(super) fn hidden_origin(&self, value: &Value) -> Option<(Attack, Taint)> {
        let kinds = [
            (DataKind::Connection, Attack::ReverseShell),
            (DataKind::Downloaded, Attack::DownloadedExecution),
            (DataKind::Decoded, Attack::DecodedExecution),
        ];
        let mut kinds = kinds.into_iter();
        kinds.find_map(|(kind, attack)| Some((attack, self.taint_of_kind(value, kind)?)))
    }

    /// Reports code that is concealed. Returns its text, if that is known.
    fn check_code(&mut self, code: &Value, action: &Action) -> Option<Arc<str>> {
        let (attack, taint) = self.hidden_origin(code)?;
        let is_known = matches!(code.constant, Constant::Text(_) | Constant::Bytes(_));
        let decoded = is_known.then(|| known_text(code));
        self.report_attack_flow(attack, action, taint, decoded.clone());
        decoded
    }

    pub(super) fn check_evaluation(&mut self, action: &Action, result: Value) -> Value {
        let language = match action.does {
            ActionKind::EvaluateAs(language) => Some(language),
            _ => action.language,
        };
        for code in action.targets.iter().filter(|it| it.target == Target::None) {
            let text = known_text(code);
            // Shell scripts routinely paste values into code, so report only data that is the whole
            // code.
            let decoded = match action.language != Some(Language::Bash) || is_all_code(&text) {
                true => self.check_code(code, action),
                false => None,
            };
            if let Some(language) = language {
                self.add_embedded_script(language, text, action, decoded);
            }
        }
        result
    }

    pub(super) fn check_run(&mut self, action: &Action, result: Value) -> Value {
        let mut words = Vec::new();
        for target in action.targets.iter().filter(|it| it.target == Target::None) {
            match &target.shape {
                Some(list) if list.is_list => words.extend(list.parts().cloned()),
                Some(_) => {}
                None if target.constant == Constant::Null => {}
                None => words.push(target.clone()),
            }
        }
        let texts: Vec<_> = words.iter().map(known_text).collect();
        let (script, decoded) = match &words[..] {
            [] => return result,
            [line] => (
                texts[0].clone(),
                self.check_command_line(line, &texts[0], action),
            ),
            // .NET takes all the arguments as one text.
            [_, _] if action.language == Some(Language::CSharp) => (
                texts.join(" ").into(),
                self.check_command_words(&words, &texts, action),
            ),
            _ => {
                let quoted = texts
                    .iter()
                    .map(|it| format!("'{}'", it.replace('\'', r"'\''")));
                let script = quoted.collect::<Vec<_>>().join(" ").into();
                (script, self.check_command_words(&words, &texts, action))
            }
        };
        if let Some(taint) = self.taint_of_kind(&words[0], DataKind::Assembled) {
            self.report_attack_flow(Attack::HiddenName, action, taint, words[0].text().cloned());
        }
        self.spend(script.len() / 64);
        self.add_embedded_script(Language::Bash, script.clone(), action, decoded);
        self.output_of(&script, &words, action, result)
    }

    fn check_command_line(
        &mut self,
        line: &Value,
        text: &str,
        action: &Action,
    ) -> Option<Arc<str>> {
        for command in text.split([';', '&', '|', '\n']) {
            let words: Vec<_> = words_of(command).collect();
            match launched(&words).map(|at| words[at]) {
                Some(word) if has_words(word) => {
                    self.start(&Constant::Text(word.into()).into(), action);
                }
                Some(_) => {
                    for taint in line.all_taints() {
                        self.start(&Value::tainted(vec![taint]), action);
                    }
                    self.start(line, action);
                }
                None => {}
            }
        }
        is_all_code(text).then(|| self.check_code(line, action))?
    }

    fn check_command_words(
        &mut self,
        words: &[Value],
        texts: &[Arc<str>],
        action: &Action,
    ) -> Option<Arc<str>> {
        let spelled: Vec<&str> = texts.iter().map(|it| &**it).collect();
        if let Some(at) = launched(&spelled) {
            self.start(&words[at], action);
        }
        let mut decoded = None;
        for (at, word) in words.iter().enumerate() {
            let is_code = at == 0
                || (is_code_option(spelled[at - 1])
                    && (is_launcher(spelled[0]) || !has_words(spelled[0])));
            if is_code && is_all_code(spelled[at]) {
                decoded = decoded.or(self.check_code(word, action));
            }
        }
        decoded
    }

    /// Models a command's output, and the data that it sends. The command's text is analysed
    /// separately, as a script.
    fn output_of(
        &mut self,
        script: &str,
        inputs: &[Value],
        action: &Action,
        mut output: Value,
    ) -> Value {
        let (words, span): (Vec<_>, _) =
            (words_of(script).take(256).collect(), action.location.span);
        let program = words.first().map(|it| program_name(it)).unwrap_or_default();
        let is_option =
            |it: &&str| WORDS.interactive_options.has(it) || it.contains("<&") || it.contains(">&");
        if WORDS.shells.has(&program) && words[1..].iter().all(is_option) {
            self.malicious
                .shells
                .push((self.frame.routine, action.location));
        }
        if words
            .iter()
            .any(|it| WORDS.downloaders.has(&program_name(it)))
        {
            let is_header = |it: &&str| WORDS.header_options.has(it);
            let data = match words.iter().any(is_header) {
                true => inputs.iter().map(|it| self.without_tokens(it)).collect(),
                false => inputs.to_vec(),
            };
            let addresses: Vec<_> = words.iter().map(|it| Arc::from(*it)).collect();
            let sending = Action {
                targets: Vec::new(),
                data,
                ..action.clone()
            };
            self.check_sending(&sending, &addresses);
            if words
                .iter()
                .any(|it| self.matches_indicator(TextKind::Installer, it))
            {
                return output;
            }
            output = self.mark(output, DataKind::Downloaded, span);
            if let Some(file) = saved_as(&program, &words[1..]) {
                let data = vec![output.clone()];
                self.save(
                    &Constant::Text(file.into()).into(),
                    &Action { data, ..sending },
                );
            }
            return output;
        }
        let is_secret = |it: &&str| self.matches_indicator(TextKind::SecretFile, it);
        if words.len() == 1 && WORDS.environment_printers.has(&program) {
            self.mark(output, DataKind::Environment, span)
        } else if WORDS.identity_printers.has(&program) {
            self.mark(output, DataKind::Identity, span)
        } else if WORDS.file_printers.has(&program) && words.iter().any(is_secret) {
            self.mark(output, DataKind::Credential, span)
        } else {
            output
        }
    }
}
