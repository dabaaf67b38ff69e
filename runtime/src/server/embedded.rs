//! A service inside its user's process, reached through memory and not through a socket.

use std::convert::Infallible;

use glovebox_common::identity::Caller;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{
    body::Body,
    codegen::http::{Request, Uri},
    service::Routes,
    transport::{Channel, Endpoint, Server},
};
use tower::ServiceBuilder;

use super::{Call, edge::explain_oversized};
use crate::{
    audit::Audit,
    policy::{self, Grant},
};

const PIPE_BYTES: usize = 256 << 10;

/// Serves `routes` to [`Caller::local`] until the channel and its clones are dropped.
pub fn embed(routes: Routes) -> Channel {
    let (connections, incoming) = mpsc::unbounded_channel();
    let as_local = ServiceBuilder::new()
        .map_request(|mut request: Request<Body>| {
            let rpc = policy::rpc_name(request.uri().path());
            let call = Call::new(
                Caller::local(),
                Grant::unrestricted(),
                Audit::default(),
                rpc,
            );
            request.extensions_mut().insert(Caller::local());
            request.extensions_mut().insert(call);
            request
        })
        .map_response(explain_oversized);
    let router = Server::builder().layer(as_local).add_routes(routes);
    tokio::spawn(router.serve_with_incoming(UnboundedReceiverStream::new(incoming)));

    let connector = tower::service_fn(move |_: Uri| {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let sent = connections.send(Ok::<_, Infallible>(theirs));
        let pipe = sent.map(|()| TokioIo::new(ours));
        std::future::ready(pipe.map_err(|_| std::io::Error::other("the embedded service stopped")))
    });
    Endpoint::from_static("http://embedded").connect_with_connector_lazy(connector)
}
