//! The calls that create, describe, extend and delete sessions.

use futures_util::{StreamExt, stream};
use glovebox_common::pb;
use serde_json::json;
use tonic::{Request, Response};

use super::{Handlers, Reply, Responses};
use crate::{
    sandbox::Isolation,
    service::{
        audit::{RequestDetails, microseconds},
        clearance::refuse_sessions,
        convert_session,
        on_demand::ensure_image,
    },
    session::{EndReason, Session},
};

impl Handlers {
    pub(super) async fn open_session(
        &self,
        request: Request<pb::CreateSessionRequest>,
    ) -> Reply<pb::CreateSessionResponse> {
        let validator = self.validator(&request)?;
        refuse_sessions(&validator.call)?;
        let details = RequestDetails::of_session(request.get_ref());
        let (spec, snapshot) = validator.session(request.into_inner())?;
        self.check_ready(&validator.call)?;
        ensure_image(&self.executor, &spec.language).await?;
        let mut recorder = details
            .into_recorder(&validator.call, &spec.language, &spec.limits)
            .await?;
        recorder.note("live", spec.live.then_some(true));
        recorder.note("snapshot_id", snapshot.as_ref().map(|it| it.id.as_str()));
        let creation = async {
            let (executor, mut recorder) = (&self.executor, recorder);
            let new = executor
                .sessions
                .create(&*executor.containers, spec, snapshot.as_deref())
                .await?;
            recorder
                .begin(&new.session.id, new.image_id(), Isolation::Container)
                .await?;
            let end = new.session.wait_for_end();
            let record_end = async { recorder.finish_session(end.await) };
            executor.engine.tasks().spawn(record_end);
            Ok(new.open())
        };
        let session = self.stop_conditions(None, None).enforce(creation).await?;
        let session = self.describe(&session);
        Ok(Response::new(pb::CreateSessionResponse {
            session_id: session.session_id.clone(),
            executor_address: session.executor_address.clone(),
            expire_time: session.expire_time,
            session: Some(session),
        }))
    }

    pub(super) async fn describe_session(
        &self,
        request: Request<pb::GetSessionRequest>,
    ) -> Reply<pb::GetSessionResponse> {
        let validator = self.validator(&request)?;
        let session = validator.own_session(&request.get_ref().session_id)?;
        let call = self.begin(&validator, Some(&session), json!({})).await?;
        let session = Some(self.describe(&session));
        call.answer(pb::GetSessionResponse { session })
    }

    pub(super) async fn describe_sessions(
        &self,
        request: Request<pb::ListSessionsRequest>,
    ) -> Reply<Responses<pb::ListSessionsResponse>> {
        let validator = self.validator(&request)?;
        let call = self.begin(&validator, None, json!({})).await?;
        let sessions = self.executor.sessions.list(&validator.call.caller);
        let respond = |session: &_| pb::ListSessionsResponse {
            session: Some(self.describe(session)),
        };
        let responses: Vec<_> = sessions.iter().map(|it| respond(it)).collect();
        call.answer(stream::iter(responses).map(Ok).boxed())
    }

    pub(super) async fn renew_session(
        &self,
        request: Request<pb::ExtendSessionRequest>,
    ) -> Reply<pb::ExtendSessionResponse> {
        let (validator, session) = self.session_for(&request, &request.get_ref().session_id)?;
        let _in_use = session.enter();
        let timeout = validator.idle_timeout(request.get_ref().idle_timeout)?;
        let details = json!({ "idle_timeout_us": timeout.map(microseconds) });
        let call = self.begin(&validator, Some(&session), details).await?;
        session.extend(timeout);
        let session = Some(self.describe(&session));
        call.answer(pb::ExtendSessionResponse { session })
    }

    pub(super) async fn end_session(
        &self,
        request: Request<pb::DeleteSessionRequest>,
    ) -> Reply<pb::DeleteSessionResponse> {
        let session = self
            .validator(&request)?
            .own_session(&request.get_ref().session_id)?;
        self.executor.sessions.delete(&session, EndReason::Deleted);
        Ok(Response::new(pb::DeleteSessionResponse {}))
    }

    fn describe(&self, session: &Session) -> pb::Session {
        convert_session::session(session, self.executor_address())
    }
}
