//! The Debian package and the Swarm stack, as far as they can be tried without systemd or a swarm.
//! `scripts/test-guest` does the rest.

use crate::prelude::*;

#[test]
fn the_package_runs_and_reviews_outside_the_checkout() {
    let said = succeed(script("scripts/check-install").arg("package"));
    assert!(said.ends_with("The installation works.\n"), "{said}");
}

#[test]
fn docker_reads_the_swarm_stack_and_keeps_executors_off_managers() {
    let mut config = command("docker");
    config
        .env("GLOVEBOX_CERTS", "/certs")
        .env("GLOVEBOX_DOCKER_GROUP", "999");
    config.args(["stack", "config", "--compose-file"]);
    let stack = succeed(config.arg(repo("deploy/swarm/stack.yaml")));
    let (executor, reviewer) = stack.split_once("\n  reviewer:\n").unwrap();
    assert!(executor.contains("node.role == worker") && executor.contains("docker.sock"));
    assert!(!reviewer.contains("docker.sock") && !executor.contains("reviewer-key"));
}
