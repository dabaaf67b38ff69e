//! Output of any length, kept as its start and its end.

use std::collections::VecDeque;

use glovebox_common::text::printable;

pub struct Trimmed {
    /// The most that each of `start` and `end` holds.
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    total: usize,
}

impl Trimmed {
    pub fn new(limit: usize) -> Self {
        Self {
            half: limit.div_ceil(2),
            start: Vec::new(),
            end: VecDeque::new(),
            total: 0,
        }
    }

    pub fn of(limit: usize, bytes: &[u8]) -> Self {
        let mut trimmed = Self::new(limit);
        trimmed.push(bytes);
        trimmed
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (start, rest) = bytes.split_at(bytes.len().min(self.half - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        self.end.drain(..self.end.len().saturating_sub(self.half));
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// With a note in place of what was left out, and nothing that a terminal would act on.
    pub fn text(&self) -> String {
        let end = Vec::from(self.end.clone());
        if self.total == self.start.len() + end.len() {
            return shown(&[&self.start[..], &end].concat());
        }
        // Neither cut may fall inside a character.
        let broken = self.start.utf8_chunks().last();
        let broken = broken.map_or(0, |chunk| chunk.invalid().len());
        let start = &self.start[..self.start.len() - broken];
        let continues = |byte: &&u8| **byte & 0xc0 == 0x80;
        let end = &end[end.iter().take(3).take_while(continues).count()..];
        format!(
            "{}\n[glovebox: {} of {} bytes left out here]\n{}",
            shown(start),
            self.total - start.len() - end.len(),
            self.total,
            shown(end)
        )
    }
}

fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let line = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t");
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_fits_is_whole_however_it_arrives() {
        for size in 1..=8 {
            let mut trimmed = Trimmed::new(8);
            let parts = "aaaé\tb\n".as_bytes().chunks(size);
            parts.for_each(|part| trimmed.push(part));
            assert_eq!(trimmed.text(), "aaaé\tb\n");
        }
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(
            Trimmed::of(8, "€€€€€b€".as_bytes()).text(),
            "€\n[glovebox: 12 of 19 bytes left out here]\nb€"
        );
        assert_eq!(
            Trimmed::of(8, "abcd€€€".as_bytes()).text(),
            "abcd\n[glovebox: 6 of 13 bytes left out here]\n€"
        );
    }

    #[test]
    fn control_characters_are_spelled_out() {
        let text = Trimmed::of(100, b"\x1b]0;title\x07\r\nnext").text();
        assert_eq!(text, "\\u{1b}]0;title\\u{7}\nnext");
    }
}
