//! Each example in `examples/clients` streams a run and asks for a review, over mTLS.

use serde_json::Value;

use crate::{Services, in_repository, support::succeed};

const RULE: &str = "python.command-injection";

fn run_example(name: &str) -> String {
    let script = in_repository("examples/clients").join(name).join("run");
    succeed(&mut Services::start("").client(script))
}

#[track_caller]
fn assert_runs_and_reviews(name: &str) {
    let expected = format!("42\nOUTCOME_EXITED 0\napp.py:12 {RULE}\n");
    assert_eq!(run_example(name), expected);
}

#[test]
fn stubs_from_grpcio_tools_drive_both_services() {
    assert_runs_and_reviews("python");
}

#[test]
fn go_drives_both_services() {
    assert_runs_and_reviews("go");
}

#[test]
fn java_drives_both_services() {
    assert_runs_and_reviews("java");
}

#[test]
fn grpcurl_drives_both_services_through_reflection() {
    let output = run_example("grpcurl");
    let messages = serde_json::Deserializer::from_str(&output).into_iter();
    let messages: Vec<Value> = messages.map(Result::unwrap).collect();
    let [started, stdout @ .., result, review] = &messages[..] else {
        panic!("{output}");
    };
    assert!(started["started"]["executionId"].is_string(), "{output}");
    let decode = |part: &Value| {
        use base64::Engine;
        let text = part["stdout"].as_str().unwrap();
        base64::prelude::BASE64_STANDARD.decode(text).unwrap()
    };
    assert_eq!(Vec::from_iter(stdout.iter().flat_map(decode)), b"42\n");
    assert_eq!(result["result"]["succeeded"], true, "{output}");
    assert_eq!(review["findings"][0]["ruleId"], RULE, "{output}");
}
