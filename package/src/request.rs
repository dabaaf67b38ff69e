//! Builds the batches that judge a submission, and that check the inputs.

use std::{sync::Arc, time::Duration};

use glovebox_client::{TestDataSet, pb};

use crate::{
    error::Result,
    judgement::Judgement,
    metadata::Kind,
    package::Package,
    program::Runnable,
    validators::{InputValidator, Validator},
};

const MEBIBYTE: u64 = 1 << 20;
/// The most that a server allows by default.
const LARGER_OUTPUT_LIMIT: u64 = 64 * MEBIBYTE;
/// Wall time leaves out the waits for a core and for the interactor. This covers the rest.
const WALL_SLACK_SECONDS: f64 = 1.0;

pub struct Requests<'a> {
    pub package: &'a Package,
    /// Which attempt at compiling the validator and the grader this is.
    pub validator_attempt: usize,
}

impl Requests<'_> {
    /// The files that the batches name.
    pub fn files(&self) -> Arc<TestDataSet> {
        Arc::clone(&self.package.data.files)
    }

    pub fn empty_judgement(&self) -> Judgement {
        let total = || self.package.data.groups.total().rules.name.clone();
        Judgement::new(self.package.is_scoring().then(total))
    }

    /// A batch with every case. One that takes more than `limit` seconds is too slow, and is killed
    /// after `kill` seconds.
    pub fn batch(
        &self,
        program: &Runnable,
        attempt: usize,
        limit: f64,
        kill: f64,
    ) -> pb::ExecuteBatchRequest {
        let Package { metadata, data, .. } = self.package;
        let message = |it: &Validator| it.program.message(self.validator_attempt);
        let validator = self.package.validator.as_ref().map(message);
        let mut batch = pb::ExecuteBatchRequest {
            program: Some(program.message(attempt)),
            cases: data.cases.iter().map(|it| it.message.clone()).collect(),
            groups: data.groups.all.iter().map(|it| it.rules.clone()).collect(),
            grader: self.package.grader.as_ref().map(message),
            limits: Some(pb::Limits {
                cpu_time: duration(kill),
                wall_time: duration(kill + WALL_SLACK_SECONDS),
                memory_bytes: Some(metadata.limits.memory.unwrap_or(2048 * MEBIBYTE)),
                output_bytes: Some(self.output_limit()),
                ..Default::default()
            }),
            time_limit: duration(limit),
            deduplicate: true,
            ..Default::default()
        };
        if validator.is_some() || batch.grader.is_some() {
            batch.checker_limits = Some(self.validator_limits());
        }
        match validator {
            Some(_) => batch.set_checker_convention(pb::CheckerConvention::Kattis),
            None => batch.set_comparison(pb::Comparison::Tokens),
        }
        if metadata.is(Kind::Interactive) {
            batch.interactor = validator;
        } else {
            batch.checker = validator;
        }
        if metadata.is(Kind::MultiPass) {
            batch.max_passes = metadata.limits.passes;
        }
        batch
    }

    /// Makes `batch` run on after a failure, wherever that cannot change a score.
    pub fn run_every_case(&self, batch: &mut pb::ExecuteBatchRequest) {
        if !(self.package.is_scoring() && self.package.data.groups.graded) {
            batch
                .groups
                .iter_mut()
                .for_each(|it| it.stop_on_failure = false);
        }
    }

    /// A smaller memory limit to try, if the package states none. It is the default of problemtools,
    /// where the usual one is that of BAPCtools and DOMjudge.
    pub fn smaller_memory_limit(&self) -> Option<u64> {
        let is_open = self.package.metadata.limits.memory.is_none();
        is_open.then_some(1024 * MEBIBYTE)
    }

    /// A larger output limit to try, if the package states none. Other tools do not count stderr
    /// towards theirs, or enforce none.
    pub fn larger_output_limit(&self) -> Option<u64> {
        let is_open = self.package.metadata.limits.output.is_none();
        (is_open && self.output_limit() < LARGER_OUTPUT_LIMIT).then_some(LARGER_OUTPUT_LIMIT)
    }

    /// A batch in which `validator` reads each input, and must exit with code 42.
    pub fn input_check(
        &self,
        validator: &InputValidator,
        attempt: usize,
    ) -> Result<pb::ExecuteBatchRequest> {
        let cases = self.package.data.cases.iter().map(|case| {
            Ok(pb::Case {
                name: case.message.name.clone(),
                args: case.input_arguments(&validator.name)?,
                stdin_data: case.message.stdin_data.clone(),
                data_files: case.message.data_files.clone(),
                ..Default::default()
            })
        });
        Ok(pb::ExecuteBatchRequest {
            program: Some(validator.validator.program.message(attempt)),
            cases: cases.collect::<Result<_>>()?,
            limits: Some(self.validator_limits()),
            deduplicate: true,
            ..Default::default()
        })
    }

    fn validator_limits(&self) -> pb::Limits {
        let limits = &self.package.metadata.limits;
        pb::Limits {
            cpu_time: duration(limits.validation_time),
            wall_time: duration(limits.validation_time),
            memory_bytes: Some(limits.validation_memory),
            output_bytes: Some(limits.validation_output),
            ..Default::default()
        }
    }

    /// Where the package states none, it leaves room for the longest answer. Packages that were made
    /// with a tool that does not enforce the limit rely on that.
    fn output_limit(&self) -> u64 {
        let cases = self.package.data.cases.iter();
        let answers = cases.filter_map(|it| it.message.expected_stdout_data.as_ref());
        let longest = answers.map(|it| it.size_bytes).max().unwrap_or(0);
        let roomy = (2 * longest)
            .clamp(8 * MEBIBYTE, LARGER_OUTPUT_LIMIT)
            .max(longest + MEBIBYTE);
        self.package
            .metadata
            .limits
            .output
            .unwrap_or(roomy.next_multiple_of(MEBIBYTE))
    }
}

fn duration(seconds: f64) -> Option<prost_types::Duration> {
    Duration::try_from_secs_f64(seconds).ok()?.try_into().ok()
}
