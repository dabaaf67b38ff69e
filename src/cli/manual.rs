//! Shell completions and man pages, made from the same definitions as `--help`.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::Context;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Pages {
    dir: PathBuf,
}

pub fn completions(
    Completions { shell }: &Completions,
    mut command: clap::Command,
) -> anyhow::Result<ExitCode> {
    // Into memory first, because the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut command, "glovebox", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn pages(Pages { dir }: &Pages, command: clap::Command) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(command, dir))
        .with_context(|| format!("cannot write the man pages in {}", dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
