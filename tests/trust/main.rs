//! Policy, the audit trail, clearances and faults, on the real binaries.

mod audit;
mod certificates;
mod clearing;
mod connections;
mod policy;
mod site;
#[path = "../support/mod.rs"]
mod support;
