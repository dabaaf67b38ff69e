//! The reviewer analyses the text that the executor runs.

use glovebox_source::Language::{self, Bash, Python, Ruby};
use glovebox_source::runnable::{Encoding, ambiguity};
use glovebox_source::{DecodedFile, Edit, Unreadable, apply_edits};
use glovebox_text::Unicode;

fn reviewed(language: Language, saved: &[u8]) -> Result<String, Unreadable> {
    let path = format!("main.{}", language.extension());
    DecodedFile::read(&path, saved).map(|file| file.text().to_owned())
}

fn run(language: Language, saved: &[u8]) -> Vec<u8> {
    let cleaned = Encoding::Declared.clean_file(saved.to_vec().into(), Some(language));
    cleaned.unwrap().into()
}

#[test]
fn both_read_each_saved_form_as_the_same_text() {
    use Unicode::*;
    let clean = "# é😀\nrun\n";
    for language in Language::ALL {
        for form in [Utf8, Utf16Le, Utf16Be, Utf32Le, Utf32Be] {
            for ending in ["\n", "\r\n", "\r"] {
                let saved = form.encode(&format!("\u{feff}{}", clean.replace('\n', ending)));
                assert_eq!(reviewed(language, &saved).unwrap(), clean);
                assert_eq!(run(language, &saved), clean.as_bytes());
                assert_eq!(ambiguity(&saved, language), None);
            }
        }
    }
}

/// Python ends a line at a lone CR, and Ruby takes one for a space.
#[test]
fn both_find_a_coding_line_where_the_interpreter_does() {
    for (start, python_obeys, ruby_obeys) in [
        ("# ", true, true),
        ("#!/bin/x\r\n# ", true, true),
        ("\r# ", true, true),
        ("#\r# ", true, true),
        ("#\r#\r# ", false, true),
        ("#\rx = 1 # ", false, true),
        ("x = 1 # ", false, false),
        ("x = 1\n# ", false, false),
        ("#\n#\n# ", false, false),
    ] {
        let file = format!("{start}coding: utf-7\n");
        for (language, obeys) in [(Python, python_obeys), (Ruby, ruby_obeys)] {
            let is_refused = reviewed(language, file.as_bytes()).is_err();
            let snippet = Encoding::Declared.clean_text(&file, Some(language));
            let is_rewritten = snippet.ends_with(b"utf-8\n");
            assert_eq!(
                [is_refused, is_rewritten],
                [obeys; 2],
                "{language:?} {file:?}"
            );
        }
    }
}

#[test]
fn both_end_a_shell_line_at_a_doubled_carriage_return() {
    let saved = b"cat <<END\r\r\nEND\r\r\nec\\\r\r\r\nho a\r\rb\n";
    let text = reviewed(Bash, saved).unwrap();
    assert_eq!(text, "cat <<END\nEND\nec\\\nho a\r\rb\n");
    assert_eq!(run(Bash, saved), text.as_bytes());
    assert_eq!(ambiguity(saved, Bash), None);

    let edit = Edit {
        start: (2, 1),
        end: (2, 2),
        replacement: "c".into(),
    };
    let fixed = apply_edits("main.sh", b"a\r\r\nb\r\r\n", &[edit]).unwrap();
    assert_eq!(fixed, b"a\r\r\nc\r\r\n");
}

#[test]
fn a_file_that_they_read_differently_is_named_as_ambiguous() {
    for (language, saved, reason) in [
        (Bash, "r\0u\0n\0\n\0", "NUL bytes"),
        (
            Bash,
            "\u{feff}\u{feff}run\n",
            "more than one byte-order mark",
        ),
        (Python, "a = \\\r\r\n1\n", "backslash"),
    ] {
        let found = ambiguity(saved.as_bytes(), language).unwrap();
        assert!(found.contains(reason), "{found}");
    }
    assert_eq!(ambiguity(b"a = 1\r\r\nb = 2\r\r\n", Python), None);
}
