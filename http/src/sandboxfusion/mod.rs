//! SandboxFusion's API. `docs/sandboxfusion.md` lists the differences.

mod code;
mod fields;
mod notebook;
mod response;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use glovebox_runtime::config::ConfigError;
use serde::Deserialize;
use serde_json::Value;

use self::fields::{Fields, Invalid, Request};
use crate::{
    access::Caller,
    api::Api,
    languages::Mappings,
    run::{Finished, RunError, Runner},
};

/// The `[sandboxfusion]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    languages: toml::Table,
}

pub struct SandboxFusion {
    pub languages: Mappings,
    runner: Arc<Runner>,
}

type Shared = State<Arc<SandboxFusion>>;

impl SandboxFusion {
    pub fn new(settings: &Settings, runner: &Arc<Runner>) -> Result<Self, ConfigError> {
        let (key, built_in) = (
            "sandboxfusion.languages",
            include_str!("../../data/sandboxfusion.toml"),
        );
        Ok(Self {
            languages: Mappings::new(key, built_in, &settings.languages)?
                .with_files_checked(key)?,
            runner: runner.clone(),
        })
    }

    pub fn into_routes(self) -> Router {
        Router::new()
            .route("/v1/ping", get(async || Json("pong")))
            .route("/run_code", post(run_code))
            .route("/run_jupyter", post(run_jupyter))
            .with_state(self.into())
    }

    /// A request over its token's rate waits like any other, since a refusal would cost a reward.
    async fn answer(
        &self,
        caller: &Caller,
        request: &Request,
        describe: impl FnOnce(Finished) -> Value,
    ) -> Response {
        let patience = request.patience.min(self.runner.limits.queue_timeout.0);
        let left = patience.saturating_sub(caller.arrived.elapsed());
        // Some time must be left for the run to get its slot.
        match caller
            .account
            .spend(1, left.saturating_sub(Duration::from_secs(1)))
        {
            Ok(Duration::ZERO) => {}
            Ok(wait) => tokio::time::sleep(wait).await,
            Err(cause) => {
                // To answer at once would use up the client's few retries in seconds.
                tokio::time::sleep(left).await;
                return Api::SandboxFusion.overloaded(cause);
            }
        }
        match self
            .runner
            .queue_and_run(&caller.account, &request.job, caller.arrived, patience)
            .await
        {
            Ok(mut finished) => {
                let (files, message) = response::fetched(&mut finished, &request.fetch_files);
                Json(response::complete(describe(finished), files, &message)).into_response()
            }
            Err(RunError::Invalid(cause)) => Invalid::body("value_error", cause).into_response(),
            Err(RunError::Refused(cause)) => {
                (StatusCode::OK, Json(response::sandbox_error(&cause))).into_response()
            }
            Err(RunError::NotStarted(cause) | RunError::Interrupted(cause)) => {
                Api::SandboxFusion.overloaded(cause)
            }
        }
    }
}

async fn run_code(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Result<Response, Invalid> {
    let (request, mapping) = code::read(Fields::new(&body)?, &service.languages, &caller.account)?;
    Ok(service
        .answer(&caller, &request, |finished| {
            code::describe(finished, mapping)
        })
        .await)
}

async fn run_jupyter(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Result<Response, Invalid> {
    let request = notebook::read(Fields::new(&body)?, &service.languages, &caller.account)?;
    Ok(service.answer(&caller, &request, notebook::describe).await)
}
