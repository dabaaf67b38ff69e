//! `--write-baseline` and `--baseline`: starting on old code.

use std::fs;

use crate::{
    Review,
    project::{Project, flawed, repaired},
    support::{
        secrets::{random_text, token},
        stdout,
    },
};

const FILE: &str = "accepted.json";
const ACCEPTING: &[&str] = &["--baseline", FILE];
const SETTING: &str = "[review]\nbaseline = 'accepted.json'\n";
const LIBRARY: &str =
    "import subprocess\ndef run(text):\n    subprocess.call('ping ' + text, shell=True)\n";

fn caller(name: &str) -> String {
    format!(
        "from flask import request\nimport library\ndef {name}():\n    library.run(request.args['{name}'])\n"
    )
}

impl Project {
    /// Records today's findings, and gives the file's text.
    #[track_caller]
    fn record(&self, arguments: &[&str]) -> String {
        let review = self.review(&[&["--write-baseline", FILE], arguments].concat());
        assert_eq!((review.code, review.flagged()), (0, vec![]));
        fs::read_to_string(self.dir().join(FILE)).unwrap()
    }
}

impl Review {
    fn gone(&self) -> Vec<&str> {
        let entries = self.report["goneEntries"].as_array().unwrap().iter();
        entries.map(|it| it["path"].as_str().unwrap()).collect()
    }
}

fn recorded(files: &[(&str, &str)]) -> Project {
    let project = Project::committed(files);
    project.record(&[]);
    project
}

#[test]
fn recorded_findings_are_accepted_new_ones_fail_and_gone_ones_are_listed() {
    let project = recorded(&[("a.py", &flawed("ping")), ("b.py", &flawed("dig"))]);
    assert_eq!(project.review(&[]).code, 1);
    let review = project.review(ACCEPTING);
    assert_eq!((review.code, review.flagged()), (0, vec![]));
    assert_eq!(review.summary("accepted"), 2);

    project.write("b.py", repaired("dig"));
    project.write("c.py", flawed("whois"));
    project.write("glovebox.toml", SETTING);
    let review = project.review(&[]);
    assert_eq!((review.code, review.flagged()), (1, vec!["c.py"]));
    assert_eq!(review.gone(), ["b.py"]);
}

#[test]
fn moved_renamed_and_reformatted_code_stays_accepted_and_a_copy_does_not() {
    let project = recorded(&[("a.py", &flawed("ping")), ("b.py", &flawed("dig"))]);
    let edited = flawed("ping").replace("host", "target").replace('\'', "\"");
    project.write(
        "a.py",
        format!("# A heading.\n\n{edited}").replace('\n', "\r\n"),
    );
    fs::remove_file(project.dir().join("b.py")).unwrap();
    project.write("views/c.py", flawed("dig").replace("    ", "\t"));
    let review = project.review(ACCEPTING);
    assert_eq!((review.flagged(), review.gone()), (vec![], vec![]));

    project.write("views/d.py", flawed("dig"));
    assert_eq!(project.review(ACCEPTING).flagged().len(), 1);
}

#[test]
fn a_new_caller_of_an_accepted_sink_is_not_accepted() {
    let project = recorded(&[("library.py", LIBRARY), ("old.py", &caller("old"))]);
    project.write("new.py", caller("new"));
    let review = project.review(ACCEPTING);
    assert_eq!((review.code, review.flagged()), (1, vec!["library.py"]));
    assert_eq!(
        review.findings()[0]["trace"][0]["location"]["path"],
        "new.py"
    );
}

#[test]
fn the_file_holds_no_secret_and_another_secret_is_not_accepted() {
    let (key, password) = (token(1), random_text(2, 24));
    let settings = |key: &str| format!("KEY = '{key}'\nDB_PASSWORD = '{password}'\n");
    let project = Project::committed(&[("settings.py", &settings(&key))]);
    let text = project.record(&[]);
    assert_eq!(text.matches("\"secret.").count(), 2);
    assert!(!text.contains(&key[6..12]) && !text.contains(&password[..6]));
    assert_eq!(project.review(ACCEPTING).code, 0);

    project.write("settings.py", settings(&token(3)));
    assert_eq!(project.review(ACCEPTING).flagged(), ["settings.py"]);
}

/// A file of version 1, as it must always be read and written.
#[test]
fn the_files_text_is_fixed_and_does_not_follow_line_numbers() {
    let expected = include_str!("fixtures/baseline-1.json");
    let project = Project::committed(&[("b.py", &flawed("ping")), ("library.py", LIBRARY)]);
    project.write("a.py", caller("first") + &caller("second"));
    project.write("settings.py", format!("KEY = '{}'\n", token(1)));
    assert_eq!(project.record(&[]), expected);
    project.write("a.py", caller("second") + "\n\n" + &caller("first"));
    project.write("b.py", format!("\n\n{}", flawed("ping")));
    assert_eq!(project.record(&[]), expected);

    project.write(FILE, format!("\u{feff}{}", expected.replace('\n', "\r\n")));
    assert_eq!(project.review(ACCEPTING).summary("accepted"), 3);
}

#[test]
fn a_change_cannot_accept_its_own_findings() {
    let project = Project::committed(&[("a.py", &flawed("ping"))]);
    project.git(&["checkout", "--quiet", "main"]);
    project.record(&[]);
    project.commit(&[("glovebox.toml", SETTING)]);
    project.git(&["checkout", "--quiet", "-B", "change"]);
    project.write("b.py", flawed("dig"));
    project.write("copy.py", flawed("ping"));
    project.record(&[]);
    assert_eq!(project.review(&[]).code, 0);
    for arguments in [&["--base=main"][..], &["--base=main", "--baseline", FILE]] {
        assert_eq!(project.review(arguments).flagged(), ["b.py", "copy.py"]);
    }
}

#[test]
fn a_file_that_the_base_lacks_accepts_nothing_and_says_so() {
    let project = Project::committed(&[("a.py", "")]);
    project.write("a.py", flawed("ping"));
    project.record(&[]);
    let output = project.run(&["--base=main", "--baseline", FILE, "--format=json"]);
    assert!(stdout(&output).contains("is not in the base"));
    assert_eq!(Review::from(output).flagged(), ["a.py"]);
}

#[test]
fn a_review_of_one_directory_leaves_the_other_entries_alone() {
    let project = recorded(&[("a/x.py", &flawed("ping")), ("b/y.py", &flawed("dig"))]);
    project.write("a/x.py", repaired("ping"));
    assert_eq!(
        project.review(&["a", "--baseline", FILE]).gone(),
        ["a/x.py"]
    );
    let text = project.record(&["a"]);
    assert!(text.contains("b/y.py") && !text.contains("a/x.py"));
}

#[test]
fn a_file_that_cannot_be_used_is_an_error_that_says_why() {
    let project = Project::committed(&[("a.py", &flawed("ping"))]);
    assert!(project.refusal(ACCEPTING).contains("No such file"));
    let good = project.record(&[]);
    let conflict = good.replace("\n    {", "\n<<<<<<< HEAD\n    {");
    for (text, cause) in [
        (
            good.replace("\"version\": 1", "\"version\": 2"),
            "version 2",
        ),
        (conflict, "merge conflict"),
        (
            good.replace("\"identity\":\"", "\"identity\":\"x"),
            "three hashes",
        ),
        (good[..good.len() / 2].to_owned(), "not a valid baseline"),
        ("[]".to_owned(), "not a valid baseline"),
    ] {
        project.write(FILE, text);
        let refusal = project.refusal(ACCEPTING);
        assert!(refusal.contains(cause), "{refusal}");
    }
    let refusal = project.refusal(&["--write-baseline", "a.py"]);
    assert!(refusal.contains("is not replaced"), "{refusal}");
}

#[test]
fn a_flaw_that_comes_back_under_its_old_entry_is_named() {
    let project = recorded(&[("a.py", &flawed("ping"))]);
    project.commit(&[("glovebox.toml", SETTING), ("a.py", &repaired("ping"))]);
    assert_eq!(project.review(&["--base=HEAD"]).gone(), ["a.py"]);
    project.write("a.py", flawed("ping"));
    let warnings = project
        .review(&["--base=HEAD"])
        .summary("warnings")
        .to_string();
    assert!(
        warnings.contains("a finding that this change adds"),
        "{warnings}"
    );
}

#[test]
fn the_entries_of_a_rule_that_is_switched_off_are_not_gone() {
    let project = recorded(&[("a.py", &flawed("ping"))]);
    project.write("glovebox.toml", "[review]\ndisable = ['python.*']\n");
    assert_eq!(project.review(ACCEPTING).gone(), [""; 0]);
}
