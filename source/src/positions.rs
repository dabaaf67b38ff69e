//! From byte offsets to lines and columns.

use crate::span::narrow;

/// Code points are counted ahead in blocks of this size, so that a column on a very long line
/// costs no more than one on a short line.
const BLOCK_BYTES: usize = 512;

/// Lines and columns count from 1, columns in code points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// In a notebook, the cell within which the lines count.
    pub cell: Option<u32>,
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const FIRST: Self = Self {
        cell: None,
        line: 1,
        column: 1,
    };

    /// Turns a position in an excerpt into one in its file, where the excerpt begins at `start`.
    pub fn after(self, start: Self) -> Self {
        let indent = if self.line == 1 { start.column - 1 } else { 0 };
        Self {
            cell: None,
            line: start.line.saturating_add(self.line - 1),
            column: self.column.saturating_add(indent),
        }
    }
}

#[derive(Debug)]
pub struct Positions<'a> {
    text: &'a str,
    line_starts: Vec<u32>,
    cell_starts: Vec<usize>,
    /// The code points before each block.
    counts: Vec<u32>,
}

impl<'a> Positions<'a> {
    pub(crate) fn new(text: &'a str, cell_starts: Vec<usize>) -> Self {
        let mut line_starts = vec![0];
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes());
        line_starts.extend(line_ends.map(|at| narrow(at + 1)));
        let mut counts = vec![0];
        let mut total = 0;
        for block in text.as_bytes().chunks(BLOCK_BYTES) {
            total += code_points(block);
            counts.push(total);
        }
        Self {
            text,
            line_starts,
            cell_starts,
            counts,
        }
    }

    /// `None` if the offset is past the end or inside a character.
    pub fn at(&self, offset: usize) -> Option<Position> {
        if !self.text.is_char_boundary(offset) {
            return None;
        }
        let line = self.line_of(offset);
        let cells = self.cell_starts.partition_point(|start| *start <= offset);
        let first_line = match cells {
            0 => 0,
            _ => self.line_of(self.cell_starts[cells - 1]),
        };
        let line_start = self.line_starts[line] as usize;
        Some(Position {
            cell: (cells > 0).then(|| narrow(cells)),
            line: narrow(line - first_line + 1),
            column: self.count_before(offset) - self.count_before(line_start) + 1,
        })
    }

    fn line_of(&self, offset: usize) -> usize {
        let begun = |start: &u32| *start as usize <= offset;
        self.line_starts.partition_point(begun) - 1
    }

    fn count_before(&self, offset: usize) -> u32 {
        let block = offset / BLOCK_BYTES;
        self.counts[block] + code_points(&self.text.as_bytes()[block * BLOCK_BYTES..offset])
    }
}

fn code_points(bytes: &[u8]) -> u32 {
    match bytes.is_ascii() {
        true => narrow(bytes.len()),
        false => narrow(bytes.iter().filter(|byte| **byte & 0xC0 != 0x80).count()),
    }
}
