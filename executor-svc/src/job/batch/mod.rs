//! Compiles once, and runs and judges each case in a clean sandbox. A case's input is sent only when
//! its turn comes, and expected output goes to no sandbox but a judge's.

mod case;
mod compare;
mod convention;
mod data;
mod dialogue;
mod grader;
mod plan;
mod request;
mod run;
mod runner;
mod scoring;
mod setup;
mod tally;

pub use self::{
    compare::{Comparison, Tolerance},
    convention::Convention,
    data::{Data, DataFile},
    plan::Plan,
    request::{Batch, BatchProgram, Case},
    run::run_batch,
    scoring::{GroupRules, ScoreAggregation, VerdictAggregation},
    setup::CaseInput,
};
