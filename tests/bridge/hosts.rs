//! What a pull request gets on GitHub and GitLab.

use std::{fs, os::unix::fs::symlink, time::Duration};

use crate::{
    project::{FIXABLE, SINK_LINE, flawed, repaired},
    stand_in::{Comment, Kind, Scene},
    support::{self, succeed},
};

#[tokio::test]
async fn github_with_a_token() {
    life_of_a_pull_request(Kind::GithubToken, "```suggestion\n").await;
}

#[tokio::test]
async fn github_as_an_app() {
    life_of_a_pull_request(Kind::GithubApp, "```suggestion\n").await;
}

#[tokio::test]
async fn gitlab() {
    life_of_a_pull_request(Kind::Gitlab, "```suggestion:-0+0\n").await;
}

async fn life_of_a_pull_request(kind: Kind, suggestion: &str) {
    let guarded = flawed("ping").replace(
        "    os.system",
        "    host = shlex.quote(host)\n    os.system",
    );
    let scene = Scene::new(kind, &[("before.py", &guarded), ("old.py", &flawed("old"))]).await;

    // A renamed file loses a line, so that its finding is on an unchanged line with a new number.
    scene
        .forge()
        .project
        .git(&["mv", "before.py", "renamed.py"]);
    scene.forge().withheld.push("large.py");
    let large = "import os, flask\nos.system(flask.request.args['large'])\n";
    scene
        .review(&[
            ("renamed.py", &flawed("ping")),
            ("load.py", FIXABLE),
            ("large.py", large),
        ])
        .await;
    let mut places = vec![("load.py", 4), ("renamed.py", SINK_LINE)];
    {
        let forge = scene.forge();
        assert_eq!((forge.can_merge(), forge.places()), (false, places.clone()));
        assert_eq!(forge.reviews, usize::from(kind != Kind::Gitlab));
        let bodies: String = forge.comments.iter().map(|it| it.body.as_str()).collect();
        assert!(
            bodies.contains(&format!("{suggestion}    return 'é', yaml.safe_load(")),
            "{bodies}"
        );
        assert!(bodies.contains("1. `renamed.py:8:"), "{bodies}");
        assert!(
            forge.summary().contains("### `large.py:2:") && !bodies.contains("old.py"),
            "{bodies}"
        );
    }

    scene.redeliver().await;
    assert_eq!(scene.forge().places(), places);
    let another = "import os, flask\n\nos.popen(flask.request.args['another'])\n";
    scene
        .review(&[
            ("load.py", &format!("\n\n{FIXABLE}")),
            ("second.py", another),
        ])
        .await;
    places.push(("second.py", 3));
    assert_eq!(scene.forge().places(), places);

    scene
        .review(&[
            ("renamed.py", &repaired("ping")),
            ("load.py", ""),
            ("large.py", ""),
            ("second.py", ""),
        ])
        .await;
    let forge = scene.forge();
    assert_eq!((forge.can_merge(), forge.places()), (true, places));
    assert!(forge.summary().contains("review passed") && forge.summary().contains(&forge.head));
}

#[tokio::test]
async fn an_author_who_copies_the_markers_hides_nothing() {
    for kind in [Kind::GithubToken, Kind::Gitlab] {
        let scene = Scene::new(kind, &[]).await;
        scene.review(&[("a.py", &flawed("ping"))]).await;
        let copies: Vec<Comment> = (scene.forge().comments.iter())
            .map(|it| Comment {
                is_ours: false,
                ..it.clone()
            })
            .collect();
        scene.forge().comments = [&copies[..]; 3].concat();
        for _ in 0..2 {
            scene.redeliver().await;
            assert_eq!(scene.forge().places(), [("a.py", SINK_LINE)]);
            assert!(scene.forge().summary().contains("review failed"));
        }
    }
}

#[tokio::test]
async fn a_baseline_counts_only_once_the_base_branch_has_it() {
    let scene = Scene::new(Kind::GithubToken, &[]).await;
    {
        let project = &scene.forge().project;
        project.write("a.py", flawed("a"));
        succeed(
            support::command(env!("CARGO_BIN_EXE_glovebox"))
                .current_dir(project.dir())
                .args(["review", "--write-baseline=accepted.json"]),
        );
    }
    let settings = ("glovebox.toml", "[review]\nbaseline = 'accepted.json'\n");
    scene.review(&[settings]).await;
    assert!(!scene.forge().can_merge());
    {
        let project = &scene.forge().project;
        project.git(&["checkout", "--quiet", "main"]);
        project.git(&["checkout", "change", "--", "accepted.json"]);
        project.commit(&[settings]);
    }
    scene.redeliver().await;
    assert!(scene.forge().can_merge());
}

#[tokio::test]
async fn comments_are_few_and_paced_and_the_rest_are_in_the_summary() {
    let mut scene = Scene::new(Kind::GithubToken, &[]).await;
    scene.bridge.start(&[
        ("LIMITS__MAX_COMMENTS", "2"),
        ("HOSTS__TEST__WRITE_INTERVAL", "200ms"),
    ]);
    scene
        .review(&[
            ("a.py", &flawed("a")),
            ("b.py", &flawed("b")),
            ("c.py", &flawed("c")),
        ])
        .await;
    scene.redeliver().await;
    let forge = scene.forge();
    assert_eq!(forge.places(), [("a.py", SINK_LINE), ("b.py", SINK_LINE)]);
    assert!(forge.summary().contains("### `c.py:9:"));
    let writes: Vec<_> = forge
        .requests
        .iter()
        .filter(|(line, _)| line.starts_with("POST /api"))
        .collect();
    assert!(
        writes.len() >= 4
            && writes
                .windows(2)
                .all(|it| it[1].1 - it[0].1 >= Duration::from_millis(200))
    );
}

#[tokio::test]
async fn links_and_submodules_are_not_followed_and_nothing_is_checked_out() {
    let scene = Scene::new(Kind::GithubToken, &[]).await;
    fs::write(scene.bridge.path("private.py"), flawed("private")).unwrap();
    {
        let project = &scene.forge().project;
        symlink(
            scene.bridge.path("private.py"),
            project.dir().join("link.py"),
        )
        .unwrap();
        let commit = project.git(&["rev-parse", "main"]);
        fs::create_dir(project.dir().join("module")).unwrap();
        project.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{commit},module"),
        ]);
    }
    let modules = format!(
        "[submodule \"module\"]\npath = module\nurl = {}/other.git\n",
        scene.url
    );
    scene.review(&[(".gitmodules", &modules)]).await;
    assert_eq!(scene.forge().status(), "success");
    assert!(scene.forge().summary().contains("2 skipped"));

    let mirror = fs::read_dir(scene.bridge.path("state/mirrors"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(!mirror.join("hooks").exists() && !mirror.join(".gitmodules").exists());
    assert!(
        !fs::read_to_string(mirror.join("config"))
            .unwrap()
            .contains("Authorization")
    );
}

#[tokio::test]
async fn a_closed_pull_request_is_left_alone() {
    let scene = Scene::new(Kind::Gitlab, &[]).await;
    scene.forge().is_open = false;
    scene.review(&[("a.py", &flawed("ping"))]).await;
    let requests = &scene.forge().requests;
    assert!(
        requests
            .iter()
            .any(|(line, _)| line.ends_with("/merge_requests/1"))
    );
    assert!(
        requests
            .iter()
            .all(|(line, _)| line.starts_with("GET /api"))
    );
}
