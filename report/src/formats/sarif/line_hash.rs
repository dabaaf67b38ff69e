//! `primaryLocationLineHash`, by which GitHub recognises an alert from one run to the next.
//!
//! GitHub's `upload-sarif` action computes it from the file, and logs a warning for each result
//! that has a different value. So a result has exactly that value, or none.

use std::collections::HashMap;

use glovebox_common::pb::Location;

use crate::source::Texts;

/// A line's hash covers this many UTF-16 units from its start, not counting spaces and tabs.
const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = 0xffff;

/// The hashes of the files that results are in, each worked out once.
#[derive(Default)]
pub struct LineHashes(HashMap<String, Vec<Option<(u64, u32)>>>);

impl LineHashes {
    /// `None` if the file is not available, or if the hash would cover a secret. The hash is a
    /// simple polynomial, from which a short secret could be recovered.
    pub fn at(&mut self, texts: &Texts, location: &Location) -> Option<String> {
        if location.cell.is_some() {
            return None;
        }
        let lines = (self.0.entry(location.path.clone()))
            .or_insert_with(|| safe_hashes(texts, location).unwrap_or_default());
        let (hash, occurrence) = (*lines.get(location.start_line.max(1) as usize - 1)?)?;
        Some(format!("{hash:x}:{occurrence}"))
    }
}

/// For each line, its hash and how many lines so far have had that hash. `None` for a line whose
/// hash changes when the file's secrets are masked.
fn safe_hashes(texts: &Texts, location: &Location) -> Option<Vec<Option<(u64, u32)>>> {
    let masked = texts.around(location)?;
    let bytes = texts.bytes(&location.path)?;
    let stored = String::from_utf8_lossy(&bytes);
    // The action counts a byte-order mark, which the decoded text has lost.
    let has_mark = stored.starts_with('\u{feff}');
    let mark = if has_mark { "\u{feff}" } else { "" };
    let masked = hashes(&[mark, masked.content()].concat());

    let mut occurrences = HashMap::new();
    let lines = hashes(&stored).into_iter().zip(masked);
    let lines = lines.map(|(hash, masked)| {
        let occurrence = occurrences.entry(hash).or_insert(0);
        *occurrence += 1;
        (hash == masked).then_some((hash, *occurrence))
    });
    Some(lines.collect())
}

fn hashes(text: &str) -> Vec<u64> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut units: Vec<u16> = text.replace([' ', '\t'], "").encode_utf16().collect();
    units.push(END_OF_FILE);
    units.extend([0; WINDOW]);
    let breaks = (1..).zip(&units).filter(|(_, it)| **it == u16::from(b'\n'));
    let starts = std::iter::once(0).chain(breaks.map(|(next, _)| next));
    let hash = |start: usize| {
        let window = units[start..start + WINDOW].iter();
        window.fold(0, |hash: u64, unit| {
            hash.wrapping_mul(BASE).wrapping_add(u64::from(*unit))
        })
    };
    starts.map(hash).collect()
}
