//! What Judge0's routes read from a request, and how they refuse one.

use axum::{
    Json,
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use serde_json::Value;

use super::{languages::Edition, store::StoreError, validate::Errors, view::View};
use crate::{
    access::Caller,
    api::Api,
    json::{self, Object},
    query,
};

/// More than Judge0 has.
const MAX_FORM_FIELDS: usize = 1000;

#[derive(Clone)]
pub struct Call {
    pub caller: Caller,
    pub edition: Edition,
    uri: Uri,
    headers: HeaderMap,
}

pub struct Refusal(Box<Response>);

impl<S: Sync> FromRequestParts<S> for Call {
    type Rejection = StatusCode;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let missing = StatusCode::INTERNAL_SERVER_ERROR;
        Ok(Self {
            caller: head.extensions.get().cloned().ok_or(missing)?,
            edition: head.extensions.get().copied().ok_or(missing)?,
            uri: head.uri.clone(),
            headers: head.headers.clone(),
        })
    }
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<String> {
        query::parameter(&self.uri, name)
    }

    pub fn header_or_parameter(&self, name: &str) -> Option<String> {
        query::header_or_query(&self.headers, &self.uri, name)
    }

    /// A switch is on only for the exact text `true`, in the query or else in the body.
    pub fn is_on(&self, name: &str, body: &Object) -> bool {
        self.parameter(name)
            .as_deref()
            .or(body.get(name).and_then(Value::as_str))
            == Some("true")
    }

    pub fn view(&self, body: &Object) -> Result<View, Refusal> {
        View::new(
            self.parameter("fields").as_deref(),
            self.is_on("base64_encoded", body),
        )
        .map_err(Refusal::bad_request)
    }

    /// Many end users may share a token, so it takes a second secret to see all of its submissions.
    pub fn authorize(&self) -> Result<(), Refusal> {
        match self.header_or_parameter("X-Auth-User") {
            Some(secret) if self.caller.account.is_admin_secret(secret.as_bytes()) => Ok(()),
            _ => Err(Refusal(StatusCode::FORBIDDEN.into_response().into())),
        }
    }

    /// JSON, or a web form. `curl -d` calls JSON a form too.
    pub fn object(&self, body: &[u8]) -> Result<Object, Refusal> {
        let media_type = self.headers.get(CONTENT_TYPE).map(|value| value.as_bytes());
        let is_form =
            media_type.is_some_and(|name| name.starts_with(b"application/x-www-form-urlencoded"));
        if !body.is_empty() && (!is_form || body.trim_ascii_start().starts_with(b"{")) {
            return json::object(body).map_err(Refusal::bad_request);
        }
        let mut fields =
            form_urlencoded::parse(body).map(|(name, value)| (name.into(), value.into()));
        let object = fields.by_ref().take(MAX_FORM_FIELDS).collect();
        match fields.next() {
            Some(_) => Err(Refusal::bad_request(format!(
                "the form has more than {MAX_FORM_FIELDS} fields"
            ))),
            None => Ok(object),
        }
    }
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl std::fmt::Display) -> Self {
        Self(Api::Judge0.error(status, message).into())
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn overloaded(message: impl std::fmt::Display) -> Self {
        Self(Api::Judge0.overloaded(message).into())
    }
}

impl From<Errors> for Refusal {
    fn from(errors: Errors) -> Self {
        Self(
            (StatusCode::UNPROCESSABLE_ENTITY, Json(errors))
                .into_response()
                .into(),
        )
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        Self::overloaded("the store of submissions is not available; the service's log says why")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        *self.0
    }
}
