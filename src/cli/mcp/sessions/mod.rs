//! The sessions and snapshots that the model uses through this server.

mod create;
mod registry;
mod session;

pub use self::{
    registry::Sessions,
    session::{Kind, Session},
};
