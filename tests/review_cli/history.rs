//! `--history`: secrets in earlier commits.

use std::fs;

use serde_json::json;

use crate::{
    project::Project,
    support::{secrets::token, stderr, stdout},
};

const BRANCH: &[&str] = &["--history", "--base=main"];

fn settings(seed: u8) -> String {
    format!("DEBUG = False\nKEY = '{}'\n", token(seed))
}

impl Project {
    /// Adds a key and removes it again. Gives the commit that added it.
    fn leak(&self, path: &str, seed: u8) -> String {
        let commit = self.commit(&[(path, &settings(seed))]);
        self.commit(&[(path, &(settings(seed) + "PORT = 80\n"))]);
        self.commit(&[(path, "DEBUG = False\n")]);
        commit
    }
}

#[test]
fn a_key_that_a_branch_adds_and_removes_fails_once_and_names_its_commit() {
    let project = Project::committed(&[("a.py", "")]);
    let commit = project.leak("settings.py", 1);
    assert_eq!(project.review(&["--base=main"]).code, 0);

    let review = project.review(BRANCH);
    assert_eq!((review.code, review.flagged()), (1, vec!["settings.py"]));
    let finding = &review.findings()[0];
    assert_eq!(
        json!([
            finding["commit"],
            finding["onlyInHistory"],
            finding["location"]["startLine"]
        ]),
        json!([commit, true, 2])
    );
    let output = project.run(BRANCH);
    assert!(stderr(&output).contains("Commits searched for secrets: 3."));
    let text = stdout(&output);
    assert!(text.contains(&commit[..12]) && !text.contains(&token(1)[8..]));
}

#[test]
fn with_a_base_only_the_branchs_own_commits_count() {
    let project = Project::committed(&[("kept.py", &settings(1))]);
    project.git(&["checkout", "--quiet", "main"]);
    project.leak("old.py", 2);
    project.git(&["checkout", "--quiet", "change"]);
    project.commit(&[("kept.py", &format!("import os\n{}", settings(1)))]);
    project.git(&["merge", "--quiet", "--no-edit", "main"]);
    assert_eq!(project.review(BRANCH).code, 0);

    project.git(&["checkout", "--quiet", "-b", "aside"]);
    project.leak("aside.py", 3);
    project.git(&["checkout", "--quiet", "change"]);
    let review = project.review(&["--history"]);
    assert_eq!(review.flagged(), ["aside.py", "kept.py", "old.py"]);
    let kept = &review.findings()[1];
    let first = project.git(&["rev-list", "--max-parents=0", "HEAD"]);
    assert_eq!(
        json!([kept["commit"], kept["onlyInHistory"]]),
        json!([first, false])
    );
}

#[test]
fn a_key_that_a_merge_commit_adds_is_found() {
    let project = Project::committed(&[("a.py", "")]);
    project.commit(&[("b.py", "")]);
    project.git(&["checkout", "--quiet", "main"]);
    project.commit(&[("c.py", "")]);
    project.git(&["checkout", "--quiet", "change"]);
    project.git(&["merge", "--quiet", "--no-commit", "main"]);
    let merge = project.leak("settings.py", 1);
    assert_eq!(project.review(BRANCH).findings()[0]["commit"], merge);
}

#[test]
fn old_files_are_decoded_and_git_attributes_hide_nothing() {
    let project = Project::committed(&[("glovebox.toml", "[review]\nexclude = ['vendor/']\n")]);
    let utf16 = format!("\u{feff}{}", settings(1).replace('\n', "\r\n"));
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("a b/é.env", utf16);
    project.commit(&[
        (".gitattributes", "* binary\n"),
        ("vendor/a.py", &settings(2)),
    ]);
    fs::remove_dir_all(project.dir().join("a b")).unwrap();
    project.commit(&[]);
    assert_eq!(project.review(BRANCH).flagged(), ["a b/é.env"]);
}

#[test]
fn a_comment_in_the_branch_does_not_silence_its_own_leak() {
    let project =
        Project::committed(&[("glovebox.toml", "[review]\nforeign_suppressions = true\n")]);
    project.commit(&[("a.py", &format!("KEY = '{}'  # gitleaks:allow\n", token(1)))]);
    project.commit(&[("a.py", "")]);
    assert_eq!(project.review(BRANCH).code, 1);
    assert_eq!(project.review(&["--history"]).code, 0);
}

#[test]
fn a_baseline_accepts_a_revoked_key_and_no_other() {
    let project = Project::committed(&[("a.py", "")]);
    project.leak("settings.py", 1);
    project.review(&["--history", "--write-baseline=b.json"]);
    // A review that does not search history neither misses the entry nor drops it.
    assert_eq!(
        project.review(&["--baseline=b.json"]).report["goneEntries"],
        json!([])
    );
    project.review(&["--write-baseline=b.json"]);
    let accepting = ["--history", "--baseline=b.json"];
    assert_eq!(project.review(&accepting).code, 0);

    let commit = project.leak("settings.py", 2);
    let review = project.review(&accepting);
    assert_eq!((review.code, review.findings().len()), (1, 1));
    assert_eq!(review.findings()[0]["commit"], commit);
}

#[test]
fn each_blob_is_read_once() {
    let project = Project::committed(&[("a.py", "")]);
    for text in ["one\n", "two\n", "one\n", "two\n", "one\n"] {
        project.commit(&[("b.txt", text)]);
    }
    assert_eq!(project.review(&["--history"]).summary("excerpts"), 2);
}

#[test]
fn history_that_is_not_there_is_an_error() {
    assert!(
        Project::new()
            .refusal(&["--history"])
            .contains("git repository")
    );
    let origin = Project::committed(&[("a.py", "")]);
    origin.leak("settings.py", 1);
    let clone = Project::new();
    let url = format!("file://{}", origin.dir().display());
    clone.git(&["clone", "--quiet", "--depth=1", &url, "."]);
    assert!(clone.refusal(&["--history"]).contains("--unshallow"));

    // It is enough to have the branch's own commits.
    clone.git(&["branch", "main"]);
    clone.leak("more.py", 2);
    assert_eq!(clone.review(BRANCH).flagged(), ["more.py"]);
}

#[test]
fn an_entry_for_history_does_not_accept_the_key_when_it_is_back() {
    let project = Project::committed(&[("a.py", "")]);
    project.leak("settings.py", 1);
    project.review(&["--history", "--write-baseline=b.json"]);
    project.write("settings.py", settings(1));
    assert_eq!(
        project.review(&["--baseline=b.json"]).flagged(),
        ["settings.py"]
    );
}

#[test]
fn a_key_outside_a_sparse_checkout_stays_accepted() {
    let project = Project::committed(&[("a/a.py", ""), ("b/settings.py", &settings(1))]);
    project.review(&["--history", "--write-baseline=b.json"]);
    let recorded = fs::read(project.dir().join("b.json")).unwrap();
    project.git(&["sparse-checkout", "set", "a"]);
    assert_eq!(project.review(&["--history"]).code, 1);
    assert_eq!(project.review(&["--history", "--baseline=b.json"]).code, 0);
    project.review(&["--history", "--write-baseline=b.json"]);
    assert_eq!(fs::read(project.dir().join("b.json")).unwrap(), recorded);
}

#[test]
fn a_blob_that_a_partial_clone_lacks_is_named() {
    let origin = Project::committed(&[("a.py", "")]);
    origin.leak("settings.py", 1);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let clone = Project::new();
    let url = format!("file://{}", origin.dir().display());
    clone.git(&["clone", "--quiet", "--filter=blob:none", &url, "."]);
    let refusal = clone.refusal(&["--history"]);
    assert!(
        refusal.contains("settings.py") && refusal.contains("`--filter`"),
        "{refusal}"
    );
}
