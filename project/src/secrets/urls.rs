//! Passwords in URLs.

use super::plausible;
use super::rules::URL_CREDENTIALS;
use super::runs::run_length;
use super::secret::Secret;
use crate::rating::{Confidence, Severity};

/// The password in the URL whose authority starts at `start`.
pub(super) fn at(text: &str, start: usize) -> Option<Secret> {
    let length = run_length(&text.as_bytes()[start..], 512, |byte| {
        byte.is_ascii_graphic() && !b"/\"'`\\".contains(&byte)
    });
    let (credentials, host) = text[start..start + length].rsplit_once('@')?;
    let (user, password) = credentials.split_once(':')?;
    let host = host.split([':', '?', '#', ')', '>', ',']).next()?;
    if password.len() < 4
        || host.is_empty()
        || password.eq_ignore_ascii_case(user)
        // A port and a query with an address in it, or a pattern for URLs.
        || user.contains(['?', '[', '('])
        || password.starts_with(|c: char| c.is_ascii_digit()) && password.contains(['?', ','])
        || plausible::is_placeholder_password(password)
    {
        return None;
    }
    let is_random = plausible::is_random(password);
    if !is_random && is_placeholder_host(host) {
        return None;
    }
    let value = start + user.len() + 1..start + credentials.len();
    let mut alert = URL_CREDENTIALS.alert(value.clone(), "This URL contains a password.");
    // A host without a dot is a service beside the program, as in a Compose file.
    let is_weak = password.bytes().all(|byte| byte.is_ascii_alphabetic())
        || password.contains("1234")
        || !host.contains('.');
    if !is_random && is_weak {
        (alert.severity, alert.confidence) = (Severity::Medium, Confidence::Low);
    }
    Some(Secret::new(alert, value))
}

/// Whether the host is local, reserved for documents, or a bare word such as `host`.
fn is_placeholder_host(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    matches!(host.as_str(), "localhost" | "127.0.0.1" | "[")
        || ["host", "server", "proxy"]
            .iter()
            .any(|word| host.contains(word) && !host.contains('.'))
        || host.split('.').any(|label| label == "example")
}
