//! The engine through its public API.

mod broken;
mod cases;
mod catalogue;
mod custom;
mod limits;
mod malicious;
mod project;
mod reports;
