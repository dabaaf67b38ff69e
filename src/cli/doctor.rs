//! `glovebox doctor`: says whether running and reviewing will work here, and if not, what to do.

use std::{fmt::Display, process::ExitCode};

use anyhow::Result;
use glovebox_client::{Service, Target};
use glovebox_common::{identity::Subject, text::printable, tls::read_pem};
use glovebox_executor::{doctor::diagnose, engine::APPARMOR_PROFILE};
use time::OffsetDateTime;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{
    images::{self, ConfigArg},
    messages::explain,
};

const RENEW_WITHIN_DAYS: i64 = 7;

#[derive(clap::Args)]
pub struct Args {
    /// Print the AppArmor profile that cells need, and check nothing
    #[arg(long)]
    apparmor_profile: bool,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Default)]
struct Findings {
    failed: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if args.apparmor_profile {
        print!("{APPARMOR_PROFILE}");
        return Ok(ExitCode::SUCCESS);
    }
    super::config::warn_if_remote(&args.config);
    let mut findings = Findings::default();
    match Target::from_env(Service::Executor)? {
        Some(target) => findings.check("executor", remote(&target).await),
        None => local_executor(&args.config, &mut findings).await?,
    }
    match Target::from_env(Service::Reviewer)? {
        Some(target) => findings.check("reviewer", remote(&target).await),
        None => findings.check("reviewer", local_reviewer().await),
    }
    if let Some(path) = std::env::var_os("GLOVEBOX_CERT") {
        findings.check("certificate", certificate(path.as_ref()));
    }
    Ok(ExitCode::from(u8::from(findings.failed)))
}

async fn local_executor(config: &ConfigArg, findings: &mut Findings) -> Result<()> {
    let config = config.load()?;
    let diagnosis = match diagnose(config.clone()).await {
        Ok(diagnosis) => diagnosis,
        Err(error) => {
            findings.check("engine", Err(error.into()));
            return Ok(());
        }
    };
    let engine = diagnosis.engine;
    let (version, cgroup, gibibytes) = (
        engine.version,
        engine.cgroup_version,
        engine.memory_bytes >> 30,
    );
    line(
        "ok",
        "engine",
        format!(
            "Docker {version}, cgroup v{cgroup}, {} cores, {gibibytes} GiB, at {}",
            engine.cores, engine.host
        ),
    );
    match diagnosis.self_test {
        Ok(Some(language)) => line(
            "ok",
            "sandbox",
            format!("a {language} container started with its limits in force"),
        ),
        Ok(None) => line(
            "note",
            "sandbox",
            "not tried, as there is no image; `glovebox images build python` makes one",
        ),
        Err(error) => findings.check("sandbox", Err(error.into())),
    }
    match diagnosis.cells {
        Some(Ok(())) => line("ok", "cells", "a cell was made"),
        Some(Err(cause)) => line(
            "warn",
            "cells",
            format!("a run that asks for a cell gets a new container, because {cause}"),
        ),
        None => {}
    }
    let (built, missing): (Vec<_>, Vec<_>) = images::inventory(&config)
        .await?
        .into_iter()
        .partition(|row| row.image.is_some());
    for row in built {
        let age = format!("{} is {} old", row.tag, row.age_in_words());
        if row
            .age()
            .is_some_and(|age| age.whole_days() > images::STALE_DAYS)
        {
            line(
                "warn",
                "image",
                format!("{age}; `glovebox images update` brings its fixes"),
            );
        } else {
            line("ok", "image", age);
        }
    }
    let missing: Vec<_> = missing.into_iter().map(|row| row.name).collect();
    if !missing.is_empty() {
        line(
            "note",
            "image",
            format!("not built: {}", missing.join(", ")),
        );
    }
    Ok(())
}

async fn local_reviewer() -> Result<String> {
    let config = glovebox_review::Config::load(None)?;
    let mut reviewer = glovebox_client::reviewer(glovebox_review::embedded(config, None).await?);
    let file = glovebox_client::pb::SourceFile {
        path: "a.py".into(),
        content: "x = 1\n".into(),
        executable: false,
    };
    let review = reviewer
        .review(glovebox_client::pb::ReviewRequest {
            files: vec![file],
            ..Default::default()
        })
        .await?;
    let summary = review.into_inner().summary.unwrap_or_default();
    anyhow::ensure!(
        summary.passed,
        "a trivial file failed: {}",
        summary.failures.join("; ")
    );
    Ok("a confined worker analysed a file".into())
}

async fn remote(target: &Target) -> Result<String> {
    let health = HealthClient::new(target.connect().await?)
        .check(HealthCheckRequest::default())
        .await?;
    let serving = health.get_ref().status() == ServingStatus::Serving;
    anyhow::ensure!(
        serving,
        "{} answers, but is not serving; see its log",
        target.address()
    );
    Ok(format!("{} is serving", target.address()))
}

fn certificate(path: &std::path::Path) -> Result<String> {
    let subject = Subject::read(&read_pem(path)?[0])?;
    let left = OffsetDateTime::from_unix_timestamp(subject.expires)? - OffsetDateTime::now_utc();
    anyhow::ensure!(
        left.is_positive(),
        "that of {} has expired; run `glovebox certs renew`",
        subject.caller
    );
    let advice = if left.whole_days() < RENEW_WITHIN_DAYS {
        "; renew it soon"
    } else {
        ""
    };
    Ok(format!(
        "{} for {} more days{advice}",
        subject.caller,
        left.whole_days()
    ))
}

impl Findings {
    fn check(&mut self, subject: &str, outcome: Result<String>) {
        self.failed |= outcome.is_err();
        match outcome {
            Ok(detail) => line("ok", subject, detail),
            Err(error) => line("FAIL", subject, explain(&error)),
        }
    }
}

fn line(verdict: &str, subject: &str, detail: impl Display) {
    println!(
        "{verdict:4}  {subject:11}  {}",
        printable(&detail.to_string())
    );
}
