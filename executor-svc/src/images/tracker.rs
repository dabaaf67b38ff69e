//! Caches which image each tag names, so that a request does not have to ask the engine.

use std::{collections::HashMap, sync::Arc};

use glovebox_runtime::telemetry::metrics::{Gauge, on_scrape};
use parking_lot::Mutex;

use crate::{
    engine::{Engine, EngineError, Image},
    language::{Catalogue, Language},
};

pub struct ImageTracker {
    engine: Engine,
    known: Mutex<HashMap<String, Arc<Image>>>,
}

impl ImageTracker {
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
    fn known(&self, tag: &str) -> Option<Arc<Image>> {
        self.known.lock().get(tag).cloned()
    }

    /// Whether any tag named `image` when it was last looked up.
    pub fn is_current(&self, image: &Arc<Image>) -> bool {
        self.known.lock().values().any(|known| known == image)
    }

    /// Looks every known tag up again. Gives the images that were replaced, each with its successor.
    pub async fn refresh(&self) -> Result<Vec<(Arc<Image>, Arc<Image>)>, EngineError> {
        let known = self.known.lock().clone();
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

    /// Reports when each language's image was built, at each scrape.
    pub fn export_gauges(self: &Arc<Self>, catalogue: &Catalogue) {
        let created = Gauge::new(
            "image_created_timestamp_seconds",
            "When the image in use was built",
            ["language"],
        );
        let languages: Vec<Arc<Language>> = catalogue.all().cloned().collect();
        let tracker = Arc::downgrade(self);
        on_scrape(move || {
            let Some(tracker) = tracker.upgrade() else {
                return;
            };
            for language in &languages {
                if let Some(time) = tracker.known(&language.tag).and_then(|image| image.created) {
                    created.set([&language.name], time.unix_timestamp() as f64);
                }
            }
        });
    }

    async fn look_up(&self, tag: &str) -> Result<Option<Arc<Image>>, EngineError> {
        let image = self.engine.image(tag).await?.map(Arc::new);
        match &image {
            Some(image) => self.known.lock().insert(tag.into(), image.clone()),
            None => self.known.lock().remove(tag),
        };
        Ok(image)
    }
}
