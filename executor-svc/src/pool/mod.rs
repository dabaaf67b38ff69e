//! Provides each job with a clean sandbox: a container that was started ahead, one that has served
//! the same reuse key, or a new cell in a container that has served the same caller.

mod cell_pool;
mod cell_provider;
mod launcher;
mod metrics;
mod provider;
mod reuse;
mod settings;
#[cfg(test)]
mod tests;
mod warm;

pub use self::{
    cell_provider::Cells,
    provider::ContainerProvider,
    settings::{CellSettings, PoolSettings},
};
