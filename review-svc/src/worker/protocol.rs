//! What the service and its workers say to each other. Both ends are the same executable, so
//! nothing here has a version. The cache on disk stores replies, and is tied to the executable.
//!
//! A frame is its length and then its parts, each with its own length. The first part is a
//! message in postcard; the others are bytes that the message refers to by their order.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use glovebox_engine::{ExampleOutcome, Language, RuleError, RuleInfo, Solution, Span};
use glovebox_project::Alert;
use glovebox_scan::source::Source;
use glovebox_scan::{duplicates, outline::Function, suppress::Suppression};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// No reply may be larger.
pub const MAX_REPLY_BYTES: usize = 256 << 20;
/// The most parts that a frame has.
pub const MAX_PARTS: usize = 4096;
/// The most alerts that one file has.
pub const MAX_ALERTS: usize = 1_000;
const MAX_REASON_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 64;

pub type Digest = [u8; 32];
/// A file with code, and its key.
pub type Lowered = (Digest, Arc<Analysed>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The CPU time allowed for each reply.
    pub time: Duration,
    pub job: Job,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Use these `(path, text)` rule files from now on, and drop all results of the previous ones.
    LoadRules(Vec<(String, String)>),
    TestRule(String),
    /// One part and one reply for each path.
    Analyse(Depth, Vec<String>),
    /// Drop every lowered file but these.
    Retain(Vec<Digest>),
    /// Keep lowered files for solving: one part for each key. A file may have several.
    Keep(Vec<Digest>),
    Solve(Vec<Digest>),
    /// Its part is the solver's memory, as [`Job::ExportMemory`] gave it.
    ImportMemory,
    /// The reply's part is the solver's memory.
    ExportMemory,
}

/// What is done with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    Whole,
    /// It is part of a large file: search it for secrets, and tell whether it may be code.
    Excerpt,
    /// It is from an earlier commit: search it for secrets.
    History,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The first frame: whether the worker is confined.
    Started(Result<(), String>),
    /// The custom rules.
    Rules(Result<Vec<RuleInfo>, RuleError>),
    Tested(Option<ExampleOutcome>),
    /// Its further parts are the file's lowered forms.
    Analysed(Analysis),
    Done,
    Solved(Solution),
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    Full,
    Partial,
    Skipped,
    Failed,
}

/// The analysis of a single file. It does not depend on the project's settings.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Analysis {
    pub language: Option<Language>,
    pub coverage: Coverage,
    pub reason: String,
    pub code_lines: u32,
    /// Minified or generated: nobody maintains it, so its quality is not reported.
    pub is_generated: bool,
    /// It was only searched for secrets.
    pub is_too_large: bool,
    /// Whether the file seems to be code that was not analysed only because of its size.
    pub hides_code: bool,
    /// Its offsets are those of [`Source::plain`].
    pub is_plain: bool,
    /// The language that it is written in, if that has no analysis.
    pub unanalysed_language: Option<String>,
    pub alerts: Vec<Alert>,
    /// What must not be shown, whether or not it is reported.
    pub secrets: Vec<Span>,
    /// The secrets that custom rules found, which a client cannot find by itself.
    pub custom_secrets: Vec<Span>,
    pub suppressions: Vec<Suppression>,
    pub functions: Vec<Function>,
    pub lines: Vec<duplicates::Line>,
}

/// An analysis with the file's lowered forms, which the service passes on unread.
#[derive(Debug, Default)]
pub struct Analysed {
    pub analysis: Analysis,
    pub lowered: Vec<Bytes>,
    /// The reply that all this came in.
    pub frame: Bytes,
    /// About how much memory this holds.
    pub size: usize,
}

/// A solution, with the reply that it came in.
pub struct Solved {
    pub solution: Solution,
    pub frame: Bytes,
}

impl Analysis {
    /// Lowers the coverage, unless it is already as low or lower.
    pub fn degrade(&mut self, coverage: Coverage, reason: impl ToString) {
        if coverage > self.coverage {
            (self.coverage, self.reason) = (coverage, reason.to_string());
        }
    }

    pub fn leave_unparsed(&mut self, size: impl std::fmt::Display) {
        self.is_too_large = true;
        if self.coverage <= Coverage::Partial {
            self.coverage = Coverage::Partial;
            self.reason = format!("{size}; only searched for secrets");
        }
    }

    /// The text that its offsets count in.
    pub fn source<'a>(&self, path: &str, content: &'a [u8]) -> Option<Source<'a>> {
        match self.is_plain {
            true => Some(Source::plain(content)),
            false => Source::read(path, content).ok(),
        }
    }
}

impl Solved {
    pub fn decode(frame: Bytes) -> Option<Self> {
        match decode(frame.clone())? {
            (Reply::Solved(solution), _) => Some(Self { solution, frame }),
            _ => None,
        }
    }
}

impl Analysed {
    /// `None` if the frame is no analysis, or one past the limits.
    pub fn decode(frame: Bytes) -> Option<Self> {
        let (Reply::Analysed(analysis), lowered) = decode(frame.clone())? else {
            return None;
        };
        if analysis.alerts.len() > MAX_ALERTS
            || analysis.reason.len() > MAX_REASON_BYTES
            || (analysis.unanalysed_language.as_ref()).is_some_and(|it| it.len() > MAX_NAME_BYTES)
            || lowered.len() > Language::ALL.len() + 1
        {
            return None;
        }
        let texts = analysis
            .alerts
            .iter()
            .map(|it| it.rule_id.len() + it.message.len());
        let ids = analysis.suppressions.iter().flat_map(|it| &it.rule_ids);
        // The redactor remembers every fragment of a secret.
        let secrets = analysis.secrets.iter().map(|span| span.range().len() * 16);
        let size = size_of::<Self>()
            + frame.len()
            + secrets.sum::<usize>()
            + texts.chain(ids.map(String::len)).sum::<usize>()
            + size_of_val(&*analysis.alerts)
            + size_of_val(&*analysis.secrets)
            + size_of_val(&*analysis.suppressions)
            + size_of_val(&*analysis.functions)
            + size_of_val(&*analysis.lines);
        Some(Self {
            analysis,
            lowered,
            frame,
            size,
        })
    }

    pub fn not_analysed(coverage: Coverage, reason: impl ToString) -> Self {
        let mut analysed = Self::default();
        analysed.analysis.degrade(coverage, reason);
        analysed
    }
}

/// SHA-256 of the parts, each with its length so that no two lists hash alike.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_le_bytes());
        context.update(part);
    }
    let mut digest = Digest::default();
    digest.copy_from_slice(context.finish().as_ref());
    digest
}

pub fn encode(message: &impl Serialize, attachments: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let message = postcard::to_stdvec(message).expect("our messages have known lengths");
    let parts = || std::iter::once(&message[..]).chain(attachments.iter().map(AsRef::as_ref));
    let length = |count: usize| u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes();
    let total: usize = parts().map(|part| 4 + part.len()).sum();
    let mut frame = Vec::with_capacity(4 + total);
    frame.extend(length(total));
    for part in parts() {
        frame.extend(length(part.len()));
        frame.extend_from_slice(part);
    }
    frame
}

/// Reads a frame without its leading length. `None` if it is malformed.
pub fn decode<T: DeserializeOwned>(mut frame: Bytes) -> Option<(T, Vec<Bytes>)> {
    let mut parts = Vec::new();
    while !frame.is_empty() {
        let length = frame.try_get_u32_le().ok()? as usize;
        if length > frame.len() || parts.len() == MAX_PARTS {
            return None;
        }
        parts.push(frame.split_to(length));
    }
    let message = postcard::from_bytes(parts.first()?).ok()?;
    parts.remove(0);
    Some((message, parts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_is_cut_or_overstates_a_length_is_refused() {
        let frame = Bytes::from(encode(&Reply::Done, &[b"lowered"])).slice(4..);
        let (reply, parts) = decode::<Reply>(frame.clone()).unwrap();
        assert!(matches!(reply, Reply::Done));
        assert_eq!(parts, [&b"lowered"[..]]);

        assert!(decode::<Reply>(frame.slice(..frame.len() - 1)).is_none());
        assert!(decode::<Reply>(Bytes::new()).is_none());
        assert!(decode::<Reply>(Bytes::from_static(&[255, 255, 255, 255, 0])).is_none());
        assert!(decode::<Reply>(Bytes::from_static(&[1, 0, 0, 0, 99])).is_none());
        let crowded = encode(&Reply::Done, &[b""; MAX_PARTS]);
        assert!(decode::<Reply>(Bytes::from(crowded).slice(4..)).is_none());
    }
}
