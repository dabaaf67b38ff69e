//! What a test against a regular expression proves about the text.

use super::Solver;
use super::calls::Call;
use super::checks::{SHELL_SIGNS, safe_without, safe_without_any};
use super::guards::{Facts, outcome};
use super::names::Symbol;
use super::value::{HOLE, Value};
use crate::rules::model::{Contexts, context};

/// In a class of characters, each of these admits dangerous ones without naming them.
const WIDE_CLASSES: [&str; 7] = ["\\S", "\\W", "\\D", " -~", "!-~", ":print:", ":graph:"];

impl Solver<'_> {
    /// What a search gives: the text that it found, and what finding any proves.
    pub(super) fn searched(
        &mut self,
        call: &Call,
        regex: &Value,
        text: &Value,
        matches_all: bool,
    ) -> Value {
        captured(regex, self.regex_result(call, regex, text, matches_all))
    }

    /// A match of the whole text. Java's can search too, and hand back the text with parts replaced.
    pub(super) fn matcher(&mut self, call: &Call, regex: &Value, text: &Value) -> Value {
        let mut matcher = self.regex_result(call, regex, text, true);
        let found = self.searched(call, regex, text, false);
        matcher.edit_shape().set_field(Symbol::FOUND, found);
        matcher
    }

    /// The call's result, which holds the text's data and the outcome of testing it.
    fn regex_result(
        &mut self,
        call: &Call,
        regex: &Value,
        text: &Value,
        matches_all: bool,
    ) -> Value {
        let mut result = self.result_of(call, Vec::new());
        text.derive_into(&mut result.edit().taints);
        result.edit().tests = self.regex_test(regex, text, matches_all).tests.clone();
        result
    }

    /// An expression that covers all of the text is an allow-list, as good as the characters that
    /// it keeps out. Any other is a deny-list of what it looks for.
    fn regex_test(&mut self, regex: &Value, text: &Value, matches_all: bool) -> Value {
        let allowed = |contexts| {
            let facts = Facts::about(text, contexts, 0).union(&self.part_checked(text));
            outcome(None, facts, Facts::default())
        };
        let Some(pattern) = regex.texts().first().filter(|it| !it.starts_with(HOLE)) else {
            return allowed(context::ALL);
        };
        let pattern = pattern
            .trim_start_matches("(?g)")
            .trim_start_matches("(?i)");
        let is_anchored = pattern.starts_with('^') || pattern.starts_with("\\A");
        let is_closed = ["$", "\\Z", "\\z"].iter().any(|end| pattern.ends_with(end));
        let safe = if matches_all || is_closed {
            safe_if_matched(pattern)
        } else {
            0
        };
        if is_anchored && super::strings::fixes_host(&pattern[1..].replace(['\\', '?'], "")) {
            return allowed(safe | context::URL | context::REDIRECT);
        } else if safe != 0 {
            return allowed(safe);
        }
        let denied = Facts::about(text, safe_unless_found(pattern), 0);
        outcome(None, Facts::default(), denied)
    }
}

/// What an expression picks out of a text holds only the characters that the expression admits.
fn captured(regex: &Value, found: Value) -> Value {
    match regex.text().map(|pattern| safe_if_matched(pattern)) {
        Some(safe) if safe != 0 => found.map_taints(&mut |taint| taint.safe |= safe),
        _ => found,
    }
}

/// The contexts that any text is safe for if the whole of it matches.
fn safe_if_matched(pattern: &str) -> Contexts {
    let (mut safe, mut admitted, mut rest) = (context::ALL, String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '\\' if rest.starts_with(['S', 'W', 'D']) => return 0,
            '\\' => rest = &rest[rest.ceil_char_boundary(1)..],
            '.' if rest.starts_with(['*', '+', '{', '|', ')']) => return 0,
            '[' => {
                let (class, after) = rest.split_once(']').unwrap_or((rest, ""));
                rest = after;
                match class.strip_prefix('^') {
                    Some(excluded) => safe &= safe_without_any(excluded),
                    None if WIDE_CLASSES.iter().any(|it| class.contains(it)) => return 0,
                    None => admitted.push_str(class),
                }
            }
            _ => {}
        }
    }
    let admits = |signs: &str| signs.chars().all(|sign| admitted.contains(sign));
    // With a context go the marks that would lead back to it.
    let harms = [
        (
            admits("./") && !pattern.contains("(?!"),
            context::PATH | context::NORMALISED,
        ),
        (
            admits(":/"),
            context::URL | context::REDIRECT | context::UNROOTED,
        ),
        (admits("'"), context::SQL | context::XPATH),
        (admits("<"), context::HTML),
        (
            admitted.contains(SHELL_SIGNS),
            context::SHELL | context::NO_SHELL_SIGNS,
        ),
    ];
    let harms = harms.iter().filter(|harm| harm.0);
    harms.fold(safe, |safe, harm| safe & !harm.1)
}

/// The contexts that a text is safe for if the pattern is not found in it.
fn safe_unless_found(pattern: &str) -> Contexts {
    if pattern.starts_with("[^") || pattern.starts_with("\\W") {
        return context::ALL;
    }
    let plain = pattern.replace('\\', "");
    let signs = ["..", "'", "<"].into_iter().filter(|it| plain.contains(it));
    let shell = if plain.contains(';') {
        context::SHELL
    } else {
        0
    };
    signs.fold(shell, |all, sign| all | safe_without(sign))
}
