//! Worker processes, which are the only place where a caller's files are parsed and matched against
//! rules.
//!
//! A worker is the current executable, started again. It confines itself, and then answers jobs on
//! its standard input and output. The service expects that a worker may crash, and validates its
//! replies.

mod analyse;
mod child;
pub mod confine;
mod pool;
mod process;
mod protocol;
mod rule_files;
mod threads;

pub use self::child::run_if_worker;
pub(crate) use self::pool::{Pool, Preference, Retention};
pub use self::process::Failure;
pub(crate) use self::protocol::{
    Analysed, Analysis, Coverage, Depth, Digest, Lowered, MAX_ALERTS, Solved, digest,
};
pub use self::rule_files::RuleFiles;
