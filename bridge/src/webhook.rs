//! Takes deliveries: verify, parse, store, and only then answer.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};

use crate::{
    bridge::Bridge,
    queue::{Key, Task},
};

/// Several times the largest pull-request event; it is held in memory before it can be verified.
const MAX_BODY_BYTES: usize = 5 << 20;

type Answer = (StatusCode, &'static str);

pub fn routes(bridge: Arc<Bridge>) -> Router {
    Router::new()
        .route("/hooks/{host}", post(deliver))
        .route("/healthz", get(async || "ok\n"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(bridge)
}

async fn deliver(
    State(bridge): State<Arc<Bridge>>,
    Path(host): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let Some(site) = bridge.sites.get(&host) else {
        return (
            StatusCode::NOT_FOUND,
            "no host of that name is configured\n",
        );
    };
    if !site.host.is_authentic(&headers, &body) {
        tracing::warn!(
            host,
            "refused a delivery whose signature or secret is wrong"
        );
        return (
            StatusCode::UNAUTHORIZED,
            "the signature or secret is wrong\n",
        );
    }
    let event = match site.host.event(&headers, &body) {
        Ok(Some(event))
            if is_repository_name(&event.repository) && has_valid_branches(&event.task) =>
        {
            event
        }
        Ok(None) => return (StatusCode::OK, "this event needs no review\n"),
        _ => {
            return (
                StatusCode::BAD_REQUEST,
                "expected a pull-request event as application/json\n",
            );
        }
    };
    if !site.serves(&event.repository) {
        return (
            StatusCode::OK,
            "this repository is not in the bridge's list\n",
        );
    }

    let key = Key {
        host,
        repository: event.repository,
        task: event.task,
    };
    tracing::info!(key.host, key.repository, key.number = key.task.pull_request(), ?key.task, "received");
    match tokio::task::spawn_blocking(move || bridge.queue.push(&key, &event.head, event.afresh))
        .await
    {
        Ok(Ok(())) => (StatusCode::ACCEPTED, "queued\n"),
        failure => {
            tracing::error!(?failure, "cannot store a job");
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the job could not be stored\n",
            )
        }
    }
}

/// The name becomes part of URLs on the host, so it must not be able to lead anywhere else.
fn is_repository_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte);
    let is_segment = |part: &str| !matches!(part, "" | "." | "..") && part.bytes().all(is_plain);
    name.len() <= 1_024 && name.contains('/') && name.split('/').all(is_segment)
}

/// A branch's name becomes part of URLs and refspecs. Git allows none of what is refused here.
fn has_valid_branches(task: &Task) -> bool {
    let is_valid = |name: &str| {
        name.len() <= 1_024
            && !name.contains(|it: char| it.is_ascii_control() || " ~^:?*[\\".contains(it))
            && name
                .split('/')
                .all(|part| !part.is_empty() && !part.starts_with('.'))
    };
    match task {
        Task::MergeGroup { branch, base } => is_valid(branch) && is_valid(base),
        Task::RestoreBranch(branch) => is_valid(branch),
        Task::Review(_) | Task::Restore(_) => true,
    }
}
