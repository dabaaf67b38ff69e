//! Makes batches, and gathers what they give.

use glovebox_client::pb::{self, execute_batch_response::Event};
use tonic::Status;

use crate::executor::{Executor, patient};

#[derive(Debug, Default)]
pub struct Judged {
    pub cases: Vec<pb::CaseResult>,
    pub groups: Vec<pb::GroupResult>,
    pub total: pb::BatchResult,
}

impl Judged {
    pub fn add(&mut self, response: pb::ExecuteBatchResponse) {
        match response.event.unwrap() {
            Event::CaseResult(case) => self.cases.push(case),
            Event::GroupResult(group) => self.groups.push(group),
            Event::Result(total) => self.total = total,
            Event::Started(_) | Event::CompileOutput(_) => {}
        }
    }

    pub fn verdicts(&self) -> Vec<pb::Verdict> {
        self.cases.iter().map(pb::CaseResult::verdict).collect()
    }
}

pub fn case(stdin: &str, expected: &str) -> pb::Case {
    pb::Case {
        stdin: stdin.to_owned().into(),
        expected_stdout: Some(expected.to_owned().into()),
        ..Default::default()
    }
}

pub fn batch(program: pb::Program, cases: Vec<pb::Case>) -> pb::ExecuteBatchRequest {
    pb::ExecuteBatchRequest {
        program: Some(program),
        cases,
        limits: Some(patient()),
        checker_limits: Some(patient()),
        ..Default::default()
    }
}

pub async fn judge(
    executor: &Executor,
    request: pb::ExecuteBatchRequest,
) -> Result<Judged, Status> {
    let mut responses = executor
        .stub()
        .await
        .execute_batch(request)
        .await?
        .into_inner();
    let mut judged = Judged::default();
    while let Some(response) = responses.message().await? {
        judged.add(response);
    }
    Ok(judged)
}
