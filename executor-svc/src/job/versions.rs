//! Asks each image's toolchain for its version, once.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Input, JobContext, JobError, Process, output::Captured};
use crate::{
    language::{Language, Placeholders},
    limits::Limits,
    sandbox::{SandboxError, SandboxSpec, Streams, launch_for},
};

const MAX_VERSION_CHARS: usize = 200;

pub struct Versions {
    /// The limits of a `version` command.
    limits: Limits,
    by_language: Mutex<HashMap<String, Known>>,
}

#[derive(Default)]
struct Known {
    image_id: String,
    version: Arc<OnceCell<String>>,
}

impl Versions {
    pub fn new(ceiling: &Limits) -> Self {
        Self {
            limits: Limits::COMPILE.capped(ceiling),
            by_language: Mutex::default(),
        }
    }

    /// The first line that the language's `version` command prints, or `None` if it has no image.
    pub async fn get(
        &self,
        context: JobContext<'_>,
        language: &Language,
    ) -> Result<Option<String>, JobError> {
        let image_id = match context.sandboxes.image_id(language).await {
            Err(SandboxError::ImageMissing { .. }) => return Ok(None),
            found => found?,
        };
        let cell = {
            let mut versions = self.by_language.lock();
            let known = versions.entry(language.name.clone()).or_default();
            if known.image_id != image_id {
                known.image_id = image_id;
                known.version = Arc::default();
            }
            known.version.clone()
        };
        match cell.get_or_try_init(|| self.ask(context, language)).await {
            // The image was removed while the command waited for its turn.
            Err(JobError::Sandbox(SandboxError::ImageMissing { .. })) => Ok(None),
            asked => asked.cloned().map(Some),
        }
    }

    async fn ask(&self, context: JobContext<'_>, language: &Language) -> Result<String, JobError> {
        if language.version.is_empty() {
            return Ok(String::new());
        }
        let limits = &self.limits;
        let _slot = context.compilers.slot().await;
        // With `acquire`, the provider would keep sandboxes of every language ready.
        let spec = SandboxSpec::new(language, limits);
        let mut sandbox = context.sandboxes.acquire_once(spec).await?;
        let placeholders = Placeholders::new(limits);
        let launch = launch_for(language, &language.version, &placeholders, Streams::PIPES);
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
