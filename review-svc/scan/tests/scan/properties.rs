//! Seeded properties of decoding, positions and redaction.

use glovebox_project::secrets::{self, display, redact};
use glovebox_scan::source::Source;
use glovebox_scan::{hidden, suppress};
use glovebox_source::{Edit, apply_edits};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::utf16;

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    }
}

/// Lines with characters of every width.
fn clean_text() -> impl Strategy<Value = String> {
    "x([a-z \t=(]|[éЖ漢😀]|\n){0,700}"
}

/// The clean text in one of the ways that people save it.
fn save(text: &str, way: u8) -> Vec<u8> {
    let text = if way & 1 == 1 {
        text.replace('\n', "\r\n")
    } else {
        text.into()
    };
    let marked = format!("\u{FEFF}{text}");
    match way / 2 {
        0 => text.into(),
        1 => marked.into(),
        2 => utf16(&marked, false),
        3 => utf16(&marked, true),
        _ => marked
            .chars()
            .flat_map(|c| u32::from(c).to_le_bytes())
            .collect(),
    }
}

fn count_by_hand(before: &str) -> (u32, u32) {
    let step = |(line, column), c| {
        if c == '\n' {
            (line + 1, 1)
        } else {
            (line, column + 1)
        }
    };
    before.chars().fold((1, 1), step)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn saving_and_reading_gives_the_text_back(text in clean_text(), way in 0..10u8) {
        let saved = save(&text, way);
        let source = Source::read("a.py", &saved).unwrap();
        prop_assert_eq!(source.text(), text);
    }

    #[test]
    fn positions_agree_with_counting(text in clean_text(), at in 0..1500usize) {
        let source = Source::read("a.py", text.as_bytes()).unwrap();
        let position = source.positions().at(at).map(|it| (it.line, it.column));
        prop_assert_eq!(position, text.get(..at).map(count_by_hand));
    }

    #[test]
    fn editing_the_saved_file_is_saving_the_edited_text(
        text in clean_text(), way in 0..10u8, from in 1..900usize, length in 0..40usize,
    ) {
        let (from, to) = (text.floor_char_boundary(from), text.floor_char_boundary(from + length));
        let edit = Edit {
            start: count_by_hand(&text[..from]),
            end: count_by_hand(&text[..to]),
            replacement: "né".into(),
        };
        let edited = format!("{}né{}", &text[..from], &text[to..]);
        prop_assert_eq!(apply_edits("a.py", &save(&text, way), &[edit]).unwrap(), save(&edited, way));
    }

    #[test]
    fn any_bytes_named_as_code_are_read_or_refused_but_never_binary(
        bytes in prop::collection::vec(prop_oneof![any::<u8>(), Just(0), Just(b'\r'), Just(0xFF)], 0..200),
    ) {
        match Source::read("a.js", &bytes) {
            Ok(source) => prop_assert!(!source.text().contains(['\0', '\r'])),
            Err(error) => prop_assert_ne!(error.to_string(), "binary file"),
        }
    }

    #[test]
    fn redaction_keeps_lines_and_columns_and_every_span_fits(
        text in "(token|_KEY| ?= ?|\"|://|u:|@h|ghp_|eyJ|-us|:AA|é|\n|\u{202E}|\u{200B}|glovebox:ignore |[0-9A-Za-z]{1,20}){0,40}",
    ) {
        let widths = |text: &str| text.split('\n').map(|line| line.chars().count()).collect::<Vec<_>>();
        prop_assert_eq!(widths(&redact(&text)), widths(&text));
        prop_assert_eq!(&display("a.txt", text.as_bytes()).unwrap()[0].text, &redact(&text));
        let outline = crate::outline(glovebox_engine::Language::Python, &text);
        let mut alerts = hidden::in_code(&text, &text, &outline);
        alerts.extend(secrets::find("a", &text).into_iter().map(|secret| secret.alert));
        alerts.extend(suppress::find(&text, Some(&outline)).1);
        prop_assert!(alerts.iter().all(|alert| text.get(alert.span.range()).is_some()));
    }
}
