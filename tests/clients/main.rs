//! Other languages' clients and the MCP server, against the real services.
//!
//! `scripts/setup/clients.sh` installs their toolchains. The tests of what is used from Python are
//! in Python, beside this file; each is started from here, with the services that it needs.

#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod examples;
mod flood;
mod lists;
mod mcp;
mod package;
mod reasons;

use std::{ffi::OsStr, path::PathBuf, process::Command};

use glovebox_client::Service;

use crate::{
    executor::Executor,
    support::{Pki, Server, command, succeed},
};

/// Both services under one authority. The executor takes the reviewer's clearances.
struct Services {
    executor: Executor,
    reviewer: Server,
    _signing: Pki,
}

impl Services {
    /// `config` is further dotted keys for the executor.
    fn start(config: &str) -> Self {
        let signing = Pki::new();
        let [public, private] =
            ["pub", "key"].map(|it| signing.path(&format!("signing/clearance.{it}")));
        // The clients ask for the default limits, which a loaded machine might reach.
        let executor = Executor::start(&format!(
            "clearance.trusted_keys = {public:?}\nlanguages.python.limits.wall_time = '80s'\n{config}"
        ));
        let reviewer = Server::start_with(
            command(env!("CARGO_BIN_EXE_glovebox-review")),
            Service::Reviewer,
            format!("clearance.key = {private:?}"),
            executor.pki.clone(),
        );
        Self {
            executor,
            reviewer,
            _signing: signing,
        }
    }

    /// `program`, with the variables that lead to both.
    fn client(&self, program: impl AsRef<OsStr>) -> Command {
        let mut client = command(program);
        client.envs(self.executor.client_env());
        client.envs(self.reviewer.client_env());
        client
    }
}

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Has `python` run the tests in a file beside this one. pytest fails if it finds none.
#[track_caller]
fn pytest(python: &mut Command, file: &str) {
    let options = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"];
    succeed(
        python
            .args(options)
            .arg(in_repository("tests/clients").join(file)),
    );
}
