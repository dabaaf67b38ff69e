//! Names that imitate ASCII names.

use std::collections::HashSet;

use glovebox_project::Alert;
use unicode_security::skeleton;

use super::characters::{code_point, runs_of};
use crate::outline::Outline;
use crate::rules::LOOK_ALIKE_IDENTIFIER;

const LONGEST_NAME: usize = 200;

/// The first use of each name that looks like ASCII and is not, if it mixes scripts within a
/// word or has an ASCII twin in the file.
pub(super) fn find(text: &str, outline: &Outline) -> Vec<Alert> {
    let names = || {
        let words = runs_of(text, |c| c.is_alphanumeric() || c == '_');
        words.filter(|(_, name)| name.len() <= LONGEST_NAME)
    };
    let mut seen = HashSet::new();
    let suspects: Vec<(usize, &str, String)> = names()
        .filter(|(start, name)| !name.is_ascii() && outline.prose_at(*start).is_none())
        // `α` beside `a` is mathematics.
        .filter(|(_, name)| name.chars().count() >= 3 && seen.insert(*name))
        .map(|(start, name)| (start, name, looks_like(name)))
        .filter(|(_, _, looks)| looks.is_ascii())
        .collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    let ascii_names: HashSet<&str> = names()
        .map(|(_, name)| name)
        .filter(|it| it.is_ascii())
        .collect();
    let twins: HashSet<String> = ascii_names.into_iter().map(looks_like).collect();
    let misleading = suspects
        .into_iter()
        .filter(|(_, name, looks)| twins.contains(looks) || is_disguised(name));
    misleading
        .map(|(start, name, _)| {
            let foreign = name.chars().find(|c| !c.is_ascii()).unwrap_or_default();
            let message = format!(
                "This name looks like plain ASCII but contains {}.",
                code_point(foreign)
            );
            LOOK_ALIKE_IDENTIFIER.alert(start..start + name.len(), message)
        })
        .collect()
}

/// The same text for all names that can be confused, by Unicode's own table (UTS 39).
fn looks_like(name: &str) -> String {
    let narrow = |c| match c {
        '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        _ => c,
    };
    skeleton(&name.chars().map(narrow).collect::<String>()).collect()
}

fn is_disguised(name: &str) -> bool {
    // Python reads mathematical and full-width letters as the plain ones.
    let is_styled = |c| matches!(c, '\u{1D400}'..='\u{1D6A3}' | '\u{FF21}'..='\u{FF5A}');
    // Turkish has a dotless i, and formulas use the Greek letters that nobody mistakes.
    let is_foreign = |c: char| c >= '\u{250}' && !"αγρσν".contains(c);
    name.contains(is_styled)
        || name.split('_').any(|word| {
            word.contains(is_foreign) && word.contains(|c: char| c.is_ascii_alphabetic())
        })
}
