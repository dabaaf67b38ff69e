//! Validated requests, and the work that turns them into events for the client.

mod batch;
mod client;
mod clock;
mod collect;
mod compare;
mod compile;
mod compilers;
mod context;
mod error;
mod event;
mod execute;
mod input;
mod metrics;
mod output;
mod process;
mod program;
mod replies;
mod result;
mod runner;
mod setup;
mod versions;

pub use self::{
    batch::{Batch, Case, Judge, run_batch},
    client::Client,
    collect::{CollectLimits, Collection, Globs},
    compare::Comparison,
    compile::compile_in,
    compilers::Compilers,
    context::JobContext,
    error::{Aborted, JobError},
    event::{Event, FileChunk},
    execute::{Execution, execute},
    input::{Control, Controls, Input},
    metrics::count_run,
    process::Process,
    program::Program,
    replies::{Replies, Reply},
    result::{Outcome, RunResult},
    runner::BatchProgram,
    setup::InitialFiles,
    versions::Versions,
};
