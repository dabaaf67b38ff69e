//! Review before execution: a `program` is reviewed under the operator's gate, and cleared if it
//! passes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use glovebox_common::identity::Caller;
use glovebox_common::path::RelativePath;
use glovebox_common::pb;
use glovebox_common::text::{self, quote};
use glovebox_common::units::TimeSpan;
use glovebox_engine::Language;
use glovebox_runtime::clearance::{Clearance, MAX_LIFETIME};
use glovebox_runtime::config::ConfigError;
use glovebox_runtime::digest::Digest;
use glovebox_runtime::signing::SigningKey;
use glovebox_runtime::{audit, status};
use serde::Deserialize;
use tonic::{Code, Status};

use crate::review::{Coverage, FileReport, Outcome};

const BYTE_ORDER_MARK: char = '\u{feff}';
/// A summary names this many obstacles.
const MAX_OBSTACLES: usize = 20;
/// The executor's built-in names for a language, other than the reviewer's own.
const ALIASES: [(Language, &[&str]); 8] = [
    (Language::Python, &["py", "python3", "python-data"]),
    (Language::JavaScript, &["js", "node", "nodejs"]),
    (Language::TypeScript, &["ts"]),
    (Language::Bash, &["sh", "shell"]),
    (Language::Cpp, &["c++", "cxx"]),
    (Language::Go, &["golang"]),
    (Language::Rust, &["rs"]),
    (Language::Ruby, &["rb"]),
];

/// The `[clearance]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Unset: no clearance is issued.
    key: Option<PathBuf>,
    lifetime: TimeSpan,
    /// With the keys of a project's `[review]` table.
    review: toml::Table,
    rule_files: Vec<PathBuf>,
    /// Each must match a program's whole `command`.
    commands: Vec<Vec<String>>,
    /// Each may end in `*`.
    compile_args: Vec<String>,
    /// `NAME` for any value, or `NAME=value`.
    env: Vec<String>,
    /// What the executor's own further languages are analysed as.
    languages: BTreeMap<String, Language>,
}

pub struct Issuer {
    key: SigningKey,
    settings: Settings,
    gate: String,
    rules: Vec<pb::SourceFile>,
}

/// A program whose review is under way.
pub struct Application<'a> {
    issuer: &'a Issuer,
    digest: Digest,
    language: Language,
    entrypoint: String,
    /// Files that an interpreter may read otherwise than the reviewer does.
    ambiguous: Vec<String>,
    obstacles: Vec<String>,
}

impl Issuer {
    /// The operator's issuer, if a key is configured.
    pub fn load(settings: &Settings, audit: &audit::Settings) -> Result<Option<Self>, ConfigError> {
        let Some(path) = &settings.key else {
            return Ok(None);
        };
        let key =
            SigningKey::load(path).map_err(|cause| ConfigError::new("clearance.key", cause))?;
        let audit_key = audit
            .key
            .as_deref()
            .and_then(|path| SigningKey::load(path).ok());
        if audit_key.is_some_and(|other| other.public() == key.public()) {
            return Err(ConfigError::new(
                "clearance.key",
                "it must differ from audit.key",
            ));
        }
        Self::new(key, settings).map(Some)
    }

    pub fn new(key: SigningKey, settings: &Settings) -> Result<Self, ConfigError> {
        if settings.lifetime.0.is_zero() || settings.lifetime.0 > MAX_LIFETIME {
            let cause = format!(
                "it must be above zero and at most {}",
                TimeSpan(MAX_LIFETIME)
            );
            return Err(ConfigError::new("clearance.lifetime", cause));
        }
        let gate = settings.review.to_string();
        crate::Settings::from_request(&gate)
            .map_err(|cause| ConfigError::new("clearance.review", cause.message))?;
        if settings.review.contains_key("rules") {
            return Err(ConfigError::new(
                "clearance.review.rules",
                "name the files in clearance.rule_files",
            ));
        }
        let mut rules = Vec::new();
        for (index, path) in settings.rule_files.iter().enumerate() {
            let content =
                std::fs::read(path).map_err(|cause| ConfigError::new(path.display(), cause))?;
            let name = path.file_name().unwrap_or_default().display();
            rules.push(source_file(format!("{index}/{name}"), content));
        }
        Ok(Self {
            key,
            settings: settings.clone(),
            gate,
            rules,
        })
    }

    /// If `request` has a program, turns it into a review of that program's files under the gate.
    pub fn apply<'a>(
        issuer: Option<&'a Self>,
        request: &mut pb::ReviewRequest,
    ) -> Result<Option<Application<'a>>, Status> {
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

        let language = issuer.language(&program.language)?;
        let (digest, obstacles) = (Digest::of_program(&program), issuer.disallowed(&program));
        let (files, entrypoint) = lay_out(program, language)?;
        let ambiguous = files.iter().filter(|file| is_ambiguous(&file.content));
        let ambiguous = ambiguous.map(|file| file.path.clone()).collect();
        request.files = files;
        request.config.clone_from(&issuer.gate);
        request.rules.clone_from(&issuer.rules);
        Ok(Some(Application {
            issuer,
            digest,
            language,
            entrypoint,
            ambiguous,
            obstacles,
        }))
    }

    fn language(&self, name: &str) -> Result<Language, Status> {
        let lower = name.to_ascii_lowercase();
        let alias = || {
            ALIASES
                .iter()
                .find(|(_, aliases)| aliases.contains(&&*lower))
                .map(|(it, _)| *it)
        };
        let own = self.settings.languages.get(&lower).copied();
        own.or_else(|| Language::from_name(&lower))
            .or_else(alias)
            .ok_or_else(|| {
                let cause = format!(
                    "{} is not a language that this reviewer can clear",
                    quote(name)
                );
                status::invalid("program.language", cause)
            })
    }

    /// Whatever changes how the program is run, and is not on the operator's lists.
    fn disallowed(&self, program: &pb::Program) -> Vec<String> {
        let Settings {
            commands,
            compile_args,
            env,
            ..
        } = &self.settings;
        let mut parts = Vec::new();
        if !program.command.is_empty() && !commands.contains(&program.command) {
            parts.push("`command`".to_owned());
        }
        for (index, argument) in program.compile_args.iter().enumerate() {
            let allows = |allowed: &String| match allowed.strip_suffix('*') {
                Some(prefix) => argument.starts_with(prefix),
                None => argument == allowed,
            };
            if !compile_args.iter().any(allows) {
                parts.push(format!("`compile_args[{index}]`"));
            }
        }
        for (name, value) in &program.env {
            if name.contains('=')
                || !(env.contains(name) || env.contains(&format!("{name}={value}")))
            {
                parts.push(format!("the variable {}", quote(name)));
            }
        }
        parts
            .iter()
            .map(|part| format!("{part} is not on the operator's allow-list"))
            .collect()
    }
}

impl Application<'_> {
    /// Fails the review for whatever stands in the way of a clearance.
    pub fn judge(&self, outcome: &mut Outcome) {
        let unread = outcome.files.iter().filter_map(|file| self.unread(file));
        let entrypoint = outcome
            .files
            .iter()
            .find(|file| file.path == self.entrypoint);
        // A notebook's language is that of its cells, but it is the whole file that would run.
        let is_notebook = self.entrypoint.to_ascii_lowercase().ends_with(".ipynb");
        let misread = (is_notebook
            || entrypoint.is_none_or(|file| file.language != Some(self.language)))
        .then(|| {
            format!(
                "the entrypoint {} was not analysed as {}",
                quote(&self.entrypoint),
                self.language.name()
            )
        });
        let obstacles = misread
            .into_iter()
            .chain(self.obstacles.iter().cloned())
            .chain(unread);
        let obstacles: Vec<_> = obstacles.take(MAX_OBSTACLES).collect();
        outcome
            .failures
            .extend(obstacles.iter().map(|it| glovebox_scan::source::redact(it)));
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

    /// Data may be read as plain text. Code that the program can import must be understood whole,
    /// since the parser's errors are where something would hide. A failed file fails any review.
    fn unread(&self, file: &FileReport) -> Option<String> {
        let is_code = file.language == Some(self.language);
        let reason = match file.coverage {
            Coverage::Skipped => &file.reason,
            Coverage::Partial if is_code || file.is_too_large => &file.reason,
            _ if is_code && self.ambiguous.contains(&file.path) => {
                "it has NUL bytes and no byte-order mark"
            }
            _ => return None,
        };
        Some(format!(
            "{} was not fully analysed: {reason}",
            quote(&file.path)
        ))
    }
}

/// The files as the executor would save them, and the one that it would start.
fn lay_out(
    program: pb::Program,
    language: Language,
) -> Result<(Vec<pb::SourceFile>, String), Status> {
    let normal = |field: &str, path: &str| match RelativePath::new(path) {
        Ok(path) => Ok(path.to_string()),
        Err(cause) => Err(status::invalid(field, format!("{cause}: {}", quote(path)))),
    };
    let mut files = program.files;
    for (index, file) in files.iter_mut().enumerate() {
        file.path = normal(&format!("program.files[{index}].path"), &file.path)?;
    }
    let mut entrypoint = files.first().map(|file| file.path.clone());
    if !program.code.is_empty() {
        let stem = if language == Language::Java {
            "Main"
        } else {
            "main"
        };
        let path = format!("{stem}.{}", language.extension());
        // The mark overrules a coding line, as the executor does for text that is already decoded.
        let marked = format!(
            "{BYTE_ORDER_MARK}{}",
            program.code.trim_start_matches(BYTE_ORDER_MARK)
        );
        entrypoint = Some(path.clone());
        files.push(source_file(path, marked.into_bytes()));
    }
    if !program.entrypoint.is_empty() {
        entrypoint = Some(normal("program.entrypoint", &program.entrypoint)?);
    }
    match entrypoint {
        None => Err(status::invalid(
            "program",
            "it has neither `code` nor `files`",
        )),
        Some(path) if files.iter().any(|file| file.path == path) => Ok((files, path)),
        Some(path) => Err(status::invalid(
            "program.entrypoint",
            format!("{} is not among the files", quote(&path)),
        )),
    }
}

/// The reviewer may take NUL bytes for UTF-16, where a shell would run the bytes between them.
fn is_ambiguous(content: &[u8]) -> bool {
    let is_wide = text::has_byte_order_mark(content) && !content.starts_with("\u{feff}".as_bytes());
    !is_wide && content.contains(&0)
}

fn source_file(path: String, content: Vec<u8>) -> pb::SourceFile {
    pb::SourceFile {
        path,
        content: content.into(),
        executable: false,
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            key: None,
            lifetime: TimeSpan::seconds(300),
            review: toml::Table::new(),
            rule_files: Vec::new(),
            commands: Vec::new(),
            compile_args: Vec::new(),
            env: Vec::new(),
            languages: BTreeMap::new(),
        }
    }
}
