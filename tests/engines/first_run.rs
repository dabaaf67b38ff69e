//! From an engine with no images and no registry to a program's output.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::{engine::*, support::*};

/// Nothing can listen on port 0, so this registry never answers, on any machine.
fn without_registry(engine: &Engine) -> Command {
    let mut glovebox = engine.glovebox();
    glovebox
        .env("GLOVEBOX_EXECUTOR__IMAGES__BASE", "127.0.0.1:0/debian")
        .env("GLOVEBOX_EXECUTOR__IMAGES__SUITE", "trixie");
    glovebox
}

#[test]
fn the_first_run_makes_its_image_even_where_users_are_remapped() {
    let engine = Engine::start(&["--userns-remap=nobody:nogroup"]);
    let hello = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hello.py");
    let first = without_registry(&engine)
        .args(["run", hello])
        .output()
        .unwrap();
    let progress = stderr(&first);
    assert!(
        stdout(&first).starts_with("Hello from Python 3."),
        "{progress}"
    );
    assert_says(&progress, "  installing python3, ");
    assert!(!progress.contains("Step "), "{progress}");
    assert_eq!(
        engine.list(&["images", "--quiet", "--filter=dangling=true"]),
        [""; 0]
    );

    let look = "read -r _ start _ < /proc/self/uid_map; echo $start; \
                find /sys/fs/cgroup/ -writable ! -type l ! -name cgroup.event_control";
    let mut second = without_registry(&engine);
    second.args(["run", "-l", "python", "--command", "--", "sh", "-c", look]);
    let second = second.output().unwrap();
    assert_eq!(
        (stdout(&second), stderr(&second)),
        ("1000000\n".into(), String::new())
    );
}

#[test]
fn debootstrap_finds_the_mirror_where_apt_names_none() {
    let engine = Engine::start(&[]);
    let settings = engine.path("apt.conf");
    fs::write(
        &settings,
        "Dir::Etc { sourcelist \"/dev/null\"; sourceparts \"-\"; };",
    )
    .unwrap();
    let build = || {
        let mut build = without_registry(&engine);
        build
            .env("APT_CONFIG", &settings)
            .args(["images", "build", "proxy"]);
        build
    };

    fs::create_dir(engine.path("bin")).unwrap();
    symlink("/bin/false", engine.path("bin/debootstrap")).unwrap();
    let broken = fail(build().env("PATH", engine.path("bin")));
    assert_says(&broken, "no registry answers");
    assert_says(&broken, "debootstrap failed");

    succeed(&mut build());
    let show = [
        "run",
        "--rm",
        "glovebox/proxy",
        "cat",
        "/etc/apt/sources.list",
    ];
    assert_says(
        &succeed(engine.docker().args(show)),
        "-security trixie-security main",
    );
}
