//! `glovebox test`: runs a program on `*.in` files and judges it by the `*.out` beside them.

mod case_file;
mod cases;
mod command;
mod judging;
mod report;
mod verdict;

pub use self::command::{Args, run};
