//! `glovebox mcp`, driven by the protocol's official Python client.

use crate::{
    Services, pytest,
    support::{glovebox, stdout},
};

#[tokio::test]
async fn the_official_client_uses_every_tool() {
    let services = Services::start("");
    let mut python = services.client("python3");
    pytest(
        python.env("SERVER", env!("CARGO_BIN_EXE_glovebox")),
        "test_mcp.py",
    );
    // One test leaves its session open.
    services.executor.expect_no_containers().await;
}

#[test]
fn it_ends_quietly_when_no_client_comes() {
    let output = glovebox().arg("mcp").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(stdout(&output), "");
}
