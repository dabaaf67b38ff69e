//! GitHub's merge queue, which waits for each required status on a commit of its own making.

use serde_json::json;

use crate::{
    project::{flawed, repaired},
    stand_in::{Kind, Scene},
};

/// Queues the pull request, and gives the status that its merge group gets.
async fn status_in_queue(scene: &Scene) -> String {
    let finished = scene.bridge.finished_jobs();
    let (commit, name, event) = scene.forge().enqueue();
    assert_eq!(scene.send_event(name, &event).await, 202);
    scene.bridge.wait_for_jobs(finished + 1).await;
    scene.forge().status_of(&commit).to_owned()
}

#[tokio::test]
async fn a_merge_group_is_judged_by_what_it_would_put_on_the_base_branch() {
    for kind in [Kind::GithubApp, Kind::GithubToken] {
        let base = [
            ("old.py", &*flawed("old")),
            ("library.py", "def run(text):\n    pass\n"),
        ];
        let scene = Scene::new(kind, &base).await;
        let caller =
            "import flask, library\ndef view():\n    library.run(flask.request.args['a'])\n";
        scene
            .review(&[("caller.py", caller), ("new.py", &repaired("new"))])
            .await;
        assert!(scene.forge().can_merge());
        let summary = scene.forge().summary().to_owned();
        assert_eq!(status_in_queue(&scene).await, "success");

        // Each change is safe alone, and together they are not.
        {
            let project = &scene.forge().project;
            project.git(&["checkout", "--quiet", "main"]);
            project.commit(&[(
                "library.py",
                "import os\ndef run(text):\n    os.system(text)\n",
            )]);
        }
        assert_eq!(status_in_queue(&scene).await, "failure");
        let forge = scene.forge();
        assert_eq!((forge.summary(), forge.comments.len()), (&*summary, 1));
        if kind == Kind::GithubApp {
            let output = &forge.check_runs.last().unwrap()["output"];
            assert!(
                output["summary"]
                    .as_str()
                    .unwrap()
                    .contains("### `library.py:3:"),
                "{output}"
            );
        }
    }
}

#[tokio::test]
async fn a_group_that_has_left_the_queue_and_any_other_push_get_no_status() {
    let scene = Scene::new(Kind::GithubToken, &[]).await;
    scene.forge().push(&[("a.py", "")]);
    let (_, name, event) = scene.forge().enqueue();
    for (field, value, status) in [
        ("ref", json!("refs/heads/main"), 200),
        ("deleted", json!(true), 200),
        (
            "ref",
            json!("refs/heads/gh-readonly-queue/main/../pr-1"),
            400,
        ),
    ] {
        let mut other = event.clone();
        other[field] = value;
        assert_eq!(scene.send_event(name, &other).await, status);
    }
    let group = event["ref"].as_str().unwrap();
    scene.forge().project.git(&["update-ref", "-d", group]);
    assert_eq!(scene.send_event(name, &event).await, 202);
    scene.bridge.wait_for_jobs(1).await;
    assert_eq!(scene.forge().statuses, []);
}
