//! Searches a text for secrets.
//!
//! One pass finds every anchor: a provider's prefix, a key's header, `://`, or a word such as
//! `password`. Only the few bytes around an anchor are examined further.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::providers::{self, PROVIDERS};
use super::rules::{HARDCODED_CREDENTIAL, JSON_WEB_TOKEN, PRIVATE_KEY, URL_CREDENTIALS};
use super::secret::Secret;
use super::{assignments, keys, urls};
use crate::rating::{Confidence, Severity};

#[derive(Clone, Copy)]
enum Anchor {
    Provider(usize),
    PrivateKey,
    Url,
    Name,
}

static ANCHORS: LazyLock<(AhoCorasick, Vec<Anchor>)> = LazyLock::new(|| {
    let mut anchors = vec![("://", Anchor::Url)];
    anchors.extend(keys::HEADERS.map(|header| (header, Anchor::PrivateKey)));
    anchors.extend(assignments::WORDS.map(|word| (word, Anchor::Name)));
    for (index, provider) in PROVIDERS.iter().enumerate() {
        let anchor = Anchor::Provider(index);
        anchors.extend(provider.anchors.iter().map(|text| (*text, anchor)));
    }
    let (texts, anchors): (Vec<_>, Vec<_>) = anchors.into_iter().unzip();
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(texts);
    (automaton.expect("a few short literals"), anchors)
});

/// The secrets in a file, in order and without overlaps.
pub fn find(path: &str, text: &str) -> Vec<Secret> {
    let (automaton, anchors) = &*ANCHORS;
    let is_lock_file = is_lock_file(path);
    let (mut known, mut guessed) = (Vec::<Secret>::new(), Vec::<Secret>::new());
    let end_of = |found: &[Secret]| found.last().map_or(0, |last| last.value.end as usize);
    for hit in automaton.find_overlapping_iter(text) {
        if hit.start() < end_of(&known) {
            continue;
        }
        match anchors[hit.pattern()] {
            Anchor::Provider(index) => known.extend(providers::at(index, text, hit.range())),
            Anchor::PrivateKey => known.extend(keys::at(text, hit.range())),
            Anchor::Url => guessed.extend(urls::at(text, hit.end())),
            Anchor::Name if is_lock_file || hit.start() < end_of(&guessed) => {}
            Anchor::Name => guessed.extend(assignments::at(text, hit.range())),
        }
    }
    let mut secrets = merge(known, guessed);
    if is_sample(path) {
        secrets.iter_mut().for_each(demote);
    }
    secrets
}

/// Where a known format and a guess overlap, the format names the finding and both are hidden.
fn merge(known: Vec<Secret>, guessed: Vec<Secret>) -> Vec<Secret> {
    let mut all: Vec<(Secret, bool)> = known.into_iter().map(|it| (it, true)).collect();
    all.extend(guessed.into_iter().map(|it| (it, false)));
    all.sort_by_key(|(secret, _)| secret.value);
    let mut merged: Vec<(Secret, bool)> = Vec::new();
    for (secret, is_known) in all {
        match merged.last_mut() {
            Some((last, last_is_known)) if secret.value.start < last.value.end => {
                last.value.end = last.value.end.max(secret.value.end);
                if is_known && !*last_is_known {
                    (last.alert, *last_is_known) = (secret.alert, true);
                }
            }
            _ => merged.push((secret, is_known)),
        }
    }
    merged.into_iter().map(|(secret, _)| secret).collect()
}

/// Lowers the severity of a key or password in a test or a document, where most are made up. A
/// token that a provider issued keeps its severity.
fn demote(secret: &mut Secret) {
    let made_locally = [
        HARDCODED_CREDENTIAL.id,
        JSON_WEB_TOKEN.id,
        PRIVATE_KEY.id,
        URL_CREDENTIALS.id,
    ];
    if made_locally.contains(&secret.alert.rule_id.as_str()) {
        secret.alert.severity = Severity::Low;
        secret.alert.confidence = Confidence::Low;
    }
}

fn is_sample(path: &str) -> bool {
    const WORDS: [&str; 24] = [
        "e2e",
        "cypress",
        "playwright",
        "demo",
        "dummy",
        "fake",
        "stub",
        "stubs",
        "snakeoil",
        "selfsigned",
        "localhost",
        "spec",
        "specs",
        "fixture",
        "fixtures",
        "example",
        "examples",
        "sample",
        "samples",
        "doc",
        "docs",
        "mock",
        "mocks",
        "dummyserver",
    ];
    let mut words = path.split(['/', '.', '_', '-']);
    // Perl's name for the folder of tests, which other projects have taken up.
    path.starts_with("t/")
        || words.any(|word| {
            word.get(..4)
                .is_some_and(|it| it.eq_ignore_ascii_case("test"))
                || word.ends_with("Test")
                || word.ends_with("Tests")
                || WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))
        })
}

/// Lock files pair package names such as `js-tokens` with hashes.
fn is_lock_file(path: &str) -> bool {
    let endings = [
        ".lock",
        "-lock.json",
        "-lock.yaml",
        "shrinkwrap.json",
        ".sum",
    ];
    endings.iter().any(|ending| path.ends_with(ending))
}
