//! The tables of docs/architecture.md: what each part never knows, and the order of the floors.

use std::{collections::BTreeSet, process::Command, sync::LazyLock};

use regex::Regex;

use crate::{
    crates, example,
    imports::{Crate, Import},
    members, read, root,
};

const PAGE: &str = "docs/architecture.md";
const EXECUTOR: &str = "executor-svc/src/";

#[test]
fn nothing_knows_what_the_page_says_that_it_never_knows() {
    let (crates, mut faults) = (crates(), Vec::new());
    for row in rows(&read(PAGE).unwrap()) {
        let unknown = row.never.iter().filter(|name| !exists(name));
        faults.extend(unknown.map(|name| format!("{PAGE} names {name}, which does not exist")));
        for path in &row.paths {
            assert!(exists(path), "{PAGE} names {path}, which does not exist");
            faults.extend(linked(path, &row.never));
            faults.extend(crates.iter().flat_map(|it| named(it, path, &row.never)));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_crate_has_a_row() {
    let rows = rows(&read(PAGE).unwrap());
    for member in members().iter().filter(|it| !it.is_empty()) {
        let row = rows.iter().find(|row| row.paths.contains(member));
        let says_never = row.is_some_and(|row| !row.never.is_empty());
        assert!(says_never, "{PAGE} does not say what {member} never knows");
    }
}

#[test]
fn the_executor_imports_only_downwards() {
    let executor = Crate::read(&format!("{EXECUTOR}lib.rs"), &read);
    let faults = upward_imports(&executor, EXECUTOR, &rows(&read(PAGE).unwrap()));
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_broken_rule_is_noticed() {
    let table = "| Path | Holds | Never knows |\n|---|---|---|\n\
                 | `src/high.rs` | Uses `tonic` | |\n| `src/low.rs` | Less | `tonic`, `std::fs`, `src/high.rs` |\n";
    let rows = rows(table);
    let with_low = |low| {
        let source = example(&[
            ("src/lib.rs", "mod high; mod low;"),
            ("src/high.rs", "use tonic::Status;"),
            ("src/low.rs", low),
        ]);
        let forbidden = named(&source, "src/low.rs", &rows[1].never);
        (
            forbidden.len(),
            upward_imports(&source, "src/", &rows).len(),
        )
    };
    assert_eq!(with_low("use std::io; use tonic_like::A;"), (0, 0));
    assert_eq!(with_low("fn f() -> tonic::Status {}"), (1, 0));
    assert_eq!(with_low("use std::{fs::File, io};"), (1, 0));
    assert_eq!(with_low("use crate::high::A;"), (1, 1));

    let stray = example(&[("src/lib.rs", "mod stray;"), ("src/stray.rs", "")]);
    assert_eq!(
        upward_imports(&stray, "src/", &rows),
        ["src/stray.rs is on no floor"]
    );
    // The client has prost only through the stubs.
    assert_eq!(
        linked("client/", &["prost-derive".into(), "bollard".into()]).len(),
        1
    );
    assert!(exists("tonic::Status") && !exists("tonik") && !exists("client/none/"));
}

/// The code spans in the first and the last cell of a row.
struct Row {
    paths: Vec<String>,
    never: Vec<String>,
}

/// The rows of every table whose last column is "Never knows".
fn rows(page: &str) -> Vec<Row> {
    let table = Regex::new(r"(?m)^\|.*\| Never knows \|\n\|[-|]+\n((?:\|.*\n)+)").unwrap();
    let spans = |cell: &str| cell.split('`').skip(1).step_by(2).map(Into::into).collect();
    let mut rows = Vec::new();
    for found in table.captures_iter(page) {
        for line in found[1].lines() {
            let cells: Vec<&str> = line.split('|').collect();
            let (paths, never) = (spans(cells[1]), spans(cells[cells.len() - 2]));
            rows.push(Row { paths, never });
        }
    }
    assert!(!rows.is_empty(), "no table has the column");
    rows
}

/// Whether this is a path of the repository, or begins with a crate that the workspace has.
fn exists(name: &str) -> bool {
    static LOCKED: LazyLock<String> =
        LazyLock::new(|| read("Cargo.lock").unwrap().replace('_', "-"));
    if name.contains('/') {
        return root().join(name).exists();
    }
    let package = name.split("::").next().unwrap().replace('_', "-");
    package == "std" || LOCKED.contains(&format!("name = \"{package}\""))
}

/// The packages of `never` that the package in `folder` links, directly or through others.
fn linked(folder: &str, never: &[String]) -> Vec<String> {
    if !members().iter().any(|member| member == folder) {
        return Vec::new();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--locked", "--edges=normal", "--prefix=none"]);
    let output = cargo.current_dir(root().join(folder)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    let packages: BTreeSet<_> = tree.lines().filter_map(|it| it.split(' ').next()).collect();
    let found = never.iter().filter(|it| packages.contains(it.as_str()));
    found.map(|it| format!("{folder} links {it}")).collect()
}

/// Where a file under `path` names a crate, a module or a file of `never`.
fn named(source: &Crate, path: &str, never: &[String]) -> BTreeSet<String> {
    let mut faults = BTreeSet::new();
    for (from, import) in source.imports() {
        let is_import_of = |name: &&String| match import {
            Import::Module(to) => source.file(to).starts_with(*name),
            Import::External(to) => {
                (to.join("::") + "::").starts_with(&(name.replace('-', "_") + "::"))
            }
        };
        let file = source.file(from);
        if let Some(name) = never
            .iter()
            .find(is_import_of)
            .filter(|_| file.starts_with(path))
        {
            faults.insert(format!("{file} names {name}"));
        }
    }
    faults
}

/// The rows for `folder` go from the top floor down, and must cover every file of it.
fn upward_imports(source: &Crate, folder: &str, rows: &[Row]) -> Vec<String> {
    let floor = |file: &str| {
        let holds = |path: &String| path.starts_with(folder) && file.starts_with(path);
        rows.iter().position(|row| row.paths.iter().any(holds))
    };
    let files = source.files().filter(|file| !file.ends_with("/lib.rs"));
    let strays = files.filter(|file| floor(file).is_none());
    let mut faults: Vec<_> = strays.map(|it| format!("{it} is on no floor")).collect();
    for (from, import) in source.imports() {
        if let Import::Module(to) = import {
            let (from, to) = (source.file(from), source.file(to));
            if floor(to) < floor(from) {
                faults.push(format!("{from} imports {to}, which is above it"));
            }
        }
    }
    faults
}
