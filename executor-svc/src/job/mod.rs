//! Validated requests, and the work that turns them into events for the client.

mod batch;
mod client;
mod clock;
mod collect;
mod compile;
mod compilers;
mod connection;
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
mod setup;
mod suite;
mod test_result;
mod verdict;
mod versions;

pub use self::{
    batch::{
        Batch, BatchProgram, Case, CaseInput, Comparison, Convention, Data, DataFile, GroupRules,
        Plan, ScoreAggregation, Tolerance, VerdictAggregation, run_batch,
    },
    client::Client,
    collect::{CollectLimits, Collection, Globs},
    compile::compile_in,
    compilers::Compilers,
    connection::{connect, relay},
    context::JobContext,
    error::{Aborted, JobError},
    event::{Event, FileChunk},
    execute::{Execution, execute},
    input::{Control, Controls, Input},
    metrics::count_run,
    process::Process,
    program::{Program, Site},
    replies::{Replies, Reply},
    result::{Outcome, RunResult},
    setup::InitialFiles,
    test_result::{TestResult, TestStatus, TestSummary},
    verdict::{Grade, Verdict},
    versions::Versions,
};
