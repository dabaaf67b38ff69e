//! Cells: new namespaces and file systems for each run, inside a container that stays.
//!
//! The container's supervisor makes each cell, starts a second copy of this program as the cell's
//! PID 1, and relays frames between that and the executor. It stays outside the cell, and its link
//! to the executor never enters one. When it kills the cell's PID 1, the kernel kills the rest and
//! frees every file, socket and IPC object.

mod filter;
mod fork_server;
mod host;
mod inheritance;
mod layout;
mod relay;
mod root;
mod start;

pub use self::{host::hold, inheritance::Inheritance};
