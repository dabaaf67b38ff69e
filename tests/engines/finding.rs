//! Finding the engine as the `docker` command does, and saying why one will not do.

use std::{fs, process::Stdio};

use tempfile::TempDir;

use crate::{engine::*, support::*};

#[test]
fn the_current_docker_context_names_the_engine() {
    let engine = Engine::start(&[]).with_tiny();
    let docker = || engine.without_choice(command("docker"));
    let unchosen = || engine.without_choice(glovebox());
    let dead = format!("unix://{}", engine.path("dead.sock").display());
    for (name, host) in [("own", engine.host()), ("dead", dead.clone())] {
        let endpoint = format!("host={host}");
        succeed(docker().args(["context", "create", name, "--docker", &endpoint]));
    }

    succeed(docker().args(["context", "use", "own"]));
    assert_eq!(succeed(run_tiny(&mut unchosen(), "echo hi")), "hi\n");
    assert_says(&succeed(unchosen().arg("doctor")), &engine.host());
    // Each way of choosing outranks the next, for both commands.
    for (variables, found) in [
        (vec![("DOCKER_CONTEXT", "dead")], false),
        (vec![("DOCKER_HOST", &dead)], false),
        (
            vec![("DOCKER_CONTEXT", "dead"), ("DOCKER_HOST", &engine.host())],
            true,
        ),
    ] {
        let theirs = docker().envs(variables.clone()).arg("ps").output().unwrap();
        let ours = unchosen()
            .envs(variables)
            .args(["images", "list"])
            .output()
            .unwrap();
        assert_eq!(
            (theirs.status.success(), ours.status.success()),
            (found, found)
        );
        assert_eq!(stderr(&ours).contains(&dead), !found);
    }

    let unknown = fail(unchosen().env("DOCKER_CONTEXT", "gone").arg("doctor"));
    assert_says(&unknown, "no Docker context \"gone\"");
    let ssh = fail(
        unchosen()
            .env("DOCKER_HOST", "ssh://localhost")
            .arg("doctor"),
    );
    assert_says(&ssh, "ssh -NL");
}

#[tokio::test]
async fn an_engine_behind_tls_is_reached_by_variables_a_context_or_the_configuration() {
    let pki = Pki::new();
    let option = |name: &str, file| format!("--{name}={}", pki.path(file).display());
    let engine = Engine::start(&[
        "--host=tcp://127.0.0.1:0",
        "--tlsverify",
        &option("tlscacert", "ca.pem"),
        &option("tlscert", "executor.pem"),
        &option("tlskey", "executor.key"),
    ])
    .with_tiny();
    let port = logged_port(&engine.path("log"), "API listen on 127.0.0.1:").await;
    let host = format!("tcp://localhost:{port}");
    let certificates = TempDir::new().unwrap();
    let file = |name| certificates.path().join(name);
    for (from, to) in [
        ("ca.pem", "ca.pem"),
        ("client.pem", "cert.pem"),
        ("client.key", "key.pem"),
    ] {
        fs::copy(pki.path(from), file(to)).unwrap();
    }
    let by_variables = || {
        let mut glovebox = engine.without_choice(glovebox());
        glovebox
            .env("DOCKER_HOST", &host)
            .env("DOCKER_TLS_VERIFY", "1")
            .env("DOCKER_CERT_PATH", certificates.path());
        glovebox
    };

    // More than a socket holds, so that TLS has to keep some back.
    fs::write(file("input"), vec![b'x'; 8 << 20]).unwrap();
    let mut count = by_variables();
    run_tiny(&mut count, "wc -c < input")
        .arg("--file")
        .arg("input");
    assert_eq!(succeed(count.current_dir(certificates.path())), "8388608\n");

    let mut by_configuration = engine.without_choice(glovebox());
    by_configuration
        .env("GLOVEBOX_EXECUTOR__ENGINE__HOST", &host)
        .env(
            "GLOVEBOX_EXECUTOR__ENGINE__CERTIFICATES",
            certificates.path(),
        );
    assert_eq!(succeed(run_tiny(&mut by_configuration, "echo hi")), "hi\n");

    let endpoint = format!("host={host},ca=ca.pem,cert=cert.pem,key=key.pem");
    let mut create = engine.without_choice(command("docker"));
    create.current_dir(certificates.path());
    succeed(create.args(["context", "create", "far", "--docker", &endpoint]));
    let mut by_context = engine.without_choice(glovebox());
    by_context.env("DOCKER_CONTEXT", "far");
    assert_eq!(succeed(run_tiny(&mut by_context, "echo hi")), "hi\n");

    fs::copy(Pki::new().path("ca.pem"), file("ca.pem")).unwrap();
    assert_says(&fail(by_variables().arg("doctor")), "certificate");
    fs::remove_file(file("key.pem")).unwrap();
    assert_says(&fail(by_variables().arg("doctor")), "key.pem");
}

#[tokio::test]
async fn doctor_says_why_podman_will_not_do() {
    let dir = TempDir::new().unwrap();
    let (socket, path) = (dir.path().join("socket"), dir.path().display());
    let mut podman = command("podman")
        .args([
            format!("--root={path}/root"),
            format!("--runroot={path}/run"),
        ])
        .args([&format!("--tmpdir={path}/tmp"), "--storage-driver=vfs"])
        .args([
            "system",
            "service",
            "--time=90",
            &format!("unix://{path}/socket"),
        ])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("Podman listens", async || socket.exists()).await;
    let host = format!("unix://{}", socket.display());
    let doctor = glovebox().env("DOCKER_HOST", host).arg("doctor").output();
    podman.kill().unwrap();
    podman.wait().unwrap();
    let doctor = doctor.unwrap();
    assert_eq!(doctor.status.code(), Some(1));
    assert_says(
        &stdout(&doctor),
        "it is Podman, which reads a seccomp profile",
    );
}
