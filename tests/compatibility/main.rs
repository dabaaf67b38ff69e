//! Today's binaries against what each release wrote, read and offered; see docs/compatibility.md.
//!
//! The image of `bash` must be there.

#[path = "../support/calls.rs"]
mod calls;
#[path = "../support/executor.rs"]
mod executor;
#[allow(dead_code, reason = "the bridge's own tests use the rest")]
#[path = "../bridge/harness.rs"]
mod harness;
#[path = "../review_cli/project.rs"]
mod project;
#[path = "../support/site.rs"]
mod site;
#[allow(
    dead_code,
    unused_imports,
    reason = "the bridge's own tests use the rest"
)]
#[path = "../bridge/stand_in/mod.rs"]
mod stand_in;
#[path = "../support/mod.rs"]
mod support;

mod audit;
mod certificates;
mod clients;
mod command_line;
mod configuration;
mod contract;
mod encodings;
mod findings;
mod queue;
mod release;
