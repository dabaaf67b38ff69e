//! Connects the files that code saves with those that it later reads or runs, within one source
//! file.

use super::actions::texts_in;
use super::attacks::Attack;
use super::has_words;
use crate::Language;
use crate::solve::domain::taint::IMPRECISE;
use crate::solve::domain::{Action, Constant, HOLE, Name, Taint, Value, hash_text};
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;

impl Interpreter<'_, '_> {
    /// Identifies a file by its name or, if none of the name is constant, by the origin of its
    /// path.
    pub(super) fn file_identity(&self, path: &Value) -> String {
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
    pub(super) fn save(&mut self, path: &Value, action: &Action) {
        for data in &action.data {
            let mut taints = data.all_taints();
            taints.retain(|taint| self.kind_of(taint).is_some() && taint.flags & IMPRECISE == 0);
            let text = data.text().filter(|it| it.len() > 8).cloned();
            if taints.is_empty() && text.is_none() {
                continue;
            }
            let (file, name) = (action.location.file, hash_text(&self.file_identity(path)));
            if !taints.is_empty() {
                self.write_store(Store::SavedData(file, name), Value::tainted(taints));
            }
            if let Some(text) = text {
                self.write_store(Store::SavedText(file, name), Constant::Text(text).into());
            }
        }
    }

    pub(super) fn saved_in(&mut self, path: &Value, file: u32) -> Vec<Taint> {
        let name = self.file_identity(path);
        let saved =
            has_words(&name).then(|| self.read_store(Store::SavedData(file, hash_text(&name))));
        saved
            .flatten()
            .map(|it| it.taints.clone())
            .unwrap_or_default()
    }

    pub(super) fn start(&mut self, path: &Value, action: &Action) {
        let name = self.file_identity(path);
        if has_words(&name) {
            self.malicious.started.push((name, action.clone()));
        }
    }

    /// Checks the files that were run. This happens last, since the callback that runs a file may
    /// come before the one that saves it.
    pub(super) fn check_started_files(&mut self) {
        let mut checked = rustc_hash::FxHashSet::default();
        for (name, action) in std::mem::take(&mut self.malicious.started) {
            let file = action.location.file;
            if !checked.insert((file, name.clone())) {
                continue;
            }
            let data = self.read_store(Store::SavedData(file, hash_text(&name)));
            let saved = self
                .read_store(Store::SavedText(file, hash_text(&name)))
                .unwrap_or_default();
            let hidden_origin = data.and_then(|it| self.hidden_origin(&it));
            let decoded = saved
                .texts()
                .last()
                .filter(|_| hidden_origin.is_some())
                .cloned();
            match hidden_origin {
                Some((Attack::DownloadedExecution, _)) if self.has_flag(Store::Verifies(file)) => {}
                Some((attack, taint)) => {
                    self.report_attack_flow(attack, &action, taint, decoded.clone())
                }
                None => {}
            }
            let extension = name.rsplit('.').next();
            let language = (Language::ALL.into_iter()).find(|it| Some(it.extension()) == extension);
            for text in saved.texts() {
                self.add_embedded_script(
                    language.unwrap_or(Language::Bash),
                    text.clone(),
                    &action,
                    decoded.clone(),
                );
            }
        }
    }
}
