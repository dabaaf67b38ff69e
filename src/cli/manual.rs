//! Shell completions and man pages, made from the same definitions as `--help`.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::CommandFactory;

use super::Cli;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Pages {
    dir: PathBuf,
}

pub fn completions(Completions { shell }: &Completions) -> anyhow::Result<ExitCode> {
    // Into memory first, because the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut Cli::command(), "glovebox", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn pages(Pages { dir }: &Pages) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), dir))
        .with_context(|| format!("cannot write the man pages in {}", dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
