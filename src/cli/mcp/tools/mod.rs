//! The tools. The comments on each, and on its arguments' fields, are what a model reads about it.

mod files;
mod processes;
mod review;
mod run;
mod server;
mod sessions;
mod shared;

pub use self::shared::{Offer, Tools};
