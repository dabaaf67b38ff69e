//! What a review did not read: other languages, large files, and the rest of a sparse checkout.

use serde_json::json;

use crate::{
    project::{Project, flawed},
    support::secrets::token,
};

const BASE: &[&str] = &["--base=main"];
const GATE: &str = "[review.gates]\nunanalysed_source = true\n";

/// Comments in Python, and plain text elsewhere.
fn padding(mebibytes: usize) -> String {
    format!("#{}\n", " ".repeat(1022)).repeat(mebibytes << 10)
}

#[test]
fn source_files_without_analysis_are_counted_by_language_and_a_gate_refuses_them() {
    let project = Project::committed(&[
        ("glovebox.toml", GATE),
        ("README.md", "A shop.\n"),
        ("lib/a.ex", "defmodule A do\nend\n"),
        ("lib/B.EXS", "IO.puts 1\n"),
        ("bin/tool", "#!/usr/bin/env perl\nprint 1;\n"),
    ]);
    project.write("off.toml", "");
    let review = project.review(&["--config=off.toml"]);
    assert_eq!(review.code, 0);
    assert_eq!(
        *review.summary("unanalysedFiles"),
        json!({"Elixir": 2, "Perl": 1})
    );

    let review = project.review(&[]);
    let failure = review.summary("failures")[0].as_str().unwrap();
    assert!(review.code == 1 && failure.starts_with("3 source files had no analysis"));
    assert_eq!(project.review(BASE).code, 0);
    project.write("lib/a.ex", "System.shell(x)\n");
    assert_eq!(project.review(BASE).code, 1);
}

#[test]
fn a_large_data_file_is_searched_to_its_end_and_passes() {
    let project = Project::committed(&[("a.py", "")]);
    project.write("data.csv", padding(33));
    let review = project.review(BASE);
    assert_eq!(
        (review.code, review.files("PARTIAL")),
        (0, vec!["data.csv"])
    );
    assert_eq!(review.report["files"][1]["tooLarge"], true);

    project.write("data.csv", format!("{}a,{}\n", padding(33), token(1)));
    let review = project.review(&[]);
    let place = &review.findings()[0]["location"];
    assert_eq!((review.code, review.flagged()), (1, vec!["data.csv"]));
    assert_eq!(
        json!([place["startLine"], place["startColumn"]]),
        json!([(33 << 10) + 1, 3])
    );
}

#[test]
fn large_code_passes_until_a_change_adds_to_it() {
    for mebibytes in [17, 33] {
        let project = Project::committed(&[("table.py", &padding(mebibytes))]);
        let review = project.review(&[]);
        assert_eq!(
            (review.code, review.files("PARTIAL")),
            (0, vec!["table.py"])
        );
        project.git(&["mv", "table.py", "moved.py"]);
        assert_eq!(project.review(BASE).code, 0);

        project.write("moved.py", padding(mebibytes) + &flawed("ping"));
        let review = project.review(BASE);
        assert_eq!((review.code, review.files("FAILED")), (1, vec!["moved.py"]));
    }
}

#[test]
fn padding_a_file_or_renaming_large_data_to_code_hides_nothing() {
    let hidden = flawed("dig") + &padding(17);
    let project = Project::committed(&[("a.py", &flawed("ping")), ("b.txt", &hidden)]);
    project.write("a.py", flawed("ping") + &padding(17));
    project.git(&["mv", "b.txt", "b.py"]);
    let review = project.review(BASE);
    assert_eq!(
        (review.code, review.files("FAILED")),
        (1, vec!["a.py", "b.py"])
    );
    assert_eq!(review.summary("fixed"), 0);
}

#[test]
fn nothing_outside_a_sparse_checkout_is_fixed_or_gone() {
    let project = Project::committed(&[
        ("web/a.py", &flawed("ping")),
        ("api/b.py", &flawed("dig")),
        ("api/c.py", &flawed("whois")),
    ]);
    project.write(".git/info/exclude", "b.json\n");
    project.review(&["--write-baseline=b.json"]);
    project.git(&["sparse-checkout", "set", "web"]);
    let review = project.review(BASE);
    assert_eq!(review.summary("fixed"), 0);
    assert_eq!(review.files("SKIPPED"), ["api/b.py", "api/c.py"]);
    assert_eq!(
        project.review(&["--baseline=b.json"]).report["goneEntries"],
        json!([])
    );

    project.write("web/a.py", "");
    assert_eq!(project.review(BASE).summary("fixed"), 1);
}

#[test]
fn a_sparse_checkout_names_the_changes_that_it_lacks_and_loses_no_entry() {
    let project = Project::committed(&[("web/a.py", ""), ("api/b.py", &flawed("dig"))]);
    project.review(&["--write-baseline=api/b.json"]);
    project.commit(&[("api/c.py", &flawed("ping"))]);
    project.git(&["sparse-checkout", "set", "web"]);
    let warnings = project.review(BASE).summary("warnings").to_string();
    assert!(
        warnings.contains("were not reviewed: 2, such as"),
        "{warnings}"
    );
    let refusal = project.refusal(&["--write-baseline=api/b.json"]);
    assert!(refusal.contains("outside the sparse checkout"), "{refusal}");
}
