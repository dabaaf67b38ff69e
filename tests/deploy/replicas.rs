//! Several replicas behind one client. The audit trails say where each run started, and how often.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use glovebox_client::{Replicas, Target, pb::executor_service_client::ExecutorServiceClient};
use rustix::process::Signal;
use tonic::{Code, Status};

use crate::prelude::*;

pub type Client = ExecutorServiceClient<Replicas>;

pub struct Fleet {
    pub replicas: Vec<Replica>,
    pki: Arc<Pki>,
    audit: TempDir,
}

pub struct Replica {
    pub server: Server,
    config: String,
    pub port: u16,
    pub probes: u16,
}

impl Fleet {
    pub fn start(count: usize, more_config: &str) -> Self {
        let (pki, audit) = (Arc::new(Pki::new()), TempDir::new().unwrap());
        let start = |number: usize| {
            let (port, probes) = (free_port(), free_port());
            let config = format!(
                "server.drain_delay = '1s'
                 engine.instance = 'test-replica-{port}'
                 pool = {{ min_ready = 0, max_ready = 0 }}
                 sessions.executor_address = 'localhost:{port}'
                 telemetry.listen = '127.0.0.1:{probes}'
                 audit = {{ dir = {:?}, key = {:?} }}
                 {more_config}",
                audit.path().join(number.to_string()),
                pki.path("signing/executor-audit.key"),
            );
            let server = Replica::launch(port, &config, &pki);
            Replica {
                server,
                config,
                port,
                probes,
            }
        };
        let replicas = (0..count).map(start).collect();
        Self {
            replicas,
            pki,
            audit,
        }
    }

    pub fn addresses(&self) -> String {
        let all: Vec<_> = self
            .replicas
            .iter()
            .map(|it| it.server.address.as_str())
            .collect();
        all.join(",")
    }

    pub fn target(&self, address: &str) -> Target {
        self.pki
            .target(Service::Executor, address, "client")
            .patience(HANG_TIMEOUT)
    }

    pub fn client(&self, address: &str) -> Client {
        glovebox_client::executor(self.target(address).balanced().unwrap())
    }

    /// The `run` label of each run that the replica has started.
    fn started_on(&self, number: usize) -> Vec<String> {
        let trail = self.audit.path().join(number.to_string());
        let records = json_lines(&succeed(glovebox().args(["audit", "show"]).arg(trail)));
        let started = records.iter().filter(|it| it["event"] == "started");
        let labelled = started.filter(|it| it["labels"]["run"].is_string());
        labelled
            .inspect(|it| assert_eq!(it["caller"], "spiffe://glovebox/client/client"))
            .map(|it| text(&it["labels"]["run"]).to_owned())
            .collect()
    }

    fn all_started(&self) -> Vec<String> {
        let mut all: Vec<_> = (0..self.replicas.len())
            .flat_map(|n| self.started_on(n))
            .collect();
        all.sort();
        all
    }

    /// Starts the repository's HAProxy configuration, and gives its address.
    async fn balancer(&self) -> (Daemon, String) {
        let port = free_port();
        let mut haproxy = command("haproxy");
        haproxy
            .args(["-db", "-f"])
            .arg(repo("deploy/haproxy/haproxy.cfg"));
        haproxy.env("LISTEN", format!("127.0.0.1:{port}"));
        for (number, replica) in (1..).zip(&self.replicas) {
            haproxy.env(
                format!("EXECUTOR_{number}"),
                format!("127.0.0.1:{}", replica.port),
            );
            haproxy.env(format!("PROBE_{number}"), replica.probes.to_string());
        }
        let mut haproxy = Daemon::start(&mut haproxy);
        let listens = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
        haproxy.wait_until(listens).await;
        (haproxy, format!("localhost:{port}"))
    }

    /// Restarts each replica in the middle of a run, while six callers share one client.
    async fn roll_under_load(&mut self, address: &str) {
        let (stop, count) = (
            Arc::new(AtomicBool::new(false)),
            Arc::new(AtomicUsize::new(0)),
        );
        let client = self.client(address);
        let mut callers = tokio::task::JoinSet::new();
        for _ in 0..6 {
            let (mut client, stop, count) = (client.clone(), stop.clone(), count.clone());
            callers.spawn(async move {
                while !stop.load(Ordering::Relaxed) {
                    let name = count.fetch_add(1, Ordering::Relaxed).to_string();
                    let request = labelled(&name, &format!("sleep 0.5; echo {name}"));
                    let run = finish(&mut client, request).await.unwrap();
                    assert_eq!(run.ok().trim(), name);
                }
            });
        }
        for replica in &mut self.replicas {
            let busy = async || metric(replica.probes, "glovebox_slots_in_use") > 0.0;
            eventually("the replica has a run", busy).await;
            replica.server.signal(Signal::TERM);
            assert!(replica.server.wait(HANG_TIMEOUT).unwrap().success());
            replica.server = Replica::launch(replica.port, &replica.config, &self.pki);
        }
        let first = self.replicas[0].probes;
        let used_again = async || metric(first, "glovebox_queue_wait_seconds_count") > 0.0;
        eventually("a restarted replica is used", used_again).await;
        stop.store(true, Ordering::Relaxed);
        callers.join_all().await;

        let mut asked: Vec<_> = (0..count.load(Ordering::Relaxed))
            .map(|n| n.to_string())
            .collect();
        asked.sort();
        assert_eq!(self.all_started(), asked);
        println!("{} runs, each started once", asked.len());
    }
}

impl Replica {
    fn launch(port: u16, config: &str, pki: &Arc<Pki>) -> Server {
        let mut binary = command(EXECUTOR);
        binary.env(
            "GLOVEBOX_EXECUTOR__SERVER__LISTEN",
            format!("127.0.0.1:{port}"),
        );
        Server::start_with(binary, Service::Executor, config, pki.clone())
    }
}

fn labelled(name: &str, code: &str) -> pb::ExecuteRequest {
    snippet("bash", code).with(|it| it.labels = [("run".into(), name.into())].into())
}

async fn finish(client: &mut Client, request: pb::ExecuteRequest) -> Result<Run, Status> {
    Run::default()
        .read_all(client.execute(request).await?.into_inner())
        .await
}

/// A run that has begun, and holds its slot for as long as its stream is kept.
async fn hold(client: &mut Client, name: &str) -> tonic::Streaming<pb::ExecuteResponse> {
    let request = endless(labelled(name, "echo begun; sleep 600"));
    let mut events = client.execute(request).await.unwrap().into_inner();
    Run::default().read_until(&mut events, "begun").await;
    events
}

async fn open_session(client: &mut Client) -> pb::CreateSessionResponse {
    let request = pb::CreateSessionRequest {
        language: "bash".into(),
        ..Default::default()
    };
    client.create_session(request).await.unwrap().into_inner()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_loses_no_run_and_doubles_none() {
    let mut fleet = Fleet::start(3, "");
    fleet.roll_under_load(&fleet.addresses()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_behind_haproxy_loses_no_run_and_doubles_none() {
    let mut fleet = Fleet::start(3, "");
    let (_haproxy, address) = fleet.balancer().await;
    fleet.roll_under_load(&address).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_whose_replica_dies_fails_and_is_not_sent_again() {
    let mut fleet = Fleet::start(2, "");
    let mut client = fleet.client(&fleet.addresses());
    let events = hold(&mut client, "cut").await;
    let number = (0..2).find(|n| !fleet.started_on(*n).is_empty()).unwrap();
    fleet.replicas[number].server.signal(Signal::KILL);
    let status = Run::default().read_all(events).await.unwrap_err();
    assert!(!glovebox_client::never_started(&status), "{status:?}");

    for name in ["next", "then"] {
        finish(&mut client, labelled(name, ":")).await.unwrap().ok();
    }
    assert_eq!(fleet.all_started(), ["cut", "next", "then"]);
    // Its successor removes the container that it left.
    let dead = &mut fleet.replicas[number];
    dead.server = Replica::launch(dead.port, &dead.config, &fleet.pki);
    let label = format!("label=dev.glovebox.instance=test-replica-{}", dead.port);
    let none = async || docker(&["ps", "--all", "--quiet", "--filter", &label]).is_empty();
    eventually("no container is left", none).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_replica_is_passed_over_and_a_full_fleet_says_so() {
    let fleet = Fleet::start(2, "admission = { slots = 1, queue = 0 }");
    // Clients that know nothing of each other's load.
    let _first = hold(
        &mut fleet.client(&fleet.replicas[0].server.address),
        "first",
    )
    .await;
    let mut client = fleet.client(&fleet.addresses());
    for name in ["a", "b"] {
        finish(&mut client, labelled(name, ":")).await.unwrap().ok();
    }
    assert_eq!(fleet.started_on(1), ["a", "b"]);
    assert!(
        metric(
            fleet.replicas[0].probes,
            r#"glovebox_errors_total{reason="QUEUE_FULL"}"#
        ) > 0.0
    );

    let second = hold(&mut client, "second").await;
    let hasty = fleet
        .target(&fleet.addresses())
        .patience(Default::default());
    let mut hasty = glovebox_client::executor(hasty.balanced().unwrap());
    let status = finish(&mut hasty, labelled("refused", ":"))
        .await
        .unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted);
    assert!(glovebox_client::never_started(&status));

    drop(second);
    finish(&mut client, labelled("waited", ":"))
        .await
        .unwrap()
        .ok();
    assert_eq!(fleet.all_started(), ["a", "b", "first", "second", "waited"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_is_sent_to_its_owner() {
    let fleet = Fleet::start(3, "");
    let (_haproxy, balancer) = fleet.balancer().await;
    let append = |id| snippet("bash", "echo -n . >> dots; cat dots").in_session(id);
    let misses = || -> f64 {
        let series = r#"glovebox_errors_total{reason="SESSION_NOT_FOUND"}"#;
        fleet
            .replicas
            .iter()
            .map(|it| metric(it.probes, series))
            .sum()
    };

    let mut maker = fleet.client(&balancer);
    let session = open_session(&mut maker).await;
    let id = session.session_id.as_str();
    let told = fleet.target(&balancer).balanced().unwrap();
    told.locate_session(id, &session.executor_address);
    let mut told = glovebox_client::executor(told);
    for dots in [".", "..", "..."] {
        assert_eq!(finish(&mut maker, append(id)).await.unwrap().ok(), dots);
    }
    assert_eq!(finish(&mut told, append(id)).await.unwrap().ok(), "....");
    assert_eq!(misses(), 0.0);

    // Each command is a new client, which asks the replicas in turn.
    let cli = |args: &[&str]| {
        let mut cli = fleet.replicas[0].server.glovebox();
        cli.env("GLOVEBOX_EXECUTOR", fleet.addresses())
            .arg("session");
        cli.args(args).output().unwrap()
    };
    for _ in 0..3 {
        assert_eq!(stdout(&cli(&["run", id, "-c", "cat dots"])), "....");
    }
    assert!(cli(&["delete", id]).status.success());
    let gone = finish(&mut maker, append(id)).await.unwrap_err();
    assert_eq!(gone.code(), Code::NotFound);
    assert!(misses() > 0.0);
}

#[test]
fn a_name_stands_for_all_its_addresses() {
    const NAME: &str = "reviewer.glovebox.internal";
    let (pki, port) = (Arc::new(Pki::new()), free_port());
    let hosts = ["127.0.0.1", "127.0.0.2"];
    let reviewers = hosts.map(|host| {
        let mut binary = command(REVIEWER);
        binary.env(
            "GLOVEBOX_REVIEWER__SERVER__LISTEN",
            format!("{host}:{port}"),
        );
        Server::start_with(binary, Service::Reviewer, "", pki.clone())
    });
    fs::write(pki.path("six.py"), "print(6 * 7)").unwrap();

    // A container gives the command a hosts file of its own. Each call picks a replica at random,
    // so that all would pick the same one time in eight million.
    let mut run = command("docker");
    run.args(["run", "--rm", "--network", "host", "--workdir", "/certs"]);
    run.arg(format!("--volume={}:/certs:ro", pki.dir().display()));
    run.arg(format!(
        "--volume={}:/bin/glovebox:ro",
        env!("CARGO_BIN_EXE_glovebox")
    ));
    run.args(hosts.map(|host| format!("--add-host={NAME}:{host}")));
    let calls = format!(
        "export GLOVEBOX_REVIEWER={NAME}:{port} GLOVEBOX_CA=ca.pem GLOVEBOX_CERT=client.pem GLOVEBOX_KEY=client.key
         for _ in {{1..24}}; do glovebox review six.py; done"
    );
    succeed(run.args(["glovebox/bash", "bash", "-ec", &calls]));
    let served = reviewers.map(|reviewer| reviewer.log().matches("reviewed").count());
    assert_eq!(served.iter().sum::<usize>(), 24);
    assert!(!served.contains(&0), "{served:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_never_answers_holds_up_one_call_and_none_past_its_deadline() {
    let reviewer = Server::start(REVIEWER, Service::Reviewer, "");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let silent_address = silent.local_addr().unwrap().to_string();
    let client = |address: &str| {
        let target = reviewer.pki.target(Service::Reviewer, address, "client");
        glovebox_client::reviewer(target.balanced().unwrap())
    };

    let mut both = client(&format!("{silent_address},{}", reviewer.address));
    for _ in 0..2 {
        for _ in 0..2 {
            both.review(review_of("a.py", "")).await.unwrap();
        }
        // Longer than a replica that refuses at once is avoided for.
        tokio::time::sleep(Duration::from_millis(2500)).await;
    }
    assert_eq!(silent.incoming().take_while(Result::is_ok).count(), 1);

    let mut request = tonic::Request::new(review_of("a.py", ""));
    request.set_timeout(Duration::from_millis(100));
    let status = client(&silent_address).review(request).await.unwrap_err();
    assert_eq!(status.code(), Code::DeadlineExceeded);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_streamed_request_is_sent_whole_to_the_next_replica() {
    let (pki, port) = (Arc::new(Pki::new()), free_port());
    let start = |config: &str| {
        Server::start_with(command(REVIEWER), Service::Reviewer, config, pki.clone())
    };
    let draining = start(&format!(
        "server.drain_delay = '300s'\ntelemetry.listen = '127.0.0.1:{port}'"
    ));
    let serving = start("");
    draining.signal(Signal::TERM);
    eventually("it drains", async || get(port, "/readyz").0 == 503).await;

    let addresses = format!("{},{}", draining.address, serving.address);
    let target = pki.target(Service::Reviewer, &addresses, "client");
    let mut client = glovebox_client::reviewer(target.balanced().unwrap());
    let padding = "# padding\n".repeat(10_000);
    // The two take turns, so one of the calls meets the refusal.
    for _ in 0..2 {
        let parts = (0..20).map(|n| review_of(&format!("{n}.txt"), &padding));
        let parts: Vec<_> = parts
            .map(|part| pb::ReviewStreamRequest { part: Some(part) })
            .collect();
        let mut answers = client
            .review_stream(tokio_stream::iter(parts))
            .await
            .unwrap()
            .into_inner();
        let mut files = 0;
        while let Some(answer) = answers.message().await.unwrap() {
            files += answer.part.unwrap().files.len();
        }
        assert_eq!(files, 20);
    }
    assert!(metric(port, r#"glovebox_errors_total{reason="DRAINING"}"#) > 0.0);
}
