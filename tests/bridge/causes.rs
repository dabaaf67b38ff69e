//! One comment for a cause, wherever the change touches it.

use crate::stand_in::{Kind, Scene};

const SOURCE: &str = "import os, flask\nhost = flask.request.args['host']\n";

fn commands(names: &[&str]) -> String {
    let line = |name: &&str| format!("os.system('{name} ' + host)\n");
    SOURCE.to_owned() + &String::from_iter(names.iter().map(line))
}

#[tokio::test]
async fn a_cause_keeps_its_one_comment_when_its_first_finding_is_repaired() {
    let scene = Scene::new(Kind::GithubToken, &[]).await;
    let code = commands(&["ping", "dig", "whois"]);
    scene.review(&[("app.py", &code)]).await;
    {
        let forge = scene.forge();
        assert_eq!(forge.places(), [("app.py", 3)]);
        let mut bodies = forge.comments.iter().map(|it| &it.body);
        let body = bodies.find(|it| it.contains("glovebox:finding")).unwrap();
        for part in ["3 findings have this cause", "app.py:4:", "app.py:5:"] {
            assert!(body.contains(part), "{part} in {body}");
        }
    }

    let code = commands(&["dig", "whois", "nslookup", "traceroute"]);
    scene.review(&[("app.py", &code)]).await;
    let forge = scene.forge();
    assert_eq!(forge.places(), [("app.py", 3)]);
    let summary = forge.summary();
    assert!(summary.contains("4 findings have this cause") && summary.contains("app.py:6:"));
}

#[tokio::test]
async fn a_new_caller_of_an_unchanged_helper_gets_the_comment() {
    let helper = "import os\ndef run(command):\n    os.system(command)\n";
    let scene = Scene::new(Kind::GithubToken, &[("shell.py", helper)]).await;
    let caller = "import flask, shell\nshell.run(flask.request.args['command'])\n";
    scene.review(&[("app.py", caller)]).await;
    let forge = scene.forge();
    assert_eq!(forge.places(), [("app.py", 2)]);
    let bodies: String = forge.comments.iter().map(|it| it.body.as_str()).collect();
    assert!(bodies.contains("on its way to `shell.py:3:"), "{bodies}");
}
