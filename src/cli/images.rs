//! `glovebox images`: the sandboxes' images on this machine's engine.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Subcommand;
use glovebox_common::text::{printable, quote};
use glovebox_executor::{
    Config,
    engine::{Engine, Image},
    images::{Builder, Freshness, Progress, proxy_tag},
};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use time::OffsetDateTime;

/// The name under which the networks' proxy is built and listed.
pub const PROXY: &str = "proxy";
/// After this long, an image has probably missed a security fix.
pub const STALE_DAYS: i64 = 30;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
pub struct ConfigArg {
    /// The executor's configuration file, which selects the local Docker engine and the languages
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "GLOVEBOX_EXECUTOR_CONFIG"
    )]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// Build the images that are missing or whose recipe has changed; no LANG means all
    Build {
        #[arg(value_name = "LANG")]
        names: Vec<String>,
    },
    /// Show each image with its age
    List,
    /// Rebuild images with the latest packages; no LANG means all that are already built
    Update {
        #[arg(value_name = "LANG")]
        names: Vec<String>,
    },
}

impl ConfigArg {
    pub fn load(&self) -> Result<Config> {
        Ok(Config::load(self.config.as_deref())?)
    }

    pub fn path(&self) -> Option<&std::path::Path> {
        self.config.as_deref()
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = args.config.load()?;
    let inventory = inventory(&config).await?;
    match args.action {
        Action::List => print_inventory(&inventory),
        Action::Build { mut names } => {
            if names.is_empty() {
                let wanted = |row: &Row| row.name != PROXY || config.has_networks();
                names = inventory
                    .into_iter()
                    .filter(wanted)
                    .map(|row| row.name)
                    .collect();
            }
            build(&config, &names, Freshness::Present).await?;
        }
        Action::Update { mut names } => {
            if names.is_empty() {
                names = inventory
                    .into_iter()
                    .filter(|row| row.image.is_some())
                    .map(|row| row.name)
                    .collect();
            }
            build(&config, &names, Freshness::Latest).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes the images of `names`, showing progress on stderr only if there is work to do.
pub async fn build(config: &Config, names: &[String], freshness: Freshness) -> Result<()> {
    let catalogue = config.catalogue()?;
    let find = |name: &String| match catalogue.find(name) {
        None if name == PROXY => Ok(None),
        found => found.map(Some).with_context(|| {
            format!(
                "unknown language {}; there are {}",
                quote(name),
                catalogue.names()
            )
        }),
    };
    let languages: Vec<_> = names.iter().map(find).collect::<Result<_>>()?;
    let engine = Engine::connect(&config.engine, "").await?;
    let display = Display::default();
    let report = |tag: &str, progress: Progress<'_>| display.show(tag, progress);
    let mut builder = Builder::new(&engine, &config.images, &catalogue, freshness, &report);
    if freshness == Freshness::Latest {
        builder.prune().await?;
    }
    for language in languages {
        match language {
            Some(language) => builder.language(language).await?,
            None => builder.proxy().await?,
        };
    }
    Ok(())
}

pub struct Row {
    pub name: String,
    pub tag: String,
    pub image: Option<Image>,
}

pub async fn inventory(config: &Config) -> Result<Vec<Row>> {
    let engine = Engine::connect(&config.engine, "").await?;
    let catalogue = config.catalogue()?;
    let tags = catalogue
        .all()
        .map(|language| (language.name.clone(), language.tag.clone()));
    let mut rows = Vec::new();
    for (name, tag) in tags.chain([(PROXY.into(), proxy_tag(&config.images))]) {
        rows.push(Row {
            image: engine.image(&tag).await?,
            name,
            tag,
        });
    }
    Ok(rows)
}

impl Row {
    pub fn age(&self) -> Option<time::Duration> {
        Some(OffsetDateTime::now_utc() - self.image.as_ref()?.created?)
    }

    pub fn age_in_words(&self) -> String {
        match self.age() {
            None => "unknown".into(),
            Some(age) if age.whole_hours() < 2 => format!("{} min", age.whole_minutes()),
            Some(age) if age.whole_days() < 2 => format!("{} hours", age.whole_hours()),
            Some(age) => format!("{} days", age.whole_days()),
        }
    }
}

fn print_inventory(rows: &[Row]) {
    let names = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let tags = rows.iter().map(|row| row.tag.len()).max().unwrap_or(0);
    println!(
        "{:names$}  {:tags$}  {:12}  {:>8}  AGE",
        "LANGUAGE", "IMAGE", "ID", "SIZE"
    );
    for row in rows {
        let state = match &row.image {
            None => "not built".into(),
            Some(image) => {
                let id = image.id.trim_start_matches("sha256:");
                format!(
                    "{id:12.12}  {:>5} MB  {}",
                    image.size_bytes / 1_000_000,
                    row.age_in_words()
                )
            }
        };
        println!("{:names$}  {:tags$}  {state}", row.name, row.tag);
    }
}

/// A line for each image and each stage, and on a terminal a spinner with the latest output.
#[derive(Default)]
struct Display(Mutex<Option<(String, ProgressBar)>>);

impl Display {
    fn show(&self, tag: &str, progress: Progress<'_>) {
        let mut current = self.0.lock();
        current.take_if(|(shown, _)| shown != tag);
        let (_, spinner) = current.get_or_insert_with(|| {
            eprintln!("Getting the image {tag}");
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
            let spinner = ProgressBar::new_spinner()
                .with_style(style.unwrap_or(ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(120));
            (tag.into(), spinner)
        });
        match progress {
            Progress::Stage(work) => spinner.suspend(|| eprintln!("  {}", printable(work))),
            Progress::Output(line) => spinner.set_message(printable(line)),
        }
    }
}
