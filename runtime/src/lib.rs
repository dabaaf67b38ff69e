//! What Glovebox's servers share: the mTLS server, configuration, policy, the audit trail, clearances
//! and telemetry. Internal: no stable API.

pub mod audit;
pub mod clearance;
pub mod config;
pub mod digest;
pub mod policy;
pub mod reload;
pub mod server;
pub mod signing;
pub mod status;
pub mod telemetry;
