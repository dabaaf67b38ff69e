//! Provides each job with a container of its own: one that was started ahead, or one that has served
//! the same reuse key.

mod launcher;
mod metrics;
mod provider;
mod reuse;
mod settings;
#[cfg(test)]
mod tests;
mod warm;

pub use self::{provider::ContainerProvider, settings::PoolSettings};
