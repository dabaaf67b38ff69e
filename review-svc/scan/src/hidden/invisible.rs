//! Characters that take no room on the screen.

use glovebox_engine::{Confidence, Severity};
use glovebox_project::Alert;

use super::characters::{code_point, runs_of};
use crate::outline::{Outline, containing};
use crate::rules::INVISIBLE_CHARACTERS;

/// Emoji use a few in a row, and a flag up to seven. Data needs more.
const SHORTEST_RUN: usize = 12;

/// Runs long enough to carry a message or a program.
pub(super) fn runs(text: &str) -> impl Iterator<Item = Alert> {
    runs_of(text, is_invisible).filter_map(|(start, run)| {
        let count = run.chars().count();
        // Padding repeats one character, and a table of characters lists them in order.
        let descents = run.chars().zip(run.chars().skip(1)).filter(|(a, b)| a > b);
        (count >= SHORTEST_RUN && descents.count() >= 2).then(|| {
            let message = format!("A run of {count} invisible characters can carry hidden data.");
            INVISIBLE_CHARACTERS.alert(start..start + run.len(), message)
        })
    })
}

/// Invisible characters in a name, or inside a word of a string that is otherwise ASCII.
pub(super) fn in_words(text: &str, outline: &Outline) -> impl Iterator<Item = Alert> {
    runs_of(text, is_invisible).filter_map(|(start, run)| {
        let first = run.chars().next()?;
        let range = start..start + run.len();
        let before = text[..start].chars().next_back();
        let after = text[range.end..].chars().next();
        let neighbours = [before, after].into_iter().flatten();
        let touches_word = neighbours.clone().any(|c| c.is_ascii_alphanumeric());
        // Many scripts need joiners between their letters.
        if !neighbours.clone().all(|c| c.is_ascii())
            || containing(&outline.comments, start).is_some()
        {
            return None;
        }
        let Some(string) = containing(&outline.strings, start) else {
            let message = format!(
                "The invisible character {} is part of this code.",
                code_point(first)
            );
            // Two files joined together leave a byte order mark at the start of a line.
            let is_harmless = !touches_word && !is_filler(first);
            return (!is_harmless).then(|| INVISIBLE_CHARACTERS.alert(range, message));
        };
        let word = text.get(string.range()).filter(|word| word.len() <= 40)?;
        let is_one_word = word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || is_zero_width(c));
        (touches_word && is_one_word).then(|| {
            let message = format!(
                "The invisible character {} makes this string differ from what it shows.",
                code_point(first)
            );
            Alert {
                severity: Severity::Medium,
                confidence: Confidence::Medium,
                ..INVISIBLE_CHARACTERS.alert(range, message)
            }
        })
    })
}

fn is_invisible(c: char) -> bool {
    !c.is_ascii()
        && (is_zero_width(c)
            || is_filler(c)
            || matches!(c, '\u{AD}' | '\u{34F}' | '\u{180E}' | '\u{200E}' | '\u{200F}' | '\u{FEFF}' | '\u{FE00}'..='\u{FE0F}' | '\u{E0000}'..='\u{E007F}' | '\u{E0100}'..='\u{E01EF}'))
}

fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200D}' | '\u{2060}'..='\u{2064}')
}

/// Hangul fillers are blank, yet count as letters: one alone is a valid name.
fn is_filler(c: char) -> bool {
    matches!(c, '\u{115F}' | '\u{1160}' | '\u{3164}' | '\u{FFA0}')
}
