//! `glovebox run --review`: the reviewer sees the program first, and its clearance goes with it.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use glovebox_client::{
    Replicas, Service, Target, pb, pb::review_service_client::ReviewServiceClient,
};
use glovebox_report::{Format, TextOptions, render};

use crate::cli::review;

pub const NOT_RUN: &str = "the review did not pass, so nothing was run";

/// Fails, after a report on stderr, unless the reviewer clears the program of `request`.
pub async fn obtain(request: &mut pb::ExecuteRequest) -> Result<()> {
    let options = TextOptions {
        color: std::io::stderr().is_terminal() && !review::color_is_declined(),
        verbose: false,
    };
    if let Some(report) = objection(&mut review::connect().await?, request, options).await? {
        eprint!("{report}");
        bail!(NOT_RUN);
    }
    Ok(())
}

/// Gives the report if `reviewer` does not clear the program of `request`.
pub async fn objection(
    reviewer: &mut ReviewServiceClient<Replicas>,
    request: &mut pb::ExecuteRequest,
    options: TextOptions,
) -> Result<Option<String>> {
    let program = request.program.get_or_insert_default();
    let application = pb::ReviewRequest {
        program: Some(program.clone()),
        labels: request.labels.clone(),
        ..Default::default()
    };
    let response = reviewer.review(application).await?.into_inner();
    if response.clearance.is_empty() {
        return Ok(Some(report(&response, program, options)));
    }
    // No executor trusts an embedded reviewer's key, and an embedded executor trusts no key.
    if is_remote(Service::Reviewer)? && is_remote(Service::Executor)? {
        program.clearance = response.clearance;
    }
    Ok(None)
}

fn is_remote(service: Service) -> Result<bool> {
    Ok(Target::from_env(service)?.is_some())
}

/// The text report, which quotes the files of `program` with their secrets masked.
pub fn report(
    response: &pb::ReviewResponse,
    program: &pb::Program,
    options: TextOptions,
) -> String {
    let sources = |path: &str, cell: Option<u32>| {
        // The one file that the program does not name is its snippet.
        let file = program.files.iter().find(|file| file.path == path);
        let content = file.map_or(program.code.as_bytes(), |file| &file.content);
        let shown = glovebox_project::secrets::display(path, content)?;
        let part = shown.into_iter().find(|part| part.cell == cell)?;
        Some(part.text)
    };
    render(Format::Text(options), response, &[], &sources)
}
