//! Finds the cases in a directory and the folders beneath it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::messages::warn;

/// With this many, the directory is most likely the wrong one.
const MAX_ENTRIES: usize = 1_000_000;

/// The input and the answer, by the case's name.
type Pairs = BTreeMap<String, [Option<PathBuf>; 2]>;

pub struct FoundCase {
    /// Its path from the directory, without an extension.
    pub name: String,
    pub input: PathBuf,
    pub answer: Option<PathBuf>,
}

/// A folder's own cases come before those of its subfolders, and `2` before `10`.
pub fn find(root: &Path) -> Result<Vec<FoundCase>> {
    std::fs::read_dir(root).with_context(|| format!("cannot read {}", root.display()))?;
    let mut walker = ignore::WalkBuilder::new(root);
    // macOS leaves `._1.in` in archives.
    walker
        .standard_filters(false)
        .hidden(true)
        .follow_links(true);
    let mut pairs = Pairs::new();
    for (count, entry) in walker.build().enumerate() {
        ensure!(
            count < MAX_ENTRIES,
            "{} has more than {MAX_ENTRIES} files",
            root.display()
        );
        let path = entry?.into_path();
        let Some(side) = side_of(&path).filter(|_| !path.is_dir()) else {
            continue;
        };
        let name = path.strip_prefix(root)?.with_extension("");
        let pair = pairs.entry(name.to_string_lossy().into()).or_default();
        if let Some(other) = pair[side].replace(path.clone()) {
            bail!(
                "{} and {} are for the same case",
                other.display(),
                path.display()
            );
        }
    }
    drop_stray_answers(&mut pairs);
    ensure!(!pairs.is_empty(), "{} has no *.in file", root.display());
    let case = |(name, [input, answer]): (String, [Option<PathBuf>; 2])| {
        let input =
            input.with_context(|| format!("the case `{name}` has an answer but no {name}.in"))?;
        Ok(FoundCase {
            name,
            input,
            answer,
        })
    };
    let mut cases = pairs.into_iter().map(case).collect::<Result<Vec<_>>>()?;
    cases.sort_by_cached_key(|case| {
        let folders = case.folder().split('/').map(natural_order);
        (folders.collect::<Vec<_>>(), natural_order(&case.name))
    });
    Ok(cases)
}

/// A subfolder with no input holds no cases. Its `a.out` is more likely a compiled program.
fn drop_stray_answers(pairs: &mut Pairs) {
    let with_input = pairs.iter().filter(|(_, [input, _])| input.is_some());
    let folders: BTreeSet<String> = with_input.map(|(name, _)| folder_of(name).into()).collect();
    let mut named = BTreeSet::new();
    pairs.retain(|name, _| {
        let folder = folder_of(name);
        let is_kept = folder.is_empty() || folders.contains(folder);
        if !is_kept && named.insert(folder.to_owned()) {
            warn(&format!(
                "left out {folder}/: it has answers but no *.in file"
            ));
        }
        is_kept
    });
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Every folder that has a case in it or beneath it.
pub fn folders(cases: &[FoundCase]) -> BTreeSet<&str> {
    let around = cases.iter().flat_map(|case| {
        let ends = case.name.match_indices('/');
        ends.map(|(end, _)| &case.name[..end])
    });
    around.collect()
}

/// 0 for a case's input, and 1 for its answer.
pub fn side_of(path: &Path) -> Option<usize> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "in" => Some(0),
        "out" | "ans" => Some(1),
        _ => None,
    }
}

impl FoundCase {
    pub fn folder(&self) -> &str {
        folder_of(&self.name)
    }
}

fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (
            if run[0].is_ascii_digit() {
                run.len()
            } else {
                0
            },
            run.to_vec(),
        )
    })
    .collect()
}
