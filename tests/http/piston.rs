//! Piston's routes. The WebSocket's tests are in `test_websocket.py`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{harness::*, http::Answer};

#[tokio::test]
async fn a_run_has_its_files_arguments_and_input() {
    let Services { caller, .. } = &Services::start("");
    let request = json!({
        "language": "py", "version": "3.10.0", "args": ["a b", 2], "stdin": "in",
        "run_memory_limit": -1, "compile_memory_limit": -1, "compile_timeout": 10_000,
        "files": [
            { "name": "hex.bin", "content": "ff00", "encoding": "hex" },
            { "name": null, "content": "import sys, other\nprint(sys.argv[1:], repr(sys.stdin.read()), other.both)" },
            { "name": "other.py", "content": "both = open('hex.bin', 'rb').read() + open('b', 'rb').read()" },
            { "name": "b", "content": base64("!"), "encoding": "base64" },
        ],
    });
    let printed = "['a b', '2'] 'in\\n' b'\\xff\\x00!'\n";
    for path in ["/api/v2/execute", "/api/v2/piston/execute/"] {
        let answer = caller.post(path, &request).await.with(200);
        let run = json!({ "stdout": printed, "stderr": "", "output": printed, "code": 0, "signal": null, "status": null });
        assert_holds(&answer, json!({ "language": "python", "run": run }));
        assert_eq!(answer.get("compile"), None);
    }
}

#[tokio::test]
async fn sqlites_arguments_are_a_table() {
    let Services { caller, .. } = &Services::start("");
    let args = json!({ "args": ["it's", "'); drop table argv; --"] });
    let answer = caller
        .execute("sqlite3", "select arg from argv;", args)
        .await;
    assert_eq!(answer["run"]["stdout"], "it's\n'); drop table argv; --\n");
}

#[tokio::test]
async fn each_way_for_a_run_to_end_has_its_status() {
    let Services { caller, .. } = &Services::start("limits.output = '64KiB'");
    let killed = |status| json!({ "status": status, "code": null, "signal": "SIGKILL" });
    for (code, request, expected) in [
        (
            "echo e >&2; exit 3",
            json!({}),
            json!({ "status": "RE", "code": 3, "output": "e\n" }),
        ),
        (
            "kill -SEGV $$",
            json!({}),
            json!({ "status": "SG", "code": null, "signal": "SIGSEGV" }),
        ),
        ("sleep 100", json!({ "run_timeout": 200 }), killed("TO")),
        (
            "while :; do :; done",
            json!({ "run_cpu_time": 100 }),
            killed("TO"),
        ),
        ("yes", json!({}), killed("OL")),
        ("yes >&2", json!({}), killed("EL")),
        (
            "exec tail /dev/zero",
            json!({ "run_memory_limit": 1000 }),
            killed("SG"),
        ),
    ] {
        assert_holds(
            &caller.execute("bash", code, request).await["run"],
            expected,
        );
    }
}

#[tokio::test]
async fn a_compile_error_is_where_piston_puts_it() {
    let Services { caller, .. } = &Services::start("");
    let named = json!({ "files": [
        { "name": "main", "content": "int two(void);\nint main() { return two(); }" },
        { "name": "two", "content": "int two(void) { return 2; }" },
    ] });
    let built = caller.execute("gcc", "", named).await;
    assert_holds(
        &built,
        json!({ "language": "c", "compile": { "code": 0 }, "run": { "code": 2 } }),
    );
    let failed = caller
        .execute("c", "int main() { return x; }", json!({}))
        .await;
    assert_says(&failed["compile"]["stderr"], "undeclared");
    assert_eq!(
        (&failed["run"], &failed["run"]["code"]),
        (&failed["compile"], &json!(1))
    );

    let java = caller.execute("java", "class A { int }", json!({})).await;
    assert_eq!(
        (java.get("compile"), &java["run"]["code"]),
        (None, &json!(1))
    );
    assert_says(&java["run"]["stderr"], "expected");
}

#[tokio::test]
async fn a_bad_request_gets_pistons_words() {
    let Services { caller, .. } = &Services::start("");
    for (change, message) in [
        (
            json!({ "language": null }),
            "language is required as a string",
        ),
        (json!({ "version": 3 }), "version is required as a string"),
        (json!({ "files": {} }), "files is required as an array"),
        (
            json!({ "files": [{ "name": "a" }] }),
            "files[0].content is required as a string",
        ),
        (
            json!({ "files": [7] }),
            "files[0].content is required as a string",
        ),
        (
            json!({ "files": [] }),
            "files must include at least one utf8 encoded file",
        ),
        (
            json!({ "language": "Python" }),
            "Python-* runtime is unknown",
        ),
        (
            json!({ "version": "2.7.18" }),
            "python-2.7.18 runtime is unknown",
        ),
        (
            json!({ "version": "4.0.0" }),
            "python-4.0.0 runtime is unknown",
        ),
        (
            json!({ "run_timeout": "1" }),
            "If specified, run_timeout must be a number",
        ),
        (
            json!({ "run_timeout": -5 }),
            "run_timeout must be non-negative",
        ),
        (
            json!({ "run_timeout": 1e300 }),
            "run_timeout cannot exceed the configured limit of 300000",
        ),
    ] {
        let request = and(execution("python", "1"), change);
        let answer = caller.post("/api/v2/execute", &request);
        assert_eq!(answer.await, Answer(400, json!({ "message": message })));
    }
    let file = |name| json!({ "name": name, "content": "1" });
    for (files, cause) in [
        (json!([file("../a.py")]), "../a.py"),
        (json!([file("a"), file("a")]), "duplicate path"),
    ] {
        let request = and(execution("python", ""), json!({ "files": files }));
        assert_says(
            &caller.post("/api/v2/execute", &request).await.with(400)["message"],
            cause,
        );
    }
    let post = || caller.request(Method::POST, "/api/v2/execute").body("{");
    let untyped = json!({ "message": "requests must be of type application/json" });
    assert_eq!(Answer::to(post()).await, Answer(415, untyped));
    let broken = Answer::to(post().header("content-type", "application/json")).await;
    assert!(broken.with(400)["stack"].is_string());
    assert_eq!(
        caller.get("/api/v2/nothing").await,
        Answer(404, json!({ "message": "Not Found" }))
    );
}

#[tokio::test]
async fn a_package_that_is_here_installs_and_no_other() {
    let Services { caller, .. } = &Services::start("piston.languages.perl.disabled = true");
    let packages = caller.get("/api/v2/packages").await.with(200);
    let names: Vec<&Value> = packages
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["language"])
        .collect();
    assert!(names.contains(&&json!("lua")) && !names.contains(&&json!("perl")));
    for (language, status) in [("python", 200), ("node", 200), ("gcc", 200), ("perl", 404)] {
        let package = json!({ "language": language, "version": "3.12.0" });
        caller.post("/api/v2/packages", &package).await.with(status);
    }
    assert_says(&caller.get("/").await.with(200)["message"], "Piston v");
}
