//! Settings files that look right and are not, in the reviewer and in everything else that has one.

use crate::{
    Project,
    support::{Pki, command, stderr},
};

const RULE: &str = "languages = ['python']\n[[rule]]\nid = 'shop.wait'\nseverity = 'low'\n\
                    summary = 'It’s a\u{a0}“wait”'\npatterns = ['wait()']\n";

/// What may follow `KEY =` in place of ` 'low'`, and how it is named if the key is 8 characters.
const MISTAKES: [(&str, &str); 4] = [
    ("\u{a0}'low'", "column 11 has a no-break space (U+00A0)"),
    ("\u{2003}'low'", "column 11 has a Unicode space (U+2003)"),
    (" ‘low’", "column 12 has a curly quote (U+2018)"),
    (
        " 'low\u{200b}'",
        "column 16 has an invisible character (U+200B)",
    ),
];

fn project() -> Project {
    let project = Project::new();
    project.write("a.py", "wait()\n");
    project
}

#[test]
fn a_lookalike_is_named_in_a_projects_settings_and_rules() {
    let project = project();
    for (value, name) in MISTAKES {
        project.write("s.toml", format!("[review.gates]\nseverity ={value}\n"));
        let refusal = project.refusal(&["--config", "s.toml"]);
        assert!(
            refusal.contains(&format!("s.toml: line 2: {name}")),
            "{refusal}"
        );

        project.write("r.toml", RULE.replace(" 'low'", value));
        let refusal = project.refusal(&["--rules", "r.toml"]);
        assert!(refusal.contains(&format!("r.toml:4: {name}")), "{refusal}");
    }
}

#[test]
fn a_lookalike_is_named_in_a_services_configuration_and_policy() {
    let (project, pki) = (project(), Pki::new());
    let refusal = |binary: &str| {
        let mut service = command(binary);
        let output = service
            .current_dir(project.dir())
            .args(["--config", "c.toml"])
            .output();
        let output = output.unwrap();
        assert!(!output.status.success());
        stderr(&output)
    };
    let reviewer = env!("CARGO_BIN_EXE_glovebox-review");
    let [ca, cert, key] = ["ca.pem", "reviewer.pem", "reviewer.key"].map(|file| pki.path(file));
    for (value, name) in MISTAKES {
        project.write("c.toml", format!("[server]\nlisten   ={value}\n"));
        for binary in [
            env!("CARGO_BIN_EXE_glovebox-executor"),
            reviewer,
            env!("CARGO_BIN_EXE_glovebox-bridge"),
        ] {
            let refusal = refusal(binary);
            assert!(
                refusal.contains(&format!("c.toml: line 2: {name}")),
                "{refusal}"
            );
        }

        let server = format!(
            "listen = '127.0.0.1:0'\ntls = {{ ca = {ca:?}, cert = {cert:?}, key = {key:?} }}"
        );
        project.write(
            "c.toml",
            format!("policy.file = 'p.toml'\n[server]\n{server}"),
        );
        project.write("p.toml", format!("# The policy\nversion  ={value}\n"));
        let refusal = refusal(reviewer);
        assert!(
            refusal.contains(&format!("p.toml: line 2: {name}")),
            "{refusal}"
        );
    }
}

#[test]
fn strings_and_comments_may_hold_any_character() {
    let project = project();
    project.write(".glovebox/rules/r.toml", RULE);
    project.write(
        "glovebox.toml",
        "# “Ours”\u{a0}\n[review]\nexclude = ['b\u{a0}c.py']\n",
    );
    project.write("b\u{a0}c.py", "wait()\n");
    assert_eq!(project.review(&[]).flagged(), ["a.py"]);
}

#[test]
fn a_path_of_rules_that_gives_none_is_named() {
    let project = project();
    project.write("ours/r.toml", RULE);
    project.write("s.toml", "[review]\nrules = ['ours', 'theirs']\n");
    let output = project.run(&["--config", "s.toml"]);
    let warnings = stderr(&output);
    assert_eq!(
        (output.status.code(), warnings.lines().count()),
        (Some(0), 1)
    );
    assert!(
        warnings.contains("names \"theirs\", but there is no rule file"),
        "{warnings}"
    );
    assert_eq!(stderr(&project.run(&[])), "");
}

#[test]
fn the_services_variables_limit_the_embedded_reviewer() {
    let project = Project::new();
    project.write("a.py", "f(a, b)\n".repeat(200_000));
    project.write("b.txt", "");
    let run = |key: &str, value| {
        let mut command = crate::support::glovebox();
        command.env(format!("GLOVEBOX_REVIEWER__{key}"), value);
        let command = command.args(["review", "--format=json"]).arg(project.dir());
        command.output().unwrap()
    };
    let review = crate::Review::from(run("WORKERS__FILE_TIME", "20ms"));
    assert_eq!(review.code, 1);
    let reason = review.report["files"][0]["reason"].as_str().unwrap();
    assert!(
        reason.contains("GLOVEBOX_REVIEWER__WORKERS__FILE_TIME"),
        "{reason}"
    );

    for (key, complaint) in [
        ("LIMITS__FILES", "more than 1 in one review"),
        ("WORKERS__MEMORY", "at least 256 MiB"),
    ] {
        let refused = run(key, "1");
        assert_eq!(refused.status.code(), Some(2));
        assert!(crate::support::stderr(&refused).contains(complaint));
    }
}
