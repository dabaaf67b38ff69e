//! Builds the sandbox images in three layers: Debian, the tools and data that programs expect on
//! any system, and a language's recipe.
//!
//! The command line builds images, and so does a server with `build_on_demand`. A running executor
//! notices that a tag has moved.

mod bootstrap;
mod context;
mod mirror;
mod recipe;
mod settings;
mod tracker;

use std::collections::HashSet;

use self::context::Context;
pub use self::settings::ImageSettings;
pub(crate) use self::tracker::ImageTracker;
use crate::{
    engine::{BuildSpec, Engine, EngineError, Image, PullError},
    language::{Catalogue, Language, Recipe},
};

const ORIGIN_PREFIX: &str = "from ";

/// How much of a failed build's output is shown.
const LOG_LINES: usize = 15;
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
    Pull { image: String, cause: PullError },
    #[error("cannot pull {image} ({pull}), and cannot make Debian from its packages: {cause}")]
    NoBase {
        image: String,
        pull: String,
        cause: std::io::Error,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Keep an image that was built from the present recipe.
    Present,
    /// Build again with today's packages.
    Latest,
}

/// A line about the work on an image.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// What is being done now, such as "installing python3".
    Stage(&'a str),
    /// What a tool printed.
    Output(&'a str),
}

/// Receives progress, with the tag of the image that it is about.
pub type Report<'a> = &'a (dyn Fn(&str, Progress<'_>) + Sync);

pub struct Builder<'a> {
    engine: &'a Engine,
    settings: &'a ImageSettings,
    catalogue: &'a Catalogue,
    freshness: Freshness,
    progress: Report<'a>,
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
        progress: Report<'a>,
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
            return self.pull_if_needed(&language.tag).await;
        }
        if let Some(image) = self.imported(&language.tag).await? {
            return Ok(image);
        }
        let parent = match self.catalogue.image_parent(language) {
            Some(parent) => Box::pin(self.language(parent)).await?,
            None => self.system().await?,
        };
        self.build_if_needed(&language.tag, &parent, &language.recipe)
            .await
    }

    /// The image of the proxy behind named networks.
    pub async fn proxy(&mut self) -> Result<Image, BuildError> {
        let tag = proxy_tag(self.settings);
        if let Some(image) = self.imported(&tag).await? {
            return Ok(image);
        }
        let recipe = Recipe {
            packages: vec!["squid".into()],
            ..Recipe::default()
        };
        let base = self.base().await?;
        self.build_if_needed(&tag, &base, &recipe).await
    }

    /// Removes our images that have lost their tag and have no container. Doing this before an
    /// update, not after, keeps the previous images for executors that still use them.
    pub async fn prune(&self) -> Result<(), EngineError> {
        self.engine.prune_images().await
    }

    /// An image that is here without its base was built elsewhere, perhaps because this machine
    /// reaches no mirror. Only an update replaces it.
    async fn imported(&self, tag: &str) -> Result<Option<Image>, EngineError> {
        let builds_here = self.engine.image(&self.base_tag()).await?.is_some();
        if builds_here || self.freshness == Freshness::Latest {
            return Ok(None);
        }
        self.engine.image(tag).await
    }

    fn base_tag(&self) -> String {
        format!("{}/base", self.settings.prefix)
    }

    async fn system(&mut self) -> Result<Image, BuildError> {
        let base = self.base().await?;
        let tag = format!("{}:system", self.base_tag());
        self.build_if_needed(&tag, &base, &recipe::system()).await
    }

    async fn base(&mut self) -> Result<Image, BuildError> {
        let (tag, wanted) = (self.base_tag(), &self.settings.base);
        // The label names what the base was made from. An image from an older release has a digest there.
        let label = format!("{ORIGIN_PREFIX}{wanted}");
        let is_another = |own: &String| own.starts_with(ORIGIN_PREFIX) && *own != label;
        if self.is_fresh_enough(&tag)
            && let Some(image) = self.engine.image(&tag).await?
            && !image.recipe.as_ref().is_some_and(is_another)
        {
            return Ok(image);
        }
        let origin = match (self.pull_if_needed(wanted).await, self.settings.suite()) {
            (
                Err(BuildError::Pull {
                    cause: PullError::NoAnswer(pull),
                    ..
                }),
                Some(suite),
            ) if self.engine.image(wanted).await?.is_none() => self.bootstrap(suite, pull).await?,
            (pulled, _) => pulled?,
        };
        self.build(&tag, &recipe::upgrade(&origin.id), label).await
    }

    /// Makes Debian's `suite`, since the base could not be pulled for the reason `pull`. An earlier
    /// bootstrap is used again, as the base is upgraded on top of it anyway.
    async fn bootstrap(&mut self, suite: &str, pull: String) -> Result<Image, BuildError> {
        let tag = format!("{}:bootstrap-{suite}", self.base_tag());
        if let Some(image) = self.engine.image(&tag).await? {
            return Ok(image);
        }
        let stage = format!("no registry answers, so downloading Debian {suite} from a mirror");
        (self.progress)(&tag, Progress::Stage(&stage));
        let show = |line: &str| (self.progress)(&tag, Progress::Output(line));
        let prepare = async {
            let directory = tempfile::tempdir()?;
            bootstrap::context(&mirror::download(suite, directory.path(), &show).await?).await
        };
        let context = prepare.await.map_err(|cause| BuildError::NoBase {
            image: self.settings.base.clone(),
            pull,
            cause,
        })?;
        self.build(&tag, &context, suite.into()).await
    }

    /// An image that is not ours to build. A pull that fails is an error, unless the image never
    /// came from a registry.
    async fn pull_if_needed(&mut self, reference: &str) -> Result<Image, BuildError> {
        let local = self.engine.image(reference).await?;
        let keep = self.is_fresh_enough(reference) || !self.settings.pull_on_update;
        if let Some(image) = local.clone().filter(|_| keep) {
            return Ok(image);
        }
        (self.progress)(reference, Progress::Stage("pulling"));
        let show = |line: &str| (self.progress)(reference, Progress::Output(line));
        if let Err(cause) = self.engine.pull(reference, &show).await {
            if local.is_none_or(|image| image.from_registry) {
                let image = reference.into();
                return Err(BuildError::Pull { image, cause });
            }
            let stage = "keeping the image that was built or loaded here, as it cannot be pulled";
            (self.progress)(reference, Progress::Stage(stage));
        }
        self.made.insert(reference.into());
        self.existing(reference).await
    }

    /// The image of `recipe` on `parent`, which is built unless it is here.
    async fn build_if_needed(
        &mut self,
        tag: &str,
        parent: &Image,
        recipe: &Recipe,
    ) -> Result<Image, BuildError> {
        let digest = recipe::digest(recipe, &parent.id);
        if self.is_fresh_enough(tag)
            && let Some(image) = self.engine.image(tag).await?
            && image.recipe.as_ref() == Some(&digest)
        {
            return Ok(image);
        }
        self.build(tag, &recipe::build_context(recipe, &parent.id), digest)
            .await
    }

    async fn build(
        &mut self,
        tag: &str,
        context: &Context,
        label: String,
    ) -> Result<Image, BuildError> {
        let spec = BuildSpec {
            tag,
            recipe: label,
            context: context.archive(),
            use_cache: self.freshness == Freshness::Present,
        };
        let mut log: Vec<String> = Vec::new();
        let show = |line: &str| {
            if let Some(number) = step_number(line) {
                if let Some(description) = context.description(number) {
                    (self.progress)(tag, Progress::Stage(description));
                }
            } else {
                (self.progress)(tag, Progress::Output(line));
                log.push(line.into());
            }
        };
        let built = self.engine.build_image(spec, show).await?;
        built.map_err(|cause| BuildError::Failed {
            tag: tag.into(),
            cause,
            log: log[log.len().saturating_sub(LOG_LINES)..].join("\n"),
        })?;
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
}

/// The number in a line such as "Step 3/6 : RUN ...".
fn step_number(line: &str) -> Option<usize> {
    line.strip_prefix("Step ")?.split_once('/')?.0.parse().ok()
}
