//! `glovebox-http` in front of a real executor.
//!
//! `scripts/setup/http.sh` installs the three services' own clients, a browser and PostgreSQL.

#[path = "../support/executor.rs"]
mod executor;
#[path = "../support/http.rs"]
mod http;
#[path = "../support/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod archives;
mod callbacks;
mod clients;
mod harness;
mod judge0;
mod languages;
mod piston;
mod postgres;
mod sandboxfusion;
mod store;
