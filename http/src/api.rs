//! Which of the three APIs a path belongs to, and how each words an error.

use std::fmt::Display;

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Judge0,
    Piston,
    SandboxFusion,
}

impl Api {
    /// `path` has no token in it.
    pub fn of(path: &str) -> Self {
        match path.split('/').nth(1).unwrap_or_default() {
            "" | "api" => Self::Piston,
            "run_code" | "run_jupyter" | "v1" => Self::SandboxFusion,
            _ => Self::Judge0,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Judge0 => "judge0",
            Self::Piston => "piston",
            Self::SandboxFusion => "sandboxfusion",
        }
    }

    pub fn error(self, status: StatusCode, message: impl Display) -> Response {
        let key = match self {
            Self::Judge0 if matches!(status, StatusCode::UNAUTHORIZED) => {
                return status.into_response();
            }
            Self::Judge0 => "error",
            Self::Piston => "message",
            Self::SandboxFusion => "detail",
        };
        (status, Json(json!({ key: message.to_string() }))).into_response()
    }

    /// The answer that makes this API's clients try again later.
    pub fn overloaded(self, message: impl Display) -> Response {
        let status = match self {
            Self::Judge0 => StatusCode::SERVICE_UNAVAILABLE,
            Self::Piston => StatusCode::TOO_MANY_REQUESTS,
            // verl scores a case as failed after any other status.
            Self::SandboxFusion => StatusCode::GATEWAY_TIMEOUT,
        };
        self.error(status, message)
    }
}
