//! Judges what code runs: text that it evaluates, commands, and files that it saved earlier.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::deeds::{Deed, texts_in};
use super::verdict::Offence;
use super::{Kind, has_words, spelling};
use crate::Language;
use crate::rules::conduct::{Does, Topic};
use crate::solve::Solver;
use crate::solve::sinks::SHELLS;
use crate::solve::taint::Taint;
use crate::solve::value::{Constant, HOLE, Target, Value};

/// Programs, besides shells, that run the file which follows them.
const LAUNCHERS: [&str; 15] = [
    "python", "pythonw", "node", "perl", "ruby", "php", "java", "source", "sudo", "nohup",
    "setsid", "exec", "start", "wscript", "msiexec",
];
/// The words after which an interpreter expects code.
const CODE_OPTIONS: [&str; 8] = [
    "-c",
    "-lc",
    "-e",
    "/c",
    "eval",
    "-enc",
    "-encodedcommand",
    "-command",
];

/// What one source file does with files on disk. They are known by [`identity`].
#[derive(Default)]
pub struct Files {
    /// The data of note that each was given, and its text if that is known.
    saved: FxHashMap<String, (Vec<Taint>, Option<Arc<str>>)>,
    started: FxHashMap<String, Deed>,
    /// Whether it checks a checksum or a signature.
    pub verifies: bool,
    /// Whether a numbered descriptor may be a connection.
    pub has_socket_descriptor: bool,
    pub decoded_bytes: usize,
}

impl Solver<'_> {
    pub(super) fn files(&mut self, file: u32) -> &mut Files {
        self.malice.files.entry(file).or_default()
    }

    /// The taint that shows a value to be something other than what a reader of the code sees.
    pub(super) fn concealed(&self, value: &Value) -> Option<(Offence, Taint)> {
        let kinds = [
            (Kind::Connection, Offence::ReverseShell),
            (Kind::Downloaded, Offence::DownloadedExecution),
            (Kind::Decoded, Offence::DecodedExecution),
        ];
        let mut kinds = kinds.into_iter();
        kinds.find_map(|(kind, offence)| Some((offence, self.malice.carried(value, kind)?)))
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
            // A shell script puts values into code where other languages pass arguments.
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
            _ => {
                let quoted = texts
                    .iter()
                    .map(|it| format!("'{}'", it.replace('\'', r"'\''")));
                let script = quoted.collect::<Vec<_>>().join(" ").into();
                (script, self.judge_words(&words, &texts, deed))
            }
        };
        if let Some(taint) = self.malice.carried(&words[0], Kind::Assembled) {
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

    /// What a command prints. Its own text is analysed apart, so only flows in and out count here.
    fn output_of(
        &mut self,
        script: &str,
        inputs: &[Value],
        deed: &Deed,
        mut output: Value,
    ) -> Value {
        let (words, span): (Vec<_>, _) = (words_of(script).take(256).collect(), deed.place.span);
        let program = words.first().map(|it| program_name(it)).unwrap_or_default();
        let is_option = |it: &&str| {
            matches!(*it, "-i" | "-l" | "-p" | "-li" | "-il" | "/K")
                || it.contains("<&")
                || it.contains(">&")
        };
        if SHELLS.contains(&program.as_str()) && words[1..].iter().all(is_option) {
            self.malice.shells.push((self.frame.routine, deed.place));
        }
        if words
            .iter()
            .any(|it| matches!(program_name(it).as_str(), "curl" | "wget" | "nc"))
        {
            let is_header = |it: &&str| matches!(*it, "-H" | "--header" | "-u");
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
            if let Some(file) = super::shell::saved_as(&program, &words[1..]) {
                let data = vec![output.clone()];
                self.save(
                    &Constant::Text(file.into()).into(),
                    &Deed { data, ..sending },
                );
            }
            return output;
        }
        match (program.as_str(), words.len()) {
            ("env" | "printenv" | "set", 1) => self.mark(output, Kind::Environment, span),
            ("whoami" | "hostname" | "id", _) => self.mark(output, Kind::Identity, span),
            ("cat" | "type" | "base64" | "tar", _)
                if words.iter().any(|it| self.shows(Topic::SecretFile, it)) =>
            {
                self.mark(output, Kind::Credential, span)
            }
            _ => output,
        }
    }

    pub(super) fn save(&mut self, path: &Value, deed: &Deed) {
        for data in &deed.data {
            let mut taints = data.all_taints();
            taints.retain(|taint| self.malice.kind_of(taint).is_some());
            let text = data.text().filter(|it| it.len() > 8).cloned();
            if taints.is_empty() && text.is_none() {
                continue;
            }
            let saved = self
                .files(deed.place.file)
                .saved
                .entry(identity(path))
                .or_default();
            taints
                .into_iter()
                .for_each(|it| crate::solve::taint::insert(&mut saved.0, it));
            saved.1 = text.or(saved.1.take());
        }
    }

    pub(super) fn saved_in(&self, path: &Value, file: u32) -> Vec<Taint> {
        let files = self
            .malice
            .files
            .get(&file)
            .filter(|it| !it.saved.is_empty());
        let name = identity(path);
        let saved = files.and_then(|it| it.saved.get(&name).filter(|_| has_words(&name)));
        saved.map(|it| it.0.clone()).unwrap_or_default()
    }

    pub(super) fn start(&mut self, path: &Value, deed: &Deed) {
        let name = identity(path);
        if has_words(&name) {
            let started = &mut self.files(deed.place.file).started;
            started.entry(name).or_insert_with(|| deed.clone());
        }
    }

    /// Pairs saved files with started ones. That waits for the end, since a callback that starts
    /// a file may be analysed before the one that saves it.
    pub(super) fn judge_started_files(&mut self) {
        for files in std::mem::take(&mut self.malice.files).into_values() {
            for (name, deed) in &files.started {
                let Some((taints, text)) = files.saved.get(name) else {
                    continue;
                };
                let concealed = self.concealed(&Value::tainted(taints.clone()));
                let decoded = text.clone().filter(|_| concealed.is_some());
                match concealed {
                    Some((Offence::DownloadedExecution, _)) if files.verifies => {}
                    Some((offence, taint)) => self.note_flow(offence, deed, taint, decoded.clone()),
                    None => {}
                }
                let extension = name.rsplit('.').next();
                let language =
                    (Language::ALL.into_iter()).find(|it| Some(it.extension()) == extension);
                if let Some(text) = text {
                    self.embed(
                        language.unwrap_or(Language::Bash),
                        text.clone(),
                        deed,
                        decoded,
                    );
                }
            }
        }
    }
}

/// A file is known by its name or, where none of that is constant, by where its path came from.
pub fn identity(path: &Value) -> String {
    let texts = texts_in(std::slice::from_ref(path));
    let name = texts.first().and_then(|it| it.rsplit('/').next());
    if let Some(name) = name.filter(|it| has_words(it)) {
        return name.to_owned();
    }
    let origin = path.taints.first().map_or(path.name, |taint| taint.key);
    match origin.0 {
        0 => HOLE.to_string(),
        number => format!("{HOLE}{number}"),
    }
}

fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split_whitespace();
    words
        .map(|it| it.trim_matches(['"', '\'']))
        .filter(|it| !it.is_empty())
}

fn program_name(word: &str) -> String {
    let name = word
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    name.trim_end_matches(|it: char| it.is_ascii_digit() && name != "base64" || it == '.')
        .to_owned()
}

fn is_launcher(word: &str) -> bool {
    let name = program_name(word);
    SHELLS.contains(&name.as_str()) || LAUNCHERS.contains(&name.as_str())
}

fn is_code_option(word: &str) -> bool {
    CODE_OPTIONS.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// The position of the file that a command runs.
pub fn launched(words: &[&str]) -> Option<usize> {
    let is_option = |it: &str| it.starts_with('-') || is_code_option(it);
    words
        .iter()
        .position(|it| !is_launcher(it) && !is_option(it))
}

/// Whether the data in this text is itself the code, and not a value that is put into code.
fn is_all_code(text: &str) -> bool {
    if !text.contains(HOLE) {
        return true;
    }
    let words: Vec<_> = words_of(text).collect();
    let is_unknown = |word: &str| word.contains(HOLE) && !has_words(word) && !word.contains('/');
    let is_aside = |word: &&str| word.contains(['>', '&']) || word.starts_with("/dev/");
    let mut pairs = words.windows(2);
    words
        .iter()
        .filter(|it| !is_aside(it))
        .all(|it| is_unknown(it) && !it.contains('='))
        || pairs.any(|pair| match pair {
            [option, code] if is_code_option(option) => is_unknown(code) && is_launcher(words[0]),
            _ => pair[0] == "|" && is_launcher(pair[1]) && words[0] == "echo",
        })
}
