//! Checks the actions that execute something: evaluated text, and commands.

use std::sync::Arc;

use super::command_line::{
    is_all_code, is_code_option, is_launcher, launched, program_name, saved_as, words_of,
};
use super::verdict::Offence;
use super::{Kind, has_words, spelling};
use crate::Language;
use crate::rules::model::{Does, Topic};
use crate::solve::domain::{Constant, Deed, Taint, Target, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;

impl Interpreter<'_, '_> {
    /// The taint that shows a value to be hidden from a reader of the code, because it was
    /// received, downloaded or decoded.
    pub(super) fn concealed(&self, value: &Value) -> Option<(Offence, Taint)> {
        let kinds = [
            (Kind::Connection, Offence::ReverseShell),
            (Kind::Downloaded, Offence::DownloadedExecution),
            (Kind::Decoded, Offence::DecodedExecution),
        ];
        let mut kinds = kinds.into_iter();
        kinds.find_map(|(kind, offence)| Some((offence, self.carried(value, kind)?)))
    }

    /// Reports code that is concealed. Returns its text, if that is known.
    fn judge_code(&mut self, code: &Value, deed: &Deed) -> Option<Arc<str>> {
        let (offence, taint) = self.concealed(code)?;
        let is_known = matches!(code.constant, Constant::Text(_) | Constant::Bytes(_));
        let decoded = is_known.then(|| spelling(code));
        self.note_flow(offence, deed, taint, decoded.clone());
        decoded
    }

    pub(super) fn judge_evaluation(&mut self, deed: &Deed, result: Value) -> Value {
        let language = match deed.does {
            Does::EvaluateAs(language) => Some(language),
            _ => deed.language,
        };
        for code in deed.targets.iter().filter(|it| it.target == Target::None) {
            let text = spelling(code);
            // Shell scripts routinely paste values into code, so report only data that is the whole
            // code.
            let decoded = match deed.language != Some(Language::Bash) || is_all_code(&text) {
                true => self.judge_code(code, deed),
                false => None,
            };
            if let Some(language) = language {
                self.embed(language, text, deed, decoded);
            }
        }
        result
    }

    pub(super) fn judge_run(&mut self, deed: &Deed, result: Value) -> Value {
        let mut words = Vec::new();
        for target in deed.targets.iter().filter(|it| it.target == Target::None) {
            match &target.shape {
                Some(list) if list.is_list => words.extend(list.parts().cloned()),
                Some(_) => {}
                None if target.constant == Constant::Null => {}
                None => words.push(target.clone()),
            }
        }
        let texts: Vec<_> = words.iter().map(spelling).collect();
        let (script, decoded) = match &words[..] {
            [] => return result,
            [line] => (texts[0].clone(), self.judge_line(line, &texts[0], deed)),
            // .NET takes all the arguments as one text.
            [_, _] if deed.language == Some(Language::CSharp) => (
                texts.join(" ").into(),
                self.judge_words(&words, &texts, deed),
            ),
            _ => {
                let quoted = texts
                    .iter()
                    .map(|it| format!("'{}'", it.replace('\'', r"'\''")));
                let script = quoted.collect::<Vec<_>>().join(" ").into();
                (script, self.judge_words(&words, &texts, deed))
            }
        };
        if let Some(taint) = self.carried(&words[0], Kind::Assembled) {
            self.note_flow(Offence::HiddenName, deed, taint, words[0].text().cloned());
        }
        self.spend(script.len() / 64);
        self.embed(Language::Bash, script.clone(), deed, decoded);
        self.output_of(&script, &words, deed, result)
    }

    fn judge_line(&mut self, line: &Value, text: &str, deed: &Deed) -> Option<Arc<str>> {
        for command in text.split([';', '&', '|', '\n']) {
            let words: Vec<_> = words_of(command).collect();
            match launched(&words).map(|at| words[at]) {
                Some(word) if has_words(word) => {
                    self.start(&Constant::Text(word.into()).into(), deed);
                }
                Some(_) => {
                    for taint in line.all_taints() {
                        self.start(&Value::tainted(vec![taint]), deed);
                    }
                    self.start(line, deed);
                }
                None => {}
            }
        }
        is_all_code(text).then(|| self.judge_code(line, deed))?
    }

    fn judge_words(
        &mut self,
        words: &[Value],
        texts: &[Arc<str>],
        deed: &Deed,
    ) -> Option<Arc<str>> {
        let spelled: Vec<&str> = texts.iter().map(|it| &**it).collect();
        if let Some(at) = launched(&spelled) {
            self.start(&words[at], deed);
        }
        let mut decoded = None;
        for (at, word) in words.iter().enumerate() {
            let is_code = at == 0
                || (is_code_option(spelled[at - 1])
                    && (is_launcher(spelled[0]) || !has_words(spelled[0])));
            if is_code && is_all_code(spelled[at]) {
                decoded = decoded.or(self.judge_code(word, deed));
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
        deed: &Deed,
        mut output: Value,
    ) -> Value {
        let (words, span): (Vec<_>, _) = (words_of(script).take(256).collect(), deed.place.span);
        let program = words.first().map(|it| program_name(it)).unwrap_or_default();
        let is_option =
            |it: &&str| WORDS.interactive_options.has(it) || it.contains("<&") || it.contains(">&");
        if WORDS.shells.has(&program) && words[1..].iter().all(is_option) {
            self.conduct.shells.push((self.frame.routine, deed.place));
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
            let sending = Deed {
                targets: Vec::new(),
                data,
                ..deed.clone()
            };
            self.judge_sending(&sending, &addresses);
            if words.iter().any(|it| self.shows(Topic::Installer, it)) {
                return output;
            }
            output = self.mark(output, Kind::Downloaded, span);
            if let Some(file) = saved_as(&program, &words[1..]) {
                let data = vec![output.clone()];
                self.save(
                    &Constant::Text(file.into()).into(),
                    &Deed { data, ..sending },
                );
            }
            return output;
        }
        let is_secret = |it: &&str| self.shows(Topic::SecretFile, it);
        if words.len() == 1 && WORDS.environment_printers.has(&program) {
            self.mark(output, Kind::Environment, span)
        } else if WORDS.identity_printers.has(&program) {
            self.mark(output, Kind::Identity, span)
        } else if WORDS.file_printers.has(&program) && words.iter().any(is_secret) {
            self.mark(output, Kind::Credential, span)
        } else {
            output
        }
    }
}
