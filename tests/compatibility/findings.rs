//! A release's rule ids and fingerprints, and the project settings and rule files that it read.

use serde_json::Value;

use crate::release::{GLOVEBOX, Release, releases};

/// The release's own report on its sample project, and today's.
fn reports(release: &Release) -> [Value; 2] {
    let mut review = release.command(GLOVEBOX);
    let output = review
        .args(["review", "input/project", "--format=json"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    [
        release.read("recorded/review.json").into_bytes(),
        output.stdout,
    ]
    .map(|report| serde_json::from_slice(&report).unwrap())
}

/// What a user's baseline, suppression or comment knows each finding of a list by.
fn names(findings: &Value) -> Vec<String> {
    let name = |it: &Value| {
        let (rule, path, fingerprint) =
            (&it["ruleId"], &it["location"]["path"], &it["fingerprint"]);
        assert!(rule.is_string() && path.is_string() && fingerprint.is_string());
        format!("{rule} {path} {fingerprint}")
    };
    findings.as_array().unwrap().iter().map(name).collect()
}

#[test]
fn every_rule_id_is_still_listed() {
    for release in releases() {
        let listed = release.glovebox("rules list");
        let ids: Vec<_> = listed
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        release.assert_still_listed("recorded/rule-ids.txt", &ids.join("\n"));
    }
}

#[test]
fn every_finding_keeps_its_rule_and_fingerprint() {
    for release in releases() {
        let [then, today] = reports(&release);
        for list in ["findings", "suppressedFindings"] {
            let (mut gone, found) = (names(&then[list]), names(&today[list]));
            assert!(!gone.is_empty());
            gone.retain(|name| !found.contains(name));
            assert!(
                gone.is_empty(),
                "gone: {gone:#?}\ntoday's {list}: {found:#?}"
            );
        }
    }
}

#[test]
fn the_projects_settings_still_silence_what_they_did() {
    for release in releases() {
        let silenced = || {
            let [_, today] = reports(&release);
            let found = names(&today["findings"]).concat();
            ["vendor/view.py", "legacy/view.py", "python.weak-hash"].map(|it| !found.contains(it))
        };
        assert_eq!(silenced(), [true; 3]);
        std::fs::write(release.path("input/project/glovebox.toml"), "").unwrap();
        assert_eq!(silenced(), [false; 3]);
    }
}

#[test]
fn its_rule_files_load_and_pass_their_examples() {
    for release in releases() {
        let said = release.glovebox("rules test input/project/checks");
        assert_eq!(said, release.read("recorded/rules-tested.txt"));
    }
}
