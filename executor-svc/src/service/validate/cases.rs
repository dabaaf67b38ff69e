//! The cases of a batch, and how their output is compared.

use bytes::Bytes;
use glovebox_common::{
    path::{PathSet, RelativePath},
    pb,
    text::quote,
    units::ByteSize,
};
use glovebox_runtime::status::invalid;
use tonic::Status;

use super::{Validator, fields, groups::check_name};
use crate::{
    job::{BatchProgram, Case, CaseInput, Comparison, Data, DataFile, Tolerance},
    test_data::DataId,
};

/// Checks the cases of one request.
pub struct CaseValidator<'a> {
    validator: &'a Validator<'a>,
    solution: &'a BatchProgram,
    program_paths: PathSet,
    kind: pb::Comparison,
    comparison: Comparison,
    /// Whether a checker or an interactor decides, and not a comparison.
    has_judge: bool,
    takes_test_data: bool,
}

impl<'a> CaseValidator<'a> {
    pub fn new(
        validator: &'a Validator<'a>,
        request: &pb::ExecuteBatchRequest,
        solution: &'a BatchProgram,
        takes_test_data: bool,
    ) -> Result<Self, Status> {
        let kind = fields::enumeration("comparison", request.comparison)?;
        let mut options = request.comparison_options.unwrap_or_default();
        if tolerance("float_tolerance", Some(request.float_tolerance))? > 0.0 {
            if kind != pb::Comparison::Tokens {
                return Err(invalid("float_tolerance", "it needs COMPARISON_TOKENS"));
            }
            options
                .absolute_tolerance
                .get_or_insert(request.float_tolerance);
            options
                .relative_tolerance
                .get_or_insert(request.float_tolerance);
        }
        let comparison = comparison("comparison_options", kind, options)?;
        let has_judge = request.checker.is_some() || request.interactor.is_some();
        if has_judge && comparison != (Comparison::Lines { ignore_case: false }) {
            return Err(invalid(
                "comparison",
                "a checker judges in its place; leave it unset",
            ));
        }
        Ok(Self {
            validator,
            solution,
            program_paths: Validator::paths_of(&solution.program)?,
            kind,
            comparison,
            has_judge,
            takes_test_data,
        })
    }

    pub fn case(&self, index: usize, case: pb::Case) -> Result<Case, Status> {
        let at = |name: &str| format!("cases[{index}].{name}");
        check_name(&at("name"), &case.name)?;
        fields::arguments(&at("args"), &case.args)?;
        fields::arguments(&at("checker_args"), &case.checker_args)?;
        if !self.has_judge && !case.checker_args.is_empty() {
            return Err(invalid(
                at("checker_args"),
                "there is no checker or interactor",
            ));
        }
        let comparison = match case.comparison_options {
            None => self.comparison,
            Some(_) if self.has_judge => {
                return Err(invalid(
                    at("comparison_options"),
                    "a checker judges in their place",
                ));
            }
            Some(options) => comparison(&at("comparison_options"), self.kind, options)?,
        };
        let stdin = Some(case.stdin).filter(|bytes| !bytes.is_empty());
        let stdin = self.either(&at("stdin"), stdin, case.stdin_data)?;
        let expected_stdout = self.either(
            &at("expected_stdout"),
            case.expected_stdout,
            case.expected_stdout_data,
        )?;
        let most = self.validator.executor.config.calls.case_output;
        if let Some(Data::Stored(answer)) = &expected_stdout
            && !self.has_judge
            && answer.size > most.0
        {
            let size = ByteSize(answer.size);
            let cause = format!("its size of {size} is above a case's ceiling on output of {most}");
            return Err(invalid(at("expected_stdout_data"), cause));
        }
        Ok(Case {
            label: match case.name.as_str() {
                "" => index.to_string(),
                name => quote(name),
            },
            input: CaseInput {
                stdin: stdin.unwrap_or_default(),
                args: case.args,
                files: self.files(index, case.files, case.data_files)?,
                expected_stdout,
                checker_args: case.checker_args,
            },
            comparison,
        })
    }

    fn files(
        &self,
        index: usize,
        inline: Vec<pb::SourceFile>,
        stored: Vec<pb::TestDataFile>,
    ) -> Result<Vec<DataFile>, Status> {
        let (field, mut paths) = (format!("cases[{index}].files"), PathSet::default());
        let mut files = Vec::new();
        for (number, file) in self
            .validator
            .files(&field, inline, &mut paths)?
            .into_iter()
            .enumerate()
        {
            self.program_paths
                .check(&file.path)
                .map_err(|cause| invalid(format!("{field}[{number}].path"), cause))?;
            files.push(DataFile::from(file));
        }
        let stored_field = format!("cases[{index}].data_files");
        self.validator
            .check_file_count(&stored_field, stored.len())?;
        for (number, file) in stored.into_iter().enumerate() {
            let at = |name: &str| format!("{stored_field}[{number}].{name}");
            let path = RelativePath::new(&file.path).and_then(|path| {
                self.program_paths.check(&path)?;
                paths.insert(&path).map(|()| path)
            });
            files.push(DataFile {
                path: path.map_err(|cause| invalid(at("path"), cause))?,
                data: self.test_data(&at("data"), &file.data.unwrap_or_default())?,
                executable: file.executable,
            });
        }
        if !files.is_empty() {
            let own = fields::sizes(&self.solution.program.files);
            let sizes = own.chain(files.iter().map(|file| file.data.size()));
            fields::check_fit(&field, sizes, &self.solution.limits)?;
        }
        Ok(files)
    }

    /// The content of `field`, or the test data that stands for it.
    fn either(
        &self,
        field: &str,
        inline: Option<Bytes>,
        stored: Option<pb::TestData>,
    ) -> Result<Option<Data>, Status> {
        match (inline, stored) {
            (Some(_), Some(_)) => Err(invalid(field, "its test data stands for it; give only one")),
            (None, Some(stored)) => self.test_data(&format!("{field}_data"), &stored).map(Some),
            (inline, None) => Ok(inline.map(Data::Inline)),
        }
    }

    fn test_data(&self, field: &str, data: &pb::TestData) -> Result<Data, Status> {
        if !self.takes_test_data {
            return Err(invalid(field, "only the Judge call can send test data"));
        }
        let mut sha256 = [0; 32];
        hex::decode_to_slice(&data.sha256, &mut sha256).map_err(|_| {
            invalid(
                format!("{field}.sha256"),
                "it must be 64 hexadecimal digits",
            )
        })?;
        let (size, most) = (
            ByteSize(data.size_bytes),
            ByteSize(self.validator.ceiling.disk_bytes),
        );
        if size > most {
            return Err(invalid(
                field,
                format!("its size of {size} is above the ceiling on disk of {most}"),
            ));
        }
        Ok(match size.0 {
            0 => Data::default(),
            size => Data::Stored(DataId { sha256, size }),
        })
    }
}

fn comparison(
    field: &str,
    kind: pb::Comparison,
    options: pb::ComparisonOptions,
) -> Result<Comparison, Status> {
    let pb::ComparisonOptions {
        ignore_case,
        absolute_tolerance,
        relative_tolerance,
        space_sensitive,
    } = options;
    let tolerance = Tolerance {
        absolute: tolerance(&format!("{field}.absolute_tolerance"), absolute_tolerance)?,
        relative: tolerance(&format!("{field}.relative_tolerance"), relative_tolerance)?,
    };
    let tolerance = absolute_tolerance.or(relative_tolerance).map(|_| tolerance);
    match kind {
        pb::Comparison::Tokens => Ok(Comparison::Tokens {
            ignore_case,
            space_sensitive,
            tolerance,
        }),
        _ if tolerance.is_some() || space_sensitive => Err(invalid(
            field,
            "a tolerance and `space_sensitive` need COMPARISON_TOKENS",
        )),
        pb::Comparison::Exact if ignore_case => {
            Err(invalid(field, "COMPARISON_EXACT cannot ignore case"))
        }
        pb::Comparison::Exact => Ok(Comparison::Exact),
        pb::Comparison::Lines | pb::Comparison::Unspecified => {
            Ok(Comparison::Lines { ignore_case })
        }
    }
}

fn tolerance(field: &str, value: Option<f64>) -> Result<f64, Status> {
    let value = value.unwrap_or(0.0);
    if !(value.is_finite() && value >= 0.0) {
        return Err(invalid(field, "it must be a finite number, zero or above"));
    }
    Ok(value)
}
