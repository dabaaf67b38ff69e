//! An `ExecuteBatchRequest`.

use glovebox_common::{path::PathSet, pb, units::ByteSize};
use glovebox_runtime::status::invalid;
use prost::Message;
use tonic::Status;

use super::{
    Validator,
    fields::{self, check_fit},
};
use crate::{
    job::{Batch, BatchProgram, Case, Comparison, Judge},
    limits::{LimitChoices, Limits},
};

/// A case's output is held in the executor's memory until it is judged.
const MAX_CASE_OUTPUT: ByteSize = ByteSize::mebibytes(64);

impl Validator<'_> {
    pub fn batch(&self, request: pb::ExecuteBatchRequest) -> Result<Batch, Status> {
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
        let comparison = comparison(request.comparison, request.float_tolerance)?;
        let mut asked = fields::limits(request.limits.as_ref())?;
        if asked.output > Some(MAX_CASE_OUTPUT) {
            return Err(invalid(
                "limits.output_bytes",
                format!("it is above a case's ceiling of {MAX_CASE_OUTPUT}"),
            ));
        }
        let program = request
            .program
            .ok_or_else(|| invalid("program", "it is missing"))?;
        let mut solution = self.batch_program("program", program, &asked)?;
        self.check_size(size, &solution.program.language)?;
        check_fit(
            "program.files",
            &[&solution.program.files],
            &solution.limits,
        )?;
        solution.limits.output_bytes = solution.limits.output_bytes.min(MAX_CASE_OUTPUT.0);
        let cases = self.cases(request.cases, &solution)?;

        let judge = match request.checker {
            Some(_) if comparison != Comparison::Lines => {
                return Err(invalid(
                    "comparison",
                    "a checker judges in its place; leave it unset",
                ));
            }
            Some(checker) => {
                // Room for its own files, and for the largest case's input, answer and output.
                let given = |case: &Case| {
                    case.stdin.len()
                        + case
                            .expected_stdout
                            .as_ref()
                            .map_or(0, |answer| answer.len())
                };
                let largest = cases.iter().map(given).max().unwrap_or(0) as u64
                    + solution.limits.output_bytes;
                let room = (largest > Limits::RUN.disk_bytes / 4)
                    .then_some(Limits::RUN.disk_bytes + largest);
                asked = LimitChoices {
                    disk: room.map(ByteSize),
                    ..LimitChoices::default()
                };
                Judge::Checker(self.batch_program("checker", checker, &asked)?.into())
            }
            None => Judge::Comparison(comparison),
        };
        Ok(Batch {
            caller: self.call.caller.clone(),
            solution,
            cases,
            judge,
            stop_on_failure: request.stop_on_failure,
            reuse_key: self.reuse_key(&request.reuse_key)?,
            isolation: self.isolation(request.isolation)?,
        })
    }

    fn batch_program(
        &self,
        field: &str,
        message: pb::Program,
        asked: &LimitChoices,
    ) -> Result<BatchProgram, Status> {
        let language = self.language(&format!("{field}.language"), &message.language)?;
        let program = self.program(field, message, language, false)?;
        let (limits, compile_limits) = self.limits(&program, asked)?;
        Ok(BatchProgram {
            program,
            limits,
            compile_limits,
        })
    }

    fn cases(&self, cases: Vec<pb::Case>, solution: &BatchProgram) -> Result<Vec<Case>, Status> {
        let mut program_paths = PathSet::default();
        for file in &solution.program.files {
            program_paths
                .insert(&file.path)
                .map_err(|cause| invalid("program.files", cause))?;
        }
        let check = |(index, case): (usize, pb::Case)| {
            fields::arguments(&format!("cases[{index}].args"), &case.args)?;
            let field = format!("cases[{index}].files");
            let files = self.files(&field, case.files, &mut PathSet::default())?;
            for (number, file) in files.iter().enumerate() {
                program_paths
                    .check(&file.path)
                    .map_err(|cause| invalid(format!("{field}[{number}].path"), cause))?;
            }
            if !files.is_empty() {
                check_fit(&field, &[&solution.program.files, &files], &solution.limits)?;
            }
            Ok(Case {
                stdin: case.stdin,
                args: case.args,
                expected_stdout: case.expected_stdout,
                files,
            })
        };
        cases.into_iter().enumerate().map(check).collect()
    }
}

fn comparison(kind: i32, tolerance: f64) -> Result<Comparison, Status> {
    let kind = pb::Comparison::try_from(kind)
        .map_err(|_| invalid("comparison", format!("{kind} is not a known value")))?;
    if !(tolerance.is_finite() && tolerance >= 0.0) {
        return Err(invalid(
            "float_tolerance",
            "it must be a finite number, zero or above",
        ));
    }
    match kind {
        pb::Comparison::Tokens => Ok(Comparison::Tokens { tolerance }),
        _ if tolerance > 0.0 => Err(invalid("float_tolerance", "it needs COMPARISON_TOKENS")),
        pb::Comparison::Exact => Ok(Comparison::Exact),
        pb::Comparison::Lines | pb::Comparison::Unspecified => Ok(Comparison::Lines),
    }
}
