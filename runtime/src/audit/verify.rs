//! Checks that trails are as their services wrote them.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    checkpoint::Checkpoint,
    read::{Line, Trail, in_file},
    record::{self, Head, Kind, Record, VERSION},
    sources,
};
use crate::{digest::Digest, signing::PublicKey};

/// What the operator supplies from outside the trails' directory.
#[derive(Debug, Default)]
pub struct Evidence {
    /// The trusted keys. If empty, the key that each file names is trusted.
    pub keys: Vec<PublicKey>,
    pub checkpoints: Vec<Checkpoint>,
    /// The oldest files were removed on purpose.
    pub pruned: bool,
}

/// What was found in one trail.
#[derive(Debug, Default)]
pub struct Report {
    pub dir: PathBuf,
    /// The good records before any fault.
    pub records: u64,
    /// How many of the supplied checkpoints belong to this trail.
    pub checkpoints_met: usize,
    /// Whether the last record says that the service stopped in good order.
    pub closed: bool,
    /// Whether the last line is unfinished, as a crash or a write in progress leaves it.
    pub torn: bool,
    pub fault: Option<Fault>,
}

/// The first thing that is wrong with a trail.
#[derive(Debug, thiserror::Error)]
#[error("{location}: record {sequence} {problem}")]
pub struct Fault {
    pub location: String,
    pub sequence: u64,
    pub problem: String,
}

/// Checks every trail beneath `root`. A trail that only the checkpoints know of gets a report too.
pub fn verify(root: &Path, evidence: &Evidence) -> io::Result<Vec<Report>> {
    let (mut reports, mut seen) = (Vec::new(), HashSet::new());
    for trail in Trail::find_all(root)? {
        let mut verifier = Verifier::new(&trail, evidence);
        verifier.report.fault = verifier.run(&trail)?.err();
        seen.extend(verifier.trail);
        reports.push(verifier.report);
    }
    // A trail whose first record is bad has no known id. Do not report it a second time as missing.
    let any_unnamed = seen.len() < reports.len() && reports.iter().any(|it| it.fault.is_some());
    for checkpoint in evidence.trusted_checkpoints().rev() {
        if seen.insert(checkpoint.trail.clone()) && !any_unnamed {
            let fault = Fault {
                location: root.display().to_string(),
                sequence: checkpoint.head.sequence,
                problem: format!("is missing, with all of the trail {}", checkpoint.trail),
            };
            reports.push(Report {
                dir: root.to_owned(),
                fault: Some(fault),
                ..Report::default()
            });
        }
    }
    Ok(reports)
}

impl Evidence {
    /// The checkpoints signed by a trusted key. Anyone can sign one with another key and put it in
    /// a log.
    pub fn trusted_checkpoints(&self) -> impl DoubleEndedIterator<Item = &Checkpoint> {
        self.checkpoints
            .iter()
            .filter(|checkpoint| self.trusts(&checkpoint.key))
    }

    fn trusts(&self, key: &PublicKey) -> bool {
        self.keys.is_empty() || self.keys.contains(key)
    }
}

struct Verifier<'a> {
    evidence: &'a Evidence,
    report: Report,
    head: Head,
    trail: Option<String>,
    key: Option<PublicKey>,
    /// The digests that checkpoints give for records that are still to come.
    expected: BTreeMap<u64, Vec<Digest>>,
    checked_sources: HashSet<String>,
}

impl<'a> Verifier<'a> {
    fn new(trail: &Trail, evidence: &'a Evidence) -> Self {
        Self {
            evidence,
            report: Report {
                dir: trail.dir.clone(),
                ..Report::default()
            },
            head: Head::default(),
            trail: None,
            key: None,
            expected: BTreeMap::new(),
            checked_sources: HashSet::new(),
        }
    }

    fn run(&mut self, trail: &Trail) -> io::Result<Result<(), Fault>> {
        // The checkpoint is read before the files are listed, in case the service is running.
        let own = Checkpoint::latest(&trail.dir);
        let trail = Trail::at(&trail.dir)?;
        let mut location = trail.dir.display().to_string();
        let mut lines = trail.lines().peekable();
        while let Some(line) = lines.next().transpose()? {
            location = line.location();
            if !line.is_whole() && lines.peek().is_none() {
                self.report.torn = true;
                break;
            }
            let own = own.as_ref().ok().and_then(Option::as_ref);
            match self.step(&line, own) {
                Ok(record) => {
                    if let Some(path) = self.altered_source(&record)? {
                        let problem = format!("names {}, which was altered", path.display());
                        return Ok(Err(Fault {
                            location,
                            sequence: record.sequence,
                            problem,
                        }));
                    }
                    self.report.records += 1;
                    self.report.closed = record.event == Kind::Closed;
                }
                Err(problem) => return Ok(Err(self.next_record(location, problem))),
            }
        }
        let problem = match (self.expected.last_key_value(), own) {
            (Some((last, _)), _) => {
                format!("is missing: a checkpoint shows that the trail reached record {last}")
            }
            _ if self.report.records == 0 => "is missing: the trail has no whole record".into(),
            (None, Err(cause)) => format!("may be missing: {cause}"),
            (None, Ok(_)) => return Ok(Ok(())),
        };
        Ok(Err(self.next_record(format!("after {location}"), problem)))
    }

    /// Checks that `line` is the next record, and moves on to it.
    fn step(&mut self, line: &Line, own: Option<&Checkpoint>) -> Result<Record, String> {
        let record = line
            .record()
            .map_err(|_| "is damaged: the line is not a record")?;
        if record.version != VERSION {
            return Err(format!(
                "is in format {}, which this release cannot check",
                record.version
            ));
        }
        // The key changes only where the service starts.
        if record.event == Kind::Opened || self.key.is_none() {
            self.key.clone_from(&record.public_key);
        }
        let key = self
            .key
            .as_ref()
            .ok_or("is missing: the file does not begin as a service begins one")?;
        if !self.evidence.trusts(key) {
            return Err("is signed with a key that is not among those given".into());
        }
        if !record::is_signed(&line.bytes, key) {
            return Err(match line.bytes.ends_with(b"\r\n") {
                true => "was altered: its line ends in CRLF; copy trails byte for byte".into(),
                false => "was altered: its signature does not match".into(),
            });
        }
        if self.trail.is_none() {
            self.begin(&record, own)?;
        }
        if record.sequence != self.head.sequence + 1 {
            let hint = if self.report.records == 0 {
                "; if old files were removed on purpose, pass --pruned"
            } else {
                ""
            };
            return Err(format!(
                "is missing: record {} is in its place{hint}",
                record.sequence
            ));
        }
        if record.previous != self.head.digest {
            return Err("does not follow from the record before it".into());
        }
        let digest = Digest::of(&line.bytes);
        let expected = self.expected.remove(&record.sequence).unwrap_or_default();
        if expected.iter().any(|expected| *expected != digest) {
            return Err(
                "differs from its checkpoint: the trail was rewritten here or earlier".into(),
            );
        }
        self.head = Head {
            sequence: record.sequence,
            digest,
        };
        Ok(record)
    }

    fn begin(&mut self, first: &Record, own: Option<&Checkpoint>) -> Result<(), String> {
        let trail = first.trail.as_ref().ok_or("names no trail")?;
        if self.evidence.pruned {
            self.head = Head {
                sequence: first.sequence.saturating_sub(1),
                digest: first.previous.clone(),
            };
        }
        let to_come = |checkpoint: &&Checkpoint| checkpoint.head.sequence > self.head.sequence;
        let ours = self
            .evidence
            .trusted_checkpoints()
            .filter(|checkpoint| checkpoint.trail == *trail);
        let ours: Vec<_> = ours.filter(to_come).collect();
        self.report.checkpoints_met = ours.len();
        for Checkpoint { head, .. } in ours.into_iter().chain(own.filter(to_come)) {
            self.expected
                .entry(head.sequence)
                .or_default()
                .push(head.digest.clone());
        }
        self.trail = Some(trail.clone());
        Ok(())
    }

    /// A retained program may be deleted, but not changed.
    fn altered_source(&mut self, record: &Record) -> io::Result<Option<PathBuf>> {
        for digest in record
            .source_sha256
            .iter()
            .chain(&record.checker_source_sha256)
        {
            let is_plain = digest.as_str().bytes().all(|byte| byte.is_ascii_hexdigit());
            if !is_plain || !self.checked_sources.insert(digest.to_string()) {
                continue;
            }
            let path = sources::path(&self.report.dir.join(sources::DIRECTORY), digest);
            match fs::read(&path) {
                Ok(bytes) if Digest::of(&bytes) != *digest => return Ok(Some(path)),
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    return Err(in_file(&path, &cause));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn next_record(&self, location: String, problem: String) -> Fault {
        Fault {
            location,
            sequence: self.head.sequence + 1,
            problem,
        }
    }
}
