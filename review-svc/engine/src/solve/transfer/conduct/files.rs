//! Connects the files that code saves with those that it later reads or runs, within one source
//! file.

use super::deeds::texts_in;
use super::has_words;
use super::verdict::Offence;
use crate::Language;
use crate::solve::domain::taint::VAGUE;
use crate::solve::domain::{Constant, Deed, HOLE, Name, Taint, Value, hash_text};
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared::Store;

impl Interpreter<'_, '_> {
    /// Identifies a file by its name or, if none of the name is constant, by the origin of its
    /// path.
    pub(super) fn identity(&self, path: &Value) -> String {
        let texts = texts_in(std::slice::from_ref(path));
        let name = texts.last().and_then(|it| it.rsplit('/').next());
        if let Some(name) = name.filter(|it| has_words(it)) {
            return name.to_owned();
        }
        match path.taints.first().map_or(path.name, |taint| taint.key) {
            Name::NONE => HOLE.to_string(),
            origin => format!("{HOLE}{}", self.names.fingerprint(origin)),
        }
    }

    /// Records the suspicious data that is written to a file, and its text if that is known.
    pub(super) fn save(&mut self, path: &Value, deed: &Deed) {
        for data in &deed.data {
            let mut taints = data.all_taints();
            taints.retain(|taint| self.kind_of(taint).is_some() && taint.flags & VAGUE == 0);
            let text = data.text().filter(|it| it.len() > 8).cloned();
            if taints.is_empty() && text.is_none() {
                continue;
            }
            let (file, name) = (deed.place.file, hash_text(&self.identity(path)));
            if !taints.is_empty() {
                self.write_store(Store::SavedData(file, name), Value::tainted(taints));
            }
            if let Some(text) = text {
                self.write_store(Store::SavedText(file, name), Constant::Text(text).into());
            }
        }
    }

    pub(super) fn saved_in(&mut self, path: &Value, file: u32) -> Vec<Taint> {
        let name = self.identity(path);
        let saved =
            has_words(&name).then(|| self.read_store(Store::SavedData(file, hash_text(&name))));
        saved
            .flatten()
            .map(|it| it.taints.clone())
            .unwrap_or_default()
    }

    pub(super) fn start(&mut self, path: &Value, deed: &Deed) {
        let name = self.identity(path);
        if has_words(&name) {
            self.conduct.started.push((name, deed.clone()));
        }
    }

    /// Checks the files that were run. This happens last, since the callback that runs a file may
    /// come before the one that saves it.
    pub(super) fn judge_started_files(&mut self) {
        let mut judged = rustc_hash::FxHashSet::default();
        for (name, deed) in std::mem::take(&mut self.conduct.started) {
            let file = deed.place.file;
            if !judged.insert((file, name.clone())) {
                continue;
            }
            let data = self.read_store(Store::SavedData(file, hash_text(&name)));
            let saved = self
                .read_store(Store::SavedText(file, hash_text(&name)))
                .unwrap_or_default();
            let concealed = data.and_then(|it| self.concealed(&it));
            let decoded = saved
                .texts()
                .last()
                .filter(|_| concealed.is_some())
                .cloned();
            match concealed {
                Some((Offence::DownloadedExecution, _))
                    if self.is_raised(Store::Verifies(file)) => {}
                Some((offence, taint)) => self.note_flow(offence, &deed, taint, decoded.clone()),
                None => {}
            }
            let extension = name.rsplit('.').next();
            let language = (Language::ALL.into_iter()).find(|it| Some(it.extension()) == extension);
            for text in saved.texts() {
                self.embed(
                    language.unwrap_or(Language::Bash),
                    text.clone(),
                    &deed,
                    decoded.clone(),
                );
            }
        }
    }
}
