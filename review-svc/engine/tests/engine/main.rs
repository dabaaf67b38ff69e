//! The engine through its public API.

mod cases;
mod catalogue;
mod limits;
mod project;
mod reports;
mod malicious;
