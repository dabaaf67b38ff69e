//! A session's text file as the model reads and edits it: decoded, with `\n` as its line end.
//!
//! An edit changes only the bytes of what differs, in the file's own encoding and line ends.

use std::ops::{Range, RangeInclusive};

use anyhow::{Context, Result, bail, ensure};
use glovebox_common::text::Unicode;
use glovebox_source::{DecodedFile, Edit, Unreadable, apply_edits, detect};

/// Each takes a pass over the file.
const MAX_REPLACEMENTS: usize = 500;
/// Lines that a message names.
const MAX_NAMED: usize = 10;

pub struct TextFile<'a> {
    /// The name by which it is decoded, since a Python file may declare its encoding.
    name: &'a str,
    saved: &'a [u8],
    decoded: DecodedFile<'a>,
}

pub struct Page {
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occurrences {
    ExactlyOne,
    All,
}

#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    /// How many replacements were made, and where.
    pub summary: String,
}

impl<'a> TextFile<'a> {
    pub fn read(path: &'a str, saved: &'a [u8]) -> Result<Self, Unreadable> {
        // A notebook is wanted as its JSON, and not as its cells.
        let name = if detect::is_notebook(path) { "" } else { path };
        Ok(Self {
            name,
            saved,
            decoded: DecodedFile::read(name, saved)?,
        })
    }

    pub fn line_count(&self) -> usize {
        self.lines().count()
    }

    /// What the decoded text does not show about how the file is saved.
    pub fn remark(&self) -> Option<&'static str> {
        match Unicode::for_mark(self.saved) {
            Some((Unicode::Utf16Le | Unicode::Utf16Be, _)) => Some("UTF-16"),
            Some((Unicode::Utf32Le | Unicode::Utf32Be, _)) => Some("UTF-32"),
            _ if self.saved.contains(&0) => Some("it has NUL bytes, which are not shown"),
            _ if str::from_utf8(self.saved).is_err() => {
                Some("not UTF-8, so read as Windows-1252 unless it declares an encoding")
            }
            _ if self.saved.contains(&b'\r') => Some("it has CR or CRLF line ends"),
            _ => None,
        }
    }

    /// Up to `count` lines from `first`, which counts from the end if it is negative. They are as
    /// many as fit in `limit` bytes, and at least one.
    pub fn page(&self, first: isize, count: usize, limit: usize) -> Result<Page> {
        let total = self.line_count();
        ensure!(first != 0, "first_line: lines are counted from 1");
        ensure!(count > 0, "line_count: it must be at least 1");
        let skipped = match first > 0 {
            true => first.unsigned_abs() - 1,
            false => total.saturating_sub(first.unsigned_abs()),
        };
        ensure!(skipped < total, "first_line: the last line is {total}");
        let (mut text, mut last) = (String::new(), skipped);
        for line in self.lines().skip(skipped).take(count) {
            if last > skipped && text.len() + line.len() > limit {
                break;
            }
            text.push_str(line);
            last += 1;
        }
        let lines = skipped + 1..=last;
        Ok(Page { lines, text })
    }

    pub fn replace(&self, old: &str, new: &str, occurrences: Occurrences) -> Result<Edited> {
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        ensure!(!old.is_empty(), "old_text is empty");
        ensure!(
            old != new,
            "old_text and new_text are the same, line ends apart"
        );
        let starts = self.find(&old, occurrences)?;
        let (changed, replacement) = difference(&old, &new);
        ensure!(
            replacement.is_ascii() || !self.mixes_encodings(),
            "it mixes UTF-8 with other bytes, so only ASCII can be added to it"
        );
        let positions = self.decoded.positions();
        let at = |offset| positions.at(offset).map(|it| (it.line, it.column));
        let edit = |start: &usize| {
            Some(Edit {
                start: at(start + changed.start)?,
                end: at(start + changed.end)?,
                replacement: replacement.into(),
            })
        };
        let edits: Option<Vec<Edit>> = starts.iter().map(edit).collect();
        let edits = edits.context("old_text is not at a character's boundary")?;
        let content = apply_edits(self.name, self.saved, &edits)?;
        let expected = self.decoded.text().replace(&old, &new);
        ensure!(
            DecodedFile::read(self.name, &content).is_ok_and(|it| it.text() == expected),
            "with this edit, the file would not read back as intended; use write_files"
        );
        let summary = match starts.len() {
            1 => format!("1 replacement, on line {}", self.lines_of(&starts)),
            count => format!("{count} replacements, on lines {}", self.lines_of(&starts)),
        };
        Ok(Edited { content, summary })
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.decoded.text().split_inclusive('\n')
    }

    /// The offsets at which `old` is to be replaced.
    fn find(&self, old: &str, occurrences: Occurrences) -> Result<Vec<usize>> {
        let text = self.decoded.text();
        let found = text.match_indices(old).take(MAX_REPLACEMENTS + 1);
        let mut starts = Vec::from_iter(found.map(|(start, _)| start));
        let Some(&first) = starts.first() else {
            bail!("old_text is not in the file{}", self.near_miss(old));
        };
        if occurrences == Occurrences::ExactlyOne {
            // A second occurrence may overlap the first.
            starts.extend(
                text.rfind(old)
                    .filter(|last| starts == [first] && *last != first),
            );
            ensure!(
                starts.len() == 1,
                "old_text is there more than once, on lines {}; add the text around the one that \
                 you mean, or set replace_all",
                self.lines_of(&starts)
            );
        }
        ensure!(
            starts.len() <= MAX_REPLACEMENTS,
            "old_text is there more than {MAX_REPLACEMENTS} times; use a command, such as sed"
        );
        Ok(starts)
    }

    /// A hint at why `old` was not found.
    fn near_miss(&self, old: &str) -> String {
        let opening = old.lines().map(str::trim).find(|line| !line.is_empty());
        match opening.and_then(|line| self.decoded.text().find(line)) {
            Some(start) => format!(
                "; its first line is on line {}, so compare the rest, and the white space",
                self.lines_of(&[start])
            ),
            None => "; read the file, and copy the text exactly".into(),
        }
    }

    fn lines_of(&self, offsets: &[usize]) -> String {
        let positions = self.decoded.positions();
        let named = offsets.iter().take(MAX_NAMED);
        let lines = named.filter_map(|offset| Some(positions.at(*offset)?.line.to_string()));
        let more = (offsets.len() > MAX_NAMED).then(|| "...".to_owned());
        Vec::from_iter(lines.chain(more)).join(", ")
    }

    /// Whether some of it was read as UTF-8 beyond ASCII, although the whole is not UTF-8.
    fn mixes_encodings(&self) -> bool {
        let mut valid = self.saved.utf8_chunks().flat_map(|it| it.valid().chars());
        let wide = valid.find(|character| !character.is_ascii());
        str::from_utf8(self.saved).is_err()
            && wide.is_some_and(|it| self.decoded.text().contains(it))
    }
}

/// The part of `old` that changes, and what it becomes. What surrounds it keeps its bytes.
fn difference<'a>(old: &str, new: &'a str) -> (Range<usize>, &'a str) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        let same = pairs.take_while(|(one, other)| one == other);
        same.map(|(character, _)| character.len_utf8()).sum()
    }
    let before = shared(old.chars().zip(new.chars()));
    let after = shared((old[before..].chars().rev()).zip(new[before..].chars().rev()));
    (before..old.len() - after, &new[before..new.len() - after])
}

#[cfg(test)]
mod tests {
    use super::{Occurrences::*, *};

    fn edit(saved: &[u8], old: &str, new: &str, occurrences: Occurrences) -> Result<Edited> {
        TextFile::read("a.py", saved)?.replace(old, new, occurrences)
    }

    #[test]
    fn an_edit_keeps_the_encoding_and_every_line_end() {
        let cases: [(&[u8], &str, &str, &[u8]); 9] = [
            (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
            (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
            (b"a\rb\r", "a\n", "x\ny\n", b"x\ry\rb\r"),
            (b"a\nb\r\nc\nd", "a\nb\nc\nd", "a\nb\nc\nx", b"a\nb\r\nc\nx"),
            (b"\xef\xbb\xbfa", "a", "é", b"\xef\xbb\xbf\xc3\xa9"),
            (b"\xff\xfea\0\r\0\n\0", "a", "é", b"\xff\xfe\xe9\0\r\0\n\0"),
            (b"caf\xe9 a", "é a", "é à", b"caf\xe9 \xe0"),
            (b"\xc3\xa9 \xff a", "é ÿ a", "é ÿ b", b"\xc3\xa9 \xff b"),
            (
                b"# coding: cp1251\n\xe4",
                "д",
                "я",
                b"# coding: cp1251\n\xff",
            ),
        ];
        for (saved, old, new, expected) in cases {
            let edited = edit(saved, old, new, ExactlyOne).unwrap();
            assert_eq!(edited.content, expected, "{old:?}");
        }
    }

    #[test]
    fn every_occurrence_is_replaced_on_request() {
        let edited = edit(b"aa\r\na", "a", "ab", All).unwrap();
        assert_eq!(edited.content, b"abab\r\nab");
        assert_eq!(edited.summary, "3 replacements, on lines 1, 1, 2");
        let error = edit(&[b'a'; 501], "a", "b", All).unwrap_err();
        assert!(error.to_string().contains("more than 500 times"));
    }

    #[test]
    fn an_edit_that_is_unclear_or_would_damage_the_file_is_refused() {
        let cases: [(&[u8], &str, &str, &str); 8] = [
            (b"a", "", "b", "is empty"),
            (b"a\r\n", "a\r\n", "a\n", "the same"),
            (b"\n\tif a:", "    if a:", "", "first line is on line 2"),
            (b"a\nb\na", "a", "c", "on lines 1, 3"),
            (b"aaa", "aa", "b", "more than once"),
            (b"caf\xe9", "é", "я", "in the file's encoding"),
            (b"\xc3\xa9 \xff a", "a", "à", "mixes UTF-8"),
            (b"# coding: cp1251\n\xe4", "1251", "1252", "read back"),
        ];
        for (saved, old, new, words) in cases {
            let error = edit(saved, old, new, ExactlyOne).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_page_has_whole_lines_and_at_least_one() {
        let file = TextFile::read("a.ipynb", b"one\r\ntwo\r\nthree").unwrap();
        for (first, count, limit, lines, text) in [
            (1, 9, 8, 1..=2, "one\ntwo\n"),
            (2, 1, 99, 2..=2, "two\n"),
            (-1, 9, 2, 3..=3, "three"),
            (-9, 1, 99, 1..=1, "one\n"),
        ] {
            let page = file.page(first, count, limit).unwrap();
            assert_eq!((page.lines, &*page.text), (lines, text));
        }
    }
}
