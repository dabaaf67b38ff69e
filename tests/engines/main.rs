//! The engines and registries that people have, each started by its test. They need root or sudo.

#[path = "../support/mod.rs"]
mod support;

mod engine;
mod finding;
mod first_run;
mod leftovers;
mod registry;
mod tools;
