//! What the executor writes to the audit trail. docs/audit.md describes the records.

mod recorder;
mod request;

pub use self::{
    recorder::{AuditRecorder, microseconds},
    request::{RequestDetails, labels, of_paths},
};
