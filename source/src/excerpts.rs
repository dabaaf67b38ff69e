//! A file of any size, read as overlapping stretches of text.

use std::io::{self, Read};

use crate::encoding::{self, Encoding};
use crate::newlines;
use crate::positions::Position;
use crate::span::narrow;

/// A multiple of every encoding's unit.
const CHUNK_BYTES: usize = 1 << 20;
/// More than the longest private key.
const OVERLAP_BYTES: usize = 16 << 10;

pub struct Excerpt {
    /// With `\n` as its only line ending.
    pub text: String,
    pub start: Position,
}

pub struct Excerpts<'a, R> {
    /// The path of a file that may turn out to be binary.
    unknown: Option<&'a str>,
    /// `None` once it has ended.
    reader: Option<R>,
    encoding: Option<Encoding>,
    /// The end of the last chunk, where it may be the start of a character or of a line ending.
    undecoded: Vec<u8>,
    ended_in_return: bool,
    /// The end of the last excerpt, with which the next begins.
    overlap: Excerpt,
}

impl<'a, R: Read> Excerpts<'a, R> {
    /// Gives nothing for a binary file, and reads only its start.
    pub fn unless_binary(path: &'a str, reader: R) -> Self {
        Self {
            unknown: Some(path),
            ..Self::of_text(reader)
        }
    }

    pub fn of_text(reader: R) -> Self {
        Self {
            unknown: None,
            reader: Some(reader),
            encoding: None,
            undecoded: Vec::new(),
            ended_in_return: false,
            overlap: Excerpt {
                text: String::new(),
                start: Position::FIRST,
            },
        }
    }

    fn read(&mut self, mut reader: R) -> io::Result<Option<Excerpt>> {
        let mut bytes = std::mem::take(&mut self.undecoded);
        let limited = reader
            .by_ref()
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut bytes);
        let is_last = limited? < CHUNK_BYTES;
        let encoding = match self.encoding {
            Some(encoding) => encoding,
            None if self
                .unknown
                .is_some_and(|path| encoding::is_binary(path, &bytes)) =>
            {
                return Ok(None);
            }
            None => *self.encoding.insert(Encoding::take_mark(&mut bytes)),
        };
        if !is_last {
            self.undecoded = bytes.split_off(encoding.whole_characters(&bytes));
            self.reader = Some(reader);
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        let chunk = encoding.decode_part(&bytes);
        let rest = chunk.strip_prefix('\n').filter(|_| self.ended_in_return);
        self.ended_in_return = chunk.ends_with('\r');
        let chunk = rest.unwrap_or(&chunk);
        let mut text = std::mem::take(&mut self.overlap.text);
        match chunk.strip_suffix('\r') {
            Some(open) => text += &newlines::normalise(format!("{open}\n").into(), None),
            None => text += &newlines::normalise(chunk.into(), None),
        }
        let excerpt = Excerpt {
            text,
            start: self.overlap.start,
        };
        if !is_last {
            self.overlap = excerpt.end();
        }
        Ok(Some(excerpt))
    }
}

impl<R: Read> Iterator for Excerpts<'_, R> {
    type Item = io::Result<Excerpt>;

    fn next(&mut self) -> Option<Self::Item> {
        let reader = self.reader.take()?;
        self.read(reader).transpose()
    }
}

impl Excerpt {
    /// Its last [`OVERLAP_BYTES`] or more, from the start of a line unless that is very long.
    fn end(&self) -> Self {
        let back =
            |from: usize| (self.text).floor_char_boundary(from.saturating_sub(OVERLAP_BYTES));
        let latest = back(self.text.len());
        let earliest = back(latest);
        let line = self.text[earliest..latest].rfind('\n');
        let (before, text) = (self.text).split_at(line.map_or(latest, |at| earliest + at + 1));
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        let within = Position {
            cell: None,
            line: narrow(memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1),
            column: narrow(last_line.chars().count() + 1),
        };
        Self {
            text: text.to_owned(),
            start: within.after(self.start),
        }
    }
}
