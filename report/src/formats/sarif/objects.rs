//! SARIF's message and location objects.

use std::fmt::Write;

use glovebox_common::pb::{Finding, Location};
use serde_json::{Value, json};

use crate::finding::{in_file, located};

/// Even plain SARIF text has links, `[text](target)`, and placeholders, `{0}`.
pub(super) fn message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '[' | ']' | '\\' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({"text": escaped})
}

/// A finding that exists only in an old commit gets no region, since its line is not in the current
/// file.
pub(super) fn physical_location_of(finding: &Finding) -> Value {
    let location = located(&finding.location);
    match finding.only_in_history {
        true => json!({"artifactLocation": artifact(&location.path)}),
        false => physical_location(location),
    }
}

pub(super) fn physical_location(location: &Location) -> Value {
    json!({"artifactLocation": artifact(&location.path), "region": region(location)})
}

pub(super) fn region(location: &Location) -> Value {
    let span = in_file(location);
    json!({
        "startLine": span.start_line,
        "startColumn": span.start_column,
        "endLine": span.end_line,
        "endColumn": span.end_column,
    })
}

pub(super) fn artifact(path: &str) -> Value {
    let mut uri = String::with_capacity(path.len());
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    json!({"uri": uri, "uriBaseId": "%SRCROOT%"})
}
