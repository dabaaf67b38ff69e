//! One request for a clearance: prepares the review, adds the checks that only a clearance needs,
//! and signs the result.

use std::collections::HashMap;
use std::time::SystemTime;

use glovebox_common::identity::Caller;
use glovebox_common::pb;
use glovebox_common::text::quote;
use glovebox_engine::Language;
use glovebox_runtime::clearance::Clearance;
use glovebox_runtime::digest::Digest;
use glovebox_runtime::status;
use glovebox_source::{detect::is_notebook, runnable::ambiguity};
use tonic::{Code, Status};

use super::allow_list::disallowed;
use super::files::files_and_entrypoint;
use super::issuer::Issuer;
use super::language::resolve_language;
use crate::review::{Coverage, FileReport, Outcome};

/// The most reasons for refusing a clearance that a summary lists.
const MAX_FAILURES: usize = 20;

/// A program whose review is under way.
pub struct PendingClearance<'a> {
    issuer: &'a Issuer,
    digest: Digest,
    language: Language,
    entrypoint: String,
    /// Files that an interpreter may decode differently from the reviewer, each with the reason.
    ambiguous: HashMap<String, &'static str>,
    failures: Vec<String>,
}

impl<'a> PendingClearance<'a> {
    /// If `request` has a program, rewrites it as a review of that program's files with the
    /// operator's settings and rules.
    pub fn begin(
        issuer: Option<&'a Issuer>,
        request: &mut pb::ReviewRequest,
    ) -> Result<Option<Self>, Status> {
        let Some(program) = request.program.take() else {
            return Ok(None);
        };
        let excluded = [
            ("files", !request.files.is_empty()),
            ("baseline", request.baseline.is_some()),
            ("config", !request.config.is_empty()),
            ("rules", !request.rules.is_empty()),
            ("baseline_entries", !request.baseline_entries.is_empty()),
            ("write_baseline", request.write_baseline),
            ("excerpts", !request.excerpts.is_empty()),
        ];
        if let Some((field, _)) = excluded.iter().find(|(_, is_set)| *is_set) {
            let cause =
                "it cannot go with `program`, which is reviewed whole under the operator's gate";
            return Err(status::invalid(field, cause));
        }
        let issuer = issuer.ok_or_else(|| {
            let message = "this reviewer issues no clearances: it has no clearance.key";
            status::refuse(Code::FailedPrecondition, "CLEARANCE_UNAVAILABLE", message)
        })?;

        let language = resolve_language(&issuer.settings, &program.language)?;
        let (digest, failures) = (
            Digest::of_program(&program),
            disallowed(&issuer.settings, &program),
        );
        let (files, entrypoint) = files_and_entrypoint(program, language)?;
        let ambiguous = (files.iter())
            .filter_map(|file| Some((file.path.clone(), ambiguity(&file.content, language)?)))
            .collect();
        request.files = files;
        request.config.clone_from(&issuer.review_config);
        request.rules.clone_from(&issuer.rules);
        Ok(Some(Self {
            issuer,
            digest,
            language,
            entrypoint,
            ambiguous,
            failures,
        }))
    }

    /// Adds a failure to `outcome` for each reason that the program cannot be cleared.
    pub fn add_failures(&self, outcome: &mut Outcome) {
        let unread = outcome.files.iter().filter_map(|file| self.unread(file));
        let entrypoint = outcome
            .files
            .iter()
            .find(|file| file.path == self.entrypoint);
        // A notebook's language is that of its cells, but it is the whole file that would run.
        let misread = (is_notebook(&self.entrypoint)
            || entrypoint.is_none_or(|file| file.language != Some(self.language)))
        .then(|| {
            format!(
                "the entrypoint {} was not analysed as {}",
                quote(&self.entrypoint),
                self.language.name()
            )
        });
        let failures = misread
            .into_iter()
            .chain(self.failures.iter().cloned())
            .chain(unread);
        let failures: Vec<_> = failures.take(MAX_FAILURES).collect();
        outcome.failures.extend(
            failures
                .iter()
                .map(|it| glovebox_project::secrets::redact(it)),
        );
    }

    /// Adds the clearance, if the review passed.
    pub fn grant(self, caller: &Caller, response: &mut pb::ReviewResponse) {
        if response
            .summary
            .as_ref()
            .is_some_and(|summary| summary.passed)
        {
            let expires = SystemTime::now() + self.issuer.settings.lifetime.0;
            let clearance = Clearance::new(
                caller,
                self.digest,
                self.language.name(),
                &response.review_id,
                expires,
            );
            response.clearance = clearance.sign(&self.issuer.key).into();
        }
    }

    /// Why `file` prevents a clearance, if it does. A data file may be read as plain text. Code
    /// that the program can import must be parsed completely, since an attacker could hide code in
    /// a syntax error. A file whose analysis failed already fails any review.
    fn unread(&self, file: &FileReport) -> Option<String> {
        let is_code = file.language == Some(self.language);
        let reason = match file.coverage {
            Coverage::Skipped => file.reason.as_str(),
            Coverage::Partial if is_code || file.is_too_large => &file.reason,
            _ if is_code => *self.ambiguous.get(&file.path)?,
            _ => return None,
        };
        Some(format!(
            "{} was not fully analysed: {reason}",
            quote(&file.path)
        ))
    }
}
