//! Worker processes: the only place where parsers and rules meet a caller's files.
//!
//! A worker is the current executable, started again. It confines itself, and then answers jobs
//! on its standard input and output. The service trusts neither its survival nor its replies.

mod analyse;
mod child;
pub mod confine;
mod pool;
mod process;
mod protocol;
mod threads;

pub use child::run_if_worker;
pub(crate) use pool::{Pool, Retention, Want};
pub use process::Failure;
pub(crate) use protocol::{
    Analysed, Analysis, Coverage, Depth, Digest, Lowered, MAX_ALERTS, Solved, digest,
};
