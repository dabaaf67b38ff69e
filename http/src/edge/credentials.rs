//! Finds a request's token, in its path or where its client usually sends one.

use axum::http::{HeaderName, Uri, header::AUTHORIZATION, request::Parts};
use percent_encoding::percent_decode_str;

use crate::query::header_or_query;

/// Judge0's own header, and those of the services that resell it.
const JUDGE0_HEADERS: [&str; 2] = ["X-Auth-Token", "X-RapidAPI-Key"];

/// A request's path, without its `/t/TOKEN` and without empty segments. Clients differ in whether a
/// base URL ends in a slash, and in whether they add one.
pub struct Target {
    pub path: String,
    token: Option<Vec<u8>>,
}

impl Target {
    pub fn of(uri: &Uri) -> Self {
        let segments: Vec<_> = uri
            .path()
            .split('/')
            .filter(|name| !name.is_empty())
            .collect();
        let (token, rest) = match segments.as_slice() {
            ["t", token, rest @ ..] => (Some(percent_decode_str(token).collect()), rest),
            all => (None, all),
        };
        Self {
            path: format!("/{}", rest.join("/")),
            token,
        }
    }

    /// This path, with the query of `original`.
    pub fn uri(&self, original: &Uri) -> Uri {
        let query = original.query().unwrap_or_default();
        format!("{}?{query}", self.path).parse().unwrap_or_default()
    }
}

/// The path's token comes first, so a client may go on sending its old service's key in a header.
pub fn token(head: &Parts, target: &Target, own_header: Option<&HeaderName>) -> Option<Vec<u8>> {
    let names = own_header
        .map(HeaderName::as_str)
        .into_iter()
        .chain(JUDGE0_HEADERS);
    let named = || {
        names
            .into_iter()
            .find_map(|name| header_or_query(&head.headers, &head.uri, name))
    };
    let authorization = || {
        let value = head.headers.get(AUTHORIZATION)?.as_bytes();
        let bearer = value
            .split_at_checked(7)
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        Some(bearer.map_or(value, |(_, token)| token).to_vec()).filter(|token| !token.is_empty())
    };
    target
        .token
        .clone()
        .or_else(|| named().map(String::into_bytes))
        .or_else(authorization)
}
