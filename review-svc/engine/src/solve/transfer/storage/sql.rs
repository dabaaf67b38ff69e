//! Reads from an SQL statement which table it is about, and which columns it fills.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::solve::domain::HOLE;

#[derive(Debug, PartialEq, Eq)]
pub enum Statement {
    /// With the first table that it reads; empty if that is not known.
    Select(String),
    /// The table, and each column with the expression that it is given.
    Write(String, Vec<(String, String)>),
}

fn regex(pattern: &str) -> Regex {
    // A table's name may be quoted, and may follow a prefix that is not known.
    let table = r#"[`"'\[\x{fffc}]*([[:word:].]*)[`"'\]]*"#;
    let pattern = format!("(?s){}", pattern.replace("TABLE", table));
    Regex::new(&pattern).expect("the pattern is valid")
}

static SELECT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^[ \t\r\n(]*(?i-u:select|with)[^[:word:]](?:.*?(?i-u:\bfrom\s+)TABLE)?")
});
static INSERT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?i-u:\s*(?:insert|replace)[a-z\s]*?\binto\s+)TABLE(?-u:\s*)\(([^)]*)\)(?i-u:\s*values\s*)\((.*)",
    )
});
static UPDATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?i-u:\s*(?:update|insert\s+into)\s+)TABLE(?i-u:\s+set\s)(.*?)(?:(?i-u:\bwhere\b)|$)")
});

impl Statement {
    pub fn parse(text: &str) -> Option<Self> {
        let column = |name: &str| {
            name.trim_matches(|it: char| !it.is_alphanumeric() && it != '_')
                .to_owned()
        };
        if let Some(found) = SELECT.captures(text) {
            let table = found.get(1).map_or("", |it| it.as_str());
            return Some(Self::Select(table.to_owned()));
        } else if let Some(found) = INSERT.captures(text) {
            let values = items(&found[3]).into_iter().map(str::to_owned);
            let columns = found[2].split(',').map(column).zip(values);
            return Some(Self::Write(found[1].to_owned(), columns.collect()));
        }
        let found = UPDATE.captures(text)?;
        let pairs = items(&found[2])
            .into_iter()
            .filter_map(|it| it.split_once('='));
        let columns = pairs.map(|(name, value)| (column(name), value.trim().to_owned()));
        Some(Self::Write(found[1].to_owned(), columns.collect()))
    }

    pub fn table(&self) -> &str {
        let (Self::Select(table) | Self::Write(table, _)) = self;
        table
    }

    fn columns(&self) -> impl Iterator<Item = (&str, &str)> {
        let columns = match self {
            Self::Select(_) => &[][..],
            Self::Write(_, columns) => columns,
        };
        columns.iter().map(|it| (it.0.as_str(), it.1.as_str()))
    }

    /// The columns whose values were pasted into the text.
    pub fn pasted_columns(&self) -> impl Iterator<Item = &str> {
        self.columns()
            .filter(|it| it.1.contains(HOLE))
            .map(|it| it.0)
    }

    /// The column of the placeholder with this name, or at this position from 1.
    pub fn column_for(&self, key: &str) -> Option<&str> {
        let key = key.trim_start_matches([':', '@', '$']);
        let spellings = [":KEY", "@KEY", "$KEY", "%(KEY)s"].map(|it| it.replace("KEY", key));
        let named = self
            .columns()
            .find(|it| spellings.iter().any(|name| name == it.1));
        let mut unnamed = self.columns().flat_map(|it| {
            let count = it.1.matches('?').count() + it.1.matches("%s").count();
            std::iter::repeat_n(it, count)
        });
        let found = named.or_else(|| unnamed.nth(key.parse::<usize>().ok()?.checked_sub(1)?));
        found.map(|it| it.0)
    }
}

/// A text that [`Statement::parse`] reads as the same statement.
impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Select(table) = self {
            return write!(out, "select * from {table}");
        }
        let columns: Vec<_> = self
            .columns()
            .map(|it| format!("{}={}", it.0, it.1))
            .collect();
        write!(out, "update {} set {}", self.table(), columns.join(","))
    }
}

/// The parts between commas, up to the bracket that closes the list.
fn items(list: &str) -> Vec<&str> {
    let (mut items, mut start, mut end) = (Vec::new(), 0, list.len());
    let (mut depth, mut is_quoted) = (0_usize, false);
    for (at, sign) in list.char_indices() {
        match sign {
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' => depth += 1,
            ')' if depth == 0 => {
                end = at;
                break;
            }
            ')' => depth -= 1,
            ',' if depth == 0 => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..end].trim());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_matched_with_their_columns() {
        let cases = [
            (
                "INSERT INTO `notes` (at, title, body) VALUES (NOW(), ?, ?)",
                "2",
            ),
            (
                "insert or ignore into notes(title, body) values ($2, $1)",
                "1",
            ),
            (
                "INSERT INTO notes (kind, body) VALUES ('a,b', :text)",
                ":text",
            ),
            (
                "UPDATE notes SET title = lower(%s), body = %s WHERE id = %s",
                "2",
            ),
            ("UPDATE notes SET \"body\" = %(text)s", "text"),
        ];
        for (text, key) in cases {
            let statement = Statement::parse(text).expect(text);
            assert_eq!(
                (statement.table(), statement.column_for(key)),
                ("notes", Some("body"))
            );
            assert_eq!(Statement::parse(&statement.to_string()), Some(statement));
        }
    }

    #[test]
    fn a_query_names_its_first_table() {
        let query = Statement::parse("SELECT a, from_date\nFROM \"notes\" n JOIN users u");
        assert_eq!(query, Some(Statement::Select("notes".to_owned())));
        assert_eq!(Statement::parse("selected from a list"), None);
    }
}
