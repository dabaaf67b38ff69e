//! The calls on snapshots.

use futures_util::{StreamExt, stream};
use glovebox_common::pb;
use serde_json::json;
use tonic::Request;

use super::{Handlers, Reply, Responses};
use crate::service::{audit, convert_session, validate};

impl Handlers {
    pub(super) async fn save_snapshot(
        &self,
        request: Request<pb::CreateSnapshotRequest>,
    ) -> Reply<pb::CreateSnapshotResponse> {
        let (validator, session) = self.session_for(&request, &request.get_ref().session_id)?;
        let pb::CreateSnapshotRequest {
            lifetime, labels, ..
        } = request.into_inner();
        let lifetime = validator.snapshot_lifetime(lifetime)?;
        validate::labels(&labels)?;
        let mut lease = session.lease().await?;
        let details = json!({ "labels": audit::labels(&labels), "lifetime_us": audit::microseconds(lifetime) });
        let call = self.begin(&validator, Some(&session), details).await?;
        let id = call.id.clone();
        call.act(async {
            let snapshot = self
                .executor
                .snapshots
                .save(id, &mut lease, lifetime, labels)
                .await?;
            lease.release();
            let snapshot = Some(convert_session::snapshot(
                &snapshot,
                self.executor_address(),
            ));
            Ok(pb::CreateSnapshotResponse { snapshot })
        })
        .await
    }

    pub(super) async fn describe_snapshots(
        &self,
        request: Request<pb::ListSnapshotsRequest>,
    ) -> Reply<Responses<pb::ListSnapshotsResponse>> {
        let validator = self.validator(&request)?;
        let call = self.begin(&validator, None, json!({})).await?;
        let snapshots = self.executor.snapshots.list(&validator.call.caller);
        let described = snapshots
            .iter()
            .map(|it| convert_session::snapshot(it, self.executor_address()));
        let responses: Vec<_> = described
            .map(|it| pb::ListSnapshotsResponse { snapshot: Some(it) })
            .collect();
        call.answer(stream::iter(responses).map(Ok).boxed())
    }

    pub(super) async fn remove_snapshot(
        &self,
        request: Request<pb::DeleteSnapshotRequest>,
    ) -> Reply<pb::DeleteSnapshotResponse> {
        let validator = self.validator(&request)?;
        let snapshot = validator.find_snapshot(&request.get_ref().snapshot_id)?;
        let call = self
            .begin(&validator, None, json!({ "snapshot_id": snapshot.id }))
            .await?;
        self.executor.snapshots.delete(&snapshot);
        call.answer(pb::DeleteSnapshotResponse {})
    }
}
