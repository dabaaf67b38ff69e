//! The executor beside its peers, through the real client with mTLS, policy and audit on.
//! docs/performance.md has the method. Arguments name the parts to run; none means all.

mod cells;
mod compiling;
#[path = "../../tests/support/executor.rs"]
mod executor;
mod fidelity;
mod footprint;
#[path = "../../tests/support/http.rs"]
mod http;
mod humaneval;
mod judging;
mod latency;
#[path = "../../tests/support/live.rs"]
mod live_session;
mod peers;
mod service;
mod sessions;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod throughput;
mod unconfined;

fn main() {
    let mut parts: Vec<String> = std::env::args().skip(1).collect();
    parts.retain(|part| part != "--bench");
    if parts == [unconfined::SERVE] {
        return unconfined::serve();
    }
    let wanted = |name: &str| parts.is_empty() || parts.iter().any(|part| part == name);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        if let [name, files @ ..] = &parts[..]
            && name == "fidelity"
        {
            return fidelity::compare(files).await;
        }
        if let [name, file] = &parts[..]
            && name == "humaneval"
        {
            return humaneval::compare(file).await;
        }
        table::print_head();
        if wanted("cells") {
            cells::sustained().await;
        }
        if wanted("crowd") {
            cells::crowd().await;
        }
        if wanted("latency") {
            latency::spaced().await;
        }
        if wanted("throughput") {
            throughput::sustained().await;
        }
        if wanted("batch") {
            compiling::batch().await;
        }
        if wanted("compile") {
            compiling::hello_world().await;
        }
        if wanted("verdicts") {
            judging::near_the_limit().await;
        }
        if wanted("interactor") {
            judging::round_trips().await;
        }
        if wanted("test-data") {
            judging::large_data().await;
        }
        if wanted("output") {
            throughput::output().await;
        }
        if wanted("idle") {
            footprint::idle().await;
        }
        if wanted("sessions") {
            sessions::command_cost().await;
            sessions::idle().await;
        }
        if wanted("load") {
            latency::away_from_the_best_case().await;
        }
    });
}
