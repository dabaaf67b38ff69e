//! Which web pages may call the service.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, header::ORIGIN};
use glovebox_common::text::quote;
use glovebox_runtime::config::ConfigError;
use reqwest::Url;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

const ANY: &str = "*";

#[derive(Clone)]
pub struct Origins(Vec<String>);

impl Origins {
    pub fn new(listed: &[String]) -> Result<Self, ConfigError> {
        let as_browsers_send = |text: &String| match Url::parse(text) {
            _ if text == ANY => Ok(text.clone()),
            Ok(url) if url.path() == "/" && url.origin().is_tuple() => {
                Ok(url.origin().ascii_serialization())
            }
            _ => {
                let cause = format!(
                    "{} is not an origin such as https://ide.example.com",
                    quote(text)
                );
                Err(ConfigError::new("server.cors_origins", cause))
            }
        };
        listed
            .iter()
            .map(as_browsers_send)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// CORS only hides the answer from a page, and does not cover a WebSocket. So a request from
    /// another page is refused outright.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), String> {
        match headers.get(ORIGIN) {
            Some(origin) if !self.allows(origin) => Err(format!(
                "the origin {} is not in server.cors_origins",
                quote(&String::from_utf8_lossy(origin.as_bytes()))
            )),
            _ => Ok(()),
        }
    }

    pub fn layer(&self) -> CorsLayer {
        let origins = self.clone();
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| {
                origins.allows(origin)
            }))
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .allow_private_network(true)
            .max_age(Duration::from_secs(600))
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        self.0.iter().any(|own| own == ANY || origin == own)
    }
}
