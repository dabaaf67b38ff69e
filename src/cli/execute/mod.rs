//! The commands that run code: `run`, `test`, `judge`, `session` and `languages`.

pub mod clearance;
pub mod connection;
mod detect;
mod displays;
mod entry_point;
mod failure;
mod files;
pub mod judge;
pub mod languages;
mod options;
mod output;
mod program;
pub mod run;
pub mod session;
mod stream;
pub mod suite;
mod terminal;
pub mod test;
mod testlib;

/// `run` keeps the low exit codes for the program. This one means that Glovebox itself failed.
pub const GLOVEBOX_FAILED: u8 = 125;
