//! The metrics under a real Prometheus, the files in deploy/monitoring, and the probes.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::prelude::*;

/// Goes wherever a caller can put text.
const MARK: &str = "zqmark";

fn listening(port: u16) -> String {
    format!("telemetry.listen = '127.0.0.1:{port}'\n")
}

/// The names in `text` that are those of our metrics.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let ours = words.filter(|word| word.starts_with("glovebox_"));
    ours.map(|mut name| {
        for suffix in ["_total", "_bucket", "_sum", "_count"] {
            name = name.trim_end_matches(suffix);
        }
        name
    })
    .collect()
}

struct Prometheus {
    port: u16,
    _daemon: Daemon,
    _dir: TempDir,
}

impl Prometheus {
    async fn scraping(targets: [u16; 2]) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [repo("deploy/monitoring/alerts.yaml")],
            "scrape_configs": [{
                "job_name": "glovebox",
                "static_configs": [{"targets": targets.map(|port| format!("127.0.0.1:{port}"))}],
            }],
        });
        fs::write(dir.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut daemon = Daemon::start(command("prometheus").current_dir(dir.path()).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ]));
        daemon.wait_until(|| get(port, "/-/ready").0 == 200).await;
        Self {
            port,
            _daemon: daemon,
            _dir: dir,
        }
    }

    /// Waits until `query` gives a number.
    async fn expect(&self, query: &str) {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        eventually(&format!("Prometheus answers {query}"), async || {
            let (status, body) = get(self.port, &format!("/api/v1/query?query={encoded}"));
            assert_eq!(status, 200, "{query}: {body}");
            let answer: Value = serde_json::from_str(&body).unwrap();
            items(&answer["data"]["result"])
                .iter()
                .any(|it| it["value"][1] != "NaN")
        })
        .await;
    }
}

/// One call of each kind that is counted.
async fn work(executor: &Executor, reviewer: &Server) {
    let marked = |code| {
        request(project("bash", &[(MARK, code)]))
            .with(|it| it.labels = [(MARK.into(), MARK.into())].into())
    };
    executor.run(marked("echo 123456789 > f; cat f")).await.ok();
    executor.run(marked("yes").with_key(MARK)).await;
    executor.refusal(snippet(MARK, MARK)).await;
    let mut client = glovebox_client::reviewer(reviewer.channel().await);
    client
        .review(review_of(&format!("{MARK}.py"), INJECTION))
        .await
        .unwrap();
}

#[tokio::test]
async fn prometheus_scrapes_what_the_dashboard_the_alerts_and_the_manual_name() {
    let ports = [free_port(), free_port()];
    let executor =
        Executor::start(&(listening(ports[0]) + "[pool]\nwarm = ['bash']\nmin_ready = 1"));
    let reviewer = Server::start(REVIEWER, Service::Reviewer, &listening(ports[1]));
    let prometheus = Prometheus::scraping(ports).await;
    // A rate needs a sample from before.
    for round in 1..=2 {
        work(&executor, &reviewer).await;
        let reviews = format!(r#"glovebox_reviews_total{{result="failed"}} == {round}"#);
        prometheus.expect(&reviews).await;
        let runs = format!("sum(glovebox_runs_total) == {}", 2 * round);
        prometheus.expect(&runs).await;
    }
    for query in [
        r#"glovebox_runs_total{language="bash",outcome="exited"} == 2"#,
        r#"glovebox_runs_total{language="bash",outcome="output_limit"} == 2"#,
        r#"glovebox_errors_total{reason="INVALID_ARGUMENT"} == 2"#,
        r#"glovebox_findings_total{category="vulnerability"} == 2"#,
        "glovebox_queue_wait_seconds_count == 4",
        "glovebox_start_latency_seconds_count == 4",
        "glovebox_run_cpu_seconds_total > 0",
        "glovebox_run_read_bytes_total >= 20",
        "glovebox_run_written_bytes_total >= 20",
        "glovebox_run_peak_memory_bytes_sum > 1e6",
        "1e9 < glovebox_image_created_timestamp_seconds < time()",
        "count(abs((glovebox_certificate_expiry_timestamp_seconds - time()) / 86400 - 30) < 1) == 2",
        "sum(glovebox_ready) == 2",
    ] {
        prometheus.expect(query).await;
    }

    // Whether those runs found a container ready was up to the engine's pace.
    with_growing_pauses("a run takes a ready container", async || {
        executor.run(snippet("bash", ":")).await.ok();
        metric(ports[0], r#"glovebox_sandboxes_total{source="pool"}"#) > 0.0
    })
    .await;

    let read = |path| fs::read_to_string(repo(path)).unwrap();
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let panels = items(&dashboard["panels"]).iter();
    let targets: Vec<_> = panels.flat_map(|panel| items(&panel["targets"])).collect();
    assert!(!targets.is_empty());
    for target in targets {
        prometheus
            .expect(&text(&target["expr"]).replace("$__rate_interval", "10m"))
            .await;
    }

    let pages = ports.map(|port| get(port, "/metrics").1).concat();
    assert!(!pages.contains(MARK), "{pages}");
    let served = metric_names(&pages);
    assert_eq!(metric_names(&read("docs/monitoring.md")), served);
    for path in [
        "deploy/monitoring/alerts.yaml",
        "deploy/helm/glovebox/templates/executor.yaml",
    ] {
        let text = read(path);
        let named = metric_names(&text);
        assert!(!named.is_empty() && named.is_subset(&served), "{path}");
    }

    drop(reviewer);
    prometheus
        .expect(r#"ALERTS{alertname="GloveboxDown"}"#)
        .await;
}

#[test]
fn each_alert_fires_when_it_should() {
    succeed(
        command("promtool")
            .args(["test", "rules"])
            .arg(repo("tests/deploy/alerts.yaml")),
    );
}

#[tokio::test]
async fn a_stopping_service_is_alive_and_not_ready() {
    let port = free_port();
    let config = listening(port) + "server.drain_delay = '300s'";
    let reviewer = Server::start(REVIEWER, Service::Reviewer, &config);
    // Neither an idle connection nor nonsense gets in the way.
    let _idle = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_eq!(exchange(port, "\x16\x03\x01\r\n\r\n").0, 400);
    assert_eq!(exchange(port, "POST /readyz HTTP/1.0\r\n\r\n").0, 405);
    assert_eq!(get(port, "/").0, 404);
    assert_eq!(get(port, "/readyz"), (200, "ok\n".into()));

    reviewer.signal(Signal::TERM);
    eventually("it is not ready", async || get(port, "/readyz").0 == 503).await;
    assert_eq!(get(port, "/livez"), (200, "ok\n".into()));
    assert_eq!(sample(port, "glovebox_ready"), Some(0.0));
}
