//! The flags of `glovebox review`.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;

use super::output;

#[derive(clap::Args)]
#[command(after_help = "Exits 0 if the review passes, 1 if a gate fails, and 2 on an error.")]
pub struct Args {
    /// Files and directories to review
    #[arg(value_name = "PATH", default_value = ".")]
    pub(super) paths: Vec<PathBuf>,
    /// Report only findings that are new since the merge base with REV, using REV's configuration
    #[arg(long, value_name = "REV")]
    pub(super) base: Option<String>,
    /// Review the staged changes, against HEAD unless --base is given
    #[arg(long)]
    pub(super) staged: bool,
    /// Also search every commit for secrets; with --base, only the commits since the base
    #[arg(long)]
    pub(super) history: bool,
    /// Do not report the findings recorded in FILE; with --base, FILE is read from the base
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Record the current findings in FILE, for use with --baseline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "staged", "baseline", "fix"])]
    pub(super) write_baseline: Option<PathBuf>,
    /// Apply the fixes that findings offer, then report what is left
    #[arg(long, conflicts_with = "staged")]
    pub(super) fix: bool,
    /// Use this file in place of the project's glovebox.toml
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// Also use the custom rules in this file or directory
    #[arg(long, value_name = "PATH")]
    pub(super) rules: Vec<PathBuf>,
    /// Also review files that .gitignore excludes
    #[arg(long, conflicts_with = "staged")]
    pub(super) no_ignore: bool,
    /// Put each function's complexity in the JSON report
    #[arg(long)]
    pub(super) metrics: bool,
    /// Neither read nor write the cache on disk
    #[arg(long, env = "GLOVEBOX_NO_CACHE", value_parser = FalseyValueParser::new())]
    pub(super) no_cache: bool,
    #[command(flatten)]
    pub(super) output: output::Args,
}
