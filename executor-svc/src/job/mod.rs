//! Requests that have been validated, and the work that turns them into events.

mod batch;
mod client;
mod clock;
mod collect;
mod compare;
mod compile;
mod execute;
mod input;
mod load;
mod process;
mod program;
mod replies;
mod result;
mod versions;

pub use self::{
    batch::{Batch, BatchResult, Case, CaseResult, Contestant, Judge, run_batch},
    client::{Client, Event, FileChunk, Patience},
    collect::{Collection, Globs},
    compare::Comparison,
    compile::{CompileCache, compile_in},
    execute::{Execution, execute},
    input::{Control, Input},
    load::Load,
    process::{Piece, Process},
    program::{Program, warm_up},
    replies::{Replies, Reply},
    result::{Outcome, RunResult},
    versions::Versions,
};
