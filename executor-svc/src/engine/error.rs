//! What can go wrong with the engine, in words that say what to do.

use std::{error::Error, io};

use bollard::errors::Error as Bollard;
use glovebox_common::text::error_chain;

#[derive(Debug, Clone, thiserror::Error)]
pub enum EngineError {
    #[error(
        "cannot reach a Docker engine at {host} ({cause}). Install Docker and start it \
         (`sudo systemctl start docker`), or choose an engine with `docker context use` or DOCKER_HOST"
    )]
    Unreachable { host: String, cause: String },
    #[error(
        "no permission to use the Docker engine at {host}. Join the `docker` group \
         (`sudo usermod -aG docker $USER`) and log in again"
    )]
    Forbidden { host: String },
    #[error("cannot use the Docker engine: {0}")]
    Settings(String),
    #[error("the Docker engine does not answer")]
    Timeout,
    #[error("the Docker engine refused: {message}")]
    Rejected { status: u16, message: String },
    #[error("the Docker engine cannot enforce the sandbox's limits: {0}")]
    Unfit(String),
}

impl EngineError {
    pub(super) fn new(host: &str, error: Bollard) -> Self {
        let host = host.to_owned();
        match error {
            Bollard::DockerResponseServerError {
                status_code: status,
                message,
            } => Self::Rejected { status, message },
            Bollard::DockerStreamError { error: message } => Self::Rejected {
                status: 200,
                message,
            },
            Bollard::RequestTimeoutError => Self::Timeout,
            Bollard::SocketNotFoundError(_) => Self::Unreachable {
                host,
                cause: "there is no such socket".into(),
            },
            error if is_permission_denied(&error) => Self::Forbidden { host },
            error => {
                let cause =
                    std::iter::successors(Some(&error as &dyn Error), |e| (*e).source()).last();
                Self::Unreachable {
                    host,
                    cause: error_chain(cause.unwrap_or(&error)),
                }
            }
        }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Rejected { status: 404, .. })
    }

    /// A name is taken, or a removal is already under way.
    pub(super) fn is_conflict(&self) -> bool {
        matches!(self, Self::Rejected { status: 409, .. })
    }
}

fn is_permission_denied(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| (*error).source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::PermissionDenied)
}
