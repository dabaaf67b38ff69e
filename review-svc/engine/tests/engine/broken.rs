//! Broken and very deep source is ordinary input in every language.

use glovebox_engine::RuleSet;

use crate::project::{Project, with_stack};

/// For each language: vulnerable code, and the text to put before and after a deeply nested
/// expression.
const SAMPLES: [(&str, &str, [&str; 2]); 7] = [
    ("a.js", "eval(req.query.a);", ["x = ", ";"]),
    (
        "a.go",
        "package a\nimport \"crypto/des\"\nvar a = des.NewCipher(key)",
        ["var x = ", ""],
    ),
    ("a.php", "<?php eval($_GET['a']);", ["$x = ", ";"]),
    ("a.rb", "eval(params[:a])", ["x = ", ""]),
    ("a.c", "void a(char *b) { gets(b); }", ["int x = ", ";"]),
    ("a.cpp", "void a(char *b) { gets(b); }", ["int x = ", ";"]),
    (
        "a.rs",
        "pub fn a(b: &str) { libc::system(b); }",
        ["const X: u8 = ", ";"],
    ),
];

#[test]
fn a_flaw_is_found_among_fragments_of_other_files() {
    let rules = RuleSet::builtin();
    for (name, (path, flaw, _)) in ["javascript", "go", "php", "ruby", "c", "c", "rust"]
        .iter()
        .zip(SAMPLES)
    {
        let root = env!("CARGO_MANIFEST_DIR");
        let text =
            std::fs::read_to_string(format!("{root}/tests/engine/cases/{name}.txt")).unwrap();
        // Add fragments of real code, cut at arbitrary bytes, as further files.
        let pieces = text
            .as_bytes()
            .chunks(173)
            .chain(text.as_bytes().chunks(997));
        let mut files = vec![(path.to_owned(), format!("{flaw}\n"))];
        let start = if path.ends_with("php") { "<?php " } else { "" };
        files.extend(pieces.enumerate().map(|(index, piece)| {
            (
                format!("{index}/{path}"),
                format!("{start}{}", String::from_utf8_lossy(piece)),
            )
        }));
        let solution = Project { files }.review_with(&rules, Default::default());
        assert_eq!(solution.exhausted, [""; 0]);
        assert!(
            solution.findings.iter().any(|it| it.location.path == path),
            "{path}"
        );
    }
}

#[test]
fn deep_nesting_is_marked_incomplete_and_shallower_nesting_is_not() {
    let rules = RuleSet::builtin();
    for (path, flaw, [before, after]) in SAMPLES {
        let is_incomplete = |depth| {
            let (open, close) = ("f(".repeat(depth), ")".repeat(depth));
            let project = Project::new(&format!(
                "--- {path}\n{flaw}\n{before}{open}1{close}{after}"
            ));
            assert!(
                !project
                    .review_with(&rules, Default::default())
                    .findings
                    .is_empty(),
                "{path}"
            );
            with_stack(|| project.lower(&rules).remove(0).incomplete.is_some())
        };
        assert_eq!([200, 1500].map(is_incomplete), [false, true], "{path}");
    }
}
