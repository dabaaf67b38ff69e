//! The test command on a machine that lacks what it needs.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use crate::{engine::*, support::*};

#[test]
fn the_test_command_names_all_that_it_lacks_before_it_builds() {
    let bin = TempDir::new().unwrap();
    symlink("/usr/bin/dirname", bin.path().join("dirname")).unwrap();
    let mut test = command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/test"));
    let said = fail(test.env("PATH", bin.path()));
    for lacking in [
        "Rust 1.95",
        "C compiler",
        "git",
        "Python 3",
        "apt-get",
        "micromamba",
        "docker info",
    ] {
        assert_says(&said, lacking);
    }
    assert!(!said.contains("not found"), "{said}");
}
