//! Judge0 CE's API, as of its version 1.13.1. `docs/judge0.md` lists the differences.
//!
//! A route only stores a submission. A [`worker`], perhaps in another replica, runs it.

mod archive;
mod callback;
mod info;
mod judge;
mod languages;
mod program;
mod request;
mod service;
mod settings;
mod status;
mod store;
mod submission;
mod submissions;
mod validate;
mod view;
mod worker;

use std::sync::Arc;

use axum::{Extension, Router};

use self::languages::Edition;
pub use self::{
    service::Service as Judge0, settings::Settings, store::StoreSettings,
    worker::start as start_workers,
};

pub fn routes(service: &Arc<Judge0>) -> Router {
    let of = |edition: Edition| {
        info::routes()
            .merge(submissions::routes())
            .layer(Extension(edition))
    };
    of(Edition::Main)
        .nest("/extra", of(Edition::Extra))
        .with_state(service.clone())
}
