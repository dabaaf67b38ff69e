//! What Glovebox's servers share: the mTLS and HTTP servers, configuration, policy, the audit trail, clearances
//! and telemetry. Internal: no stable API.

pub mod audit;
pub mod clearance;
pub mod config;
pub mod digest;
pub mod http;
pub mod policy;
pub mod reload;
pub mod server;
pub mod signing;
pub mod state_dir;
pub mod status;
pub mod telemetry;
