//! `glovebox rules`: list, explain and test the built-in and custom rules.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use glovebox_common::text::{printable, quote};
use glovebox_project::{rule_files, settings::Settings};
use glovebox_repo::CONFIG_FILE;
use glovebox_review::Config;
use glovebox_review::rules::{RuleFiles, RuleInfo, RuleTester};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// A custom rule file, or a directory of them [default: those that glovebox.toml names]
    #[arg(long, value_name = "PATH", global = true)]
    rules: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the rules, one a line
    List {
        /// Only the rules that apply to this language
        #[arg(long, value_name = "NAME")]
        lang: Option<String>,
    },
    /// Show what a rule finds, and how to fix it
    Explain { id: String },
    /// Check rules against their examples; exits with 1 if one fails
    Test {
        /// Rule ids, rule files or directories [default: the custom rules, or else the built-in]
        #[arg(value_name = "ID|PATH")]
        targets: Vec<String>,
    },
}

pub async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if let Command::Test { targets } = &mut args.command {
        let paths = targets.extract_if(.., |it| Path::new(it).exists() || it.ends_with(".toml"));
        args.rules.extend(paths.map(PathBuf::from));
    }
    let tester = RuleTester::open(read_rules(&args.rules)?, &Config::load(None)?).await?;
    let (lines, passed) = match &args.command {
        Command::List { lang } => (list(&tester, lang.as_deref())?, true),
        Command::Explain { id } => (explain(find(&tester, id)?), true),
        Command::Test { targets } => test(&tester, targets).await?,
    };
    // Custom rules may come from a repository that nobody trusts.
    let text: String = lines
        .iter()
        .flat_map(|it| it.split('\n'))
        .map(|line| printable(line) + "\n")
        .collect();
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!passed))),
    }
}

fn list(tester: &RuleTester, language: Option<&str>) -> anyhow::Result<Vec<String>> {
    let names = |rule: &RuleInfo, name: &str| {
        rule.languages
            .iter()
            .any(|it| it.name().eq_ignore_ascii_case(name))
    };
    if let Some(name) = language.filter(|name| !tester.catalogue().any(|rule| names(rule, name))) {
        bail!("there is no language {}", quote(name));
    }
    let applies = |rule: &&RuleInfo| {
        language.is_none_or(|name| rule.languages.is_empty() || names(rule, name))
    };
    let rules: Vec<&RuleInfo> = tester.catalogue().filter(applies).collect();
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    let line = |rule: &&RuleInfo| {
        format!(
            "{:width$}  {:8}  {}",
            rule.id,
            lower(rule.severity),
            rule.summary
        )
    };
    Ok(rules.iter().map(line).collect())
}

fn explain(rule: &RuleInfo) -> Vec<String> {
    let languages: Vec<_> = rule.languages.iter().map(|it| it.name()).collect();
    let mut lines = vec![
        format!("{}: {}\n", rule.id, rule.summary),
        format!("Category:  {}", lower(rule.category)),
        format!("Severity:  {}", lower(rule.severity)),
        match languages.is_empty() {
            true => "Languages: any text file".into(),
            false => format!("Languages: {}", languages.join(", ")),
        },
    ];
    lines.extend(rule.cwes.iter().map(|cwe| format!("Weakness:  CWE-{cwe}")));
    lines.push(format!("\n{}", rule.help.trim_end().replace('\t', "    ")));
    lines
}

async fn test(tester: &RuleTester, ids: &[String]) -> anyhow::Result<(Vec<String>, bool)> {
    let has_custom = tester.catalogue().any(|rule| rule.custom);
    let rules: Vec<&RuleInfo> = match ids {
        [] => tester
            .catalogue()
            .filter(|rule| rule.custom == has_custom)
            .collect(),
        _ => ids
            .iter()
            .map(|id| find(tester, id))
            .collect::<Result<_, _>>()?,
    };
    let (mut lines, mut passed) = (Vec::new(), 0);
    for rule in rules {
        match tester.test(&rule.id).await {
            Ok(Some(outcome)) => {
                passed += outcome.passed;
                lines.extend(
                    outcome
                        .failures
                        .iter()
                        .map(|failure| format!("{failure} ({})", rule.id)),
                );
            }
            Ok(None) if ids.is_empty() => {}
            Ok(None) => bail!("{} is written in code, and has no examples to run", rule.id),
            Err(failure) => lines.push(format!("{}: {failure}", rule.id)),
        }
    }
    let failed = lines.len();
    lines.push(format!("{passed} passed, {failed} failed"));
    Ok((lines, failed == 0))
}

fn find<'a>(tester: &'a RuleTester, id: &str) -> anyhow::Result<&'a RuleInfo> {
    let rule = tester.catalogue().find(|rule| rule.id == id);
    rule.with_context(|| format!("there is no rule {}; see `glovebox rules list`", quote(id)))
}

fn lower(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

/// The rule files at the given paths, or else those of the project that we are in.
fn read_rules(given: &[PathBuf]) -> anyhow::Result<RuleFiles> {
    let roots = if given.is_empty() {
        project_rules()?
    } else {
        given.to_vec()
    };
    let mut files = Vec::new();
    for root in &roots {
        for path in rule_files(root, files_at(root)?) {
            let content = std::fs::read(&path).with_context(|| path.display().to_string())?;
            files.push((path.display().to_string(), content));
        }
    }
    if files.is_empty() && !given.is_empty() {
        bail!("there is no rule file (*.toml) in {}", given[0].display());
    }
    Ok(RuleFiles::decode(
        files.iter().map(|(path, content)| (&**path, &**content)),
    )?)
}

/// `root` if it is a file, and otherwise every file under it.
fn files_at(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    let mut files = Vec::new();
    for entry in walk.build() {
        let entry = entry?;
        if entry.file_type().is_some_and(|it| it.is_file()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn project_rules() -> anyhow::Result<Vec<PathBuf>> {
    let here = std::env::current_dir()?;
    let is_root = |dir: &Path| dir.join(CONFIG_FILE).exists() || dir.join(".git").exists();
    let root: PathBuf =
        std::iter::repeat_n("..", here.ancestors().position(is_root).unwrap_or(0)).collect();
    let settings = match std::fs::read(root.join(CONFIG_FILE)) {
        Ok(bytes) => Settings::from_file(&bytes).context(CONFIG_FILE)?,
        Err(error) if error.kind() == ErrorKind::NotFound => Settings::default(),
        Err(error) => return Err(error).context(CONFIG_FILE),
    };
    let paths = settings.rule_paths().map(|path| root.join(path));
    Ok(paths.filter(|path| path.exists()).collect())
}
