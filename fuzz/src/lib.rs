//! What must hold for any input. libFuzzer calls these functions, and so does a seeded test.
//!
//! An input is a file's name, a newline, and the file.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use glovebox_engine::{Budget, LoweredFile, RuleSet, Span};
use glovebox_project::{secrets, settings::Settings};
use glovebox_scan::outline::Outline;
use glovebox_scan::source::Source;
use glovebox_scan::{duplicates, hidden, suppress};
use glovebox_source::{Edit, apply_edits};

/// Encodings, notebooks, positions, edits, secrets and redaction.
pub fn decode(data: &[u8]) {
    let (path, bytes) = split(data);
    let Ok(source) = Source::read(path, bytes) else {
        return;
    };
    let text = source.text();
    for unit in source.units() {
        assert_eq!(
            unit.text.len(),
            text.len(),
            "a unit keeps the file's offsets"
        );
    }
    let found = secrets::find(path, text);
    assert_fit(text, found.iter().flat_map(|it| [it.value, it.alert.span]));
    assert_fit(text, hidden::in_text(text).iter().map(|it| it.span));
    assert_fit(
        text,
        suppress::find(text, None).0.iter().map(|it| it.reason),
    );

    let shown = secrets::display(path, bytes).expect("it was read before");
    let shown_length: usize = shown.iter().map(|it| it.text.chars().count()).sum();
    assert_eq!(
        shown_length,
        text.chars().count(),
        "masking keeps the columns"
    );

    let middle = source
        .positions()
        .at(text.floor_char_boundary(text.len() / 2));
    let middle = middle.map(|it| (it.line, it.column)).expect("a boundary");
    let nothing = Edit {
        start: middle,
        end: middle,
        replacement: String::new(),
    };
    if let Ok(edited) = apply_edits(path, bytes, &[nothing]) {
        assert_eq!(edited, bytes, "an empty edit changes nothing");
    }
}

/// The walk over a syntax tree, the lowerings, and the data-flow analysis with its decoders.
pub fn lower(data: &[u8]) {
    static RULES: LazyLock<RuleSet> = LazyLock::new(RuleSet::builtin);
    let (path, bytes) = split(data);
    let Ok(source) = Source::read(path, bytes) else {
        return;
    };
    let deadline = Instant::now() + Duration::from_secs(10);
    let mut files = Vec::new();
    if glovebox_engine::is_auxiliary(path) {
        files.push(glovebox_engine::lower_auxiliary(
            path,
            source.text(),
            &RULES,
            deadline,
        ));
    }
    if let Some(Ok(lowered)) = source.template().map(|it| it.lower(path, &RULES, deadline)) {
        files.extend(lowered.files);
    }
    for unit in source.units() {
        let (language, text) = (unit.languages[0], &*unit.text);
        let Ok(tree) = glovebox_engine::parse(language, path, text, deadline) else {
            continue;
        };
        let Ok(outline) = Outline::of(language, text, &tree) else {
            continue;
        };
        let (_, lines) = duplicates::lines(text, &outline);
        let copies = duplicates::find(&[&lines], 2);
        let mut alerts = hidden::in_code(source.text(), text, &outline);
        alerts.extend(suppress::find(text, Some(&outline)).1);
        assert_fit(source.text(), alerts.iter().map(|it| it.span));
        assert_fit(
            source.text(),
            copies.iter().flat_map(|it| [it.copy.1, it.original.1]),
        );
        assert_fit(
            source.text(),
            outline.functions.iter().flat_map(|it| it.name),
        );
        assert_fit(source.text(), outline.unreachable);
        files.push(glovebox_engine::lower(language, path, text, &tree, &RULES));
    }

    let through_the_cache = |file: &LoweredFile| {
        let bytes = postcard::to_stdvec(file).expect("it encodes");
        postcard::from_bytes::<LoweredFile>(&bytes).expect("it decodes")
    };
    let files: Vec<LoweredFile> = files.iter().map(through_the_cache).collect();
    let files: Vec<&LoweredFile> = files.iter().collect();
    for finding in glovebox_engine::solve(&files, &RULES, Budget::default()).findings {
        assert_fit(source.text(), [finding.location.span]);
        assert_fit(
            source.text(),
            finding.trace.iter().map(|it| it.location.span),
        );
        assert_fit(source.text(), finding.fix.iter().map(|it| it.location.span));
    }
}

/// `glovebox.toml`, which the service reads outside a worker.
pub fn settings(data: &[u8]) {
    let (path, bytes) = split(data);
    if let Ok(read) = Settings::from_file(bytes) {
        let sent =
            Settings::from_request(read.request_config()).expect("what was read can be sent");
        assert_eq!(sent.is_excluded(path), read.is_excluded(path));
        assert_eq!(sent.is_disabled("a.b", path), read.is_disabled("a.b", path));
    }
}

fn split(data: &[u8]) -> (&str, &[u8]) {
    let end = data.iter().position(|byte| *byte == b'\n').unwrap_or(0);
    let path = std::str::from_utf8(&data[..end]).unwrap_or("a.py");
    (path, data.get(end + 1..).unwrap_or_default())
}

#[track_caller]
fn assert_fit(text: &str, spans: impl IntoIterator<Item = Span>) {
    for span in spans {
        assert!(
            text.get(span.range()).is_some(),
            "{span:?} is not in the text"
        );
    }
}
