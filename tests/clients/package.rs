//! The Python package, as its users get it.

use tempfile::TempDir;

use crate::{
    Services,
    flood::SMALL_QUEUE,
    in_repository, pytest,
    support::{command, succeed},
};

/// Room for one run, so that a second is refused.
const ONE_SLOT: &str = "admission.slots = 1\nadmission.queue = 0";

#[test]
fn the_wheel_builds_installs_and_works() {
    test_installed(ONE_SLOT, &["test_package.py"]);
}

#[test]
fn the_package_judges_batches_and_interacts() {
    let config = format!("{ONE_SLOT}\ncalls.request_bytes = '1MiB'");
    test_installed(&config, &["test_judging.py", "test_interaction.py"]);
}

#[test]
fn the_package_retries_streamed_requests() {
    test_installed("server.max_calls_per_caller = 1", &["test_refusals.py"]);
}

#[test]
fn the_package_works_across_processes() {
    test_installed("", &["test_processes.py"]);
}

#[test]
fn the_package_gets_every_result_of_a_flood() {
    let config = format!("{SMALL_QUEUE}\nserver.max_connections_per_caller = 8");
    test_installed(&config, &["test_flood.py"]);
}

#[test]
fn the_package_works_in_live_sessions() {
    let files = [
        "test_live_sessions.py",
        "test_files.py",
        "test_detached.py",
        "test_ports.py",
        "test_other_executors.py",
        "test_typing.py",
    ];
    test_installed("", &files);
}

/// Builds and installs the wheel, and runs the tests in `files` against an executor with `config`.
fn test_installed(config: &str, files: &[&str]) {
    let scratch = TempDir::new().unwrap();
    let pip = |args: &[&str]| {
        let mut pip = command("python3");
        pip.current_dir(&scratch).args(["-m", "pip"]).args(args);
        pip.args(["--no-index", "--disable-pip-version-check"]);
        pip
    };
    let offline = [
        "--no-deps",
        "--no-build-isolation",
        "--check-build-dependencies",
    ];
    succeed(pip(&["wheel"]).args(offline).arg(in_repository("python")));
    let wheel = format!("glovebox-{}-py3-none-any.whl", env!("CARGO_PKG_VERSION"));
    // What it is tested with must be what it asks for.
    succeed(&mut pip(&["install", "--dry-run", &wheel]));
    succeed(&mut pip(&["install", "--no-deps", "--target=site", &wheel]));

    let services = Services::start(config);
    for file in files {
        let mut python = services.client("python3");
        python.current_dir(&scratch);
        pytest(python.env("PYTHONPATH", scratch.path().join("site")), file);
    }
}
