//! Calls to the reviewer.

use glovebox_client::{Channel, pb};
use tonic::Status;

use crate::executor::file;

/// A made-up key, in two halves so that no scanner takes it for one here.
pub const FLAWED: &str = concat!("key = 'AKIA", "Q3RT7ZK2MW5XB4NV'");

pub async fn review(
    channel: &Channel,
    request: pb::ReviewRequest,
) -> Result<pb::ReviewResponse, Status> {
    Ok(glovebox_client::reviewer(channel.clone())
        .review(request)
        .await?
        .into_inner())
}

pub async fn review_program(
    channel: &Channel,
    program: &pb::Program,
) -> Result<pb::ReviewResponse, Status> {
    review(
        channel,
        pb::ReviewRequest {
            program: Some(program.clone()),
            ..Default::default()
        },
    )
    .await
}

pub fn one_file(content: &str) -> pb::ReviewRequest {
    pb::ReviewRequest {
        files: vec![file("a.py", content)],
        ..Default::default()
    }
}

/// The cheapest call that a policy governs.
pub async fn list_rules(channel: &Channel) -> Result<(), Status> {
    let mut reviewer = glovebox_client::reviewer(channel.clone());
    reviewer.list_rules(pb::ListRulesRequest {}).await.map(drop)
}

/// A review whose request stays open until it is finished.
pub struct OpenReview {
    parts: tokio::sync::mpsc::Sender<pb::ReviewStreamRequest>,
    responses: tonic::Streaming<pb::ReviewStreamResponse>,
}

impl OpenReview {
    pub async fn start(channel: &Channel) -> Result<Self, Status> {
        let (parts, requests) = tokio::sync::mpsc::channel(2);
        let requests = tokio_stream::wrappers::ReceiverStream::new(requests);
        let responses = glovebox_client::reviewer(channel.clone())
            .review_stream(requests)
            .await?;
        Ok(Self {
            parts,
            responses: responses.into_inner(),
        })
    }

    /// If the server has already ended the call, `finish` tells why.
    pub async fn send(&self, part: pb::ReviewRequest) {
        let _ = self
            .parts
            .send(pb::ReviewStreamRequest { part: Some(part) })
            .await;
    }

    /// Sends `parts`, and gives the last response.
    pub async fn finish(
        mut self,
        parts: Vec<pb::ReviewRequest>,
    ) -> Result<pb::ReviewResponse, Status> {
        for part in parts {
            self.send(part).await;
        }
        drop(self.parts);
        let mut last = None;
        while let Some(response) = self.responses.message().await? {
            last = response.part;
        }
        Ok(last.unwrap())
    }
}
