//! The Python package, as its users get it.

use tempfile::TempDir;

use crate::{
    Services, in_repository, pytest,
    support::{command, succeed},
};

#[test]
fn the_wheel_builds_installs_and_works() {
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

    // With room for one run, so that a second is refused.
    let services = Services::start("admission.slots = 1\nadmission.queue = 0");
    let mut python = services.client("python3");
    python.current_dir(&scratch);
    pytest(
        python.env("PYTHONPATH", scratch.path().join("site")),
        "test_package.py",
    );
}
