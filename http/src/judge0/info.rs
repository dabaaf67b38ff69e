//! The routes that describe the service.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{
    callback,
    languages::{Edition, Language},
    request::{Call, Refusal},
    service::Service,
    settings::Limit,
    status::Status,
};
use crate::json::whole;

const GLOVEBOX: &str = concat!("Glovebox ", env!("CARGO_PKG_VERSION"));

pub fn routes() -> Router<Arc<Service>> {
    let version = |Extension(edition): Extension<Edition>| async move { edition.version() };
    Router::new()
        .route("/languages", get(languages))
        .route("/languages/all", get(all_languages))
        .route("/languages/{id}", get(language))
        .route("/statuses", get(async || Json(Status::all_as_json())))
        .route("/about", get(about))
        .route("/config_info", get(config_info))
        .route("/workers", get(workers))
        .route("/statistics", get(statistics))
        .route("/system_info", get(system_info))
        .route("/authenticate", post(async || ()))
        .route("/authorize", post(async |call: Call| call.authorize()))
        .route("/version", get(version))
        .route("/license", get(async || env!("CARGO_PKG_LICENSE")))
        .route(
            "/isolate",
            get(async || format!("{GLOVEBOX}, which does not use isolate")),
        )
}

/// Those that the caller may use, by name.
fn usable<'a>(service: &'a Service, call: &Call) -> Vec<Language<'a>> {
    let mut all: Vec<_> = service.languages.all(call.edition).collect();
    all.retain(|language| call.caller.account.allows(&language.mapping.language));
    all.sort_by_key(|language| language.name);
    all
}

async fn languages(State(service): State<Arc<Service>>, call: Call) -> Json<Value> {
    let describe = |language: Language<'_>| json!({ "id": language.id, "name": language.name });
    Json(usable(&service, &call).into_iter().map(describe).collect())
}

async fn all_languages(State(service): State<Arc<Service>>, call: Call) -> Json<Value> {
    let describe = |language: Language<'_>| json!({ "id": language.id, "name": language.name, "is_archived": false });
    Json(usable(&service, &call).into_iter().map(describe).collect())
}

async fn language(
    State(service): State<Arc<Service>>,
    call: Call,
    Path(id): Path<String>,
) -> Response {
    let found = usable(&service, &call)
        .into_iter()
        .find(|language| id.parse() == Ok(language.id));
    let Some(Language { id, name, mapping }) = found else {
        return Refusal::new(StatusCode::NOT_FOUND, "Not Found").into_response();
    };
    // The commands are the executor's, so these only describe them.
    let (language, file) = (&mapping.language, &mapping.file);
    let compile = [
        &["compile", language].map(String::from)[..],
        &mapping.compile_args,
        &["%s".into(), file.clone()],
    ];
    Json(json!({
        "id": id,
        "name": name,
        "is_archived": false,
        "source_file": (!mapping.multi_file).then_some(file),
        "compile_cmd": mapping.compiled.then(|| compile.concat().join(" ")),
        "run_cmd": (!mapping.multi_file).then(|| format!("run {language} {file}")),
    }))
    .into_response()
}

async fn about(call: Call) -> Json<Value> {
    Json(
        json!({ "version": call.edition.version(), "homepage": "", "source_code": "", "maintainer": GLOVEBOX }),
    )
}

/// The official client needs every one of these keys.
async fn config_info(State(service): State<Arc<Service>>, call: Call) -> Json<Value> {
    let settings = &service.settings;
    let mut info = json!({
        "maintenance_mode": false,
        "enable_wait_result": true,
        "enable_compiler_options": true,
        "allowed_languages_for_compile_options": [],
        "enable_command_line_arguments": true,
        "enable_submission_delete": settings.enable_submission_delete,
        "enable_callbacks": service.callbacks.are_enabled(),
        "callbacks_max_tries": callback::TRIES,
        "callbacks_timeout": callback::TIMEOUT.as_secs_f64(),
        "enable_additional_files": true,
        "max_extract_size": settings.max_extract_size,
        "max_queue_size": settings.max_queue_size,
        "enable_batched_submissions": true,
        "max_submission_batch_size": settings.max_submission_batch_size,
        "submission_cache_duration": 0.0,
        "enable_network": false,
        "allow_enable_network": call.caller.account.network.is_some(),
        "enable_per_process_and_thread_time_limit": false,
        "enable_per_process_and_thread_memory_limit": false,
        "allow_enable_per_process_and_thread_time_limit": true,
        "allow_enable_per_process_and_thread_memory_limit": true,
        "redirect_stderr_to_stdout": false,
        "use_docs_as_homepage": false,
    });
    for limit in Limit::ALL {
        let number = |value| {
            if limit.is_time() {
                json!(value)
            } else {
                json!(whole(value))
            }
        };
        info[limit.name()] = number(settings.default_of(limit));
        info[format!("max_{}", limit.name())] = number(settings.maximum_of(limit));
    }
    Json(info)
}

async fn workers(State(service): State<Arc<Service>>, call: Call) -> Result<Json<Value>, Refusal> {
    let account = &call.caller.account;
    let queue = service.store.queue(&account.name).await?;
    Ok(Json(json!([{
        "queue": call.edition.version(),
        "size": queue.unfinished - queue.running,
        "available": account.concurrency,
        "idle": (account.concurrency as u64).saturating_sub(queue.running),
        "working": queue.running,
        "paused": 0,
        "failed": 0,
    }])))
}

async fn statistics(
    State(service): State<Arc<Service>>,
    call: Call,
) -> Result<Json<Value>, Refusal> {
    let total = service.store.count(&call.caller.account.name).await?;
    Ok(Json(json!({ "submissions": { "total": total } })))
}

async fn system_info() -> Json<Value> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Json(json!({ "Architecture": std::env::consts::ARCH, "CPU(s)": cores.to_string() }))
}
