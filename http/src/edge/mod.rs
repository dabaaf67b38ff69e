//! What every request passes before its route: the origin check, the token and the body's limits.

mod body;
mod credentials;
mod origins;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderName, StatusCode, Uri, request::Parts},
    response::{IntoResponse, Response},
};
use glovebox_common::units::ByteSize;
use glovebox_runtime::{config::ConfigError, telemetry::metrics::Counter};
use tokio::time::{Instant, timeout};
use tower::ServiceExt;

use self::{credentials::Target, origins::Origins};
use crate::{
    access::{Accounts, Caller},
    api::Api,
    config::Config,
};

/// How long a request waits for its token's other requests to leave room for its body.
const MEMORY_WAIT: Duration = Duration::from_secs(15);

static REQUESTS: LazyLock<Counter<2>> = LazyLock::new(|| {
    Counter::new(
        "http_requests",
        "Requests that were answered",
        ["api", "status"],
    )
});

pub struct Edge {
    accounts: Accounts,
    routes: Router,
    origins: Origins,
    token_header: Option<HeaderName>,
    request_bytes: ByteSize,
}

impl Edge {
    pub fn new(accounts: Accounts, routes: Router, config: &Config) -> Result<Self, ConfigError> {
        let token_header = config
            .server
            .token_header
            .as_deref()
            .map(str::parse)
            .transpose();
        let refuse = |status: StatusCode| {
            move |uri: Uri| async move {
                Api::of(uri.path()).error(status, status.canonical_reason().unwrap_or_default())
            }
        };
        Ok(Self {
            accounts,
            routes: routes
                .fallback(refuse(StatusCode::NOT_FOUND))
                .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED))
                .layer(DefaultBodyLimit::disable()),
            origins: Origins::new(&config.server.cors_origins)?,
            token_header: token_header
                .map_err(|cause| ConfigError::new("server.token_header", cause))?,
            request_bytes: config.limits.request_bytes,
        })
    }

    pub fn into_router(self) -> Router {
        let cors = self.origins.layer();
        Router::new()
            .fallback(answer)
            .with_state(Arc::new(self))
            .layer(cors)
    }

    /// Gives the request's caller and its body, or the refusal.
    async fn admit(
        &self,
        head: &Parts,
        target: &Target,
        body: &mut Body,
    ) -> Result<(Caller, Bytes), Response> {
        let (api, arrived) = (Api::of(&target.path), Instant::now());
        self.origins
            .check(&head.headers)
            .map_err(|cause| api.error(StatusCode::FORBIDDEN, cause))?;
        let token = credentials::token(head, target, self.token_header.as_ref());
        let account = self.accounts.find(token.as_deref()).ok_or_else(|| {
            let cause = if token.is_some() {
                "the token is not known"
            } else {
                "a token is required"
            };
            api.error(StatusCode::UNAUTHORIZED, cause)
        })?;
        let refuse = |(status, cause)| api.error(status, cause);
        let size = body::most_bytes(body, self.request_bytes).map_err(refuse)?;
        let memory = timeout(MEMORY_WAIT, account.reserve(size)).await;
        let memory = memory.map_err(|_| api.overloaded(account.memory_exhausted()))?;
        let bytes = body::read(body, self.request_bytes).await.map_err(refuse)?;
        memory.shrink_to(bytes.len());
        let caller = Caller {
            account: account.clone(),
            memory: memory.into(),
            arrived,
        };
        Ok((caller, bytes))
    }
}

/// The URL may hold a token, so no part of it is logged.
async fn answer(State(edge): State<Arc<Edge>>, request: Request) -> Response {
    let (mut head, mut body) = request.into_parts();
    let target = Target::of(&head.uri);
    let api = Api::of(&target.path);
    let (response, token) = match edge.admit(&head, &target, &mut body).await {
        Ok((caller, bytes)) => {
            head.uri = target.uri(&head.uri);
            head.extensions.insert(caller.clone());
            let routed = edge
                .routes
                .clone()
                .oneshot(Request::from_parts(head, Body::from(bytes)));
            let response = body::counted(routed.await.into_response(), caller.memory).await;
            (
                response.unwrap_or_else(|cause| api.overloaded(cause)),
                Some(caller.account.name.clone()),
            )
        }
        Err(refusal) => {
            body::discard(&mut body, edge.request_bytes).await;
            (refusal, None)
        }
    };
    let (api, status) = (api.name(), response.status());
    REQUESTS.increment([api, status.as_str()]);
    tracing::debug!(api, token, status = status.as_u16(), "answered");
    response
}
