//! Judge0's callbacks, to receivers that the test starts.

use axum::{Router, body::Bytes, http::Method, response::Redirect};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use crate::{
    harness::*,
    support::{HANG_TIMEOUT, eventually},
};

struct Receiver {
    address: String,
    requests: mpsc::UnboundedReceiver<(Method, Value)>,
}

impl Receiver {
    /// It answers every request with a redirect to `onward`. Its first `dropped` connections get no answer.
    async fn start(onward: &str, dropped: u32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let ((sender, requests), redirect) =
            (mpsc::unbounded_channel(), Redirect::temporary(onward));
        let routes = Router::new().fallback(async move |method: Method, body: Bytes| {
            sender
                .send((method, serde_json::from_slice(&body).unwrap()))
                .unwrap();
            redirect
        });
        tokio::spawn(async move {
            for _ in 0..dropped {
                listener.accept().await.unwrap();
            }
            axum::serve(listener, routes).await
        });
        Self { address, requests }
    }
}

#[tokio::test]
async fn a_callback_is_retried_and_reaches_only_a_listed_host() {
    let mut unlisted = Receiver::start("/", 0).await;
    let mut listed = Receiver::start(&format!("http://{}/", unlisted.address), 2).await;
    let services = Services::start(&format!("judge0.callback_hosts = [{:?}]", listed.address));
    let calling = |url: String| {
        and(
            submission(BASH, "echo done"),
            json!({ "callback_url": url }),
        )
    };

    let (allowed, other) = (&listed.address, &unlisted.address);
    for url in [
        format!("http://{other}/"),
        format!("http://{allowed}@{other}/"),
        format!("http://{other}\\@{allowed}/"),
        format!("ftp://{allowed}/"),
    ] {
        let errors = services
            .caller
            .post("/submissions", &calling(url))
            .await
            .with(422);
        assert!(errors["callback_url"].is_array());
    }

    let request = calling(format!("http://{allowed}/hook?key=hush"));
    let token = services.caller.submit(request).await;
    let received = timeout(HANG_TIMEOUT, listed.requests.recv()).await;
    let (method, body) = received.unwrap().unwrap();
    assert_eq!(method, Method::PUT);
    assert_holds(
        &body,
        json!({ "token": token, "stdout": base64("done\n"), "status": { "id": 3 } }),
    );

    let log = || services.http.installation.log();
    eventually("the redirect is logged as a failure", async || {
        log().contains("307")
    })
    .await;
    assert!(unlisted.requests.try_recv().is_err());
    assert!(!log().contains("hush"));
}
