//! What makes a finding the same finding after its file has changed.
//!
//! Code is compared as a list of words and symbols, so that spacing, line breaks, the kind of
//! quote and a trailing comment make no difference.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::{fmt, str::FromStr};

use glovebox_engine::Span;
use glovebox_project::secrets;

use crate::worker::digest;

/// How much of the line on each side of a finding is hashed, and how much of the finding itself.
const CONTEXT_BYTES: usize = 160;
const CODE_BYTES: usize = 1024;

/// A hash of code has this many hexadecimal digits.
const HASH_DIGITS: usize = 12;

/// Three hashes of a region of a file, with its secrets masked. Baseline files store these, so the
/// way that they are computed must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeHashes {
    /// The region with the rest of its lines.
    pub(super) line: u64,
    /// As `line`, ignoring the names of variables.
    pub(super) shape: u64,
    /// The region alone.
    pub(super) code: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub sink: CodeHashes,
    /// Where the data comes from, if the finding follows data.
    pub source: Option<CodeHashes>,
    /// The line of each step of the trace. These never leave the service.
    pub steps: Vec<u64>,
    /// The hash of the value, if the finding is a secret.
    pub secret: Option<u64>,
}

impl Identity {
    /// A hash of every line of the trace, if the finding has a taint source.
    pub fn trace_hash(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.steps.hash(&mut hasher);
        self.source.map(|_| hasher.finish())
    }
}

impl CodeHashes {
    pub(super) fn of(text: &str, span: Range<usize>, hidden: &[Span]) -> Self {
        let (code, lines) = extent(text, span);
        let [code, lines] = [code, lines].map(|part| secrets::mask(text, part, hidden));
        let line: Vec<&str> = unstarred(&lines).collect();
        let is_variable = |index: usize| {
            line[index].starts_with(|c: char| c.is_alphabetic() || c == '_')
                && line.get(index + 1) != Some(&"(")
                && (index == 0 || line[index - 1] != ".")
        };
        let shape = (0..line.len()).map(|index| if is_variable(index) { "" } else { line[index] });
        Self {
            line: stable_hash(line.iter().copied()),
            shape: stable_hash(shape),
            code: stable_hash(unstarred(&code)),
        }
    }
}

impl fmt::Display for CodeHashes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, shape, code } = self;
        write!(
            formatter,
            "{line:0HASH_DIGITS$x}-{shape:0HASH_DIGITS$x}-{code:0HASH_DIGITS$x}"
        )
    }
}

impl FromStr for CodeHashes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hashes = text
            .splitn(3, '-')
            .map(|it| u64::from_str_radix(it, 16).ok());
        match hashes.collect::<Vec<_>>()[..] {
            [Some(line), Some(shape), Some(code)] => Ok(Self { line, shape, code }),
            _ => Err("it is not three hashes joined by hyphens"),
        }
    }
}

/// The hash of the line around `offset`, with no secret masked.
pub(super) fn hash_line(text: &str, offset: usize) -> u64 {
    let (_, lines) = extent(text, offset..offset);
    let mut hasher = DefaultHasher::new();
    words(&text[lines]).for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

pub(super) fn hash_secret(text: &str, span: Range<usize>) -> u64 {
    stable_hash(words(&text[extent(text, span).0]))
}

/// A finding's fingerprint: a hash of its rule, its path and its lines, with secrets masked. The
/// caller numbers findings whose fingerprints are equal.
pub(super) fn fingerprint(
    rule_id: &str,
    path: &str,
    text: &str,
    span: Range<usize>,
    hidden: &[Span],
) -> String {
    let (_, lines) = extent(text, span);
    let masked = secrets::mask(text, lines, hidden);
    let code = unstarred(&masked);
    let digest = digest([rule_id, path].into_iter().chain(code).map(str::as_bytes));
    hex::encode(&digest[..16])
}

/// Returns the span cut to [`CODE_BYTES`], and that span extended by the code around it on its
/// lines.
fn extent(text: &str, span: Range<usize>) -> (Range<usize>, Range<usize>) {
    let end = text.floor_char_boundary(span.end.min(span.start + CODE_BYTES));
    let before =
        &text[text.floor_char_boundary(span.start.saturating_sub(CONTEXT_BYTES))..span.start];
    let after = &text[end..text.floor_char_boundary(end + CONTEXT_BYTES)];
    let before = before.rsplit('\n').next().unwrap_or_default();
    let after = after.split('\n').next().unwrap_or_default();
    let comments = [" #", "\t#", " //", "\t//", " /*"]
        .iter()
        .filter_map(|it| after.find(it));
    let after = comments.min().unwrap_or(after.len());
    (span.start..end, span.start - before.len()..end + after)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    let mut rest = code;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let tokens = std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let length = match is_word(first) {
            true => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            false => first.len_utf8(),
        };
        let word;
        (word, rest) = rest.split_at(length);
        Some(word)
    });
    // Formatters add and remove these.
    tokens.filter(|word| !matches!(*word, "'" | "\"" | ";" | ","))
}

/// The words of masked text without the mask's `*`, which would reveal the secret's length.
fn unstarred(masked: &str) -> impl Iterator<Item = &str> {
    words(masked).filter(|word| *word != "*")
}

/// The same in every version of Glovebox and of Rust.
fn stable_hash<'a>(words: impl Iterator<Item = &'a str>) -> u64 {
    let digest = digest(words.map(str::as_bytes));
    (digest[..HASH_DIGITS / 2].iter()).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}
