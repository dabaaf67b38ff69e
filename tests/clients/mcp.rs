//! `glovebox mcp`, driven by the protocol's official Python client.

use crate::{
    Services, pytest,
    site::Site,
    support::{command, glovebox, stdout},
};

const SERVER: &str = env!("CARGO_BIN_EXE_glovebox");

#[tokio::test]
async fn the_official_client_uses_every_tool() {
    let services = Services::start("");
    for file in ["test_mcp.py", "test_mcp_sessions.py"] {
        pytest(services.client("python3").env("SERVER", SERVER), file);
    }
    // Some tests leave their sessions open.
    services.executor.expect_no_containers().await;
}

#[tokio::test]
async fn where_live_sessions_are_denied_it_opens_plain_ones() {
    let site = Site::new(
        "[callers.'~client']
        rpcs = ['Execute', 'CreateSession', 'WriteFiles', 'ReadFiles', 'DeleteSession']
        languages = ['*']
        allow_live_sessions = false
        ceilings.disk = '512MiB'",
    );
    let executor = site.executor("");
    let mut python = command("python3");
    python.envs(executor.client_env()).env("SERVER", SERVER);
    pytest(&mut python, "test_mcp_plain.py");
    executor.expect_no_containers().await;
}

#[test]
fn it_ends_quietly_when_no_client_comes() {
    let output = glovebox().arg("mcp").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(stdout(&output), "");
}
