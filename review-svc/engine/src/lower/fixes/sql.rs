//! Finds the values in a query that a bound parameter can replace.

use std::ops::Range;

use super::built_string::HOLE;
use super::library::{LIBRARIES, is_listed};
use crate::lower::words::{is_word, name_parts};

const STATEMENTS: [&str; 6] = ["select", "insert", "update", "delete", "replace", "with"];
const COMPARISONS: [&str; 10] = ["=", "<>", "!=", "<", ">", "<=", ">=", "like", "ilike", "=="];

/// The words that may follow a whole value.
const CLAUSES: [&str; 14] = [
    "and",
    "or",
    "where",
    "order",
    "group",
    "having",
    "limit",
    "union",
    "returning",
    "escape",
    "for",
    ")",
    ",",
    ";",
];

/// A quoted or unquoted SQL value that contains holes.
pub struct ValueSlot {
    /// The value's range, with its quotes.
    pub whole: Range<usize>,
    pub inside: Range<usize>,
    /// The last word of the name of the column that it is compared with or stored in.
    column: String,
}

impl ValueSlot {
    pub fn is_quoted(&self) -> bool {
        self.whole != self.inside
    }

    pub fn is_numeric(&self) -> bool {
        is_listed(&LIBRARIES.words.numeric_columns, &self.column)
    }

    pub fn is_textual(&self) -> bool {
        let is_other = is_listed(&LIBRARIES.words.other_columns, &self.column);
        !self.column.is_empty() && !self.is_numeric() && !is_other
    }
}

pub fn is_statement(text: &str) -> bool {
    let first = text.trim_start().split(|it| !is_word(it)).next();
    STATEMENTS
        .iter()
        .any(|it| first.is_some_and(|first| it.eq_ignore_ascii_case(first)))
}

/// For each token with a hole, its range, and its slot if a parameter can replace it. `None` for
/// text with a comment, a backslash, an open quote or a second statement.
pub fn slots(text: &str) -> Option<Vec<(Range<usize>, Option<ValueSlot>)>> {
    let ranges = tokens(text)?;
    let tokens: Vec<_> = ranges.iter().map(|it| &text[it.clone()]).collect();
    if tokens.iter().rev().skip(1).any(|it| *it == ";") {
        return None;
    }
    let slot = |at: usize| {
        let (whole, token) = (ranges[at].clone(), tokens[at]);
        let inside = match token.strip_prefix('\'') {
            Some(rest) if rest.matches('\'').count() == 1 => whole.start + 1..whole.end - 1,
            None if token.len() == 1 => whole.clone(),
            _ => return None,
        };
        let next = tokens.get(at + 1);
        let column = column(&tokens, at).filter(|_| next.is_none_or(|it| is_any(it, &CLAUSES)))?;
        Some(ValueSlot {
            whole,
            inside,
            column: name_parts(column).pop().unwrap_or_default().to_owned(),
        })
    };
    let with_holes = (0..tokens.len()).filter(|it| tokens[*it].contains(HOLE));
    Some(
        with_holes
            .map(|at| (ranges[at].clone(), slot(at)))
            .collect(),
    )
}

fn is_any(token: &str, words: &[&str]) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(token))
}

/// The column for the token at `at`, or "" if it has no name. `None` if the token is not a value
/// in a comparison, an assignment or a row.
fn column<'a>(tokens: &[&'a str], at: usize) -> Option<&'a str> {
    match tokens[..at] {
        [.., name, not, _] if is_any(not, &["not"]) && is_any(tokens[at - 1], &COMPARISONS) => {
            Some(name)
        }
        [.., name, operator] if is_any(operator, &COMPARISONS) => Some(name),
        [.., "(" | ","] if matches!(tokens.get(at + 1), Some(&(")" | ","))) => {
            let (mut depth, mut position) = (0, 0);
            let opening = tokens[..at].iter().rposition(|token| {
                match *token {
                    ")" => depth += 1,
                    "(" => depth -= 1,
                    "," if depth == 0 => position += 1,
                    _ => {}
                }
                depth < 0
            })?;
            let (keyword, head) = tokens[..opening].split_last()?;
            let listed = head
                .rsplit(|it| *it == "(")
                .next()
                .filter(|it| it.last() == Some(&")"));
            let name = listed.and_then(|it| it.get(2 * position));
            is_any(keyword, &["values"]).then_some(name.unwrap_or(&""))
        }
        _ => None,
    }
}

fn tokens(text: &str) -> Option<Vec<Range<usize>>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..]
        .find(|it: char| !it.is_whitespace())
        .map(|it| at + it)
    {
        let rest = &text[start..];
        let first = rest.chars().next()?;
        let run = |fits: fn(char) -> bool| rest.find(|it| !fits(it)).unwrap_or(rest.len());
        let length = match first {
            '\'' | '"' | '`' => {
                let mut end = 0;
                while rest[end..].starts_with(first) {
                    end += rest[end + 1..].find(first)? + 2;
                }
                end
            }
            _ if ["--", "/*", "#"].iter().any(|it| rest.starts_with(it)) => return None,
            _ if is_word(first) || first == HOLE => run(|it| is_word(it) || it == HOLE),
            '<' | '>' | '=' | '!' | '-' | '@' => run(|it| "<>=!-@".contains(it)),
            _ => first.len_utf8(),
        };
        at = start + length;
        found.push(start..at);
    }
    (!text.contains('\\')).then_some(found)
}
