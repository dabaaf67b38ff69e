//! The Debian package and the Swarm stack, as far as they can be tried without systemd or a swarm.
//! `scripts/test-guest` does the rest.

use crate::prelude::*;

#[test]
fn the_package_runs_and_reviews_outside_the_checkout() {
    let said = succeed(script("scripts/check-install").arg("package"));
    assert!(said.ends_with("The installation works.\n"), "{said}");
}

#[tokio::test]
async fn the_packaged_http_configuration_runs_code_with_the_documented_grant() {
    need_images(&["bash"]);
    let dir = TempDir::new().unwrap();
    let manual = fs::read_to_string(repo("docs/deployment.md")).unwrap();
    let (_, grant) = manual.split_once("# policy.toml\n").unwrap();
    let policy = dir.path().join("policy.toml");
    fs::write(&policy, grant.split_once("```").unwrap().0).unwrap();
    let executor = Executor::start(&format!("policy.file = '{}'", policy.display()));
    let pki = &executor.server.pki;
    pki.certs(&["issue", "http"]);
    let token = "0123456789abcdef";
    fs::write(pki.path("token"), token).unwrap();

    let (port, metrics_port) = (free_port(), free_port());
    let config = fs::read_to_string(repo("deploy/debian/http.toml"))
        .unwrap()
        .replace("localhost:50051", &executor.server.address)
        .replace(":2358", &format!(":{port}"))
        .replace(":9453", &format!(":{metrics_port}"))
        .replace("/etc/glovebox/http", pki.dir().to_str().unwrap())
        .replace("/var/lib/glovebox-http", dir.path().to_str().unwrap());
    let path = dir.path().join("http.toml");
    fs::write(&path, config).unwrap();
    let mut service = Daemon::start(command(HTTP).arg("--config").arg(path));
    service
        .wait_until(|| get(metrics_port, "/readyz").0 == 200)
        .await;

    assert_eq!(get(port, "/languages").0, 401);
    judge(&format!("http://127.0.0.1:{port}/t/{token}"));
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
