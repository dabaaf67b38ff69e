//! Prints errors and warnings.

use glovebox_common::text::printable;

/// Prints `error` with its causes. Any of them may repeat text from a file or a server.
pub(super) fn report(error: &anyhow::Error) {
    let lines: Vec<String> = explain(error).lines().map(printable).collect();
    eprintln!("glovebox: {}", lines.join("\n  "));
}

/// Prints a warning, such as for a setting that has no effect. The command continues.
pub(super) fn warn(message: &str) {
    eprintln!("glovebox: warning: {}", printable(message));
}

pub(super) fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref::<tonic::Status>() {
        Some(status) => describe(status),
        None => format!("{error:#}"),
    }
}

fn describe(status: &tonic::Status) -> String {
    match (
        glovebox_client::reason(status),
        std::error::Error::source(status),
    ) {
        (Some(reason), _) => format!("{} ({reason})", status.message()),
        (None, Some(cause)) => glovebox_common::text::error_chain(cause),
        (None, None) => format!("{} ({:?})", status.message(), status.code()),
    }
}
