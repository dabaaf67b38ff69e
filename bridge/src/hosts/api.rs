//! Calls to a host's API, with its paging and rate limits obeyed.
//!
//! Every URL is the configured one plus a path of our own making. Redirects, proxies and the
//! addresses in `Link` headers are never followed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_common::{
    text::{error_chain, printable},
    tls::read_pem,
};
use reqwest::{Certificate, Client, Method, StatusCode, header::HeaderMap, redirect};
use rustls::pki_types::CertificateDer;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use super::{Remote, header};
use crate::error::Error;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_PAGES: usize = 1_000;
/// The longest that a worker sleeps for a rate limit. For a longer wait the job is requeued, so
/// that the worker is free for other hosts meanwhile.
const MAX_INLINE_WAIT: Duration = Duration::from_secs(90);
const MAX_INLINE_WAITS: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(2 * 60 * 60);
/// The wait when a host reports a rate limit without saying for how long. It doubles each time.
const FIRST_BACKOFF: Duration = Duration::from_secs(60);

pub struct Api {
    client: Client,
    web_url: String,
    api_url: String,
    ca_file: Option<PathBuf>,
    write_interval: Duration,
    /// Held during each request, since hosts ask for requests one at a time.
    limiter: Mutex<RateLimiter>,
}

struct RateLimiter {
    next_request: Instant,
    next_write: Instant,
    backoff: Duration,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Api {
    pub fn new(
        web_url: String,
        api_url: String,
        ca_file: Option<&Path>,
        write_interval: Duration,
    ) -> Result<Self, String> {
        let mut client = Client::builder()
            .user_agent(concat!("glovebox-bridge/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .timeout(REQUEST_TIMEOUT);
        if let Some(file) = ca_file {
            let roots = read_pem::<CertificateDer>(file).map_err(|cause| cause.to_string())?;
            let roots: Result<Vec<_>, _> =
                roots.iter().map(|der| Certificate::from_der(der)).collect();
            client = client.tls_certs_only(roots.map_err(|cause| error_chain(&cause))?);
        }
        let now = Instant::now();
        Ok(Self {
            client: client.build().map_err(|cause| error_chain(&cause))?,
            web_url,
            api_url,
            ca_file: ca_file.and_then(|file| file.canonicalize().ok()),
            write_interval,
            limiter: Mutex::new(RateLimiter {
                next_request: now,
                next_write: now,
                backoff: FIRST_BACKOFF,
            }),
        })
    }

    /// The API as the holder of `token`.
    pub fn with(self: &Arc<Self>, token: &str) -> Session {
        Session {
            api: Arc::clone(self),
            token: token.to_owned(),
        }
    }
}

pub struct Session {
    api: Arc<Api>,
    token: String,
}

impl Session {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.call(&Method::GET, path, None).await?.parse()
    }

    /// Every page of a list. `path` has a query, which sets the page's size.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let answer = self
                .call(&Method::GET, &format!("{path}&page={number}"), None)
                .await?;
            let page: Vec<T> = answer.parse()?;
            let was_empty = page.is_empty();
            items.extend(page);
            if !answer.has_next_page(items.len(), was_empty) {
                return Ok(items);
            }
        }
        Err(Error::Unexpected(format!(
            "{path} has more than {MAX_PAGES} pages"
        )))
    }

    /// Sends `body` without retrying after an error, because the host may have acted on it anyway.
    /// The whole job is retried instead, and first checks what is already posted.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, Error> {
        self.call(&method, path, Some(body)).await?.parse()
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<(), Error> {
        self.send::<IgnoredAny>(Method::POST, path, body)
            .await
            .map(drop)
    }

    pub async fn edit(&self, method: Method, path: &str, body: &Value) -> Result<(), Error> {
        self.send::<IgnoredAny>(method, path, body).await.map(drop)
    }

    /// Replaces the comment `existing`, or adds one, as GitHub and Gitea both do it.
    pub async fn write_issue_comment(
        &self,
        repository: &str,
        issue: u32,
        existing: Option<u64>,
        body: &str,
    ) -> Result<(), Error> {
        let (method, path) = match existing {
            Some(id) => (Method::PATCH, format!("{repository}/issues/comments/{id}")),
            None => (
                Method::POST,
                format!("{repository}/issues/{issue}/comments"),
            ),
        };
        self.edit(method, &path, &serde_json::json!({"body": body}))
            .await
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.call(&Method::DELETE, path, None).await.map(drop)
    }

    /// Where git finds `repository`, signing in as `user` with this session's token.
    pub fn remote(
        &self,
        user: &str,
        repository: &str,
        base_branch: &str,
        head_ref: String,
        head: &str,
    ) -> Remote {
        Remote {
            url: format!("{}/{repository}.git", self.api.web_url),
            authorization: format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{}", self.token))
            ),
            ca_file: self.api.ca_file.clone(),
            object_format: if head.len() == 64 { "sha256" } else { "sha1" },
            base_branch: base_branch.to_owned(),
            head_ref,
        }
    }

    async fn call(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let request = || format!("{method} {}", printable(path));
        let is_write = method != Method::GET;
        let mut limiter = self.api.limiter.lock().await;
        for _ in 0..=MAX_INLINE_WAITS {
            if limiter.remaining() > MAX_INLINE_WAIT {
                break;
            }
            tokio::time::sleep_until(limiter.next_request).await;
            if is_write {
                tokio::time::sleep_until(limiter.next_write).await;
            }
            let answer = self.exchange(method, path, body).await;
            if is_write {
                limiter.next_write = Instant::now() + self.api.write_interval;
            }
            let answer = answer.map_err(|cause| Error::Unreachable {
                request: request(),
                cause,
            })?;
            if limiter.must_retry(&answer) {
                tracing::info!(
                    seconds = limiter.remaining().as_secs(),
                    "the host asks for a pause"
                );
            } else if answer.status.is_success() {
                return Ok(answer);
            } else {
                let body = printable(&String::from_utf8_lossy(
                    &answer.body[..answer.body.len().min(500)],
                ));
                return Err(Error::Refused {
                    request: request(),
                    status: answer.status,
                    body,
                });
            }
        }
        Err(Error::RateLimited(limiter.remaining()))
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, String> {
        let url = format!("{}{path}", self.api.api_url);
        let mut request = self
            .api
            .client
            .request(method.clone(), url)
            .bearer_auth(&self.token);
        request = request.header("accept", "application/json");
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut response = request.send().await.map_err(|cause| error_chain(&cause))?;
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|cause| error_chain(&cause))?
        {
            if body.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(format!(
                    "the answer is larger than {MAX_ANSWER_BYTES} bytes"
                ));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Answer {
            status: response.status(),
            headers: response.headers().clone(),
            body,
        })
    }
}

impl RateLimiter {
    fn remaining(&self) -> Duration {
        self.next_request.saturating_duration_since(Instant::now())
    }

    /// Records any pause that `answer` asks for, and returns whether the request was refused for a
    /// rate limit.
    fn must_retry(&mut self, answer: &Answer) -> bool {
        let asked = answer.pause();
        let mentions_limit = || String::from_utf8_lossy(&answer.body).contains("rate limit");
        let is_rate_limited = answer.status == StatusCode::TOO_MANY_REQUESTS
            || (answer.status == StatusCode::FORBIDDEN && (asked.is_some() || mentions_limit()));
        let pause = asked
            .or(is_rate_limited.then_some(self.backoff))
            .unwrap_or_default();
        self.next_request = Instant::now() + pause.min(MAX_WAIT);
        self.backoff = if is_rate_limited {
            (self.backoff * 2).min(MAX_WAIT)
        } else {
            FIRST_BACKOFF
        };
        is_rate_limited
    }
}

impl Answer {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body)
            .map_err(|cause| Error::Unexpected(printable(&cause.to_string())))
    }

    fn number(&self, name: &str) -> Option<u64> {
        header(&self.headers, name)?.trim().parse().ok()
    }

    /// `Retry-After`, or else the time until a quota that is used up is renewed.
    fn pause(&self) -> Option<Duration> {
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let until_renewed = |prefix: &str| {
            self.number(&format!("{prefix}-remaining"))
                .filter(|left| *left == 0)?;
            Some(self.number(&format!("{prefix}-reset"))?.saturating_sub(now))
        };
        let seconds = self
            .number("retry-after")
            .or_else(|| until_renewed("x-ratelimit"))
            .or_else(|| until_renewed("ratelimit"));
        seconds.map(|seconds| Duration::from_secs(seconds.max(1)))
    }

    /// GitHub says so in `Link`, GitLab in `X-Next-Page`, and Gitea often only by a total.
    fn has_next_page(&self, seen: usize, was_empty: bool) -> bool {
        header(&self.headers, "link").is_some_and(|links| links.contains("rel=\"next\""))
            || self.number("x-next-page").is_some()
            || (!was_empty
                && self
                    .number("x-total-count")
                    .is_some_and(|total| total > seen as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Headers<'a> = &'a [(&'static str, u64)];

    /// Whether each answer in turn must be repeated, and after how many minutes, rounded up.
    fn waits_after<const N: usize>(answers: [(u16, Headers, &str); N]) -> [(bool, u64); N] {
        let now = Instant::now();
        let mut limiter = RateLimiter {
            next_request: now,
            next_write: now,
            backoff: FIRST_BACKOFF,
        };
        answers.map(|(status, headers, body)| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), (*value).into()))
                .collect();
            let answer = Answer {
                status: status.try_into().unwrap(),
                headers,
                body: body.into(),
            };
            (
                limiter.must_retry(&answer),
                limiter.remaining().as_secs().div_ceil(60),
            )
        })
    }

    #[test]
    fn each_way_of_asking_for_a_pause_is_obeyed() {
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 590;
        let used_up = [("x-ratelimit-remaining", 0), ("x-ratelimit-reset", reset)];
        let waits = waits_after([
            (403, &[], "You have exceeded a secondary rate limit"),
            (429, &[], ""),
            (403, &used_up, ""),
            (200, &used_up, ""),
            (
                429,
                &[
                    ("retry-after", 180),
                    ("ratelimit-remaining", 0),
                    ("ratelimit-reset", reset),
                ],
                "",
            ),
            (429, &[("retry-after", u64::MAX)], ""),
            (
                403,
                &[("x-ratelimit-remaining", 9), ("x-ratelimit-reset", reset)],
                "no access",
            ),
        ]);
        assert_eq!(
            waits,
            [
                (true, 1),
                (true, 2),
                (true, 10),
                (false, 10),
                (true, 3),
                (true, 120),
                (false, 0)
            ]
        );
    }
}
