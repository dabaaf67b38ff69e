//! The routes under `/submissions`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::StatusCode,
    routing::get,
};
use serde_json::{Value, json};

use super::{
    request::{Call, Refusal},
    service::Service,
    settings::Limit,
    store::{Capacity, NewSubmission, Record},
    validate::{Errors, Validator},
    view::{NOT_UTF8, View},
};
use crate::{
    json::{self, Object},
    run::seconds,
};

const MAX_PER_PAGE: u32 = 1000;
/// What a client that waits allows for compiling, besides the queue and the runs.
const COMPILE_TIME: Duration = Duration::from_secs(60);

type Shared = State<Arc<Service>>;
type Created = Result<(StatusCode, Json<Value>), Refusal>;
type Shown = Result<Json<Value>, Refusal>;

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/submissions", get(list).post(create))
        .route("/submissions/batch", get(show_batch).post(create_batch))
        .route("/submissions/{token}", get(show).delete(delete))
}

async fn create(State(service): Shared, call: Call, body: Bytes) -> Created {
    let body = call.object(&body)?;
    let (view, waits) = (call.view(&body)?, call.is_on("wait", &body));
    let new = validate(&service, &call, vec![body], view.base64)
        .await?
        .remove(0)?;
    let (token, running_time) = (new.token.clone(), new.running_time);
    let finishes = service.store.finishes();
    enqueue(&service, &call, vec![new]).await?;
    let mut answer = json!({ "token": token });
    if waits {
        let patience =
            (service.runner.limits.queue_timeout.0 + COMPILE_TIME).saturating_add(running_time);
        let finished = tokio::time::timeout(patience, service.store.wait_for(&token, finishes));
        service.stop.run_until_cancelled(finished).await;
        // The submission is stored, so the client gets its token whatever else goes wrong.
        if let Ok(Some(record)) = load(&service, &call, &token, &view).await {
            let shown = view.show(&record, &service.languages);
            answer = shown.unwrap_or(json!({ "token": token, "error": NOT_UTF8 }));
        }
    }
    Ok((StatusCode::CREATED, Json(answer)))
}

async fn create_batch(State(service): Shared, call: Call, body: Bytes) -> Created {
    let mut body = call.object(&body)?;
    let items = match body.remove("submissions") {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    };
    check_batch_size(&service, items.len())?;
    let object = |item| match item {
        Value::Object(object) => json::without_nulls(object),
        _ => Object::new(),
    };
    let objects = items.into_iter().map(object).collect();
    let results = validate(
        &service,
        &call,
        objects,
        call.is_on("base64_encoded", &body),
    )
    .await?;
    let answer = |result: &Result<NewSubmission, Errors>| match result {
        Ok(new) => json!({ "token": new.token }),
        Err(errors) => json!(errors),
    };
    let answers = Json(results.iter().map(answer).collect());
    let valid: Vec<_> = results.into_iter().flatten().collect();
    if valid.is_empty() {
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, answers));
    }
    enqueue(&service, &call, valid).await?;
    Ok((StatusCode::CREATED, answers))
}

async fn show(State(service): Shared, call: Call, Path(token): Path<String>) -> Shown {
    let view = call.view(&Object::new())?;
    let record = load(&service, &call, &token, &view)
        .await?
        .ok_or_else(not_found)?;
    render(&service, &view, &record).map(Json)
}

async fn show_batch(State(service): Shared, call: Call) -> Shown {
    let listed = call.header_or_parameter("tokens").unwrap_or_default();
    let tokens = listed
        .split(',')
        .map(str::trim)
        .filter(|token| !token.is_empty());
    let tokens: Vec<_> = tokens.map(String::from).collect();
    check_batch_size(&service, tokens.len())?;
    Ok(Json(
        json!({ "submissions": render_all(&service, &call, &tokens).await? }),
    ))
}

async fn list(State(service): Shared, call: Call) -> Shown {
    call.authorize()?;
    let number = |name: &str, default: u32, most: u32| match call.parameter(name) {
        Some(text) => text
            .parse()
            .ok()
            .filter(|number| (1..=most).contains(number))
            .ok_or_else(|| {
                Refusal::bad_request(format!(
                    "invalid {name}: {text}; it must be from 1 to {most}"
                ))
            }),
        None => Ok(default),
    };
    let (page, per_page) = (
        number("page", 1, u32::MAX)?,
        number("per_page", 20, MAX_PER_PAGE)?,
    );
    let owner = &call.caller.account.name;
    let tokens = service
        .store
        .newest(owner, per_page, i64::from(page - 1) * i64::from(per_page))
        .await?;
    let mut submissions = render_all(&service, &call, &tokens).await?;
    submissions.retain(|submission| !submission.is_null());
    let (page, count) = (u64::from(page), service.store.count(owner).await?);
    let pages = count.div_ceil(per_page.into()).max(1);
    let meta = json!({
        "current_page": page,
        "next_page": (page < pages).then_some(page + 1),
        "prev_page": (page > 1).then_some(page - 1),
        "total_pages": pages,
        "total_count": count,
    });
    Ok(Json(json!({ "submissions": submissions, "meta": meta })))
}

async fn delete(State(service): Shared, call: Call, Path(token): Path<String>) -> Shown {
    call.authorize()?;
    if !service.settings.enable_submission_delete {
        return Err(Refusal::bad_request("delete not allowed"));
    }
    let mut view = call.view(&Object::new())?;
    view.base64 = true;
    let record = load(&service, &call, &token, &view)
        .await?
        .ok_or_else(not_found)?;
    if record.finished_at.is_none() {
        let (id, description) = (
            record.verdict.status.id(),
            record.verdict.status.description(),
        );
        let cause =
            format!("submission cannot be deleted because its status is {id} ({description})");
        return Err(Refusal::bad_request(cause));
    }
    service.store.delete(&record.token).await?;
    render(&service, &view, &record).map(Json)
}

/// Unpacking archives takes too long for an async thread.
async fn validate(
    service: &Arc<Service>,
    call: &Call,
    objects: Vec<Object>,
    base64: bool,
) -> Result<Vec<Result<NewSubmission, Errors>>, Refusal> {
    let (service, call) = (service.clone(), call.clone());
    let work = tokio::task::spawn_blocking(move || {
        let validator = Validator {
            service: &service,
            account: &call.caller.account,
            edition: call.edition,
            base64,
        };
        let prepare = |object| {
            let submission = validator.submission(object)?;
            let time =
                submission.limit(Limit::WallTimeLimit) * submission.limit(Limit::NumberOfRuns);
            Ok(NewSubmission::new(&submission, seconds(time)))
        };
        objects.into_iter().map(prepare).collect()
    });
    work.await
        .map_err(|cause| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause))
}

async fn enqueue(service: &Service, call: &Call, new: Vec<NewSubmission>) -> Result<(), Refusal> {
    let account = &call.caller.account;
    let spent = account.spend(new.len().try_into().unwrap_or(u32::MAX), Duration::ZERO);
    spent.map_err(|cause| Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause))?;
    let capacity = Capacity {
        count: service.settings.max_queue_size.into(),
        bytes: service.settings.max_queue_bytes.0,
    };
    if service.store.add(&account.name, new, capacity).await? {
        Ok(())
    } else {
        Err(Refusal::overloaded("queue is full"))
    }
}

/// Finds only the caller's own submissions.
async fn load(
    service: &Service,
    call: &Call,
    token: &str,
    view: &View,
) -> Result<Option<Record>, Refusal> {
    let record = service
        .store
        .get(&call.caller.account.name, token, view.needs_request())
        .await?;
    let bytes = record.as_ref().map_or(0, |record| record.bytes);
    call.caller
        .memory
        .grow(bytes)
        .map_err(Refusal::overloaded)?;
    Ok(record)
}

fn render(service: &Service, view: &View, record: &Record) -> Result<Value, Refusal> {
    view.show(record, &service.languages)
        .ok_or_else(|| Refusal::bad_request(NOT_UTF8))
}

/// An unknown token gives null.
async fn render_all(
    service: &Service,
    call: &Call,
    tokens: &[String],
) -> Result<Vec<Value>, Refusal> {
    let (view, mut all) = (call.view(&Object::new())?, Vec::new());
    for token in tokens {
        let record = load(service, call, token, &view).await?;
        all.push(record.map_or(Ok(Value::Null), |record| render(service, &view, &record))?);
    }
    Ok(all)
}

fn check_batch_size(service: &Service, size: usize) -> Result<(), Refusal> {
    let most = service.settings.max_submission_batch_size;
    if size == 0 {
        Err(Refusal::bad_request(
            "there should be at least one submission in a batch",
        ))
    } else if size > most as usize {
        Err(Refusal::bad_request(format!(
            "number of submissions in a batch should be less than or equal to {most}"
        )))
    } else {
        Ok(())
    }
}

fn not_found() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "Not Found")
}
