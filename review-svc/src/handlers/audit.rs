//! A review's audit record: digests of the request, and counts from the response.

use std::collections::BTreeMap;
use std::time::Duration;

use glovebox_common::pb;
use glovebox_runtime::audit::Kind;
use glovebox_runtime::digest::{Digest, Hasher};
use glovebox_runtime::server::Call;
use prost::Message;
use serde_json::json;
use tonic::Status;

/// The parts of one request, digested as they go by.
#[derive(Default)]
pub struct Inputs {
    files: Option<Hasher>,
    baseline: Option<Hasher>,
    rules: Option<Hasher>,
    excerpts: Option<Hasher>,
    entries: Option<Hasher>,
    config: Option<Digest>,
    program: Option<pb::Program>,
    labels: BTreeMap<String, String>,
}

impl Inputs {
    pub fn add(&mut self, part: &pb::ReviewRequest) {
        let earlier = part
            .baseline
            .as_ref()
            .map_or(&[][..], |baseline| &baseline.files);
        let lists = [
            (&mut self.files, &*part.files),
            (&mut self.baseline, earlier),
            (&mut self.rules, &part.rules),
        ];
        for (hasher, files) in lists {
            for file in files {
                hasher.get_or_insert_default().file(file);
            }
        }
        for excerpt in &part.excerpts {
            self.excerpts
                .get_or_insert_default()
                .bytes(excerpt.encode_to_vec());
        }
        for entry in &part.baseline_entries {
            self.entries
                .get_or_insert_default()
                .bytes(entry.encode_to_vec());
        }
        if !part.config.is_empty() {
            self.config = Some(Digest::of(part.config.as_bytes()));
        }
        self.program = self.program.take().or_else(|| part.program.clone());
        self.labels.extend(part.labels.clone());
    }

    /// Returns once the record is on disk. No result or clearance may leave before that.
    pub async fn record(
        self,
        call: &Call,
        response: &pb::ReviewResponse,
        took: Duration,
    ) -> Result<(), Status> {
        let summary = response.summary.clone().unwrap_or_default();
        let source = match &self.program {
            Some(program) => call.audit.retain(program).await?,
            None => None,
        };
        let details = json!({
            "labels": Some(self.labels).filter(|labels| !labels.is_empty()),
            "files_sha256": self.files.as_ref().map(Hasher::finish),
            "baseline_sha256": self.baseline.as_ref().map(Hasher::finish),
            "rules_sha256": self.rules.as_ref().map(Hasher::finish),
            "excerpts_sha256": self.excerpts.as_ref().map(Hasher::finish),
            "baseline_entries_sha256": self.entries.as_ref().map(Hasher::finish),
            "config_sha256": self.config,
            "program_sha256": self.program.as_ref().map(Digest::of_program),
            "source_sha256": source,
            "outcome": if summary.passed { "passed" } else { "not_passed" },
            "cleared": !response.clearance.is_empty(),
            "files": response.files.len(),
            "findings": summary.findings,
            "suppressed": summary.suppressed,
            "accepted": Some(summary.accepted).filter(|count| *count > 0),
            "usage": { "wall_time_us": took.as_micros() },
        });
        call.record(Kind::Reviewed, &response.review_id, details)
            .await
    }
}
