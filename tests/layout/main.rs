//! The source against the rules of docs/architecture.md.

mod cycles;
mod floors;
mod imports;

use std::{env, fs, path::PathBuf};

use imports::Crate;

fn root() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap().into()
}

fn read(path: &str) -> Option<String> {
    fs::read_to_string(root().join(path)).ok()
}

/// The folder of each package of the workspace, with its slash. The root package's is empty.
fn members() -> Vec<String> {
    let manifest: toml::Table = read("Cargo.toml").unwrap().parse().unwrap();
    let listed = manifest["workspace"]["members"].as_array().unwrap();
    let folders = listed.iter().map(|it| format!("{}/", it.as_str().unwrap()));
    folders.chain([String::new()]).collect()
}

/// Every library and main program of the workspace.
fn crates() -> Vec<Crate> {
    let roots = |folder| ["lib.rs", "main.rs"].map(|name| format!("{folder}src/{name}"));
    let roots = members().into_iter().flat_map(roots);
    let present = roots.filter(|file| root().join(file).exists());
    present.map(|file| Crate::read(&file, &read)).collect()
}

/// A crate made of these files, of which the first is its root.
fn example(files: &[(&str, &str)]) -> Crate {
    let read = |path: &str| Some(files.iter().find(|it| it.0 == path)?.1.to_owned());
    Crate::read(files[0].0, &read)
}
