//! Piston's API, version 2. `docs/piston.md` lists the differences.

mod request;
mod runtimes;
mod signals;
mod socket;
mod stage;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{State, WebSocketUpgrade, ws::rejection::WebSocketUpgradeRejection},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use glovebox_runtime::config::ConfigError;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use self::{runtimes::Runtimes, socket::Session};
use crate::{
    access::Caller,
    api::Api,
    json::{self, Object},
    languages::Mappings,
    run::{RunError, Runner},
};

/// The `[piston]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    languages: toml::Table,
    /// What a request gets if it sets no `run_timeout`.
    run_timeout: Option<glovebox_common::units::TimeSpan>,
}

pub struct Piston {
    runtimes: Arc<Runtimes>,
    runner: Arc<Runner>,
    tasks: TaskTracker,
}

type Shared = State<Arc<Piston>>;

impl Piston {
    pub fn new(
        settings: &Settings,
        runner: &Arc<Runner>,
        tasks: &TaskTracker,
    ) -> Result<Self, ConfigError> {
        let run_timeout = settings
            .run_timeout
            .map_or(Duration::from_secs(3), |time| time.0);
        Ok(Self {
            runtimes: Runtimes::new(
                &settings.languages,
                run_timeout,
                runner.limits.max_wall_time.0,
            )?
            .into(),
            runner: runner.clone(),
            tasks: tasks.clone(),
        })
    }

    pub fn languages(&self) -> &Mappings {
        &self.runtimes.mappings
    }

    pub fn into_routes(self) -> Router {
        let api = Router::new()
            .route("/runtimes", get(runtimes))
            .route("/execute", post(execute))
            .route("/connect", get(connect))
            .route("/packages", get(packages).post(install).delete(uninstall));
        let greeting = concat!(
            "Piston v2 API, served by Glovebox ",
            env!("CARGO_PKG_VERSION")
        );
        Router::new()
            .route("/", get(async move || Json(json!({ "message": greeting }))))
            .nest("/api/v2", api.clone())
            // The public service had this prefix.
            .nest("/api/v2/piston", api)
            .with_state(self.into())
    }
}

async fn runtimes(State(piston): Shared, Extension(caller): Extension<Caller>) -> Json<Value> {
    let all = piston.runtimes.usable(&caller.account);
    Json(all.map(|(name, mapping)| json!({ "language": name, "version": mapping.version, "aliases": mapping.aliases })).collect())
}

async fn packages(State(piston): Shared, Extension(caller): Extension<Caller>) -> Json<Value> {
    let all = piston.runtimes.usable(&caller.account);
    Json(all.map(|(name, mapping)| json!({ "language": name, "language_version": mapping.version, "installed": true })).collect())
}

/// Start-up scripts install the packages that they need, so one that is here succeeds.
async fn install(
    State(piston): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    match package(&piston, &caller, &headers, &body) {
        Ok(package) => Json(package).into_response(),
        Err(refusal) => *refusal,
    }
}

async fn uninstall(
    State(piston): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    match package(&piston, &caller, &headers, &body) {
        Ok(_) => Api::Piston.error(
            StatusCode::INTERNAL_SERVER_ERROR,
            "only the operator can remove a language",
        ),
        Err(refusal) => *refusal,
    }
}

fn package(
    piston: &Piston,
    caller: &Caller,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Value, Box<Response>> {
    let body = object(headers, body)?;
    let [language, version] = ["language", "version"]
        .map(|key| body.get(key).and_then(Value::as_str).unwrap_or_default());
    let found = piston
        .runtimes
        .find_package(&caller.account, language, version);
    let absent = || {
        Api::Piston.error(
            StatusCode::NOT_FOUND,
            format!("Requested package {language}-{version} does not exist"),
        )
    };
    let (_, mapping) = found.ok_or_else(absent)?;
    Ok(json!({ "language": language, "version": mapping.version }))
}

async fn execute(
    State(piston): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = match object(&headers, &body) {
        Ok(body) => request::read(body, &piston.runtimes, &caller.account),
        Err(refusal) => return *refusal,
    };
    let mut request = match request {
        Ok(request) => request,
        Err(cause) => return Api::Piston.error(StatusCode::BAD_REQUEST, cause),
    };
    if let Err(cause) = caller.account.spend(1, Duration::ZERO) {
        return Api::Piston.overloaded(cause);
    }
    if !request.stdin.ends_with('\n') {
        request.stdin.push('\n');
    }
    request.job.stdin = request.stdin.into();
    let patience = piston.runner.limits.queue_timeout.0;
    match piston
        .runner
        .queue_and_run(&caller.account, &request.job, caller.arrived, patience)
        .await
    {
        Ok(finished) => {
            let mut answer = stage::stages(finished, request.mapping.compiled);
            answer["language"] = request.language.into();
            answer["version"] = request.mapping.version.as_str().into();
            Json(answer).into_response()
        }
        Err(RunError::Invalid(cause)) => Api::Piston.error(StatusCode::BAD_REQUEST, cause),
        Err(RunError::NotStarted(cause)) => Api::Piston.overloaded(cause),
        Err(error) => Api::Piston.error(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn connect(
    State(piston): Shared,
    Extension(caller): Extension<Caller>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let upgrade = match upgrade {
        Ok(upgrade) => upgrade
            .max_message_size(socket::MAX_MESSAGE_BYTES)
            .max_frame_size(socket::MAX_MESSAGE_BYTES),
        Err(rejection) => return Api::Piston.error(rejection.status(), rejection.body_text()),
    };
    if let Err(cause) = caller.memory.grow(socket::MAX_MESSAGE_BYTES) {
        return Api::Piston.overloaded(cause);
    }
    let session = Session {
        runtimes: piston.runtimes.clone(),
        runner: piston.runner.clone(),
        caller,
    };
    let in_progress = piston.tasks.token();
    upgrade.on_upgrade(async move |socket| {
        session.serve(socket).await;
        drop(in_progress);
    })
}

fn object(headers: &HeaderMap, body: &[u8]) -> Result<Object, Box<Response>> {
    let media_type = headers
        .get(CONTENT_TYPE)
        .map(|value| value.as_bytes().to_ascii_lowercase());
    if !media_type.is_some_and(|name| name.starts_with(b"application/json")) {
        let cause = "requests must be of type application/json";
        return Err(Api::Piston
            .error(StatusCode::UNSUPPORTED_MEDIA_TYPE, cause)
            .into());
    }
    // Piston has `stack` here, and its clients read `message`.
    let refuse = |cause| {
        (
            StatusCode::BAD_REQUEST,
            Json(json!({ "stack": cause, "message": cause })),
        )
            .into_response()
            .into()
    };
    json::object(body).map_err(refuse)
}
