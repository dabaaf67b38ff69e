//! Builds the sandbox images: Debian, and on it each language's recipe.
//!
//! Only the command line builds. A running executor notices that a tag has moved.

mod bootstrap;
mod recipe;
pub(crate) mod tracker;

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use bollard::{
    Docker, body_full,
    query_parameters::{BuildImageOptions, CreateImageOptions, PruneImagesOptions},
};
use futures_util::StreamExt;

pub use self::recipe::Recipe;
use crate::{
    config::ImageSettings,
    engine::{Engine, EngineError, Image},
    language::{Catalogue, Language},
};

pub(crate) const RECIPE_LABEL: &str = "dev.glovebox.recipe";
const STEP_TIMEOUT: Duration = Duration::from_secs(3600);
/// How much of a failed build's output is shown.
const LOG_LINES: usize = 15;
/// The engine's resolver and proxy settings do not reach a build unless they are passed.
const PROXY_VARIABLES: [&str; 6] = [
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("cannot build {tag}: {cause}\n{log}")]
    Failed {
        tag: String,
        cause: EngineError,
        log: String,
    },
    #[error("cannot pull {image}: {cause}")]
    Pull { image: String, cause: EngineError },
    #[error("cannot pull {image} ({pull}), and cannot bootstrap Debian in its place: {cause}")]
    NoBase {
        image: String,
        pull: Box<EngineError>,
        cause: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Keep an image that was built from the present recipe.
    Present,
    /// Build again with today's packages.
    Latest,
}

pub struct Builder<'a> {
    engine: &'a Engine,
    settings: &'a ImageSettings,
    catalogue: &'a Catalogue,
    freshness: Freshness,
    /// Told the tag that is being made, and a line about the work.
    progress: &'a (dyn Fn(&str, &str) + Sync),
    /// The tags that this builder has already made or pulled.
    made: HashSet<String>,
}

pub fn proxy_tag(settings: &ImageSettings) -> String {
    format!("{}/proxy", settings.prefix)
}

impl<'a> Builder<'a> {
    pub fn new(
        engine: &'a Engine,
        settings: &'a ImageSettings,
        catalogue: &'a Catalogue,
        freshness: Freshness,
        progress: &'a (dyn Fn(&str, &str) + Sync),
    ) -> Self {
        Self {
            engine,
            settings,
            catalogue,
            freshness,
            progress,
            made: HashSet::new(),
        }
    }

    pub async fn language(&mut self, language: &Language) -> Result<Image, BuildError> {
        if language.image.is_some() {
            return self.foreign(&language.tag).await;
        }
        if let Some(image) = self.loaded(&language.tag).await? {
            return Ok(image);
        }
        let parent = match self.catalogue.parent(language) {
            Some(parent) => Box::pin(self.language(parent)).await?,
            None => self.base().await?,
        };
        self.build(&language.tag, &parent, &language.recipe).await
    }

    /// The image of the proxy behind named networks.
    pub async fn proxy(&mut self) -> Result<Image, BuildError> {
        let tag = proxy_tag(self.settings);
        if let Some(image) = self.loaded(&tag).await? {
            return Ok(image);
        }
        let recipe = Recipe {
            packages: vec!["squid".into()],
            ..Recipe::default()
        };
        let base = self.base().await?;
        self.build(&tag, &base, &recipe).await
    }

    /// Removes our images that have lost their tag and have no container. Doing this before an
    /// update, not after, leaves the last ones for executors that have not moved yet.
    pub async fn prune(&self) -> Result<(), EngineError> {
        let filters = [("label", RECIPE_LABEL), ("dangling", "true")];
        let filters = Some(
            filters
                .map(|(key, value)| (key.to_owned(), vec![value.to_owned()]))
                .into(),
        );
        let pruned = self
            .docker()
            .prune_images(Some(PruneImagesOptions { filters }))
            .await;
        pruned.map(drop).map_err(|error| self.engine.explain(error))
    }

    /// An image that is here without its base was built elsewhere, perhaps because this machine
    /// reaches no mirror. Only an update replaces it.
    async fn loaded(&self, tag: &str) -> Result<Option<Image>, EngineError> {
        let builds_here = self.engine.image(&self.base_tag()).await?.is_some();
        if builds_here || self.freshness == Freshness::Latest {
            return Ok(None);
        }
        self.engine.image(tag).await
    }

    fn base_tag(&self) -> String {
        format!("{}/base", self.settings.prefix)
    }

    async fn base(&mut self) -> Result<Image, BuildError> {
        let tag = self.base_tag();
        if self.is_fresh_enough(&tag)
            && let Some(image) = self.engine.image(&tag).await?
        {
            return Ok(image);
        }
        let origin = match self.foreign(&self.settings.base).await {
            Err(BuildError::Pull { image, cause: pull }) => {
                let bootstrapped = self.bootstrap(&tag).await;
                bootstrapped.map_err(|cause| BuildError::NoBase {
                    image,
                    pull: pull.into(),
                    cause,
                })?
            }
            pulled => pulled?,
        };
        self.build(&tag, &origin, &Recipe::upgrade()).await
    }

    /// An image that is not ours to build. One that exists only here is used as it is.
    async fn foreign(&mut self, reference: &str) -> Result<Image, BuildError> {
        let local = self.engine.image(reference).await?;
        if let Some(image) = local.clone().filter(|_| self.is_fresh_enough(reference)) {
            return Ok(image);
        }
        (self.progress)(reference, "pulling");
        let name = reference.rsplit('/').next().unwrap_or_default();
        let options = CreateImageOptions {
            from_image: Some(reference.into()),
            // Without a tag, the engine would pull every tag.
            tag: (!name.contains([':', '@'])).then(|| "latest".into()),
            ..Default::default()
        };
        self.made.insert(reference.into());
        let docker = self.docker();
        let mut steps = docker.create_image(Some(options), None, None);
        while let Some(step) = steps.next().await {
            match step {
                Ok(step) => (self.progress)(reference, &step.status.unwrap_or_default()),
                Err(error) => {
                    return local.ok_or(BuildError::Pull {
                        image: reference.into(),
                        cause: self.engine.explain(error),
                    });
                }
            }
        }
        self.existing(reference).await
    }

    async fn build(
        &mut self,
        tag: &str,
        parent: &Image,
        recipe: &Recipe,
    ) -> Result<Image, BuildError> {
        let digest = recipe.digest(&parent.id);
        if self.is_fresh_enough(tag)
            && let Some(image) = self.engine.image(tag).await?
            && image.recipe.as_ref() == Some(&digest)
        {
            return Ok(image);
        }
        (self.progress)(tag, "building");
        let proxies = PROXY_VARIABLES
            .iter()
            .filter_map(|name| Some(((*name).into(), std::env::var(name).ok()?)));
        let options = BuildImageOptions {
            t: Some(tag.into()),
            labels: Some(HashMap::from([(RECIPE_LABEL.into(), digest)])),
            buildargs: Some(proxies.collect()),
            networkmode: Some("host".into()),
            nocache: self.freshness == Freshness::Latest,
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let docker = self.docker();
        let mut steps = docker.build_image(
            options,
            None,
            Some(body_full(recipe.build_context(&parent.id).into())),
        );
        let mut log: Vec<String> = Vec::new();
        while let Some(step) = steps.next().await {
            let step = step.map_err(|error| BuildError::Failed {
                tag: tag.into(),
                cause: self.engine.explain(error),
                log: log[log.len().saturating_sub(LOG_LINES)..].join("\n"),
            })?;
            // The engine colours what a step writes to stderr.
            let text = step
                .stream
                .unwrap_or_default()
                .replace("\x1b[91m", "")
                .replace("\x1b[0m", "");
            for line in text
                .split(['\r', '\n'])
                .filter(|line| !line.trim().is_empty())
            {
                (self.progress)(tag, line);
                log.push(line.into());
            }
        }
        self.made.insert(tag.into());
        self.existing(tag).await
    }

    fn is_fresh_enough(&self, tag: &str) -> bool {
        self.freshness == Freshness::Present || self.made.contains(tag)
    }

    async fn existing(&self, tag: &str) -> Result<Image, BuildError> {
        let vanished = EngineError::Rejected {
            status: 404,
            message: format!("{tag} is gone again"),
        };
        Ok(self.engine.image(tag).await?.ok_or(vanished)?)
    }

    fn docker(&self) -> Docker {
        self.engine.docker().clone().with_timeout(STEP_TIMEOUT)
    }
}
