//! Which image each tag names now, kept current off the request's path.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use crate::{
    engine::{Engine, EngineError, Image},
    util::lock,
};

pub struct Tracker {
    engine: Engine,
    known: Mutex<HashMap<String, Arc<Image>>>,
}

impl Tracker {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            known: Mutex::default(),
        }
    }

    pub async fn get(&self, tag: &str) -> Result<Option<Arc<Image>>, EngineError> {
        match self.known(tag) {
            Some(image) => Ok(Some(image)),
            None => self.look_up(tag).await,
        }
    }

    /// What `tag` named when it was last looked up, if it has been.
    pub fn known(&self, tag: &str) -> Option<Arc<Image>> {
        lock(&self.known).get(tag).cloned()
    }

    /// Whether any tag named `image` when it was last looked up.
    pub fn is_current(&self, image: &Arc<Image>) -> bool {
        lock(&self.known).values().any(|known| known == image)
    }

    /// Looks every known tag up again. Gives the images that were replaced, each with its successor.
    pub async fn refresh(&self) -> Result<Vec<(Arc<Image>, Arc<Image>)>, EngineError> {
        let known = lock(&self.known).clone();
        let mut moves = Vec::new();
        for (tag, old) in known {
            let new = self.look_up(&tag).await?;
            if new.as_ref() != Some(&old) {
                tracing::info!(
                    tag,
                    image = new.as_ref().map(|image| &image.id),
                    "the image changed"
                );
                moves.extend(new.map(|new| (old, new)));
            }
        }
        Ok(moves)
    }

    async fn look_up(&self, tag: &str) -> Result<Option<Arc<Image>>, EngineError> {
        let image = self.engine.image(tag).await?.map(Arc::new);
        match &image {
            Some(image) => lock(&self.known).insert(tag.into(), image.clone()),
            None => lock(&self.known).remove(tag),
        };
        Ok(image)
    }
}
