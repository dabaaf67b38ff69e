//! Escapes untrusted text for HTML.

use crate::escape::visible;

/// Untrusted text as the content of an element, or the value of an attribute in double quotes.
pub(super) fn text(untrusted: &str) -> String {
    visible(untrusted)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
