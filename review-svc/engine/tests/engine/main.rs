//! The engine through its public API.

mod cases;
mod catalogue;
mod limits;
mod malicious;
mod project;
mod reports;
