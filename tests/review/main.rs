//! The reviewer's real binary, over mTLS. Every secret in these tests is made when they run.

#[path = "../support/mod.rs"]
mod support;

mod baseline;
mod causes;
mod excerpts;
mod files;
mod gates;
mod hostile;
mod malicious;
mod requests;
mod rules;
mod secrets;
mod streams;
mod suppressions;
mod workers;

use glovebox_client::Service;
use glovebox_common::pb::{self, Coverage, Finding, ReviewRequest, ReviewResponse, SourceFile};
use support::secrets::{random_text, token};
use tonic::Status;

/// A Flask view whose request parameter reaches a shell, on line 6.
const INJECTION: &str = "\
import os
from flask import request

def ping():
    host = request.args['host']
    os.system('ping ' + host)
";

struct Reviewer(support::Server);

impl Reviewer {
    fn start() -> Self {
        Self::with("")
    }

    fn with(config: &str) -> Self {
        let binary = env!("CARGO_BIN_EXE_glovebox-review");
        Self(support::Server::start(binary, Service::Reviewer, config))
    }

    async fn call_as(
        &self,
        caller: &str,
        request: ReviewRequest,
    ) -> Result<ReviewResponse, Status> {
        let mut client = glovebox_client::reviewer(self.0.channel_as(caller).await);
        client
            .review(request)
            .await
            .map(tonic::Response::into_inner)
    }

    async fn call(&self, request: ReviewRequest) -> Result<ReviewResponse, Status> {
        self.call_as("client", request).await
    }

    async fn review(&self, files: &[(&str, impl AsRef<[u8]>)]) -> ReviewResponse {
        self.call(request(files)).await.unwrap()
    }

    async fn review_with(
        &self,
        config: &str,
        files: &[(&str, impl AsRef<[u8]>)],
    ) -> ReviewResponse {
        let config = config.into();
        self.call(ReviewRequest {
            config,
            ..request(files)
        })
        .await
        .unwrap()
    }

    /// The process ids of its workers.
    fn workers(&self) -> Vec<u32> {
        let is_worker = |pid: &u32| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status.contains(&format!("\nPPid:\t{}\n", self.0.pid()))
                && !status.contains("\nState:\tZ")
        };
        let names = std::fs::read_dir("/proc")
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        names
            .filter_map(|name| name.to_str()?.parse().ok())
            .filter(is_worker)
            .collect()
    }
}

fn source_files(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<SourceFile> {
    let file = |(path, content): &(&str, _)| SourceFile {
        path: (*path).into(),
        content: AsRef::<[u8]>::as_ref(content).to_vec().into(),
        executable: false,
    };
    files.iter().map(file).collect()
}

fn request(files: &[(&str, impl AsRef<[u8]>)]) -> ReviewRequest {
    ReviewRequest {
        files: source_files(files),
        ..Default::default()
    }
}

/// `path:line` of each finding.
fn places(findings: &[Finding]) -> Vec<String> {
    let locations = findings.iter().map(location);
    locations
        .map(|at| format!("{}:{}", at.path, at.start_line))
        .collect()
}

fn location(finding: &Finding) -> &pb::Location {
    finding.location.as_ref().unwrap()
}

fn summary(response: &ReviewResponse) -> &pb::Summary {
    response.summary.as_ref().unwrap()
}

fn coverage<'a>(response: &'a ReviewResponse, path: &str) -> (Coverage, &'a str) {
    let file = response
        .files
        .iter()
        .find(|file| file.path == path)
        .unwrap();
    (file.coverage(), &file.reason)
}

const NOTHING: [&str; 0] = [];
