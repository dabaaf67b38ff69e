//! The deployments, with their real counterparts: Compose, HAProxy, Prometheus, kube-apiserver
//! and dpkg. `scripts/setup/deploy.sh` installs those.

#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/mod.rs"]
mod support;

mod compose;
mod harness;
mod helm;
mod metrics;
mod package;
mod replicas;
mod session_routes;
mod traces;

/// What nearly every module here uses.
mod prelude {
    pub use std::{fs, path::Path, process::Command};

    pub use glovebox_client::{Service, pb};
    pub use serde_json::{Value, json};
    pub use tempfile::TempDir;

    pub use crate::{
        executor::*,
        harness::*,
        support::{ports::*, *},
    };
}
