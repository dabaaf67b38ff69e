//! `glovebox judge`, end to end: the real binary and real containers.
//!
//! `fixtures/` has a small package of each kind. What needs no container is tested in `package/`.

#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/mod.rs"]
mod support;

mod command;
mod errors;
mod harness;
mod kinds;
