//! Values in a request's query string.

use axum::http::{HeaderMap, Uri};

/// The value of the parameter `name`, in any letter case, unless it is empty.
pub fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    let (_, value) =
        pairs.find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())?;
    Some(value.into_owned())
}

/// Judge0 takes several values in either place.
pub fn header_or_query(headers: &HeaderMap, uri: &Uri, name: &str) -> Option<String> {
    let header = headers.get(name).filter(|value| !value.is_empty());
    let header = header.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    header.or_else(|| parameter(uri, name))
}
