//! Builds an image from a Dockerfile, and removes our old images.

use std::collections::HashMap;

use bollard::{
    body_full,
    query_parameters::{BuildImageOptions, PruneImagesOptions},
};
use futures_util::StreamExt;

use super::{Engine, EngineError, RECIPE_LABEL};

/// The engine's resolver and proxy settings do not reach a build unless they are passed.
const PROXY_VARIABLES: [&str; 6] = [
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

pub struct BuildSpec<'a> {
    pub tag: &'a str,
    /// Becomes the image's [`recipe`](super::Image::recipe).
    pub recipe: String,
    /// A tar archive of the Dockerfile and its files.
    pub context: Vec<u8>,
    pub use_cache: bool,
}

impl Engine {
    /// Calls `show` with each line of the build's output. The outer error means that the build did
    /// not start, and the inner one that it failed.
    pub(crate) async fn build_image(
        &self,
        spec: BuildSpec<'_>,
        mut show: impl FnMut(&str),
    ) -> Result<Result<(), EngineError>, EngineError> {
        let proxies = PROXY_VARIABLES
            .iter()
            .filter_map(|name| Some(((*name).into(), std::env::var(name).ok()?)));
        // The host's network has its resolver and proxies, but remapped users may not join it.
        let on_host = !self.remaps_users().await?;
        let options = BuildImageOptions {
            t: Some(spec.tag.into()),
            labels: Some(HashMap::from([(RECIPE_LABEL.into(), spec.recipe)])),
            buildargs: Some(proxies.collect()),
            networkmode: on_host.then(|| "host".into()),
            nocache: !spec.use_cache,
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let docker = self.docker_with_long_timeout();
        let mut steps = docker.build_image(options, None, Some(body_full(spec.context.into())));
        while let Some(step) = steps.next().await {
            let text = match step {
                Ok(step) => step.stream.unwrap_or_default(),
                Err(error) => return Ok(Err(self.explain(error))),
            };
            // The engine colours what a step writes to stderr.
            let text = text.replace("\x1b[91m", "").replace("\x1b[0m", "");
            text.split(['\r', '\n'])
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with("--->"))
                .for_each(&mut show);
        }
        Ok(Ok(()))
    }

    /// Removes the images that we built and that have neither a tag nor a container.
    pub(crate) async fn prune_images(&self) -> Result<(), EngineError> {
        let filters = [("label", RECIPE_LABEL), ("dangling", "true")];
        let filters = Some(
            filters
                .map(|(key, value)| (key.to_owned(), vec![value.to_owned()]))
                .into(),
        );
        let pruned = self
            .docker_with_long_timeout()
            .prune_images(Some(PruneImagesOptions { filters }))
            .await;
        pruned.map(drop).map_err(|error| self.explain(error))
    }
}
