//! A page names the test that keeps a promise as `PATH::NAME`. The specification covers every RPC
//! and every reason.

use std::{collections::BTreeSet, fs};

use regex::Regex;

use crate::{check_pages, files, matches, prose, read, root};

#[test]
fn every_test_that_a_page_names_exists() {
    check_pages(|_, page| missing_tests(page));
}

#[test]
fn a_missing_test_is_noticed() {
    let missing = [
        "tests/docs/promises.rs::a_missing_test",
        "tests/docs/promises.rs::missing_tests",
        "tests/docs/links.rs::a_missing_test_is_noticed",
        "promises::a_missing_test_is_noticed",
        "tests/docs/none.rs",
    ];
    let present = "`tests/docs/promises.rs::a_missing_test_is_noticed`, `Target::from_env`";
    let page = format!("{present}, `{}`", missing.join("`, `"));
    assert_eq!(missing_tests(&page), missing);
}

#[test]
fn the_specification_has_every_rpc() {
    let contract =
        read("proto/glovebox/v1/executor.proto") + &read("proto/glovebox/v1/review.proto");
    let page = read("docs/SPEC.md");
    // One section may be on several, as in "GetSession, ListSessions and ExtendSession".
    let headings = matches("(?m)^## (.*)", &page).join(" ");
    let headings = matches(r"(\w+)", &headings);
    let rpcs = matches(r"rpc (\w+)\(", &contract);
    assert!(rpcs.contains(&"Execute"));
    for rpc in rpcs {
        assert!(
            headings.contains(&rpc),
            "docs/SPEC.md has no section on {rpc}"
        );
    }
}

#[test]
fn the_specification_has_the_reasons_of_the_code_and_no_others() {
    let mut in_code = BTreeSet::new();
    for path in files("rs") {
        let crates = [
            "client/src/",
            "common/src/",
            "executor-svc/src/",
            "review-svc/src/",
            "runtime/src/",
        ];
        if crates.iter().any(|prefix| path.starts_with(prefix)) {
            let source = read(&path);
            // A reason is written after its status code, or passed to a helper that adds the code.
            let pattern = r#"(?:Code::\w+,|require\([^"]*|exhausted\()\s*"([A-Z_]+)""#;
            in_code.extend(matches(pattern, &source).into_iter().map(String::from));
        }
    }
    let page = read("docs/SPEC.md");
    let listed = matches(r"(?m)^\| `([A-Z_]+)` \| `[A-Z_]+` \|", &page);
    assert_eq!(in_code, listed.into_iter().map(String::from).collect());
}

fn missing_tests(page: &str) -> Vec<String> {
    let prose = prose(page);
    // In full, as a file of tests, or in some short form that cannot be checked.
    let pattern =
        r"`([\w/.-]+\.(?:rs|py)::[\w:]+|tests/[\w/-]+\.(?:rs|py)|[a-z_:]*::(?:[a-z0-9]+_){3}\w+)`";
    let named = matches(pattern, &prose).into_iter();
    named
        .filter(|name| !is_a_test(name))
        .map(Into::into)
        .collect()
}

fn is_a_test(reference: &str) -> bool {
    let Some((path, _)) = reference.split_once("::") else {
        return root().join(reference).is_file();
    };
    let name = reference.rsplit("::").next().unwrap();
    let definition = match path.ends_with(".py") && name.starts_with("test_") {
        true => format!(r"def {name}\("),
        false => format!(r"#\[(tokio::)?test\b.*\]\s*(#\[.*\]\s*)*(async )?fn {name}\("),
    };
    let source = fs::read_to_string(root().join(path)).unwrap_or_default();
    Regex::new(&definition).unwrap().is_match(&source)
}
