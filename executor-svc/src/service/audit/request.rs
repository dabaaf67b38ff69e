//! What a request's first audit record says: digests of what was sent, and never its content.

use std::collections::BTreeMap;

use glovebox_common::pb::{self, execute_request::Placement};
use glovebox_runtime::{
    digest::{Digest, Hasher},
    server::Call,
};
use serde_json::{Value, json};
use tonic::Status;

use super::recorder::{AuditRecorder, microseconds};
use crate::{language::Language, limits::Limits, service::clearance::Cleared};

/// Made from the request as it came, before validation takes it apart.
#[derive(Default)]
pub struct RequestDetails {
    members: Value,
    /// Programs whose source is to be retained, each with the record's member that will name its file.
    sources: Vec<(&'static str, pb::Program)>,
}

impl RequestDetails {
    pub fn of_execution(call: &Call, request: &pb::ExecuteRequest) -> Self {
        let Some(program) = request.program.as_ref().filter(|_| call.audit.is_on()) else {
            return Self::default();
        };
        let mut details = Self::of_program(call, program, &request.labels);
        let members = &mut details.members;
        members["stdin_sha256"] = digest(&request.stdin);
        members["network"] = text(&request.network);
        members["working_directory_sha256"] = digest(request.working_directory.as_bytes());
        members["test_framework"] = text(&request.test_framework);
        let run_files = Some(&request.run_files).filter(|files| !files.is_empty());
        members["run_files_sha256"] =
            json!(run_files.map(|it| Hasher::default().files(it).finish()));
        match &request.placement {
            Some(Placement::ReuseKey(key)) => members["reuse_key_sha256"] = digest(key.as_bytes()),
            Some(Placement::SessionId(id)) => members["session_id"] = text(id),
            None => {}
        }
        details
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
            add_test_data(&mut cases, case);
        }
        let mut details = Self::of_program(call, program, &request.labels);
        let members = &mut details.members;
        members["cases"] = request.cases.len().into();
        members["cases_sha256"] = json!(cases.finish());
        members["reuse_key_sha256"] = digest(request.reuse_key.as_bytes());
        for (program, digest, source) in [
            (&request.checker, "checker_sha256", "checker_source_sha256"),
            (
                &request.interactor,
                "interactor_sha256",
                "interactor_source_sha256",
            ),
            (&request.grader, "grader_sha256", "grader_source_sha256"),
        ] {
            details.members[digest] = json!(program.as_ref().map(Digest::of_program));
            details.retain(call, source, program.as_ref());
        }
        details
    }

    pub fn of_session(request: &pb::CreateSessionRequest) -> Self {
        let members =
            json!({ "labels": labels(&request.labels), "network": text(&request.network) });
        Self {
            members,
            sources: Vec::new(),
        }
    }

    pub fn cleared_by(mut self, reviews: Cleared) -> Self {
        self.members["review_id"] = reviews.program.into();
        self.members["checker_review_id"] = reviews.checker.into();
        self.members["interactor_review_id"] = reviews.interactor.into();
        self.members["grader_review_id"] = reviews.grader.into();
        self
    }

    /// Adds the language and limits that validation has chosen. Sources are written to disk only here,
    /// so that a refused request takes no space.
    pub async fn into_recorder(
        mut self,
        call: &Call,
        language: &Language,
        limits: &Limits,
    ) -> Result<AuditRecorder, Status> {
        for (member, program) in self.sources {
            self.members[member] = json!(call.audit.retain(&program).await?);
        }
        self.members["language"] = language.name.as_str().into();
        self.members["limits"] = describe_limits(limits);
        Ok(AuditRecorder::new(call, self.members))
    }

    fn of_program(
        call: &Call,
        program: &pb::Program,
        own_labels: &BTreeMap<String, String>,
    ) -> Self {
        let args =
            (!program.args.is_empty()).then(|| Hasher::default().words(&program.args).finish());
        let mut members = json!({
            "program_sha256": Digest::of_program(program),
            "code_sha256": digest(program.code.as_bytes()),
            "args_sha256": args,
        });
        call.concerns(members.clone());
        members["labels"] = labels(own_labels);
        let mut details = Self {
            members,
            sources: Vec::new(),
        };
        details.retain(call, "source_sha256", Some(program));
        details
    }

    fn retain(&mut self, call: &Call, member: &'static str, program: Option<&pb::Program>) {
        let kept = program.filter(|_| call.audit.retains_source());
        self.sources
            .extend(kept.map(|program| (member, program.clone())));
    }
}

/// For a call on a session's files. Their names may be as private as their content.
pub fn of_paths<'a>(paths: impl IntoIterator<Item = &'a String>) -> Value {
    let paths: Vec<String> = paths.into_iter().cloned().collect();
    json!({ "paths": paths.len(), "paths_sha256": Hasher::default().words(&paths).finish() })
}

/// A case that has none of these keeps the digest that earlier releases gave it. The mark is too large
/// to be the length with which a next case begins.
fn add_test_data(cases: &mut Hasher, case: &pb::Case) {
    let named = [&case.stdin_data, &case.expected_stdout_data];
    if named == [&None, &None] && case.data_files.is_empty() && case.checker_args.is_empty() {
        return;
    }
    fn sha256(data: &Option<pb::TestData>) -> &str {
        data.as_ref().map_or("", |data| &data.sha256)
    }
    cases.number(usize::MAX).words(&case.checker_args);
    cases
        .bytes(sha256(named[0]))
        .bytes(sha256(named[1]))
        .number(case.data_files.len());
    for file in &case.data_files {
        cases
            .bytes(&file.path)
            .bytes(sha256(&file.data))
            .number(file.executable.into());
    }
}

// An empty field has no member in the record.

fn digest(bytes: &[u8]) -> Value {
    json!((!bytes.is_empty()).then(|| Digest::of(bytes)))
}

fn text(text: &str) -> Value {
    json!((!text.is_empty()).then_some(text))
}

pub fn labels(labels: &BTreeMap<String, String>) -> Value {
    json!((!labels.is_empty()).then_some(labels))
}

fn describe_limits(limits: &Limits) -> Value {
    json!({
        "wall_time_us": microseconds(limits.wall_time),
        "cpu_time_us": microseconds(limits.cpu_time),
        "memory_bytes": limits.memory_bytes,
        "processes": limits.processes,
        "disk_bytes": limits.disk_bytes,
        "output_bytes": limits.output_bytes,
        "cpu_millicores": limits.cpu_millicores,
        "stack_bytes": limits.stack_bytes,
    })
}
