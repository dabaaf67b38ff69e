//! What a test against a regular expression proves about the text.

use super::Solver;
use super::checks::{SHELL_SIGNS, safe_without};
use super::guards::{Facts, outcome};
use super::value::{HOLE, Value};
use crate::rules::model::{Contexts, context};

impl Solver<'_> {
    /// An expression that covers all of the text is an allow-list, as good as the characters that
    /// it keeps out. Any other is a deny-list of what it looks for.
    pub(super) fn regex_test(&mut self, regex: &Value, text: &Value, matches_all: bool) -> Value {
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

/// The contexts that any text is safe for if the whole of it matches.
fn safe_if_matched(pattern: &str) -> Contexts {
    let (mut safe, mut admitted, mut rest) = (context::ALL, String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '\\' if rest.starts_with(['S', 'W', 'D']) => return 0,
            '\\' => rest = &rest[rest.ceil_char_boundary(1)..],
            '.' if rest.starts_with(['*', '+', '{']) => return 0,
            '[' => {
                let (class, after) = rest.split_once(']').unwrap_or((rest, ""));
                rest = after;
                match class.strip_prefix('^') {
                    Some(excluded) => safe &= safe_without_any(excluded),
                    None if class.contains("\\S") || class.contains(" -~") => return 0,
                    None => admitted.push_str(class),
                }
            }
            _ => {}
        }
    }
    let admits = |signs: &str| signs.chars().all(|sign| admitted.contains(sign));
    let harms = [
        (admits("./") && !pattern.contains("(?!"), context::PATH),
        (admits(":/"), context::URL | context::REDIRECT),
        (admits("'"), context::SQL | context::XPATH),
        (admits("<"), context::HTML),
        (admitted.contains(SHELL_SIGNS), context::SHELL),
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

fn safe_without_any(signs: &str) -> Contexts {
    let each = ["/", "'", "<"].into_iter().filter(|it| signs.contains(it));
    let is_shell_safe = SHELL_SIGNS.iter().all(|sign| signs.contains(*sign));
    let shell = if is_shell_safe { context::SHELL } else { 0 };
    each.fold(shell, |all, sign| all | safe_without(sign))
}
