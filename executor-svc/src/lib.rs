//! Glovebox's executor: runs untrusted code in Docker containers. Internal: no stable API.
//!
//! The modules are arranged in floors. A module imports only modules that are listed below it.
//!
//! | Floor | Module | Holds |
//! |---|---|---|
//! | Service | `service` | gRPC handlers, validation, audit records, configuration and start-up |
//! | Jobs | `session` | Sandboxes that last from one call to the next |
//! | | `job` | Compiling, running, judging and collecting files |
//! | Sandboxes | `admission` | The queue for slots and memory |
//! | | `pool` | The provider of sandboxes: containers started ahead, or kept for a reuse key |
//! | | `sandbox` | A running sandbox, and the `SandboxProvider` trait through which jobs get one |
//! | | `images` | Building images, and following their tags |
//! | | `language` | The languages, as data |
//! | | `limits` | What a run may use |
//! | Engine | `engine` | The Docker API |
//! | | `random`, `tasks` | Random ids, and background tasks that shutdown waits for |
//!
//! Only `service` names tonic or protobuf types, and only `engine` names bollard's. `job` and
//! `session` import neither `pool` nor `engine`. Each module defines its own settings, errors and
//! metrics.

mod admission;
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
mod tasks;

pub use self::{
    limits::Limits,
    service::{Config, Embedded, StartError, doctor, embedded, serve},
};
