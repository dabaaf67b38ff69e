//! Counts the constructs in a folder's source files that the lowerings do not know.
//!
//! `syntax FOLDER` prints JSON, `{LANGUAGE: {KIND: COUNT}}`, for `benches/accuracy`. It names each
//! file that has a syntax error on standard error. It parses without the reviewer's confinement.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use glovebox_engine::{RuleSet, STACK_BYTES};
use glovebox_scan::source::Source;
use ignore::WalkBuilder;

type Counts = BTreeMap<&'static str, BTreeMap<String, u64>>;
type Failure = Box<dyn Error + Send + Sync>;

const FILE_TIME: Duration = Duration::from_secs(60);

fn main() -> Result<(), Failure> {
    let folder = std::env::args_os().nth(1).ok_or("usage: syntax FOLDER")?;
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let counting = thread.spawn(move || count_folder(folder.as_ref()))?;
    let counts = counting.join().map_err(|_| "a lowering panicked")??;
    println!("{}", serde_json::to_string(&counts)?);
    Ok(())
}

fn count_folder(folder: &Path) -> Result<Counts, Failure> {
    let (rules, mut counts) = (RuleSet::builtin(), Counts::new());
    for entry in WalkBuilder::new(folder).standard_filters(false).build() {
        let entry = entry?;
        if entry.file_type().is_some_and(|it| it.is_file()) {
            let (path, bytes) = (entry.path().to_string_lossy(), std::fs::read(entry.path())?);
            if let Some(source) = Source::read(&path, &bytes).ok().filter(Source::is_code) {
                count_file(&path, &source, &rules, &mut counts)?;
            }
        }
    }
    Ok(counts)
}

fn count_file(
    path: &str,
    source: &Source,
    rules: &RuleSet,
    counts: &mut Counts,
) -> Result<(), Failure> {
    for unit in source.units() {
        let mut parsed = None;
        for &language in &unit.languages {
            let deadline = Instant::now() + FILE_TIME;
            let tree = glovebox_engine::parse(language, path, &unit.text, deadline)?;
            if !tree.root_node().has_error() {
                parsed = Some((language, tree));
                break;
            }
        }
        let Some((language, tree)) = parsed else {
            eprintln!("{path}: syntax error");
            continue;
        };
        let file = glovebox_engine::lower(language, path, &unit.text, &tree, rules);
        let (grammar, kinds) = (tree.language(), counts.entry(language.name()).or_default());
        for id in file.unknown_kinds {
            let kind = grammar.node_kind_for_id(id).unwrap_or_default();
            *kinds.entry(kind.into()).or_default() += 1;
        }
    }
    Ok(())
}
