//! A worker's side: confine, then answer jobs until the input ends.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};

use bytes::Bytes;
use glovebox_engine::{Budget, LoweredFile, RuleSet};

use super::protocol::{self, Digest, Job, Reply, Request};
use super::{analyse, confine};

/// The first argument of a worker. The second is its memory limit in bytes.
pub(super) const FLAG: &str = "--glovebox-worker";

/// If this process was started as a worker, works and exits. Call it first in `main`, before any
/// thread starts.
pub fn run_if_worker() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let memory = arguments
        .next()
        .and_then(|text| text.to_str()?.parse().ok());
    let outcome = memory
        .ok_or(io::ErrorKind::InvalidInput.into())
        .and_then(work);
    std::process::exit(i32::from(outcome.is_err()));
}

struct Worker {
    rules: RuleSet,
    /// Kept between reviews, so that only changed files are sent and decoded again.
    lowered: HashMap<Digest, Vec<LoweredFile>>,
}

fn work(memory: u64) -> io::Result<()> {
    // Started through /proc/self/exe, the process would be listed as `exe`.
    rustix::thread::set_name(c"glovebox-worker")?;
    // Ctrl-C goes to the whole group, and must not fail the files of a review that is draining.
    rustix::process::setpgid(None, None)?;
    let confined = confine::confine(memory);
    send(
        &Reply::Started(confined.as_ref().copied().map_err(ToString::to_string)),
        &[],
    )?;
    confined?;
    let mut worker = Worker {
        rules: RuleSet::builtin(),
        lowered: HashMap::new(),
    };
    let mut input = io::stdin().lock();
    loop {
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_le_bytes(length) as usize];
        input.read_exact(&mut frame)?;
        let (request, parts) = protocol::decode(frame.into()).ok_or(io::ErrorKind::InvalidData)?;
        worker.answer(request, &parts)?;
    }
}

impl Worker {
    fn answer(&mut self, Request { time, job }: Request, parts: &[Bytes]) -> io::Result<()> {
        confine::allow_cpu_time(time)?;
        let reply = match job {
            Job::LoadRules(files) => self.load_rules(&files),
            Job::TestRule(id) => Reply::Tested(self.rules.test(&id)),
            Job::Analyse(paths) => {
                for (path, content) in paths.iter().zip(parts) {
                    confine::allow_cpu_time(time)?;
                    let (analysis, lowered) = analyse::file(path, content, &self.rules);
                    let lowered: Result<Vec<_>, _> =
                        lowered.iter().map(postcard::to_stdvec).collect();
                    send(
                        &Reply::Analysed(analysis),
                        &lowered.map_err(io::Error::other)?,
                    )?;
                }
                return Ok(());
            }
            Job::Retain(keys) => {
                let keys: HashSet<Digest> = keys.into_iter().collect();
                self.lowered.retain(|key, _| keys.contains(key));
                Reply::Done
            }
            Job::Keep(keys) => {
                for (key, bytes) in keys.into_iter().zip(parts) {
                    let file = postcard::from_bytes(bytes).map_err(io::Error::other)?;
                    self.lowered.entry(key).or_default().push(file);
                }
                Reply::Done
            }
            Job::Solve(keys) => {
                let files: Option<Vec<_>> = keys.iter().map(|key| self.lowered.get(key)).collect();
                let files: Vec<_> = files
                    .ok_or(io::ErrorKind::NotFound)?
                    .into_iter()
                    .flatten()
                    .collect();
                Reply::Solved(glovebox_engine::solve(
                    &files,
                    &self.rules,
                    Budget::default(),
                ))
            }
        };
        send(&reply, &[])
    }

    fn load_rules(&mut self, files: &[(String, String)]) -> Reply {
        if files.is_empty() {
            self.rules = RuleSet::builtin();
            return Reply::Rules(Ok(Vec::new()));
        }
        let files: Vec<(&str, &str)> = files
            .iter()
            .map(|(path, text)| (&**path, &**text))
            .collect();
        Reply::Rules(RuleSet::with_custom(&files).map(|rules| {
            self.rules = rules;
            let mut catalogue = self.rules.catalogue();
            catalogue.retain(|rule| rule.custom);
            catalogue
        }))
    }
}

fn send(reply: &Reply, attachments: &[Vec<u8>]) -> io::Result<()> {
    Unbuffered.write_all(&protocol::encode(reply, attachments))
}

/// Standard output without the standard library's line buffer, which would split each frame at
/// its last newline byte.
struct Unbuffered;

impl Write for Unbuffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(rustix::stdio::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
