//! Builds a language's image when a call first needs it, if `images.build_on_demand` is set.

use std::sync::Arc;

use glovebox_runtime::status::refuse;
use tonic::{Code, Status};

use super::executor::Executor;
use crate::{
    images::{BuildError, Builder, Freshness, Progress},
    language::Language,
};

/// The build goes on if the call is cancelled, so that a client with a short timeout succeeds later.
pub async fn ensure_image(
    executor: &Arc<Executor>,
    language: &Arc<Language>,
) -> Result<(), Status> {
    if !executor.config.images.build_on_demand
        || executor.images.get(&language.tag).await?.is_some()
    {
        return Ok(());
    }
    let cause = match tokio::spawn(build(executor.clone(), language.clone())).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(error) => error.to_string(),
    };
    Err(refuse(Code::FailedPrecondition, "IMAGE_MISSING", cause))
}

async fn build(executor: Arc<Executor>, language: Arc<Language>) -> Result<(), BuildError> {
    // Images share their lower layers. A call that waited here finds its image built.
    let _turn = executor.image_builds.lock().await;
    let report = |tag: &str, progress: Progress<'_>| {
        if let Progress::Stage(stage) = progress {
            tracing::info!(tag, stage, "building an image");
        }
    };
    let Executor {
        engine,
        config,
        catalogue,
        ..
    } = &*executor;
    let mut builder = Builder::new(
        engine,
        &config.images,
        catalogue,
        Freshness::Present,
        &report,
    );
    let built = builder.language(&language).await.map(drop);
    built.inspect_err(|error| tracing::error!(%error, "cannot build an image"))
}
