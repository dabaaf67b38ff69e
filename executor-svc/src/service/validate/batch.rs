//! An `ExecuteBatchRequest`: its programs, and the room that they need for its cases.

use std::time::Duration;

use glovebox_common::{
    pb,
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::status::invalid;
use prost::Message;
use tonic::Status;

use super::{
    Validator,
    cases::CaseValidator,
    fields::{self, AskedLimits, check_fit, sizes},
    groups,
};
use crate::job::{Batch, BatchProgram, Case, Convention, Data};

const MAX_PASSES: u32 = 1000;

impl Validator<'_> {
    /// Only a `Judge` call `takes_test_data`.
    pub fn batch(
        &self,
        mut request: pb::ExecuteBatchRequest,
        takes_test_data: bool,
    ) -> Result<Batch, Status> {
        let (size, most) = (request.encoded_len(), self.executor.config.calls.cases);
        if request.cases.is_empty() || request.cases.len() > most {
            return Err(invalid(
                "cases",
                format!(
                    "there are {} cases, and a batch takes from 1 to {most}",
                    request.cases.len()
                ),
            ));
        }
        fields::labels(&request.labels)?;
        let plan = groups::plan(&request, most)?;
        let (convention, max_passes) = convention(&request)?;
        let program = request
            .program
            .take()
            .ok_or_else(|| invalid("program", "it is missing"))?;
        let asked = fields::limits("limits", request.limits)?;
        let solution = self.batch_program("program", program, &asked)?;
        self.check_size(
            size,
            &solution.program.language,
            "the Judge call takes larger test data",
        )?;
        let time_limit = time_limit(&request, &solution)?;
        let validator = CaseValidator::new(self, &request, &solution, takes_test_data)?;
        let cases = request.cases.into_iter().enumerate();
        let cases = cases.map(|(index, case)| validator.case(index, case));
        let cases = cases.collect::<Result<Vec<_>, _>>()?;

        let asked = fields::limits("checker_limits", request.checker_limits)?;
        let judge = |field, message: Option<pb::Program>| {
            message
                .map(|it| self.batch_program(field, it, &asked))
                .transpose()
        };
        let mut batch = Batch {
            caller: self.call.caller.clone(),
            solution,
            checker: judge("checker", request.checker)?,
            interactor: judge("interactor", request.interactor)?,
            grader: judge("grader", request.grader)?,
            convention,
            max_passes,
            feedback_bytes: 0,
            time_limit,
            cases,
            plan,
            stop_on_failure: request.stop_on_failure,
            deduplicate: request.deduplicate,
            reuse_key: self.reuse_key(&request.reuse_key)?,
            isolation: self.isolation(request.isolation)?,
        };
        self.make_room(&mut batch);
        Ok(batch)
    }

    fn batch_program(
        &self,
        field: &str,
        message: pb::Program,
        asked: &AskedLimits,
    ) -> Result<BatchProgram, Status> {
        let most = self.executor.config.calls.case_output;
        if asked.choices.output > Some(most) {
            return Err(asked.refusal(
                "output_bytes",
                format!("it is above a case's ceiling of {most}"),
            ));
        }
        let language = self.language(&format!("{field}.language"), &message.language)?;
        let program = self.program(field, message, language, None)?;
        let (mut limits, compile_limits) = self.limits(&program, asked)?;
        check_fit(&format!("{field}.files"), sizes(&program.files), &limits)?;
        limits.output_bytes = limits.output_bytes.min(most.0);
        limits.stack_bytes.get_or_insert(limits.memory_bytes);
        Ok(BatchProgram {
            program,
            limits,
            compile_limits,
        })
    }

    /// What the executor puts in a sandbox does not count against its program.
    fn make_room(&self, batch: &mut Batch) {
        let largest = |size: fn(&Case) -> u64| batch.cases.iter().map(size).max().unwrap_or(0);
        let mut input = largest(|case| case.input.stdin.size());
        let answer = largest(|case| case.input.expected_stdout.as_ref().map_or(0, Data::size));
        let output = batch.solution.limits.output_bytes;
        if batch.convention == Convention::Kattis {
            let judge = batch.checker.as_ref().or(batch.interactor.as_ref());
            batch.feedback_bytes = judge.map_or(0, |it| it.limits.output_bytes);
        }
        if batch.max_passes > 1 {
            input = input.max(batch.feedback_bytes);
        }
        for judge in batch.checker.iter_mut().chain(&mut batch.interactor) {
            judge.limits = judge
                .limits
                .with_added_files(input + answer + output + batch.feedback_bytes);
        }
        match &mut batch.interactor {
            // Its stdout is the solution's input.
            Some(interactor) => {
                let ByteSize(most) = self.executor.config.calls.case_output;
                interactor.limits.output_bytes = most.min(self.ceiling.output_bytes);
            }
            None => batch.solution.limits = batch.solution.limits.with_stdin_file(input),
        }
    }
}

/// With the most passes that a case may have.
fn convention(request: &pb::ExecuteBatchRequest) -> Result<(Convention, u32), Status> {
    let convention = match fields::enumeration("checker_convention", request.checker_convention)? {
        pb::CheckerConvention::Unspecified => Convention::Glovebox,
        pb::CheckerConvention::Testlib => Convention::Testlib,
        pb::CheckerConvention::Kattis => Convention::Kattis,
    };
    let judges = request.checker.iter().chain(&request.interactor).count();
    let (field, cause): (_, String) = match (convention, judges, request.max_passes) {
        (Convention::Testlib | Convention::Kattis, 0, _) => (
            "checker_convention",
            "there is no checker or interactor".into(),
        ),
        (Convention::Kattis, 2, _) => (
            "checker",
            "in Kattis's convention, the interactor alone judges".into(),
        ),
        (Convention::Kattis, _, passes) if passes > MAX_PASSES => (
            "max_passes",
            format!("it is above the limit of {MAX_PASSES}"),
        ),
        (Convention::Glovebox | Convention::Testlib, _, 2..) => {
            ("max_passes", "it needs CHECKER_CONVENTION_KATTIS".into())
        }
        (_, _, passes) => return Ok((convention, passes.max(1))),
    };
    Err(invalid(field, cause))
}

fn time_limit(
    request: &pb::ExecuteBatchRequest,
    solution: &BatchProgram,
) -> Result<Option<Duration>, Status> {
    let most = TimeSpan(solution.limits.cpu_time);
    match fields::time("time_limit", request.time_limit)? {
        Some(limit) if limit.0.is_zero() || limit > most => Err(invalid(
            "time_limit",
            format!("it must be above zero, and at most the CPU time limit of {most}"),
        )),
        limit => Ok(limit.map(|it| it.0)),
    }
}
