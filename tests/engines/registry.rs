//! Pulling from a registry that wants a password.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    process::{Child, Command},
};

use crate::{engine::*, support::*};

const PASSWORD: &str = "only for this test";

/// An engine, and a registry with the image `image`, to which nobody is logged in.
struct Site {
    engine: Engine,
    registry: Child,
    address: String,
    image: String,
}

impl Site {
    async fn start() -> Self {
        let engine = Engine::start(&[]);
        let (users, settings) = (engine.path("users"), engine.path("registry.yaml"));
        succeed(
            command("htpasswd")
                .arg("-Bbc")
                .arg(&users)
                .args(["user", PASSWORD]),
        );
        let yaml = format!(
            "version: 0.1\nhttp: {{ addr: '127.0.0.1:0' }}\n\
             storage: {{ filesystem: {{ rootdirectory: {:?} }} }}\n\
             auth: {{ htpasswd: {{ realm: test, path: {users:?} }} }}\n",
            engine.path("blobs")
        );
        fs::write(&settings, yaml).unwrap();
        let log = engine.path("registry.log");
        let registry = command("docker-registry")
            .arg("serve")
            .arg(settings)
            .stdout(std::process::Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let address = format!(
            "127.0.0.1:{}",
            logged_port(&log, "listening on 127.0.0.1:").await
        );
        let image = format!("{address}/tiny");
        let site = Self {
            engine,
            registry,
            address,
            image,
        };
        site.engine.import_busybox(&site.image);
        site.log_in();
        succeed(site.engine.docker().args(["push", &site.image]));
        succeed(site.engine.docker().args(["rmi", &site.image]));
        site.log_out();
        site
    }

    fn log_in(&self) {
        let login = [
            "login",
            "--username=user",
            "--password",
            PASSWORD,
            &self.address,
        ];
        succeed(self.engine.docker().args(login));
    }

    fn log_out(&self) {
        succeed(self.engine.docker().args(["logout", &self.address]));
    }

    /// `glovebox`, for which the language `tiny` has the registry's image.
    fn glovebox(&self) -> Command {
        let mut glovebox = self.engine.glovebox();
        glovebox.env("GLOVEBOX_EXECUTOR__LANGUAGES__TINY__IMAGE", &self.image);
        glovebox
    }

    fn stop_registry(&mut self) {
        self.registry.kill().unwrap();
        self.registry.wait().unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop_registry();
    }
}

#[tokio::test]
async fn a_pull_uses_what_docker_login_stored_and_a_failed_one_is_an_error() {
    let mut site = Site::start().await;
    assert_says(
        &fail(run_tiny(&mut site.glovebox(), ":")),
        "run `docker login`",
    );
    site.log_in();
    assert_eq!(succeed(run_tiny(&mut site.glovebox(), "echo hi")), "hi\n");

    let update = ["images", "update", "tiny"];
    succeed(site.glovebox().args(update));
    site.log_out();
    assert_says(&fail(site.glovebox().args(update)), "run `docker login`");
    site.stop_registry();
    assert_says(&fail(site.glovebox().args(update)), "no registry answers");
    let keep = "GLOVEBOX_EXECUTOR__IMAGES__PULL_ON_UPDATE";
    succeed(site.glovebox().env(keep, "false").args(update));
    assert_eq!(succeed(run_tiny(&mut site.glovebox(), "echo hi")), "hi\n");
}

#[tokio::test]
async fn a_credential_helper_is_asked() {
    let site = Site::start().await;
    let helper = site.engine.path("docker-credential-own");
    let script = format!(
        "#!/bin/sh\n[ \"$1 $(cat)\" = 'get {0}' ] &&\n\
         echo '{{\"ServerURL\": \"{0}\", \"Username\": \"user\", \"Secret\": \"{PASSWORD}\"}}'\n",
        site.address
    );
    fs::write(&helper, script).unwrap();
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(
        site.engine.path("client/config.json"),
        r#"{"credsStore": "own"}"#,
    )
    .unwrap();
    assert_says(
        &fail(run_tiny(&mut site.glovebox(), ":")),
        "credential helper",
    );

    let path = format!("{}:{}", site.engine.path("").display(), env!("PATH"));
    let mut run = site.glovebox();
    assert_eq!(succeed(run_tiny(run.env("PATH", path), "echo hi")), "hi\n");
}

#[tokio::test]
async fn a_base_that_cannot_be_pulled_is_not_replaced_by_another() {
    let mut site = Site::start().await;
    let build = |site: &Site| {
        let mut glovebox = site.engine.glovebox();
        glovebox
            .env("GLOVEBOX_EXECUTOR__IMAGES__BASE", &site.image)
            .args(["images", "build", "bash"]);
        glovebox
    };
    let suite = "GLOVEBOX_EXECUTOR__IMAGES__SUITE";
    assert_says(
        &fail(build(&site).env(suite, "trixie")),
        "run `docker login`",
    );
    site.stop_registry();
    assert_says(&fail(&mut build(&site)), "no registry answers");
    assert_eq!(site.engine.list(&["images", "--quiet"]), [""; 0]);
}
