//! Replicas that share a real PostgreSQL server.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    executor::Executor,
    harness::*,
    http::Installation,
    site::{OPEN, Site},
    support::{Pki, command, eventually, ports::free_port, secrets::random_text, succeed},
};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// It takes only connections with TLS and the password.
struct Postgres {
    dir: TempDir,
    pki: Pki,
    port: u16,
    server: Option<Child>,
}

impl Postgres {
    async fn start() -> Self {
        let (dir, pki, port) = (TempDir::new().unwrap(), Pki::new(), free_port());
        let mut postgres = Self {
            dir,
            pki,
            port,
            server: None,
        };
        let password = random_text(7, 20);
        let url = format!("postgresql://glovebox:{password}@localhost:{port}/postgres\n");
        fs::write(postgres.path("url"), url).unwrap();
        fs::write(postgres.path("password"), password).unwrap();
        fs::write(postgres.path("hba"), "hostssl all all all scram-sha-256\n").unwrap();
        for name in ["reviewer.pem", "reviewer.key"] {
            fs::copy(postgres.pki.path(name), postgres.path(name)).unwrap();
        }
        if geteuid().is_root() {
            for name in ["", "reviewer.key"] {
                chown(postgres.path(name), Some(NOBODY), None).unwrap();
            }
        }
        let options = [
            "--no-sync",
            "--username=glovebox",
            "--pwfile=password",
            "data",
        ];
        succeed(postgres.program("initdb").args(options));
        postgres.resume().await;
        postgres
    }

    async fn resume(&mut self) {
        let mut server = self.program("postgres");
        let port = self.port.to_string();
        server.args([
            "-D",
            "data",
            "-p",
            &port,
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "--ssl=on",
        ]);
        for (key, name) in [
            ("hba_file", "hba"),
            ("ssl_cert_file", "reviewer.pem"),
            ("ssl_key_file", "reviewer.key"),
        ] {
            server.arg(format!("--{key}={}", self.path(name).display()));
        }
        self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
        eventually("PostgreSQL is ready", async || {
            let probe = self
                .program("pg_isready")
                .args(["-h", "127.0.0.1", "-p", &port])
                .output();
            probe.unwrap().status.success()
        })
        .await;
    }

    /// As in a crash: it ends at once, and recovers from its log.
    fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            server.wait().unwrap();
        }
    }

    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").unwrap();
        let mut paths = versions.map(|version| version.unwrap().path().join("bin").join(name));
        let mut program = command(
            paths
                .find(|path| path.with_file_name("initdb").exists())
                .unwrap(),
        );
        if geteuid().is_root() {
            program.uid(NOBODY).gid(NOBODY);
        }
        program.current_dir(self.dir.path());
        program
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn config(&self) -> String {
        self.config_trusting(&self.pki.path("ca.pem"))
    }

    fn config_trusting(&self, ca: &Path) -> String {
        let url = self.path("url");
        format!("{PATIENT}store.postgres_url_file = {url:?}\nstore.postgres_ca = {ca:?}\n")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

#[tokio::test]
async fn replicas_share_their_submissions_run_each_once_and_take_over_from_one_that_is_killed() {
    let (postgres, site) = (Postgres::start().await, Site::new(OPEN));
    let (executor, config) = (site.executor(""), postgres.config());
    // Both find an empty database.
    let [first, second] = std::thread::scope(|scope| {
        let start = |installation: std::sync::Arc<Installation>| {
            let config = &config;
            scope.spawn(move || installation.start(config))
        };
        [(); 2]
            .map(|()| Installation::new(&executor))
            .map(start)
            .map(|it| it.join().unwrap())
    });
    let callers = [first.caller(), second.caller()];
    let across = async |number: usize| {
        let token = callers[number % 2]
            .submit(submission(BASH, &format!("printf {number}")))
            .await;
        assert_eq!(
            callers[1 - number % 2].poll(&token, 3).await["stdout"],
            number.to_string()
        );
    };
    join_all((0..20).map(across)).await;
    let runs = site
        .show(&[])
        .into_iter()
        .filter(|record| record["event"] == "started");
    assert_eq!(runs.count(), 20);
    let binary = callers[0]
        .judge(and(submission(BASH, "cat"), json!({ "stdin": "a\0b" })))
        .await;
    assert_eq!(binary["stdout"], "a\0b");

    let installation = second.installation.clone();
    drop(second);
    let token = callers[0]
        .submit(submission(BASH, "sleep 3; echo ran"))
        .await;
    callers[0].poll(&token, 2).await;
    drop(first);
    let second = installation.start(&config);
    assert_eq!(second.caller().poll(&token, 3).await["stdout"], "ran\n");
}

#[tokio::test]
async fn nothing_is_acknowledged_while_the_database_is_down_and_nothing_is_lost() {
    let (mut postgres, executor) = (Postgres::start().await, Executor::start(""));
    let (installation, other) = (Installation::new(&executor), Pki::new());
    let distrusted = installation.refusal(&postgres.config_trusting(&other.path("ca.pem")));
    assert!(distrusted.contains("certificate"), "{distrusted}");

    let http = installation.start(&postgres.config());
    let caller = http.caller();
    let token = caller.submit(submission(BASH, "echo kept")).await;
    postgres.crash();
    let refused = caller.post("/submissions", &submission(BASH, "true")).await;
    assert_says(
        &refused.with(503)["error"],
        "the store of submissions is not available",
    );
    assert_eq!(
        caller.run_code("bash", "true", json!({})).await["status"],
        "Success"
    );
    postgres.resume().await;
    assert_eq!(caller.poll(&token, 3).await["stdout"], "kept\n");
    assert!(!installation.log().contains(&random_text(7, 20)));
    drop(http);

    let http = installation.start(&(postgres.config() + "store.retention = '1ms'"));
    let path = format!("/submissions/{token}");
    eventually("it has expired", async || {
        http.caller().get(&path).await.0 == 404
    })
    .await;
}
