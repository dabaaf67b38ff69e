//! The flags that say how a case is judged: by a comparison, a checker or an interactor.

use std::path::PathBuf;

use anyhow::Result;
use glovebox_client::pb;
use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_executor::language::Catalogue;

use crate::cli::execute::{
    options::duration,
    program::{ProgramArgs, Source, require_language},
    testlib,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Judging")]
#[command(group = clap::ArgGroup::new("judge").args(["checker", "interactor"]).multiple(true))]
pub struct JudgingArgs {
    /// How output is compared [default: lines, or tokens with a tolerance]
    #[arg(long, value_enum, conflicts_with = "judge")]
    compare: Option<Compare>,
    /// Take upper-case and lower-case ASCII letters to be the same
    #[arg(long, conflicts_with = "judge")]
    ignore_case: bool,
    /// Accept numbers within this absolute or relative error
    #[arg(long, value_name = "ERROR", conflicts_with = "judge")]
    float_tolerance: Option<f64>,
    /// Accept numbers within this absolute error
    #[arg(long, value_name = "ERROR", conflicts_with = "judge")]
    absolute_tolerance: Option<f64>,
    /// Accept numbers within this error, relative to the expected number
    #[arg(long, value_name = "ERROR", conflicts_with = "judge")]
    relative_tolerance: Option<f64>,
    /// A program that checks each output instead
    #[arg(long, value_name = "FILE")]
    checker: Option<PathBuf>,
    /// A program that gets each input, and talks with the program under test
    #[arg(long, value_name = "FILE")]
    interactor: Option<PathBuf>,
    /// How the checker and the interactor are called [default: testlib if they include
    /// testlib.h, or else glovebox]
    #[arg(long, value_enum, value_name = "NAME", requires = "judge")]
    checker_convention: Option<Convention>,
    /// Add an argument for the checker and the interactor
    #[arg(
        long = "checker-arg",
        value_name = "ARG",
        allow_hyphen_values = true,
        requires = "judge"
    )]
    pub checker_args: Vec<String>,
    /// The time that the checker and the interactor have for each case
    #[arg(long, value_name = "TIME", requires = "judge")]
    checker_time: Option<TimeSpan>,
    /// The memory of the checker and the interactor
    #[arg(long, value_name = "SIZE", requires = "judge")]
    checker_memory: Option<ByteSize>,
    /// testlib.h or its folder, for a checker or interactor that has none beside it
    #[arg(long, value_name = "PATH", requires = "judge")]
    testlib: Option<PathBuf>,
    /// How many times a case may run the program, in Kattis's convention
    #[arg(long, value_name = "COUNT", requires = "judge")]
    passes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Compare {
    Lines,
    Tokens,
    Exact,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Convention {
    /// It gets the input, output and answer files, and exits with 0 or 1
    Glovebox,
    /// The same files, with testlib's exit codes and points
    Testlib,
    /// It gets the input and answer files and a feedback folder, reads the output on stdin, and
    /// exits with 42 or 43
    Kattis,
}

impl JudgingArgs {
    pub fn is_exact(&self) -> bool {
        self.compare == Some(Compare::Exact)
    }

    pub fn has_judge(&self) -> bool {
        self.checker.is_some() || self.interactor.is_some()
    }

    /// A request with only the fields that these flags set.
    pub async fn request(&self, catalogue: &Catalogue) -> Result<pb::ExecuteBatchRequest> {
        let (mut judges, mut uses_testlib) = ([None, None], false);
        for (judge, path) in judges.iter_mut().zip([&self.checker, &self.interactor]) {
            let Some(path) = path else { continue };
            let mut program = ProgramArgs::default()
                .read(Source::Path(path), &[], catalogue)
                .await?;
            require_language(&program)?;
            uses_testlib |= testlib::supply(&mut program, path, self.testlib.as_deref())?;
            *judge = Some(program);
        }
        let convention = match self.checker_convention {
            None if uses_testlib => pb::CheckerConvention::Testlib,
            None | Some(Convention::Glovebox) => pb::CheckerConvention::Unspecified,
            Some(Convention::Testlib) => pb::CheckerConvention::Testlib,
            Some(Convention::Kattis) => pb::CheckerConvention::Kattis,
        };
        let tolerance = self
            .float_tolerance
            .or(self.absolute_tolerance)
            .or(self.relative_tolerance);
        let comparison = match self.compare.or(tolerance.map(|_| Compare::Tokens)) {
            None | Some(Compare::Lines) => pb::Comparison::Lines,
            Some(Compare::Tokens) => pb::Comparison::Tokens,
            Some(Compare::Exact) => pb::Comparison::Exact,
        };
        let [checker, interactor] = judges;
        Ok(pb::ExecuteBatchRequest {
            comparison: comparison.into(),
            float_tolerance: self.float_tolerance.unwrap_or(0.0),
            comparison_options: Some(pb::ComparisonOptions {
                ignore_case: self.ignore_case,
                absolute_tolerance: self.absolute_tolerance,
                relative_tolerance: self.relative_tolerance,
                space_sensitive: false,
            }),
            checker,
            interactor,
            checker_convention: convention.into(),
            checker_limits: Some(pb::Limits {
                wall_time: duration(self.checker_time),
                memory_bytes: self.checker_memory.map(|size| size.0),
                ..Default::default()
            }),
            max_passes: self.passes.unwrap_or(0),
            ..Default::default()
        })
    }
}
