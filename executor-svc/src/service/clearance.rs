//! Checks the clearances that the reviewer has signed. If a caller needs one, this also refuses
//! whatever could run unreviewed code, such as a session or a case's own files.

use std::{path::PathBuf, time::SystemTime};

use glovebox_common::pb;
use glovebox_runtime::{
    clearance::Clearance, config::ConfigError, digest::Digest, reload::Watched, server::Call,
    signing::PublicKey, status::refuse,
};
use serde::Deserialize;
use tonic::{Code, Status};

use crate::language::Catalogue;

/// The `[clearance]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A PEM file of reviewers' public keys. It is loaded again when it changes.
    pub trusted_keys: Option<PathBuf>,
}

/// The default one trusts no reviewer.
#[derive(Default)]
pub struct ClearanceCheck(Option<Watched<Vec<PublicKey>>>);

/// The ids of the reviews that cleared a request's programs.
#[derive(Default)]
pub struct Cleared {
    pub program: Option<String>,
    pub checker: Option<String>,
    pub interactor: Option<String>,
    pub grader: Option<String>,
}

impl ClearanceCheck {
    pub fn load(settings: &Settings) -> Result<Self, ConfigError> {
        let Some(path) = settings.trusted_keys.clone() else {
            return Ok(Self(None));
        };
        let keys = Watched::new("the trusted keys", vec![path.clone()], move || {
            PublicKey::load_all(&path)
        });
        Ok(Self(Some(keys.map_err(|cause| {
            ConfigError::new("clearance.trusted_keys", cause)
        })?)))
    }

    pub fn execution(
        &self,
        call: &Call,
        catalogue: &Catalogue,
        request: &pb::ExecuteRequest,
    ) -> Result<Cleared, Status> {
        if let Some(pb::execute_request::Placement::SessionId(_)) = request.placement {
            refuse_sessions(call)?;
        }
        if !request.run_files.is_empty() {
            demand(call, format_args!("run_files are not reviewed"))?;
        }
        // A framework also runs files that are not reviewed as code, such as a doctest in a text file.
        if !request.test_framework.is_empty() {
            demand(
                call,
                format_args!("test_framework would change the reviewed command"),
            )?;
        }
        let program = self.check(call, catalogue, "program", request.program.as_ref())?;
        Ok(Cleared {
            program,
            ..Cleared::default()
        })
    }

    pub fn batch(
        &self,
        call: &Call,
        catalogue: &Catalogue,
        request: &pb::ExecuteBatchRequest,
    ) -> Result<Cleared, Status> {
        let has_command = |program: &Option<pb::Program>| {
            program
                .as_ref()
                .is_some_and(|program| !program.command.is_empty())
        };
        let changes_command = |field: std::fmt::Arguments<'_>| {
            demand(
                call,
                format_args!("{field} would change the reviewed command"),
            )
        };
        for (index, case) in request.cases.iter().enumerate() {
            if !case.files.is_empty() {
                demand(call, format_args!("cases[{index}].files are not reviewed"))?;
            }
            if !case.data_files.is_empty() {
                demand(
                    call,
                    format_args!("cases[{index}].data_files are not reviewed"),
                )?;
            }
            if has_command(&request.program) && !case.args.is_empty() {
                changes_command(format_args!("cases[{index}].args"))?;
            }
            if (has_command(&request.checker) || has_command(&request.interactor))
                && !case.checker_args.is_empty()
            {
                changes_command(format_args!("cases[{index}].checker_args"))?;
            }
        }
        for (index, group) in request.groups.iter().enumerate() {
            if has_command(&request.grader) && !group.grader_args.is_empty() {
                changes_command(format_args!("groups[{index}].grader_args"))?;
            }
        }
        Ok(Cleared {
            program: self.check(call, catalogue, "program", request.program.as_ref())?,
            checker: self.check(call, catalogue, "checker", request.checker.as_ref())?,
            interactor: self.check(call, catalogue, "interactor", request.interactor.as_ref())?,
            grader: self.check(call, catalogue, "grader", request.grader.as_ref())?,
        })
    }

    /// Gives the review's id if `program` has a clearance, which must then be valid even if the
    /// policy requires none.
    fn check(
        &self,
        call: &Call,
        catalogue: &Catalogue,
        field: &str,
        program: Option<&pb::Program>,
    ) -> Result<Option<String>, Status> {
        let Some(program) = program else {
            return Ok(None);
        };
        if program.clearance.is_empty() {
            return demand(call, format_args!("{field}.clearance is missing")).map(|()| None);
        }
        if !program.command.is_empty() && !program.args.is_empty() {
            demand(
                call,
                format_args!("{field}.args would change the reviewed command"),
            )?;
        }
        let deny = |cause: &dyn std::fmt::Display| {
            refuse(
                Code::PermissionDenied,
                "CLEARANCE_REFUSED",
                format!("{field}.clearance: {cause}"),
            )
        };
        let keys = self
            .0
            .as_ref()
            .ok_or_else(|| deny(&"this executor has no clearance.trusted_keys"))?;
        let digest = Digest::of_program(program);
        let checked = Clearance::check(
            &program.clearance,
            &keys.current(),
            &call.caller,
            &digest,
            SystemTime::now(),
        );
        let clearance = checked.map_err(|cause| deny(&cause))?;
        // The two services are configured apart, and may mean different things by one name.
        let mut ancestry =
            std::iter::successors(catalogue.find(&program.language), |it| catalogue.parent(it));
        if !ancestry.any(|language| language.name == clearance.language) {
            return Err(deny(&format_args!(
                "the program was reviewed as {}, and would not run as that",
                clearance.language
            )));
        }
        Ok(Some(clearance.review_id))
    }
}

pub fn refuse_sessions(call: &Call) -> Result<(), Status> {
    demand(call, format_args!("a session's files are not reviewed"))
}

/// Refuses with `cause` if the caller's policy demands clearances.
fn demand(call: &Call, cause: std::fmt::Arguments<'_>) -> Result<(), Status> {
    if !call.grant.require_clearance {
        return Ok(());
    }
    let message = format!(
        "{cause}, and this caller may run only what the reviewer has cleared (`glovebox run --review`)"
    );
    Err(refuse(
        Code::PermissionDenied,
        "CLEARANCE_REQUIRED",
        message,
    ))
}
