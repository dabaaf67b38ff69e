//! Glovebox's executor: runs untrusted code in Docker containers. Internal: no stable API.
//!
//! A request flows one way: `service` validates it, `admission` queues it, and `job` runs it in a
//! `sandbox` from the `pool`. Protobuf types stop at `service`, and bollard's at `engine`.

mod admission;
pub mod config;
pub mod doctor;
pub mod engine;
mod error;
mod executor;
pub mod images;
mod job;
pub mod language;
mod limits;
mod metrics;
mod pool;
mod reuse;
mod sandbox;
mod service;
mod session;
mod util;
mod witness;

pub use self::{
    config::Config,
    executor::StartError,
    limits::Limits,
    service::{Embedded, embedded, serve},
};
