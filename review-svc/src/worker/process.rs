//! The service's side of one worker.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_engine::{ExampleOutcome, Language, RuleError, RuleInfo, Solution};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::protocol::{self, Analysed, Digest, Job, MAX_PARTS, MAX_REPLY_BYTES, Reply, Request};
use super::{analyse, child};
use crate::config::Workers;
use crate::rules::RuleFiles;

/// A worker limits its own CPU time. One that has been subverted may not, so it is also killed
/// after this many times its limit on the clock, plus [`GRACE`].
const CLOCK_FACTOR: u32 = 5;
const GRACE: Duration = Duration::from_secs(30);
/// Lowered files go to the solver in frames of about this size.
const KEEP_FRAME_BYTES: usize = 1 << 20;
const MAX_REASON_BYTES: usize = 1024;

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
    #[error("the analysis gave a malformed result, or one of more than {} MiB", MAX_REPLY_BYTES >> 20)]
    BadReply,
}

pub(crate) struct Worker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    limits: Workers,
    /// Replies that are due. A worker that owes any, after a failure or a cancelled call, is
    /// never used again.
    owed: usize,
    rules: Option<Digest>,
    /// The lowered files that it holds.
    kept: HashSet<Digest>,
}

impl Worker {
    pub(super) async fn start(limits: &Workers) -> Result<Self, Failure> {
        // This is the running executable even if its file has been replaced since.
        let mut child = Command::new("/proc/self/exe")
            .arg0("glovebox-worker")
            .args([child::FLAG, &limits.memory.0.to_string()])
            .env_clear()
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
            owed: 1,
            rules: None,
            kept: HashSet::new(),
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
        self.owed == 0 && matches!(self.child.try_wait(), Ok(None))
    }

    pub(super) fn kept_files(&self) -> usize {
        self.kept.len()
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
        let job = Job::LoadRules(rules.files.to_vec());
        let Reply::Rules(loaded) = self.ask(job, &[], self.limits.file_time).await? else {
            return Err(self.disown());
        };
        if loaded.is_ok() {
            self.rules = rules.digest;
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
            _ => Err(self.disown()),
        }
    }

    /// Starts on some files. Each then has its [`Self::next_analysis`].
    pub async fn begin_analyses(
        &mut self,
        rules: &RuleFiles,
        files: Vec<(String, Bytes)>,
    ) -> Result<(), Failure> {
        self.use_rules(rules).await?;
        let (paths, contents): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        self.send(
            Job::Analyse(paths),
            &contents,
            self.limits.file_time,
            contents.len(),
        )
        .await
    }

    pub async fn next_analysis(&mut self) -> Result<Analysed, Failure> {
        let (Reply::Analysed(analysis), lowered) = self.receive(self.limits.file_time).await?
        else {
            return Err(self.disown());
        };
        if analysis.alerts.len() > analyse::MAX_ALERTS
            || analysis.reason.len() > MAX_REASON_BYTES
            || lowered.len() > Language::ALL.len() + 1
        {
            return Err(self.disown());
        }
        let texts = analysis
            .alerts
            .iter()
            .map(|it| it.rule_id.len() + it.message.len());
        let ids = analysis.suppressions.iter().flat_map(|it| &it.rule_ids);
        // The redactor remembers every fragment of a secret.
        let secrets = analysis.secrets.iter().map(|span| span.range().len() * 16);
        let size = size_of::<Analysed>()
            + secrets.sum::<usize>()
            + texts.chain(ids.map(String::len)).sum::<usize>()
            + lowered.iter().map(Bytes::len).sum::<usize>()
            + size_of_val(&*analysis.alerts)
            + size_of_val(&*analysis.secrets)
            + size_of_val(&*analysis.suppressions)
            + size_of_val(&*analysis.functions)
            + size_of_val(&*analysis.lines);
        Ok(Analysed {
            analysis,
            lowered,
            size,
        })
    }

    /// Follows data across these files, sending only those that the worker does not hold yet.
    pub async fn solve(
        &mut self,
        rules: &RuleFiles,
        files: &[(Digest, Arc<Analysed>)],
    ) -> Result<Solution, Failure> {
        self.use_rules(rules).await?;
        let time = self.limits.solve_time;
        let keys: Vec<Digest> = files.iter().map(|(key, _)| *key).collect();
        let had = std::mem::replace(&mut self.kept, keys.iter().copied().collect());
        // Until the last reply, what the worker holds is not what `kept` says.
        self.owed += 1;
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
        let Reply::Solved(solution) = self.ask(Job::Solve(keys), &[], time).await? else {
            return Err(self.disown());
        };
        self.owed -= 1;
        Ok(solution)
    }

    async fn use_rules(&mut self, rules: &RuleFiles) -> Result<(), Failure> {
        if self.rules != rules.digest && self.load_rules(rules).await?.is_err() {
            return Err(self.disown());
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
        self.owed += replies;
        let frame = protocol::encode(&Request { time: time.0, job }, parts);
        match timeout(patience(time), self.input.write_all(&frame)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(self.cause_of_death(time).await),
            Err(_) => Err(Failure::Time(time)),
        }
    }

    async fn receive(&mut self, time: TimeSpan) -> Result<(Reply, Vec<Bytes>), Failure> {
        let read = async {
            let length = self.output.read_u32_le().await? as usize;
            if length > MAX_REPLY_BYTES {
                return Ok(None);
            }
            let mut frame = vec![0; length];
            self.output.read_exact(&mut frame).await?;
            std::io::Result::Ok(protocol::decode(frame.into()))
        };
        match timeout(patience(time), read).await {
            Ok(Ok(Some(reply))) => {
                self.owed -= 1;
                Ok(reply)
            }
            Ok(Ok(None)) => Err(Failure::BadReply),
            Ok(Err(_)) => Err(self.cause_of_death(time).await),
            Err(_) => Err(Failure::Time(time)),
        }
    }

    async fn cause_of_death(&mut self, time: TimeSpan) -> Failure {
        let how = match timeout(GRACE, self.child.wait()).await {
            Ok(Ok(status)) if status.signal() == Some(libc::SIGPROF) => return Failure::Time(time),
            Ok(Ok(status)) => status.to_string(),
            Ok(Err(_)) | Err(_) => "it stopped answering".into(),
        };
        Failure::Crash {
            memory: self.limits.memory,
            how,
        }
    }

    /// Gives up on a worker whose reply makes no sense.
    fn disown(&mut self) -> Failure {
        self.owed += 1;
        Failure::BadReply
    }
}

fn patience(time: TimeSpan) -> Duration {
    time.0 * CLOCK_FACTOR + GRACE
}
