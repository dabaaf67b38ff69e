//! Asks each image's toolchain for its version, once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::{Input, Process, process::Captured, program::launch};
use crate::{
    engine::Image,
    error::Error,
    executor::Executor,
    language::{Language, Placeholders},
    limits::Limits,
    sandbox::{Sandbox, Shape},
    util::lock,
};

const MAX_VERSION_CHARS: usize = 200;

/// By language.
#[derive(Default)]
pub struct Versions(Mutex<HashMap<String, Known>>);

#[derive(Default)]
struct Known {
    image: String,
    version: Arc<OnceCell<String>>,
}

impl Executor {
    /// The first line that the language's `version` command prints, or `None` if it has no image.
    pub async fn version(&self, language: &Language) -> Result<Option<String>, Error> {
        let Some(image) = self.images.get(&language.tag).await? else {
            return Ok(None);
        };
        let cell = {
            let mut versions = lock(&self.versions.0);
            let entry = versions.entry(language.name.clone()).or_default();
            if entry.image != image.id {
                entry.image.clone_from(&image.id);
                entry.version = Arc::default();
            }
            entry.version.clone()
        };
        cell.get_or_try_init(|| self.ask_version(language, image))
            .await
            .cloned()
            .map(Some)
    }

    async fn ask_version(&self, language: &Language, image: Arc<Image>) -> Result<String, Error> {
        if language.version.is_empty() {
            return Ok(String::new());
        }
        let limits = &Limits::COMPILE.capped(&self.ceiling);
        let _turn = self.compilers.acquire().await;
        // Not from the pool, which would then keep every language ready.
        let mut sandbox = Sandbox::start(&self.engine, &Shape::new(image, limits, None)).await?;
        let placeholders = Placeholders {
            entry: "",
            sources: &[],
            compile_args: &[],
            limits,
        };
        let launch = launch(language, &language.version, &placeholders, false);
        let mut output = Captured::default();
        Process::new(&mut sandbox, launch, limits, Input::fixed(Bytes::new()))
            .run(&mut output)
            .await?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Ok(text
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(MAX_VERSION_CHARS)
            .collect())
    }
}
