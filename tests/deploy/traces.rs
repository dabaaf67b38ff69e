//! Traces, as an independent OTLP receiver reads them, and the JSON logs that point to them.

use std::path::PathBuf;

use rustix::process::Signal;

use crate::prelude::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const UNSAMPLED: &str = "11111111111111111111111111111111";
const PARENT: &str = "b7ad6b7169203331";

async fn collector(pems: &[PathBuf]) -> (Daemon, u16) {
    let port = free_port();
    let mut python = command("python3");
    python
        .arg(repo("tests/deploy/collector.py"))
        .arg(port.to_string());
    let mut daemon = Daemon::start(python.args(pems).env("GRPC_VERBOSITY", "NONE"));
    let listens = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    daemon.wait_until(listens).await;
    (daemon, port)
}

fn exporting(endpoint: &str) -> String {
    format!("[telemetry]\nlog_format = 'json'\notlp_endpoint = '{endpoint}'\n")
}

fn traced<T>(message: T, traceparent: &str) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request
        .metadata_mut()
        .insert("traceparent", traceparent.parse().unwrap());
    request
}

async fn review(reviewer: &Server, traceparent: &str) {
    let mut client = glovebox_client::reviewer(reviewer.channel().await);
    let request = traced(review_of("zqmark.py", INJECTION), traceparent);
    client.review(request).await.unwrap();
}

/// Stops the service, which sends its last spans, and gives its log.
fn stop(server: &mut Server) -> Vec<Value> {
    server.signal(Signal::TERM);
    assert!(server.wait(HANG_TIMEOUT).unwrap().success());
    json_lines(&server.log())
}

/// The caller's span must be the parent of the call's, and that of the work's.
#[track_caller]
fn expect_chain(spans: &[Value], service: &str, call: &str, work: &str) {
    let find = |name: &str| {
        let found = spans
            .iter()
            .find(|it| it["name"] == name && it["trace"] == TRACE);
        found.unwrap_or_else(|| panic!("no {name} in {spans:#?}"))
    };
    let (call, work) = (find(call), find(work));
    assert_eq!(call["service"], service);
    assert_eq!(call["parent"], PARENT);
    assert_eq!(work["parent"], call["id"]);
    assert!(!spans.iter().any(|it| text(&it["whole"]).contains("zqmark")));
}

/// The trace that each log line with `message` names.
fn traces_of<'a>(log: &'a [Value], message: &str) -> Vec<&'a str> {
    let lines = log.iter().filter(|line| line["message"] == message);
    lines
        .map(|line| line["spans"][0]["trace_id"].as_str().unwrap_or(""))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_continues_the_callers_trace() {
    let (collector, port) = collector(&[]).await;
    let mut executor = Executor::start(&exporting(&format!("http://127.0.0.1:{port}")));
    let request = traced(
        snippet("bash", "echo zqmark"),
        &format!("00-{TRACE}-{PARENT}-01"),
    );
    let events = executor.stub().await.execute(request).await.unwrap();
    let run = Run::default().read_all(events.into_inner()).await.unwrap();

    let log = stop(&mut executor);
    assert_eq!(traces_of(&log, "ran"), [TRACE]);
    assert!(executor.log().contains(&run.execution_id) && !executor.log().contains("zqmark"));
    let spans = json_lines(&collector.log());
    expect_chain(
        &spans,
        "glovebox-executor",
        "glovebox.v1.ExecutorService/Execute",
        "job",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_review_follows_the_callers_sampling_to_a_collector_behind_tls() {
    let pki = Pki::new();
    let (collector, port) = collector(&[pki.path("executor.key"), pki.path("executor.pem")]).await;
    let config = exporting(&format!("https://localhost:{port}"));
    let config = format!("{config}otlp_ca = {:?}", pki.path("ca.pem"));
    let mut reviewer = Server::start(REVIEWER, Service::Reviewer, &config);
    review(&reviewer, &format!("00-{TRACE}-{PARENT}-01")).await;
    review(&reviewer, &format!("00-{UNSAMPLED}-{PARENT}-00")).await;
    review(&reviewer, "nonsense").await;

    let log = stop(&mut reviewer);
    let [TRACE, UNSAMPLED, fresh] = traces_of(&log, "reviewed")[..] else {
        panic!("{log:#?}");
    };
    let spans = json_lines(&collector.log());
    expect_chain(
        &spans,
        "glovebox-review",
        "glovebox.v1.ReviewService/Review",
        "review",
    );
    assert!(
        spans
            .iter()
            .any(|it| it["trace"] == fresh && it["parent"] == "")
    );
    assert!(!spans.iter().any(|it| it["trace"] == UNSAMPLED));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_names_the_trace_although_the_collector_is_gone_or_there_is_none() {
    let (collector, port) = collector(&[]).await;
    drop(collector);
    let gone = exporting(&format!("http://127.0.0.1:{port}"));
    for (config, warns) in [
        (gone.as_str(), true),
        ("telemetry.log_format = 'json'", false),
    ] {
        let mut reviewer = Server::start(REVIEWER, Service::Reviewer, config);
        review(&reviewer, &format!("00-{TRACE}-{PARENT}-01")).await;
        assert_eq!(traces_of(&stop(&mut reviewer), "reviewed"), [TRACE]);
        assert_eq!(reviewer.log().contains("cannot export spans"), warns);
    }
}

#[test]
fn a_bad_setting_stops_the_service_and_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (key, value) in [
        ("listen", taken.local_addr().unwrap().to_string().as_str()),
        ("log_format", "xml"),
        ("log_level", "glovebox=loud"),
        ("otlp_endpoint", "localhost:4317"),
        ("otlp_endpoint", "https://localhost:4317"),
        ("trace_ratio", "1.5"),
    ] {
        let variable = format!("GLOVEBOX_REVIEWER__TELEMETRY__{}", key.to_uppercase());
        let output = command(REVIEWER).env(variable, value).output().unwrap();
        let said = stderr(&output);
        assert!(
            !output.status.success() && said.contains(&format!("telemetry.{key}")),
            "{said}"
        );
    }
}
