//! What a request's first audit record says: digests of what was sent, and never the thing itself.

use std::collections::BTreeMap;

use glovebox_common::pb::{self, execute_request::Placement};
use glovebox_runtime::{
    digest::{Digest, Hasher},
    server::Call,
};
use serde_json::{Value, json};
use tonic::Status;

use super::clearance::Cleared;
use crate::{
    language::Language,
    limits::Limits,
    witness::{self, Witness},
};

/// Made from the request as it came, before validation takes it apart.
#[derive(Default)]
pub struct Statement {
    details: Value,
    /// To be retained, each with the member that will name its file.
    sources: Vec<(&'static str, pb::Program)>,
}

impl Statement {
    pub fn of_execution(call: &Call, request: &pb::ExecuteRequest) -> Self {
        let Some(program) = request.program.as_ref().filter(|_| call.audit.is_on()) else {
            return Self::default();
        };
        let mut statement = Self::of_program(call, program, &request.labels);
        let details = &mut statement.details;
        details["stdin_sha256"] = digest(&request.stdin);
        details["network"] = text(&request.network);
        match &request.placement {
            Some(Placement::ReuseKey(key)) => details["reuse_key_sha256"] = digest(key.as_bytes()),
            Some(Placement::SessionId(id)) => details["session_id"] = text(id),
            None => {}
        }
        statement
    }

    pub fn of_batch(call: &Call, request: &pb::ExecuteBatchRequest) -> Self {
        let Some(program) = request.program.as_ref().filter(|_| call.audit.is_on()) else {
            return Self::default();
        };
        let mut cases = Hasher::default();
        for case in &request.cases {
            cases
                .bytes(&case.stdin)
                .words(&case.args)
                .number(case.expected_stdout.iter().len());
            case.expected_stdout
                .iter()
                .fold(&mut cases, Hasher::bytes)
                .files(&case.files);
        }
        let mut statement = Self::of_program(call, program, &request.labels);
        let details = &mut statement.details;
        details["cases"] = request.cases.len().into();
        details["cases_sha256"] = json!(cases.finish());
        details["reuse_key_sha256"] = digest(request.reuse_key.as_bytes());
        details["checker_sha256"] = json!(request.checker.as_ref().map(Digest::of_program));
        statement.retain(call, "checker_source_sha256", request.checker.as_ref());
        statement
    }

    pub fn of_session(request: &pb::CreateSessionRequest) -> Self {
        let details =
            json!({ "labels": labels(&request.labels), "network": text(&request.network) });
        Self {
            details,
            sources: Vec::new(),
        }
    }

    pub fn cleared_by(mut self, reviews: Cleared) -> Self {
        self.details["review_id"] = reviews.program.into();
        self.details["checker_review_id"] = reviews.checker.into();
        self
    }

    /// Adds what validation has settled. Sources are kept only now, so a refused one takes no disk.
    pub async fn complete(
        mut self,
        call: &Call,
        language: &Language,
        limits: &Limits,
    ) -> Result<Witness, Status> {
        for (member, program) in self.sources {
            self.details[member] = json!(call.audit.retain(&program).await?);
        }
        self.details["language"] = language.name.as_str().into();
        self.details["limits"] = witness::limits(limits);
        Ok(Witness::new(call, self.details))
    }

    fn of_program(
        call: &Call,
        program: &pb::Program,
        own_labels: &BTreeMap<String, String>,
    ) -> Self {
        let args =
            (!program.args.is_empty()).then(|| Hasher::default().words(&program.args).finish());
        let mut details = json!({
            "program_sha256": Digest::of_program(program),
            "code_sha256": digest(program.code.as_bytes()),
            "args_sha256": args,
        });
        call.concerns(details.clone());
        details["labels"] = labels(own_labels);
        let mut statement = Self {
            details,
            sources: Vec::new(),
        };
        statement.retain(call, "source_sha256", Some(program));
        statement
    }

    fn retain(&mut self, call: &Call, member: &'static str, program: Option<&pb::Program>) {
        let kept = program.filter(|_| call.audit.retains_source());
        self.sources
            .extend(kept.map(|program| (member, program.clone())));
    }
}

// An empty field has no member in the record.

fn digest(bytes: &[u8]) -> Value {
    json!((!bytes.is_empty()).then(|| Digest::of(bytes)))
}

fn text(text: &str) -> Value {
    json!((!text.is_empty()).then_some(text))
}

fn labels(labels: &BTreeMap<String, String>) -> Value {
    json!((!labels.is_empty()).then_some(labels))
}
