//! What to run, and how an API's limits become the executor's.

use std::time::Duration;

use bytes::Bytes;
use glovebox_client::pb;
use glovebox_common::path::RelativePath;

use crate::{access::Account, api::Api, languages::Mapping, limits::Limits};

/// The executor's floors.
const MIN_TIME: Duration = Duration::from_millis(1);
const MIN_MEMORY_BYTES: u64 = 8 << 20;
/// Memory that is added for files comes in steps, because each limit has containers of its own.
const MEMORY_STEP: u64 = 16 << 20;
const PAGE_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct File {
    pub path: RelativePath,
    pub content: Bytes,
    pub executable: bool,
}

pub struct Job {
    api: Api,
    language: String,
    command: Vec<String>,
    entry_only: bool,
    /// The first is the entry point.
    pub files: Vec<File>,
    pub compile_args: Vec<String>,
    pub args: Vec<String>,
    pub stdin: Bytes,
    /// Whether stdin is a file and not a pipe.
    pub seekable_stdin: bool,
    pub wall_time: Duration,
    /// How long after its request arrived the run is stopped, if it is still going. On a busy
    /// machine, the executor lets a run outlast `wall_time`.
    pub stop_after: Option<Duration>,
    pub cpu_time: Option<Duration>,
    pub memory_bytes: Option<u64>,
    pub processes: Option<u32>,
    pub output_bytes: Option<u64>,
    pub collect: Vec<RelativePath>,
    pub network: Option<String>,
    /// Names the run in the audit trail.
    pub submission: Option<String>,
}

impl File {
    pub fn new(path: RelativePath, content: impl Into<Bytes>) -> Self {
        Self {
            path,
            content: content.into(),
            executable: false,
        }
    }
}

impl Job {
    pub fn new(api: Api, mapping: &Mapping, files: Vec<File>, wall_time: Duration) -> Self {
        let entry = format!("./{}", files[0].path);
        let fill = |word: &String| word.replace("{entry}", &entry);
        Self {
            api,
            language: mapping.language.clone(),
            command: mapping.command.iter().map(fill).collect(),
            entry_only: mapping.entry_only,
            files,
            compile_args: mapping.compile_args.clone(),
            args: Vec::new(),
            stdin: Bytes::new(),
            seekable_stdin: false,
            wall_time,
            stop_after: None,
            cpu_time: None,
            memory_bytes: None,
            processes: None,
            output_bytes: None,
            collect: Vec::new(),
            network: None,
            submission: None,
        }
    }

    pub(super) fn request(&self, account: &Account, limits: &Limits) -> pb::ExecuteRequest {
        let file = |file: &File| pb::SourceFile {
            path: file.path.to_string(),
            content: file.content.clone(),
            executable: file.executable,
        };
        let mut labels = [("api", self.api.name()), ("token", &account.name)].to_vec();
        labels.extend(self.submission.as_deref().map(|id| ("submission", id)));
        pb::ExecuteRequest {
            program: Some(pb::Program {
                language: self.language.clone(),
                files: self.files.iter().map(file).collect(),
                args: self.args.clone(),
                command: self.command.clone(),
                compile_args: self.compile_args.clone(),
                compile_entrypoint_only: self.entry_only,
                ..Default::default()
            }),
            stdin: self.stdin.clone(),
            seekable_stdin: self.seekable_stdin,
            limits: Some(self.limits(limits)),
            collect: self
                .collect
                .iter()
                .map(|path| globset::escape(path.as_str()).replace('\\', "\\\\"))
                .collect(),
            // This keeps an account's containers, and its compiled programs, from every other account.
            placement: Some(pb::execute_request::Placement::ReuseKey(
                account.name.clone(),
            )),
            network: self.network.clone().unwrap_or_default(),
            isolation: pb::Isolation::Cell.into(),
            labels: labels
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            ..Default::default()
        }
    }

    fn limits(&self, limits: &Limits) -> pb::Limits {
        let time = |time: Duration| {
            prost_types::Duration::try_from(time.min(limits.max_wall_time.0).max(MIN_TIME)).ok()
        };
        let mut memory = self
            .memory_bytes
            .unwrap_or(limits.memory.0)
            .min(limits.max_memory.0);
        // A sandbox keeps its files in memory, in up to half of it. The three APIs keep them on disk.
        let pages = self
            .files
            .iter()
            .map(|file| (file.content.len() as u64).next_multiple_of(PAGE_BYTES));
        let stdin_bytes = self.stdin.len() as u64 * u64::from(self.seekable_stdin);
        let file_bytes = pages.sum::<u64>() + stdin_bytes;
        if file_bytes > memory / 16 {
            memory += (file_bytes * 2).next_multiple_of(MEMORY_STEP);
        }
        pb::Limits {
            wall_time: time(self.wall_time),
            cpu_time: self.cpu_time.and_then(time),
            memory_bytes: Some(memory.min(limits.max_memory.0).max(MIN_MEMORY_BYTES)),
            processes: self.processes,
            output_bytes: Some(self.output_bytes.unwrap_or(limits.output.0)),
            ..Default::default()
        }
    }
}

/// A request's number of seconds, however large or negative.
pub fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count.max(0.0)).unwrap_or(Duration::MAX)
}
