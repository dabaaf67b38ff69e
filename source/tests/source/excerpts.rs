//! A large file, read in excerpts, says what the whole file says.

use glovebox_source::{Excerpt, Excerpts};
use glovebox_text::Unicode;

fn read(bytes: &[u8]) -> Vec<Excerpt> {
    Excerpts::of_text(bytes).map(Result::unwrap).collect()
}

/// Checks each excerpt against its place in `text`, and that each overlaps the one before.
#[track_caller]
fn assert_covers(excerpts: &[Excerpt], text: &str) {
    assert!(excerpts.len() > 1);
    let mut reached = 0;
    for Excerpt { text: part, start } in excerpts {
        let lines = text.split_inclusive('\n').take(start.line as usize - 1);
        let line: usize = lines.map(str::len).sum();
        let columns = text[line..].chars().take(start.column as usize - 1);
        let offset = line + columns.map(char::len_utf8).sum::<usize>();
        assert!(text[offset..].starts_with(part), "at {start:?}");
        assert!(offset == 0 || offset + (16 << 10) <= reached);
        reached = offset + part.len();
    }
    assert_eq!(reached, text.len());
}

#[test]
fn no_character_or_line_ending_is_cut_in_any_saved_form() {
    // Each shift puts another byte of the row at the end of the first mebibyte.
    for shift in 0..10 {
        let text = "x".repeat(shift) + &"é𝄞,a\n".repeat(130_000);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_covers(&read(text.as_bytes()), &text);
        assert_covers(&read(windows.as_bytes()), &text);
        let utf16 = if shift > 5 {
            Unicode::Utf16Be
        } else {
            Unicode::Utf16Le
        };
        assert_covers(&read(&utf16.encode(&windows)), &text);
    }
}

#[test]
fn columns_go_on_in_one_long_line() {
    let text = "é,".repeat(800_000);
    assert_covers(&read(text.as_bytes()), &text);
}

#[test]
fn a_binary_file_has_no_excerpt() {
    assert_eq!(Excerpts::unless_binary("a.dat", &[0u8; 64][..]).count(), 0);
    assert_eq!(Excerpts::unless_binary("a.dat", &b"text"[..]).count(), 1);
}
