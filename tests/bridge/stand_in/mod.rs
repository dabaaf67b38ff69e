//! Stand-ins for GitHub and GitLab, written from GitHub's documentation and GitLab's source.
//!
//! Each serves one private repository, `team/app`, over real git, with one pull request from the
//! branch `change`. A request that breaks a documented rule is refused, and also fails the test.

mod forge;
mod github;
mod gitlab;

use std::{
    io::Write,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, Response, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};
pub use forge::{Comment, Fault, Forge};
use forge::{Reply, Request};
pub use gitlab::Trigger;
use serde_json::Value;
use tokio::{net::TcpListener, sync::oneshot, task::JoinHandle};

use crate::{
    harness::{Bridge, client},
    project::{Project, git},
    support::eventually,
};

pub const TOKEN: &str = "token-for-tests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GithubToken,
    GithubApp,
    Gitlab,
}

/// A stand-in, and a running bridge that is configured for it.
pub struct Scene {
    pub bridge: Bridge,
    pub url: String,
    forge: Arc<Mutex<Forge>>,
    server: JoinHandle<()>,
}

impl Scene {
    pub async fn new(kind: Kind, base: &[(&str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let host = match kind {
            Kind::GithubToken => "kind = 'github'\ntoken_file = 'token'",
            Kind::GithubApp => "kind = 'github'\napp = { id = 7, key_file = 'app.pem' }",
            Kind::Gitlab => "kind = 'gitlab'\ntoken_file = 'token'",
        };
        let mut bridge = Bridge::configure(&format!("url = '{url}'\n{host}"), TOKEN);
        let mut forge = Forge::new(kind, Project::committed(base));
        if kind == Kind::GithubApp {
            forge.app_key = github::make_key(&bridge.path("app.pem"));
        }
        bridge.start(&[]);
        let forge = Arc::new(Mutex::new(forge));
        let routes = Router::new().fallback(serve).with_state(Arc::clone(&forge));
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self {
            bridge,
            url,
            forge,
            server,
        }
    }

    pub fn forge(&self) -> MutexGuard<'_, Forge> {
        self.forge.lock().unwrap()
    }

    /// The headers and body with which the host announces the latest push.
    pub fn delivery(&self) -> (HeaderMap, String) {
        let forge = self.forge();
        with_header_map(match forge.kind {
            Kind::Gitlab => gitlab::delivery(&gitlab::push_event(&forge)),
            _ => github::delivery("pull_request", &github::push_event(&forge)),
        })
    }

    /// Sends an event that GitHub calls `name`, or one of GitLab's.
    pub async fn send_event(&self, name: &str, event: &Value) -> u16 {
        let kind = self.forge().kind;
        self.send(with_header_map(match kind {
            Kind::Gitlab => gitlab::delivery(event),
            _ => github::delivery(name, event),
        }))
        .await
    }

    /// Delivers GitLab's events, among them those that the bridge causes, until none is left.
    pub async fn settle(&self) {
        for _ in 0..50 {
            let Some(event) = self.forge().gitlab.events.pop_front() else {
                return;
            };
            let backlog = self.bridge.backlog();
            assert!(self.send_event("", &event).await < 300);
            eventually("the bridge has acted on the event", async || {
                self.bridge.backlog() <= backlog
            })
            .await;
        }
        panic!("the bridge and GitLab keep answering each other");
    }

    /// Announces the latest push, and holds its review up until the result is dropped.
    pub async fn start_review(&self) -> oneshot::Sender<()> {
        let (hold, release) = oneshot::channel();
        let fault = ("/info/refs".into(), Fault::Hold(release));
        self.forge().faults.push(fault);
        self.announce().await;
        self.fault_is_reached().await;
        hold
    }

    pub async fn fault_is_reached(&self) {
        eventually("the bridge reaches the fault", async || {
            self.forge().faults.is_empty()
        })
        .await;
    }

    pub async fn send(&self, (headers, body): (HeaderMap, String)) -> u16 {
        let request = client()
            .build()
            .unwrap()
            .post(self.bridge.hook_url())
            .headers(headers);
        request.body(body).send().await.unwrap().status().as_u16()
    }

    pub async fn announce(&self) {
        assert_eq!(self.send(self.delivery()).await, 202);
    }

    /// Pushes `files`, announces it, and waits for the job's end.
    pub async fn review(&self, files: &[(&str, &str)]) {
        self.forge().push(files);
        self.redeliver().await;
    }

    pub async fn redeliver(&self) {
        let finished = self.bridge.finished_jobs();
        self.announce().await;
        self.bridge.wait_for_jobs(finished + 1).await;
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        self.server.abort();
        if !std::thread::panicking() {
            assert_eq!(self.forge().violations, [""; 0]);
        }
    }
}

pub use github::sign;

fn with_header_map((headers, body): (Vec<(&str, String)>, String)) -> (HeaderMap, String) {
    let headers = headers.into_iter();
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    (headers.collect(), body)
}

async fn serve(
    State(forge): State<Arc<Mutex<Forge>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<Body> {
    let json = serde_json::from_slice(&body).unwrap_or(Value::Null);
    let request = Request {
        method,
        uri,
        headers,
        json,
    };
    let reply = forge
        .lock()
        .unwrap()
        .answer(&request, |forge| match forge.kind {
            _ if request.uri.path().starts_with("/team/app.git/") => {
                serve_git(forge, &request, &body)
            }
            Kind::Gitlab => gitlab::answer(forge, &request),
            _ => github::answer(forge, &request),
        });
    let Some(reply) = reply else {
        return std::future::pending().await;
    };
    if let Some(release) = reply.held_until {
        let _ = release.await;
    }
    let headers = reply.headers.into_iter();
    let response = headers.fold(Response::builder(), |it, (name, value)| {
        it.header(name, value)
    });
    response
        .status(reply.status)
        .body(reply.body.into())
        .unwrap()
}

/// Git's own server, run as a CGI program.
fn serve_git(forge: &mut Forge, request: &Request, body: &[u8]) -> Reply {
    let user = if forge.kind == Kind::Gitlab {
        "oauth2"
    } else {
        "x-access-token"
    };
    let expected = format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{}", forge.token()))
    );
    if request.header("authorization") != expected {
        return forge.violation(401, "git needs the token");
    }
    let mut server = git(forge.project.dir())
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", forge.project.dir())
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env(
            "PATH_INFO",
            request.uri.path().replace("/team/app.git", "/.git"),
        )
        .env("REQUEST_METHOD", request.method.as_str())
        .env("QUERY_STRING", request.uri.query().unwrap_or_default())
        .env("CONTENT_TYPE", request.header("content-type"))
        .env("HTTP_CONTENT_ENCODING", request.header("content-encoding"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    server.stdin.take().unwrap().write_all(body).unwrap();
    let output = server.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
    let head = str::from_utf8(&output[..end]).unwrap().lines();
    let headers = head
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.into(), value.into()));
    Reply {
        status: 200,
        headers: headers.collect(),
        body: output[end + 4..].to_vec(),
        held_until: None,
    }
}
