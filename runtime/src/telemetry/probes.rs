//! The plain HTTP port for Prometheus and for an orchestrator, neither of which has a certificate.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use hyper::{Method, Request, Response, StatusCode, body::Incoming, header, server::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};

use super::{
    metrics,
    readiness::{is_alive, is_ready},
    thread::runtime,
};
use crate::config::ConfigError;

const MAX_CONNECTIONS: usize = 64;
/// A connection carries one request, and this is all the time that it gets.
const CONNECTION_TIME: Duration = Duration::from_secs(5);
const MAX_HEAD_BYTES: usize = 16 << 10;
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn start(address: SocketAddr) -> Result<(), ConfigError> {
    let runtime = runtime()?;
    let _inside = runtime.enter();
    let fail = |cause| {
        ConfigError::new(
            "telemetry.listen",
            format!("cannot listen on {address}: {cause}"),
        )
    };
    let listener = std::net::TcpListener::bind(address).map_err(fail)?;
    listener.set_nonblocking(true).map_err(fail)?;
    let listener = TcpListener::from_std(listener).map_err(fail)?;
    let address = listener.local_addr().map_err(fail)?;
    tracing::info!(%address, "serving metrics and probes");
    runtime.spawn(accept(listener));
    Ok(())
}

async fn accept(listener: TcpListener) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely; retrying at once would spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        tokio::spawn(async move {
            let connection = http1::Builder::new()
                .keep_alive(false)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(socket), hyper::service::service_fn(answer));
            // A peer that is slow or goes away needs no answer and no log line.
            let _ = timeout(CONNECTION_TIME, connection).await;
            drop(permit);
        });
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let probe = |good, failure| match good {
        true => text(StatusCode::OK, "ok"),
        false => text(StatusCode::SERVICE_UNAVAILABLE, failure),
    };
    Ok(match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            text(StatusCode::METHOD_NOT_ALLOWED, "use GET")
        }
        "/livez" => probe(is_alive().await, "stuck"),
        "/readyz" => probe(is_ready(), "not ready"),
        "/metrics" => match metrics::render() {
            Ok(page) => respond(StatusCode::OK, OPENMETRICS, page),
            Err(_) => text(
                StatusCode::INTERNAL_SERVER_ERROR,
                "cannot encode the metrics",
            ),
        },
        _ => text(StatusCode::NOT_FOUND, "try /metrics, /livez or /readyz"),
    })
}

fn text(status: StatusCode, line: &str) -> Response<String> {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

fn respond(status: StatusCode, media_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static(media_type),
    );
    response
}
