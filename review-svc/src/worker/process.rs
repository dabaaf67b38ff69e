//! The service's side of one worker.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_engine::{ExampleOutcome, RuleError, RuleInfo};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::protocol::{
    Analysed, Depth, Digest, Job, Lowered, MAX_PARTS, MAX_REPLY_BYTES, Reply, Request, Solved,
};
use super::rule_files::RuleFiles;
use super::{child, protocol};
use crate::allocator;
use crate::config::Workers;

/// A worker limits its own CPU time, but a compromised one may not. So it is also killed when its
/// wall time reaches this multiple of the limit, plus [`GRACE`].
const CLOCK_FACTOR: u32 = 5;
const GRACE: Duration = Duration::from_secs(30);
/// Lowered files go to the solver in frames of about this size.
const KEEP_FRAME_BYTES: usize = 1 << 20;

/// Why a worker gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The service's own fault, and not the input's.
    #[error("cannot start a worker: {0}")]
    Start(String),
    #[error("the analysis took more than {0} of CPU time")]
    Time(TimeSpan),
    #[error("the analysis crashed or needed more than {memory} of memory ({how})")]
    Crash { memory: ByteSize, how: String },
    /// By another process, or by the kernel because the machine or the container is out of memory.
    #[error("the analysis was killed ({0}), perhaps because the machine is out of memory")]
    Killed(String),
    #[error("the analysis gave a malformed result, or one of more than {} MiB", MAX_REPLY_BYTES >> 20)]
    BadReply,
}

impl Failure {
    /// Whether the same job may succeed in a new worker. CPU time does not depend on the worker.
    pub(crate) fn is_retryable(&self) -> bool {
        !matches!(self, Self::Time(_))
    }

    pub(crate) fn is_kill(&self) -> bool {
        matches!(self, Self::Killed(_))
    }

    /// What happened and what to do, given the key that limits the job's time.
    pub(crate) fn with_remedy(&self, time_key: &str, to_exclude: &str) -> String {
        let key = match self {
            Self::Time(_) => time_key,
            Self::Crash { .. } => "workers.memory",
            _ => return format!("{self}; review again, or exclude {to_exclude}"),
        };
        let variable = key.replace('.', "__").to_uppercase();
        format!("{self}; raise `{key}` (GLOVEBOX_REVIEWER__{variable}), or exclude {to_exclude}")
    }
}

pub(crate) struct Worker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    limits: Workers,
    /// How many replies have not been read. A worker with unread replies, after a failure or a
    /// cancelled call, is never reused.
    pending_replies: usize,
    rules: Option<Digest>,
    /// The custom ones among its rules.
    custom_rules: Vec<RuleInfo>,
    /// The lowered files that it holds.
    kept: HashSet<Digest>,
    /// Whether it has solved anything under its rules.
    has_solved: bool,
}

impl Worker {
    pub(super) async fn start(limits: &Workers) -> Result<Self, Failure> {
        // This is the running executable even if its file has been replaced since.
        let mut child = Command::new("/proc/self/exe")
            .arg0("glovebox-worker")
            .args([child::FLAG, &limits.memory.0.to_string()])
            .arg(limits.count.to_string())
            .env_clear()
            .envs(allocator::WORKER_VARIABLES)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A panic's message can quote the file, secrets included.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(|cause| Failure::Start(cause.to_string()))?;
        let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(Failure::Start("it has no pipes".into()));
        };
        let mut worker = Self {
            child,
            input,
            output: BufReader::with_capacity(64 << 10, output),
            limits: limits.clone(),
            pending_replies: 1,
            rules: None,
            custom_rules: Vec::new(),
            kept: HashSet::default(),
            has_solved: false,
        };
        match worker.receive(limits.file_time).await {
            Ok((Reply::Started(Ok(())), _)) => Ok(worker),
            Ok((Reply::Started(Err(cause)), _)) => {
                Err(Failure::Start(format!("it cannot confine itself: {cause}")))
            }
            Ok(_) => Err(Failure::Start(Failure::BadReply.to_string())),
            Err(failure) => Err(Failure::Start(failure.to_string())),
        }
    }

    pub(super) fn is_reusable(&mut self) -> bool {
        self.pending_replies == 0 && matches!(self.child.try_wait(), Ok(None))
    }

    pub(super) fn kept_files(&self) -> usize {
        self.kept.len()
    }

    /// How many of these files it holds already.
    pub(super) fn holds(&self, files: &[Lowered]) -> usize {
        let held = files.iter().filter(|(key, _)| self.kept.contains(key));
        held.count()
    }

    pub fn has_memory(&self, rules: &RuleFiles) -> bool {
        self.has_solved && self.rules == rules.digest
    }

    /// Ends the process and reaps it.
    pub(super) async fn stop(mut self) {
        // An error means that it has ended already.
        let _ = self.child.kill().await;
    }

    /// Makes these the worker's rules, and gives the custom ones among them.
    pub async fn load_rules(
        &mut self,
        rules: &RuleFiles,
    ) -> Result<Result<Vec<RuleInfo>, RuleError>, Failure> {
        if self.rules == rules.digest {
            return Ok(Ok(self.custom_rules.clone()));
        }
        let job = Job::LoadRules(rules.files.to_vec());
        let Reply::Rules(loaded) = self.ask(job, &[], self.limits.file_time).await? else {
            return Err(self.reject_reply());
        };
        if let Ok(custom) = &loaded {
            self.rules = rules.digest;
            self.custom_rules.clone_from(custom);
            self.kept.clear();
            self.has_solved = false;
        }
        Ok(loaded)
    }

    pub async fn test_rule(
        &mut self,
        rules: &RuleFiles,
        id: &str,
    ) -> Result<Option<ExampleOutcome>, Failure> {
        self.use_rules(rules).await?;
        match self
            .ask(Job::TestRule(id.into()), &[], self.limits.file_time)
            .await?
        {
            Reply::Tested(outcome) => Ok(outcome),
            _ => Err(self.reject_reply()),
        }
    }

    /// Starts analysing `files`. Call [`Self::next_analysis`] once for each.
    pub async fn begin_analyses(
        &mut self,
        rules: &RuleFiles,
        depth: Depth,
        files: Vec<(String, Bytes)>,
    ) -> Result<(), Failure> {
        self.use_rules(rules).await?;
        let (paths, contents): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        self.send(
            Job::Analyse(depth, paths),
            &contents,
            self.limits.file_time,
            contents.len(),
        )
        .await
    }

    pub async fn next_analysis(&mut self) -> Result<Analysed, Failure> {
        let frame = self.receive_frame(self.limits.file_time).await?;
        Analysed::decode(frame).ok_or_else(|| self.reject_reply())
    }

    /// Follows data across these files, sending only those that the worker does not hold yet.
    pub async fn solve(&mut self, rules: &RuleFiles, files: &[Lowered]) -> Result<Solved, Failure> {
        self.use_rules(rules).await?;
        let time = self.limits.solve_time;
        let keys: Vec<Digest> = files.iter().map(|(key, _)| *key).collect();
        let had = std::mem::replace(&mut self.kept, keys.iter().copied().collect());
        // Until the last reply, what the worker holds is not what `kept` says.
        self.pending_replies += 1;
        if !had.is_subset(&self.kept) {
            self.ask(Job::Retain(keys.clone()), &[], time).await?;
        }
        let missing = files.iter().filter(|(key, _)| !had.contains(key));
        let missing: Vec<_> = missing
            .flat_map(|(key, file)| file.lowered.iter().map(|bytes| (*key, bytes.clone())))
            .collect();
        let mut missing = missing.into_iter().peekable();
        while missing.peek().is_some() {
            let (mut keys, mut parts, mut size) = (Vec::new(), Vec::new(), 0);
            while size < KEEP_FRAME_BYTES
                && parts.len() < MAX_PARTS - 1
                && let Some((key, bytes)) = missing.next()
            {
                size += bytes.len();
                keys.push(key);
                parts.push(bytes);
            }
            self.ask(Job::Keep(keys), &parts, time).await?;
        }
        self.send(Job::Solve(keys), &[], time, 1).await?;
        let solved = Solved::decode(self.receive_frame(time).await?).ok_or(Failure::BadReply)?;
        self.pending_replies -= 1;
        self.has_solved = true;
        Ok(solved)
    }

    /// Gives the solver the memory that [`Self::export_memory`] took under the same rules.
    pub async fn import_memory(&mut self, rules: &RuleFiles, memory: Bytes) -> Result<(), Failure> {
        self.use_rules(rules).await?;
        let time = self.limits.solve_time;
        self.ask(Job::ImportMemory, &[memory], time).await.map(drop)
    }

    /// What the solver has worked out under these rules, if anything. The service never reads it.
    pub async fn export_memory(&mut self, rules: &RuleFiles) -> Result<Option<Bytes>, Failure> {
        if !self.has_memory(rules) {
            return Ok(None);
        }
        let time = self.limits.solve_time;
        self.send(Job::ExportMemory, &[], time, 1).await?;
        Ok(self.receive(time).await?.1.pop())
    }

    async fn use_rules(&mut self, rules: &RuleFiles) -> Result<(), Failure> {
        if self.rules != rules.digest && self.load_rules(rules).await?.is_err() {
            return Err(self.reject_reply());
        }
        Ok(())
    }

    async fn ask(&mut self, job: Job, parts: &[Bytes], time: TimeSpan) -> Result<Reply, Failure> {
        self.send(job, parts, time, 1).await?;
        Ok(self.receive(time).await?.0)
    }

    async fn send(
        &mut self,
        job: Job,
        parts: &[Bytes],
        time: TimeSpan,
        replies: usize,
    ) -> Result<(), Failure> {
        self.pending_replies += replies;
        let frame = protocol::encode(&Request { time: time.0, job }, parts);
        match timeout(wall_time_limit(time), self.input.write_all(&frame)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(self.cause_of_death(time).await),
            Err(_) => Err(Failure::Time(time)),
        }
    }

    async fn receive(&mut self, time: TimeSpan) -> Result<(Reply, Vec<Bytes>), Failure> {
        let frame = self.receive_frame(time).await?;
        protocol::decode(frame).ok_or_else(|| self.reject_reply())
    }

    async fn receive_frame(&mut self, time: TimeSpan) -> Result<Bytes, Failure> {
        let read = async {
            let length = self.output.read_u32_le().await? as usize;
            if length > MAX_REPLY_BYTES {
                return Ok(None);
            }
            let mut frame = vec![0; length];
            self.output.read_exact(&mut frame).await?;
            std::io::Result::Ok(Some(frame.into()))
        };
        match timeout(wall_time_limit(time), read).await {
            Ok(Ok(Some(frame))) => {
                self.pending_replies -= 1;
                Ok(frame)
            }
            Ok(Ok(None)) => Err(Failure::BadReply),
            Ok(Err(_)) => Err(self.cause_of_death(time).await),
            Err(_) => Err(Failure::Time(time)),
        }
    }

    async fn cause_of_death(&mut self, time: TimeSpan) -> Failure {
        let how = match timeout(GRACE, self.child.wait()).await {
            Ok(Ok(status)) => match status.signal() {
                Some(libc::SIGPROF) => return Failure::Time(time),
                Some(libc::SIGKILL | libc::SIGTERM) => return Failure::Killed(status.to_string()),
                _ => status.to_string(),
            },
            Ok(Err(_)) | Err(_) => "it stopped answering".into(),
        };
        Failure::Crash {
            memory: self.limits.memory,
            how,
        }
    }

    /// Marks a worker that sent an invalid reply as not reusable.
    fn reject_reply(&mut self) -> Failure {
        self.pending_replies += 1;
        Failure::BadReply
    }
}

fn wall_time_limit(time: TimeSpan) -> Duration {
    time.0 * CLOCK_FACTOR + GRACE
}
