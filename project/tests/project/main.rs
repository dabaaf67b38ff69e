//! Tests of the settings and of the search for secrets. Every secret is generated when they run.

mod secrets;
mod settings;
