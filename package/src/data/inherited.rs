//! Settings that a directory or a case takes from the directories around it.

use crate::{error::Result, yaml::Mapping};

/// The files of settings that apply, the outermost first.
#[derive(Clone, Default)]
pub struct Inherited<'a>(Vec<&'a Mapping>);

impl<'a> Inherited<'a> {
    pub fn with(&self, settings: Option<&'a Mapping>) -> Self {
        Self(self.0.iter().copied().chain(settings).collect())
    }

    /// The nearest settings that have one of `keys`, and that key.
    pub fn nearest<'k>(&self, keys: &[&'k str]) -> Option<(&'a Mapping, &'k str)> {
        let key_in = |settings: &Mapping| keys.iter().copied().find(|key| settings.has(key));
        let mut outwards = self.0.iter().rev();
        outwards.find_map(|settings| Some((*settings, key_in(settings)?)))
    }

    pub fn get<T>(
        &self,
        key: &str,
        read: impl Fn(&Mapping, &str) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let nearest = self.nearest(&[key]);
        nearest.map_or(Ok(None), |(settings, key)| read(settings, key))
    }
}
