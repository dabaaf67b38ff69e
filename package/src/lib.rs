//! Reads an ICPC problem package from a folder or a zip, and turns it into requests for the executor.
//!
//! A package is untrusted. Nothing in it is run or unpacked here, and this crate makes no calls.
//! [`Package`] reads the files, [`Requests`] builds a batch for each submission, a [`Judgement`]
//! collects the executor's answers, and a [`Label`] says whether they are the expected ones.

mod constants;
mod data;
mod error;
mod judgement;
mod label;
mod metadata;
mod package;
mod program;
mod request;
mod submissions;
mod time_limit;
mod tree;
mod validators;
mod yaml;

pub use error::Error;
pub use judgement::{CaseOutcome, GroupOutcome, Judgement, Verdict};
pub use label::Label;
pub use package::{Options, Package};
pub use program::{Languages, Program, Runnable};
pub use request::Requests;
pub use submissions::Submission;
pub use time_limit::{MEASURING_SECONDS, TimeLimit, TimeLimitSource, Timing};
pub use validators::{InputValidator, Validator};

#[cfg(test)]
mod tests;
