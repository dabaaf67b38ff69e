//! `ForwardPort`.

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use glovebox_common::pb;
use serde_json::json;
use tonic::{Request, Response, Streaming};

use super::{Handlers, Reply, Responses};
use crate::{
    job::{self, Client, Event, Input},
    sandbox::Isolation,
    service::{
        audit::AuditRecorder,
        clearance::refuse_sessions,
        stream::{self, deadline_of},
        validate,
    },
    session::SessionError,
};

impl Handlers {
    pub(super) async fn connect(
        &self,
        request: Request<Streaming<pb::ForwardPortRequest>>,
    ) -> Reply<Responses<pb::ForwardPortResponse>> {
        let (validator, deadline) = (self.validator(&request)?, deadline_of(&request));
        refuse_sessions(&validator.call)?;
        let mut messages = request.into_inner();
        let (session_id, port) =
            validate::port_start(self.stall_budget().wait(messages.message()).await??)?;
        let session = validator.find_session(&session_id)?;
        session.live()?;
        let mut lease = session.lease().await?;
        let recorder = AuditRecorder::new(
            &validator.call,
            json!({ "session_id": session.id, "port": port }),
        );
        let events = stream::spawn(
            self.open_ended(deadline, &session),
            recorder,
            move |_, client| {
                async move {
                    client.wait_without_limit();
                    client
                        .record(session.image_id(), Isolation::Container)
                        .await?;
                    let connected = job::connect(lease.sandbox(), port).await?;
                    connected.map_err(|cause| {
                        client
                            .abort_reason
                            .set(SessionError::PortClosed(port, cause))
                    })?;
                    client
                        .begin(session.image_id(), Isolation::Container)
                        .await?;
                    let input = Input::unbuffered(
                        Bytes::new(),
                        client.watch(validate::port_data(messages)),
                        None,
                    );
                    job::relay(lease.sandbox(), input, client)
                        .await
                        .map(|()| None)
                }
                .boxed()
            },
        );
        let respond = |event| match event {
            Event::Stdout(data) => pb::ForwardPortResponse { data },
            _ => pb::ForwardPortResponse::default(),
        };
        Ok(Response::new(events.map_ok(respond).boxed()))
    }
}
