//! Runs the package's input validators.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use glovebox_client::pb::execute_batch_response::Event;
use glovebox_common::text::{printable, quote};
use glovebox_package::{InputValidator, Package, Requests, Verdict};

use super::calls::Caller;

const VALID: i32 = 42;

/// Fails with the first input that a validator rejects.
pub async fn check(caller: &Caller, package: &Package) -> Result<()> {
    for validator in &package.input_validators {
        eprintln!(
            "Checking the inputs with {}",
            printable(&validator.validator.path)
        );
        check_with(caller, package, validator).await?;
    }
    Ok(())
}

async fn check_with(caller: &Caller, package: &Package, input: &InputValidator) -> Result<()> {
    let requests = Requests {
        package,
        validator_attempt: 0,
    };
    let path = &input.validator.path;
    let mut compile_error = None;
    let attempts =
        (0..).take_while(|it| *it == 0 || input.validator.program.fallback(*it).is_some());
    for attempt in attempts {
        let (mut judgement, mut rejected) = (requests.empty_judgement(), None);
        let take = |event| {
            match event {
                Event::CaseResult(case)
                    if case.result.as_ref().and_then(|it| it.exit_code) != Some(VALID) =>
                {
                    rejected = Some(case);
                    return ControlFlow::Break(());
                }
                Event::CaseResult(_) => {}
                event => judgement.record(event, &[]),
            }
            ControlFlow::Continue(())
        };
        caller
            .call(
                requests.input_check(input, attempt)?,
                requests.files(),
                take,
            )
            .await?;
        if let Some(case) = rejected {
            let name = package
                .case_names()
                .nth(case.index as usize)
                .unwrap_or_default();
            let run = case.result.unwrap_or_default();
            let ending = run
                .exit_code
                .map_or(run.message, |code| format!("exit code {code}"));
            let output = [case.stdout, case.stderr].concat();
            let output = String::from_utf8_lossy(&output);
            let said = output
                .trim()
                .lines()
                .last()
                .map(|line| format!(": {}", quote(line)));
            bail!(
                "data/{name}.in: {path} rejects it, with {ending}{}",
                said.unwrap_or_default()
            );
        }
        if judgement.verdict() != Verdict::CompileError {
            return Ok(());
        }
        compile_error.get_or_insert(judgement.message());
    }
    bail!(
        "{path}: it does not compile:\n{}",
        compile_error.unwrap_or_default()
    )
}
