//! The three services' own clients, as they are published, and a page in a browser.
//!
//! The tests of what is used from Python are in Python, beside this file.

use std::{path::Path, process::Command};

use crate::{
    harness::Services,
    http::secret,
    support::{command, ports::free_port, succeed},
};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/http");

/// `program`, with the variables that lead to the service. None of the clients may use its default.
fn client(program: &str, services: &Services) -> Command {
    let mut client = command(program);
    client.env("SERVICE_URL", &services.http.without_token().url);
    client.env("SERVICE_TOKEN", secret("grader"));
    client.env("NO_PROXY", "127.0.0.1");
    client
}

#[track_caller]
fn pytest(python: &mut Command, file: &str) {
    let options = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"];
    succeed(python.args(options).arg(Path::new(HERE).join(file)));
}

#[test]
fn the_python_clients_work_unchanged() {
    pytest(
        &mut client("python3", &Services::start("")),
        "test_clients.py",
    );
}

#[test]
fn the_websocket_follows_pistons_protocol() {
    pytest(
        &mut client("python3", &Services::start("")),
        "test_websocket.py",
    );
}

#[test]
fn a_page_of_a_listed_origin_can_run_code_in_a_browser_and_no_other_can() {
    let port = free_port();
    let services = Services::start(&format!(
        "server.cors_origins = ['http://127.0.0.1:{port}']"
    ));
    pytest(
        client("python3", &services).env("PAGE_PORT", port.to_string()),
        "test_browser.py",
    );
}

/// It is a project of its own, because it needs an older reqwest and rustls than ours.
#[test]
fn piston_rs_works_unchanged() {
    let services = Services::start("");
    let mut cargo = client(env!("CARGO"), &services);
    cargo.args(["run", "--quiet", "--locked", "--target-dir"]);
    cargo.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("piston_rs"));
    assert_eq!(
        succeed(cargo.current_dir(Path::new(HERE).join("piston_rs"))),
        "python is listed: true\n200 Some(0) \"in arg\\n\"\n200 compiled: false\n400 Some(1)\n"
    );
}
