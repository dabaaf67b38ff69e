//! `--base` and `--staged`: only what the change introduces.

use std::fs;

use crate::{
    project::{Project, flawed, git, repaired},
    support::{stdout, succeed},
};

const BASE: &[&str] = &["--base", "main"];
const NONE: [&str; 0] = [];

const RULE: &str = r#"
languages = ["python"]

[[rule]]
id = "team.no-breakpoint"
severity = "high"
cwes = [489]
summary = "A breakpoint"
help = "Remove it."
bad = ["breakpoint()"]
good = ["print()"]

[[rule.sink]]
calls = ["breakpoint"]
"#;

#[test]
fn only_new_findings_are_reported_and_fixed_ones_are_counted() {
    let project = Project::committed(&[
        ("old.py", &flawed("ping")),
        ("mended.py", &flawed("dig")),
        (
            "deleted.py",
            "import os, flask\nos.system(flask.request.args['a'])\n",
        ),
    ]);
    let unchanged = project.review(BASE);
    assert_eq!((unchanged.code, unchanged.flagged()), (0, vec![]));

    fs::remove_file(project.dir().join("deleted.py")).unwrap();
    project.commit(&[
        ("mended.py", &repaired("dig")),
        ("committed.py", &flawed("whois")),
    ]);
    project.write("untracked.py", flawed("trace"));
    let review = project.review(BASE);
    assert_eq!(
        (review.code, review.flagged()),
        (1, vec!["committed.py", "untracked.py"])
    );
    assert_eq!(review.report["summary"]["fixed"], 2);
}

#[test]
fn removing_a_sanitiser_or_adding_a_caller_is_new() {
    let library = "import os\ndef run(text):\n    os.system('ping ' + text)\n";
    let project = Project::committed(&[("app.py", &repaired("ping")), ("library.py", library)]);
    let caller = "from flask import request\nimport library\ndef view():\n    library.run(request.args['a'])\n";
    project.commit(&[("app.py", &flawed("ping")), ("caller.py", caller)]);
    let review = project.review(BASE);
    assert_eq!(
        (review.code, review.flagged().len(), review.flagged()[0]),
        (1, 2, "app.py")
    );
}

#[test]
fn moved_reindented_and_renamed_code_is_not_new() {
    let project = Project::committed(&[("a.py", &flawed("ping")), ("b.py", &flawed("dig"))]);
    project.write(
        "a.py",
        format!("# A heading.\n\n{}", flawed("ping")).replace('\n', "\r\n"),
    );
    fs::remove_file(project.dir().join("b.py")).unwrap();
    project.write("views/c.py", flawed("dig").replace("    ", "\t"));
    let review = project.review(BASE);
    assert_eq!(
        (review.flagged(), &review.report["summary"]["fixed"]),
        (vec![], &0.into())
    );
}

#[test]
fn a_file_moved_out_of_an_excluded_path_is_new() {
    let config = "[review]\nexclude = ['vendor/']\n";
    let project =
        Project::committed(&[("glovebox.toml", config), ("vendor/a.py", &flawed("ping"))]);
    project.git(&["mv", "vendor/a.py", "a.py"]);
    assert_eq!(project.review(BASE).flagged(), ["a.py"]);
}

#[test]
fn what_the_base_gained_since_the_branch_is_not_the_changes() {
    let project = Project::committed(&[("a.py", &flawed("ping"))]);
    project.git(&["checkout", "--quiet", "main"]);
    project.commit(&[("a.py", &repaired("ping"))]);
    project.git(&["checkout", "--quiet", "change"]);
    assert_eq!(project.review(BASE).flagged(), NONE);
}

#[test]
fn a_change_cannot_weaken_its_own_review() {
    let project = Project::committed(&[(".glovebox/rules/team.toml", RULE)]);
    fs::remove_dir_all(project.dir().join(".glovebox")).unwrap();
    project.commit(&[
        ("glovebox.toml", "[review]\nexclude = ['*.py']\n"),
        ("a.py", &flawed("ping")),
        ("b.py", "breakpoint()\n"),
    ]);
    assert_eq!(project.review(&[]).code, 0);
    let review = project.review(BASE);
    assert_eq!((review.code, review.flagged()), (1, vec!["a.py", "b.py"]));
}

#[test]
fn branching_from_an_old_commit_does_not_bring_back_its_configuration() {
    let project = Project::committed(&[("glovebox.toml", "[review]\nexclude = ['*.py']\n")]);
    project.git(&["checkout", "--quiet", "main"]);
    project.commit(&[("glovebox.toml", "[review]\n")]);
    project.git(&["checkout", "--quiet", "change"]);
    project.commit(&[("a.py", &flawed("ping"))]);
    assert_eq!(project.review(BASE).flagged(), ["a.py"]);
}

#[test]
fn a_new_suppression_is_shown_and_passes_only_if_the_base_allows_it() {
    for (config, code) in [("", 1), ("[review]\nallow_new_suppressions = true\n", 0)] {
        let project = Project::committed(&[("glovebox.toml", config)]);
        project.write("a.py", flawed("ping"));
        let rule = project.review(BASE).report["findings"][0]["ruleId"].clone();
        let comment = format!(
            "host)  # glovebox:ignore {} trust me",
            rule.as_str().unwrap()
        );
        project.write("a.py", flawed("ping").replace("host)", &comment));
        let output = project.run(BASE);
        assert_eq!(output.status.code(), Some(code));
        assert!(stdout(&output).contains(": trust me"));
    }
}

#[test]
fn staged_reads_the_index_and_not_the_working_files() {
    let project = Project::new();
    project.git(&["init", "--quiet"]);
    project.write("first.py", flawed("ping"));
    project.git(&["add", "first.py"]);
    assert_eq!(project.review(&["--staged"]).flagged(), ["first.py"]);

    project.commit(&[]);
    project.write("staged.py", flawed("dig"));
    project.git(&["add", "staged.py"]);
    project.write("staged.py", repaired("dig"));
    project.write("unstaged.py", flawed("whois"));
    assert_eq!(project.review(&["--staged"]).flagged(), ["staged.py"]);
}

#[test]
fn the_custom_rules_of_a_project_and_of_the_command_line_both_apply() {
    let project = Project::committed(&[
        (".glovebox/rules/team.toml", RULE),
        ("src/a.py", "breakpoint()\n"),
    ]);
    assert_eq!(project.review(&["src"]).flagged(), ["src/a.py"]);
    fs::rename(
        project.dir().join(".glovebox/rules"),
        project.dir().join("more"),
    )
    .unwrap();
    assert_eq!(project.review(&["src"]).flagged(), NONE);
    assert_eq!(
        project.review(&["src", "--rules", "more"]).flagged(),
        ["src/a.py"]
    );
}

#[test]
fn a_base_that_cannot_be_used_is_an_error_that_says_why() {
    assert!(Project::new().refusal(BASE).contains("git repository"));
    let project = Project::committed(&[("a.py", "")]);
    assert!(
        project
            .refusal(&["--base=--output=x"])
            .contains("names no commit")
    );
    project.git(&["checkout", "--quiet", "--orphan", "unrelated"]);
    project.commit(&[("b.py", "")]);
    assert!(project.refusal(BASE).contains("--unshallow"));
}

#[test]
fn a_change_that_leaves_nothing_to_review_passes() {
    let project = Project::committed(&[
        ("glovebox.toml", "[review]\nexclude = ['vendor/']\n"),
        ("src/a.py", ""),
    ]);
    project.write("vendor/b.py", flawed("ping"));
    fs::remove_file(project.dir().join("src/a.py")).unwrap();
    for path in ["vendor", "src"] {
        assert_eq!(project.review(&[path, "--base=main"]).code, 0, "{path}");
    }
}

#[test]
fn a_commit_that_unfolds_into_endless_directories_is_refused() {
    let project = Project::committed(&[("a.py", "")]);
    let mut tree = project.git(&["mktree"]);
    for _ in 0..12 {
        let entries = (0..10).map(|name| format!("040000 tree {tree}\t{name:0200}\n"));
        project.write(".git/entries", entries.collect::<String>());
        let entries = fs::File::open(project.dir().join(".git/entries")).unwrap();
        tree = succeed(git(project.dir()).arg("mktree").stdin(entries))
            .trim()
            .to_owned();
    }
    let commit = project.git(&["commit-tree", "-p", "main", "-m", "Unfold", &tree]);
    assert!(project.refusal(&["--base", &commit]).contains("more than"));
}
