//! Glovebox's executor: runs untrusted code in Docker containers. Internal: no stable API.
//!
//! The modules are arranged in floors, and each imports only those below it: the service, then jobs
//! and sessions, then sandboxes and the pool, then the engine. docs/architecture.md says what each
//! module holds and never knows, and `tests/layout` checks the source against that page.

mod admission;
mod cpu_budget;
pub mod engine;
pub mod images;
mod job;
pub mod language;
mod limits;
mod pool;
mod random;
mod sandbox;
mod service;
mod session;
mod spool;
mod tasks;
mod test_data;

pub use self::{
    limits::Limits,
    service::{Config, Embedded, StartError, doctor, embedded, embedded_with_pool, serve},
};
