//! Only what a change introduces.

use glovebox_common::pb::Baseline;

use crate::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// The request for going from one state of a project to another, as a client would build it.
fn change(before: Files, after: Files, renames: Files) -> ReviewRequest {
    let changed: Vec<_> = before
        .iter()
        .filter(|file| !after.contains(file))
        .copied()
        .collect();
    let is_known = |path: &&str| before.iter().chain(renames).any(|(known, _)| known == path);
    let added = after
        .iter()
        .map(|(path, _)| *path)
        .filter(|path| !is_known(path));
    let baseline = Baseline {
        files: source_files(&changed),
        added_paths: added.map(String::from).collect(),
        renames: renames
            .iter()
            .map(|(new, old)| ((*new).into(), (*old).into()))
            .collect(),
    };
    ReviewRequest {
        baseline: Some(baseline),
        ..request(after)
    }
}

/// The places of the new findings, and how many were fixed.
async fn outcome(reviewer: &Reviewer, request: ReviewRequest) -> (String, u32) {
    let response = reviewer.call(request).await.unwrap();
    (
        places(&response.findings).join(" "),
        summary(&response).fixed,
    )
}

#[tokio::test]
async fn moved_reindented_and_renamed_code_is_not_new() {
    let reviewer = Reviewer::start();
    let before = [("a.py", INJECTION)];
    let indented = INJECTION
        .replace("def ", "class View:\n  def ")
        .replace("    ", "        ");
    let wrapped = INJECTION.replace(
        "system('ping ' + host)",
        "system(\n        \"ping \"\n        + host\n    )",
    );
    let renamed = INJECTION
        .replace("host =", "target =")
        .replace("+ host", "+ target")
        .replace("def ping", "def probe");
    let lower = format!("# moved down\n\n{INJECTION}");
    for text in [&indented, &wrapped, &renamed, &lower] {
        assert_eq!(
            outcome(&reviewer, change(&before, &[("a.py", text)], &[])).await,
            (String::new(), 0),
            "{text}"
        );
    }
    let elsewhere = change(&before, &[("a.py", "x = 1\n"), ("b.py", INJECTION)], &[]);
    let renamed_file = change(&before, &[("b.py", &renamed)], &[("b.py", "a.py")]);
    let mut without_content = change(&before, &[("b.py", INJECTION)], &[("b.py", "a.py")]);
    without_content.baseline.as_mut().unwrap().files.clear();
    let mut under_new_path = renamed_file.clone();
    under_new_path.baseline.as_mut().unwrap().files[0].path = "b.py".into();
    for request in [elsewhere, renamed_file, without_content, under_new_path] {
        assert_eq!(outcome(&reviewer, request).await, (String::new(), 0));
    }
}

#[tokio::test]
async fn new_flaws_and_copies_are_new_and_repairs_are_counted() {
    let reviewer = Reviewer::start();
    let before = [("a.py", INJECTION)];
    let again = format!("{INJECTION}    os.system('ping ' + host)\n");
    let repaired = INJECTION.replace("+ host", "+ str(int(host))");
    let replaced = INJECTION.replace("os.system('ping ' + host)", "eval(host)");
    for (after, new, fixed) in [
        (&[("a.py", &*again)][..], "a.py:7", 0),
        (&[("a.py", INJECTION), ("0.py", INJECTION)], "0.py:6", 0),
        (&[("a.py", &repaired)], "", 1),
        (&[("a.py", &replaced)], "a.py:6", 1),
        (&[], "", 1),
    ] {
        assert_eq!(
            outcome(&reviewer, change(&before, after, &[])).await,
            (new.into(), fixed),
            "{after:?}"
        );
    }
}

#[tokio::test]
async fn a_change_elsewhere_can_introduce_a_finding() {
    let reviewer = Reviewer::start();
    let run = (
        "run.py",
        "import os\ndef go(command):\n    os.system(command)\n",
    );
    let view = |name| {
        format!(
            "from flask import request\nfrom run import go\nfrom util import clean\ndef v():\n    go('ls ' + clean(request.args['{name}']))\n"
        )
    };
    let (first, second) = (view("a"), view("b"));
    let quoting = (
        "util.py",
        "import shlex\ndef clean(x):\n    return shlex.quote(x)\n",
    );
    let careless = ("util.py", "def clean(x):\n    return x\n");
    let (view, other_view) = (("view.py", &*first), ("other_view.py", &*second));

    let sanitiser_removed = change(&[run, view, quoting], &[run, view, careless], &[]);
    let caller_added = change(&[run, careless], &[run, careless, view], &[]);

    for request in [sanitiser_removed, caller_added] {
        let response = reviewer.call(request).await.unwrap();
        assert_eq!(places(&response.findings), ["run.py:3"]);
        assert_eq!(
            (summary(&response).passed, summary(&response).fixed),
            (false, 0)
        );
    }
    let sanitiser_added = change(&[run, view, careless], &[run, view, quoting], &[]);
    assert_eq!(
        outcome(&reviewer, sanitiser_added).await,
        (String::new(), 1)
    );
    let caller_removed = change(
        &[run, careless, view, other_view],
        &[run, careless, other_view],
        &[],
    );
    assert_eq!(outcome(&reviewer, caller_removed).await.0, "");
}

#[tokio::test]
async fn a_second_caller_of_a_reported_sink_is_new_and_its_trace_is_the_one_shown() {
    let reviewer = Reviewer::start();
    let run = (
        "run.py",
        "import os\nfrom flask import request\ndef go(command):\n    os.system(command)\n\
         def host():\n    return request.args['host']\n",
    );
    let view = |argument| {
        format!(
            "from flask import request\nfrom run import go, host\ndef v():\n    go({argument})\n"
        )
    };
    let (direct, shared) = (view("request.args['a']"), view("'ping ' + host()"));
    let (other, also_shared) = (view("request.form['b']"), view("'dig ' + host()"));
    for (old, new) in [(&direct, &other), (&shared, &also_shared)] {
        // The solver meets the new caller first or last.
        for path in ["a_view.py", "z_view.py"] {
            let before = [run, ("old_view.py", &**old)];
            let after = [run, before[1], (path, &**new)];
            let response = reviewer.call(change(&before, &after, &[])).await.unwrap();
            assert_eq!(places(&response.findings), ["run.py:4"]);
            let steps = response.findings[0].trace.iter();
            let mut paths = steps.map(|step| &step.location.as_ref().unwrap().path);
            assert!(paths.any(|it| it == path), "{:?}", response.findings);
            assert!(!summary(&response).passed);

            let whole = reviewer.review(&after).await;
            assert_eq!(places(&whole.findings), ["run.py:4"]);
            assert_eq!(
                whole.findings[0].fingerprint,
                response.findings[0].fingerprint
            );

            let unrelated = [run, after[1], after[2], ("notes.py", "x = 1\n")];
            for (before, after) in [(&after[..], &unrelated[..]), (&after, &before)] {
                let nothing = outcome(&reviewer, change(before, after, &[])).await;
                assert_eq!(nothing, (String::new(), 0));
            }
            let repaired = outcome(&reviewer, change(&after, &[run], &[])).await;
            assert_eq!(repaired, (String::new(), 1));
        }
    }
}

#[tokio::test]
async fn a_file_moved_out_of_an_ignored_path_is_new_and_one_moved_in_is_not_fixed() {
    let reviewer = Reviewer::start();
    let moved = |from, to| ReviewRequest {
        config: "exclude = ['vendor/']".into(),
        ..change(&[(from, INJECTION)], &[(to, INJECTION)], &[(to, from)])
    };
    assert_eq!(
        outcome(&reviewer, moved("vendor/a.py", "a.py")).await,
        ("a.py:6".into(), 0)
    );
    assert_eq!(
        outcome(&reviewer, moved("a.txt", "a.py")).await,
        ("a.py:6".into(), 0)
    );
    assert_eq!(
        outcome(&reviewer, moved("a.py", "vendor/a.py")).await,
        (String::new(), 0)
    );
}

#[tokio::test]
async fn another_secret_on_the_same_line_is_new() {
    let (old, new) = (
        format!("x = '{}'\n", token(1)),
        format!("x = '{}'\n", token(2)),
    );
    let reviewer = Reviewer::start();
    assert_eq!(
        outcome(&reviewer, change(&[("a.py", &old)], &[("a.py", &new)], &[])).await,
        ("a.py:1".into(), 1)
    );
    assert_eq!(
        outcome(
            &reviewer,
            change(
                &[("a.py", &old)],
                &[("a.py", &old.replace("x =", "y ="))],
                &[]
            )
        )
        .await,
        (String::new(), 0)
    );
}

#[tokio::test]
async fn a_suppression_added_by_the_change_is_shown_and_fails_unless_allowed() {
    let reviewer = Reviewer::start();
    let comment = "  # glovebox:ignore secret.gitlab-token revoked\n";
    let bare = format!("x = '{}'\n", token(1));
    let silenced = bare.replace('\n', comment);
    let reused = format!("x = '{}'{comment}", token(2));
    for (before, after) in [("", &silenced), (&bare, &silenced), (&silenced, &reused)] {
        let request = change(&[("a.py", before)], &[("a.py", after)], &[]);
        let response = reviewer.call(request.clone()).await.unwrap();
        assert_eq!(response.findings[0].suppression_reason, "revoked");
        assert!(summary(&response).failures[1].starts_with("1 suppression added by this change"));

        let config = "allow_new_suppressions = true".into();
        let response = reviewer
            .call(ReviewRequest { config, ..request })
            .await
            .unwrap();
        assert_eq!(
            (summary(&response).passed, summary(&response).suppressed),
            (true, 1)
        );
    }
    let untouched = change(
        &[("a.py", &silenced)],
        &[("a.py", &format!("y = 1\n{silenced}"))],
        &[],
    );
    assert!(summary(&reviewer.call(untouched).await.unwrap()).passed);
}

#[tokio::test]
async fn a_complex_function_is_new_when_it_crosses_a_threshold_or_a_gate() {
    let reviewer = Reviewer::start();
    for (from, to, new, passed) in [
        (10, 22, 1, true),
        (22, 24, 0, true),
        (24, 28, 1, false),
        (28, 27, 0, true),
    ] {
        let (before, after) = (gates::branchy(from), gates::branchy(to));
        let config = "gates.max_cyclomatic_complexity = 25".into();
        let request = ReviewRequest {
            config,
            ..change(&[("a.py", &before)], &[("a.py", &after)], &[])
        };
        let response = reviewer.call(request).await.unwrap();
        assert_eq!(
            (response.findings.len(), summary(&response).passed),
            (new, passed),
            "{from} to {to}"
        );
    }
}

#[tokio::test]
async fn unchanged_files_come_from_the_cache() {
    let reviewer = Reviewer::start();
    let before = [("a.py", INJECTION), ("b.py", "x = 1"), ("c.py", "x = 2")];
    reviewer.review(&before).await;
    let response = reviewer
        .call(change(
            &before,
            &[before[0], before[1], ("c.py", "x = 3")],
            &[],
        ))
        .await
        .unwrap();
    assert_eq!(workers::cached_files(&reviewer, &response), 3);
}
