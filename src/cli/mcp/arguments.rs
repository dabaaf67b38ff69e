//! The arguments that describe a program or a sandbox. The comments on fields are what a model
//! reads about them.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use glovebox_client::pb::{self, execute_request::Placement};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

pub const DEFAULT_LANGUAGE: &str = "python";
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
    pub session_id: String,
    /// Text files to write first, as path (relative to /work) to content. In a session, files that
    /// come with no code, entrypoint or command are written, and nothing runs.
    pub files: BTreeMap<String, String>,
    /// The file to run, in place of `code`.
    entrypoint: String,
    /// A command to run in place of `code`, such as ["pytest", "-q"]. No shell reads it.
    command: Vec<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    stdin: String,
    /// In a session, the directory in which to start. The default is /work.
    working_directory: String,
    /// Globs of the files to return afterwards. Outside a session, the default is every PNG and
    /// JPEG.
    collect: Option<Vec<String>>,
    /// Wall time. The default is 10 for most languages, and 60 in a session. For a longer job or a
    /// server, use start_process.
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
    /// The default is 512 for most languages. Files count towards it.
    memory_mib: Option<u32>,
    /// Room for files. The default is half of the memory.
    disk_mib: Option<u32>,
    /// The most processes and threads at once. The default is 256.
    processes: Option<u32>,
    /// The session ends after this long without a call. The default is 600.
    idle_seconds: Option<f64>,
    /// From create_snapshot: start with its files, and by default its language and limits.
    snapshot_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartProcess {
    pub session_id: String,
    /// Such as ["python", "-m", "http.server"]. No shell reads it.
    #[serde(default)]
    command: Vec<String>,
    /// A program's text, in place of `command`. It does not see the session's variables.
    #[serde(default)]
    code: String,
    /// The language of `code`: the session's own (the default), or bash.
    #[serde(default)]
    language: String,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The default is /work.
    #[serde(default)]
    working_directory: String,
    /// Wall time. By default it has no limit.
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InSession {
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
    /// Whether it has files, and does not say what to run.
    pub fn has_only_files(&self) -> bool {
        let says_what_runs =
            !(self.code.is_empty() && self.entrypoint.is_empty() && self.command.is_empty());
        !says_what_runs && !self.files.is_empty()
    }

    pub fn into_request(self) -> Result<pb::ExecuteRequest> {
        // The executor would take the first file for the program.
        ensure!(
            !self.has_only_files(),
            "entrypoint: say which of the files to run; only a session keeps files for later"
        );
        ensure!(
            self.working_directory.is_empty() || !self.session_id.is_empty(),
            "working_directory: only a run in a session can have one"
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
                memory_bytes: self.memory_mib.map(mebibytes),
                ..Default::default()
            }),
            collect,
            placement,
            working_directory: self.working_directory,
            ..Default::default()
        })
    }
}

impl StartProcess {
    pub fn into_request(self) -> Result<pb::ExecuteRequest> {
        ensure!(!self.session_id.is_empty(), "session_id: it is empty");
        ensure!(
            !(self.command.is_empty() && self.code.is_empty()),
            "there is nothing to start: give a `command` or `code`"
        );
        let run = Run {
            session_id: self.session_id,
            command: self.command,
            code: self.code,
            language: self.language,
            env: self.env,
            working_directory: self.working_directory,
            timeout_seconds: self.timeout_seconds,
            ..Default::default()
        };
        run.into_request()
    }
}

impl CreateSession {
    pub fn into_request(self) -> Result<pb::CreateSessionRequest> {
        Ok(pb::CreateSessionRequest {
            language: match self.snapshot_id.is_empty() {
                true => or_default(self.language),
                false => self.language,
            },
            limits: Some(pb::Limits {
                memory_bytes: self.memory_mib.map(mebibytes),
                disk_bytes: self.disk_mib.map(mebibytes),
                processes: self.processes,
                ..Default::default()
            }),
            snapshot_id: self.snapshot_id,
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

pub fn source_files(files: BTreeMap<String, String>) -> Vec<pb::SourceFile> {
    let file = |(path, text): (String, String)| pb::SourceFile {
        path,
        // There is no other way to say that `command` may run a script.
        executable: text.starts_with("#!"),
        content: text.into(),
    };
    files.into_iter().map(file).collect()
}

fn mebibytes(count: u32) -> u64 {
    u64::from(count) << 20
}

pub fn duration(name: &str, seconds: Option<f64>) -> Result<Option<prost_types::Duration>> {
    let convert = |seconds| {
        let time = Duration::try_from_secs_f64(seconds).ok();
        time.and_then(|time| time.try_into().ok())
            .with_context(|| format!("{name}: it is negative, or far too long"))
    };
    seconds.map(convert).transpose()
}
