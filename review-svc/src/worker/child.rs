//! A worker's side: confine, then answer jobs until the input ends.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::time::Instant;

use bytes::Bytes;
use glovebox_engine::{Budget, LoweredFile, Memory, RuleSet, Solution};

use super::protocol::{self, Depth, Digest, Job, Reply, Request};
use super::threads::Threads;
use super::{analyse, confine};
use crate::allocator;

/// The first argument of a worker. Then come its memory limit in bytes, and how many threads it
/// may have.
pub(super) const FLAG: &str = "--glovebox-worker";

/// If this process was started as a worker, works and exits. Call it first in `main`, before any
/// thread starts.
pub fn run_if_worker() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let memory = arguments.next().and_then(|it| it.to_str()?.parse().ok());
    let threads = arguments.next().and_then(|it| it.to_str()?.parse().ok());
    let outcome = match memory.zip(threads) {
        Some((memory, threads)) => work(memory, threads),
        None => Err(io::ErrorKind::InvalidInput.into()),
    };
    std::process::exit(i32::from(outcome.is_err()));
}

struct Worker {
    threads: Threads,
    rules: RuleSet,
    /// Kept between reviews, so that only changed files are sent and decoded again.
    lowered: HashMap<Digest, Vec<(LoweredFile, Digest)>>,
    /// Kept for as long as the rules are, so that only changed functions are analysed again.
    memory: Memory,
}

fn work(memory: u64, threads: usize) -> io::Result<()> {
    // Started through /proc/self/exe, the process would be listed as `exe`.
    rustix::thread::set_name(c"glovebox-worker")?;
    // Ctrl-C goes to the whole group, and must not fail the files of a review that is draining.
    rustix::process::setpgid(None, None)?;
    allocator::allow_huge_pages();
    let confined = confine::confine(memory, threads);
    let started = confined.as_ref().map(drop).map_err(ToString::to_string);
    send(&Reply::Started(started), &[])?;
    let mut worker = Worker {
        threads: confined?,
        rules: RuleSet::builtin(),
        lowered: HashMap::new(),
        memory: Memory::default(),
    };
    let mut input = io::stdin().lock();
    loop {
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_le_bytes(length) as usize];
        input.read_exact(&mut frame)?;
        let (request, parts) = protocol::decode(frame.into()).ok_or(io::ErrorKind::InvalidData)?;
        let start = Instant::now();
        worker.answer(request, &parts)?;
        drop(parts);
        if start.elapsed() > allocator::WORTH_RELEASING {
            worker.threads.each(&allocator::release);
        }
    }
}

impl Worker {
    fn answer(&mut self, Request { time, job }: Request, parts: &[Bytes]) -> io::Result<()> {
        confine::allow_cpu_time(time)?;
        let reply = match job {
            Job::LoadRules(files) => self.load_rules(&files),
            Job::TestRule(id) => Reply::Tested(self.rules.test(&id)),
            Job::Analyse(depth, paths) => {
                for (path, content) in paths.iter().zip(parts) {
                    confine::allow_cpu_time(time)?;
                    let (analysis, lowered) = match depth {
                        Depth::Whole => analyse::file(path, content, &self.rules),
                        _ => (
                            analyse::excerpt(path, content, depth, &self.rules),
                            Vec::new(),
                        ),
                    };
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
                self.keep(keys, parts).map_err(io::Error::other)?;
                Reply::Done
            }
            Job::Solve(keys) => Reply::Solved(self.solve(&keys).ok_or(io::ErrorKind::NotFound)?),
            Job::ImportMemory => {
                let memory = parts.first().and_then(|bytes| Memory::from_bytes(bytes));
                self.memory = memory.unwrap_or_default();
                Reply::Done
            }
            Job::ExportMemory => return send(&Reply::Done, &[self.memory.to_bytes()]),
        };
        send(&reply, &[])
    }

    fn keep(&mut self, keys: Vec<Digest>, parts: &[Bytes]) -> postcard::Result<()> {
        let files = self.threads.map(parts, |bytes| postcard::from_bytes(bytes));
        for (key, file) in keys.into_iter().zip(files) {
            let forms = (self.lowered.entry(key)).or_insert_with(|| Vec::with_capacity(1));
            // The key covers all that a lowered form depends on, but not which form this is.
            let digest = protocol::digest([&key[..], &forms.len().to_le_bytes()]);
            forms.push((file?, digest));
        }
        Ok(())
    }

    fn solve(&mut self, keys: &[Digest]) -> Option<Solution> {
        let mut files = Vec::with_capacity(keys.len());
        for key in keys {
            let forms = self.lowered.get(key)?;
            files.extend(forms.iter().map(|(file, digest)| (file, *digest)));
        }
        Some(glovebox_engine::solve_with(
            &files,
            &self.rules,
            Budget::default(),
            &mut self.memory,
            &|work| self.threads.each(work),
        ))
    }

    fn set_rules(&mut self, rules: RuleSet) {
        self.rules = rules;
        self.lowered.clear();
        self.memory = Memory::default();
    }

    fn load_rules(&mut self, files: &[(String, String)]) -> Reply {
        if files.is_empty() {
            self.set_rules(RuleSet::builtin());
            return Reply::Rules(Ok(Vec::new()));
        }
        let files: Vec<(&str, &str)> = files
            .iter()
            .map(|(path, text)| (&**path, &**text))
            .collect();
        Reply::Rules(RuleSet::with_custom(&files).map(|rules| {
            self.set_rules(rules);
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
