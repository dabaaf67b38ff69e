//! Review before execution: a `program` is reviewed with settings that the operator chose, and gets
//! a clearance if it passes.

mod allow_list;
mod files;
mod issuer;
mod language;
mod pending;

pub use self::issuer::Issuer;
pub use self::pending::PendingClearance;
