//! Imports run one way: no file and no folder of a crate imports something that imports it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    crates, example,
    imports::{Crate, Import, Segments},
};

#[test]
fn no_crate_has_an_import_cycle() {
    let cycles: Vec<String> = crates().iter().flat_map(cycles).collect();
    assert!(cycles.is_empty(), "\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_noticed_however_it_is_written() {
    for back in [
        "use crate::a::A;",
        "use super::{a::{self}};",
        "use crate::A;",
        "use crate::a::*;",
        "pub use crate::a::A;",
        "fn f() { select! { _ = crate::a::g::<u8>() => {} } }",
        "fn f() { use crate::{a::A, b::B}; }",
    ] {
        let source = example(&[
            ("src/lib.rs", "mod a; mod b; pub use a::A;"),
            ("src/a.rs", "pub struct A(crate::b::B);"),
            ("src/b.rs", back),
        ]);
        let expected = ["src/a.rs imports src/b.rs", "src/b.rs imports src/a.rs"];
        assert_eq!(cycles(&source), expected, "{back}");
    }
}

#[test]
fn two_folders_that_import_each_other_are_a_cycle() {
    let source = example(&[
        ("src/lib.rs", "mod a; mod b;"),
        ("src/a/mod.rs", "pub mod high; pub mod low;"),
        ("src/a/high.rs", "use crate::b::B;"),
        ("src/a/low.rs", "pub struct Low;"),
        ("src/b.rs", "use crate::a::low::Low;"),
    ]);
    let expected = [
        "src/a/high.rs imports src/b.rs",
        "src/b.rs imports src/a/low.rs",
    ];
    assert_eq!(cycles(&source), expected);
}

#[test]
fn a_re_export_is_an_import_only_where_it_is_used() {
    let with_root = |root| {
        cycles(&example(&[
            ("src/lib.rs", root),
            ("src/a.rs", "use super::Root;"),
        ]))
    };
    assert_eq!(with_root("mod a; pub use a::A; struct Root;").len(), 0);
    assert_eq!(with_root("mod a; pub use a::A; struct Root(A);").len(), 2);
    assert_eq!(
        with_root("mod a; #[cfg(test)] mod tests { use crate::a::A; }").len(),
        0
    );
}

/// The imports that lie on a cycle. An import counts at the level where its two ends part, so
/// `job/batch.rs` importing `pool/warm.rs` is `job` importing `pool`.
fn cycles(source: &Crate) -> Vec<String> {
    let mut edges: BTreeMap<(Segments, Segments), Vec<String>> = BTreeMap::new();
    for (from, import) in source.imports() {
        if let Import::Module(to) = import {
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            // A folder's own `mod.rs` stands beside its children, under the name `self`.
            let side = |path: &Segments| {
                let name = path.get(shared).map_or("self", String::as_str);
                [&path[..shared], &[name.to_owned()]].concat()
            };
            let line = format!("{} imports {}", source.file(from), source.file(to));
            edges.entry((side(from), side(to))).or_default().push(line);
        }
    }
    let reaches = |start: &Segments, goal: &Segments| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(at) = next.pop() {
            let onward = edges.keys().filter(|(from, _)| from == at);
            next.extend(onward.map(|(_, to)| to).filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let on_a_cycle = edges.iter().filter(|((from, to), _)| reaches(to, from));
    on_a_cycle.flat_map(|(_, lines)| lines.clone()).collect()
}
