//! `scripts/check-contract`, in a copy of the repository that has no history.

use std::fs;

use tempfile::TempDir;

use crate::{
    release::{FIXTURES, in_repository},
    support::{command, stdout, succeed},
};

#[test]
fn todays_contract_keeps_each_releases_and_a_break_is_named() {
    let copy = TempDir::new().unwrap();
    let mut cp = command("cp");
    cp.current_dir(in_repository("")).args(["-r", "--parents"]);
    succeed(
        cp.args(["scripts/check-contract", "buf.yaml", "proto", FIXTURES])
            .arg(copy.path()),
    );
    let mut check = command("bash");
    check.arg(copy.path().join("scripts/check-contract"));
    succeed(&mut check);

    let path = copy.path().join("proto/glovebox/v1/source.proto");
    let contract = fs::read_to_string(&path).unwrap();
    for (from, to, words) in [
        ("bool executable = 3;", "", "was deleted"),
        ("bool executable", "bool runnable", "changed name"),
        ("bool executable", "string executable", "changed type"),
    ] {
        fs::write(&path, contract.replace(from, to)).unwrap();
        let output = check.output().unwrap();
        assert!(
            !output.status.success() && stdout(&output).contains(words),
            "{output:?}"
        );
    }

    fs::write(&path, contract).unwrap();
    fs::remove_dir_all(copy.path().join(FIXTURES)).unwrap();
    assert!(
        !check.output().unwrap().status.success(),
        "there is nothing to compare with"
    );
}
