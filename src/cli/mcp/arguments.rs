//! What each tool takes. The comments on fields are what a model reads about them.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use glovebox_client::pb::{self, execute_request::Placement};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

const DEFAULT_LANGUAGE: &str = "python";
/// What a run outside a session returns when it names no files: the plots that it saved.
const PICTURES: &str = "**/*.{png,jpg,jpeg}";

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// The program's text.
    code: String,
    /// Such as python (the default), python-data (with numpy, pandas and matplotlib), python-full
    /// (also sympy and scikit-learn), pypy, javascript, typescript, bash, c, cpp, dotnet (C#),
    /// go, rust, java, kotlin, ruby, php, perl, lua, r, haskell, pascal or sqlite. In a session: its
    /// own (the default), or bash.
    language: String,
    /// From create_session. Without it, the sandbox is new and nothing of it is kept.
    session_id: String,
    /// Text files to write first, as relative path to content.
    files: BTreeMap<String, String>,
    /// The file to run, in place of `code`.
    entrypoint: String,
    /// A command to run in place of `code`, such as ["pytest", "-q"]. No shell reads it.
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    stdin: String,
    /// Globs of the files to return afterwards. Outside a session, the default is every PNG and
    /// JPEG.
    collect: Option<Vec<String>>,
    /// Wall time. The default is 10 for most languages.
    timeout_seconds: Option<f64>,
    /// The default is 256 for most languages. A session's is set when it is created.
    memory_mib: Option<u32>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(default, deny_unknown_fields)]
pub struct CreateSession {
    /// As for run. Variables last in python (the default), python-data and javascript; files last
    /// in every language.
    language: String,
    memory_mib: Option<u32>,
    /// The session ends after this long without a call. The default is 600.
    idle_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFiles {
    pub session_id: String,
    /// Relative to the session's directory; `**` recurses.
    pub globs: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteSession {
    pub session_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// Relative path to content. The extension says the language. Send related files together,
    /// since data is followed from one to another.
    files: BTreeMap<String, String>,
    /// TOML, as in the [review] table of glovebox.toml.
    #[serde(default)]
    config: String,
}

impl Run {
    pub fn into_request(self) -> Result<pb::ExecuteRequest> {
        // The executor would take the first file, and the keys of a JSON object have no order.
        let says_what_runs =
            !(self.code.is_empty() && self.entrypoint.is_empty() && self.command.is_empty());
        ensure!(
            says_what_runs || self.files.len() < 2,
            "entrypoint: say which of the files to run"
        );
        let (language, collect, placement) = if self.session_id.is_empty() {
            let collect = self.collect.unwrap_or_else(|| vec![PICTURES.into()]);
            (or_default(self.language), collect, None)
        } else {
            let session = Placement::SessionId(self.session_id);
            let collect = self.collect.unwrap_or_default();
            (self.language, collect, Some(session))
        };
        Ok(pb::ExecuteRequest {
            program: Some(pb::Program {
                language,
                code: self.code,
                files: source_files(self.files),
                entrypoint: self.entrypoint,
                args: self.args,
                env: self.env,
                command: self.command,
                ..Default::default()
            }),
            stdin: self.stdin.into(),
            limits: Some(pb::Limits {
                wall_time: duration("timeout_seconds", self.timeout_seconds)?,
                ..memory_limit(self.memory_mib)
            }),
            collect,
            placement,
            ..Default::default()
        })
    }
}

impl CreateSession {
    pub fn into_request(self) -> Result<pb::CreateSessionRequest> {
        Ok(pb::CreateSessionRequest {
            language: or_default(self.language),
            limits: Some(memory_limit(self.memory_mib)),
            idle_timeout: duration("idle_seconds", self.idle_seconds)?,
            ..Default::default()
        })
    }
}

impl Review {
    pub fn into_request(self) -> pb::ReviewRequest {
        pb::ReviewRequest {
            files: source_files(self.files),
            config: self.config,
            ..Default::default()
        }
    }
}

fn or_default(language: String) -> String {
    match language.is_empty() {
        true => DEFAULT_LANGUAGE.into(),
        false => language,
    }
}

fn source_files(files: BTreeMap<String, String>) -> Vec<pb::SourceFile> {
    let file = |(path, text): (String, String)| pb::SourceFile {
        path,
        // There is no other way to say that `command` may run a script.
        executable: text.starts_with("#!"),
        content: text.into(),
    };
    files.into_iter().map(file).collect()
}

fn memory_limit(mebibytes: Option<u32>) -> pb::Limits {
    pb::Limits {
        memory_bytes: mebibytes.map(|count| u64::from(count) << 20),
        ..Default::default()
    }
}

fn duration(name: &str, seconds: Option<f64>) -> Result<Option<prost_types::Duration>> {
    let convert = |seconds| {
        let time = Duration::try_from_secs_f64(seconds).ok();
        time.and_then(|time| time.try_into().ok())
            .with_context(|| format!("{name}: it is negative, or far too long"))
    };
    seconds.map(convert).transpose()
}
