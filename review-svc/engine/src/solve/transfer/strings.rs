//! String building, and what the surrounding text says about the data put into it.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::Span;
use crate::rules::model::context;
use crate::solve::domain::taint::{BUILT, DERIVED, IN_MARKUP, IN_SQL};
use crate::solve::domain::{
    Constant, HOLE, KEPT_BYTES, Symbol, Taint, Value, ValueData, elide_middle, taint,
};

/// The name of a slice that is taken from the start of a text.
pub const START: &str = "<start>";
/// Longer constants are not folded.
pub const MAXIMUM_TEXT_BYTES: usize = 1 << 20;

/// Pairs of words that, in this order, mark SQL.
const SQL_PHRASES: [(&str, &str); 19] = [
    ("pragma ", " "),
    ("show ", " from "),
    ("truncate ", "table "),
    ("create ", "database "),
    ("drop ", "database "),
    ("grant ", " to "),
    ("select ", " from"),
    ("insert ", "into "),
    ("replace ", "into "),
    ("update ", " set "),
    ("delete ", "from "),
    ("from ", " where "),
    ("where ", "="),
    ("where ", " like "),
    ("where ", " in "),
    ("order ", "by "),
    ("drop ", "table "),
    ("create ", "table "),
    ("alter ", "table "),
];

/// Words that mark a query when they start it in capitals.
const SQL_VERBS: [&str; 22] = [
    "SELECT",
    "INSERT",
    "UPDATE",
    "CREATE",
    "ALTER",
    "DROP",
    "TRUNCATE",
    "MERGE",
    "CALL",
    "EXEC",
    "GRANT",
    "REVOKE",
    "SET",
    "USE",
    "SHOW",
    "DESCRIBE",
    "PRAGMA",
    "SAVEPOINT",
    "ROLLBACK",
    "RELEASE",
    "COPY",
    "EXPLAIN",
];

impl Interpreter<'_, '_> {
    pub(super) fn concatenate(&mut self, parts: &[Value]) -> Value {
        let (mut text, mut taints) = (String::new(), Vec::new());
        let (mut is_exact, mut is_tentative) = (true, false);
        // How the text starts if each part is the shortest that it may be.
        let mut least = String::new();
        let ending = parts.last().map_or(0, safe_before);
        for part in parts {
            if part.is_tainted() {
                let safe = (safe_after(&text) & safe_after(&least)) | ending;
                // Putting quotes around shell-quoted text undoes the quoting.
                let is_requoted = text.ends_with(['\'', '"'])
                    && text.matches(&text[text.len() - 1..]).count() % 2 == 1;
                part.each_taint(&mut |taint| {
                    let undone =
                        if is_requoted && taint.safe & !context::INCIDENTAL == context::SHELL {
                            context::SHELL
                        } else {
                            0
                        };
                    let safe = taint.safe | safe | rooted(taint, &text);
                    let safe = safe & !undone & !unquoted(taint, &text);
                    let safe = safe & !super::replacements::outside_quotes(taint, &text);
                    taint::insert(
                        &mut taints,
                        Taint {
                            safe,
                            flags: taint.flags | DERIVED,
                            ..*taint
                        },
                    );
                });
            }
            if least.len() < KEPT_BYTES {
                match part.texts().first() {
                    Some(shortest) => {
                        least.push_str(&shortest[..shortest.floor_char_boundary(KEPT_BYTES)])
                    }
                    None => least.push(HOLE),
                }
            }
            is_tentative |= part.is_tentative;
            is_exact &= matches!(part.constant, Constant::Text(_) | Constant::Integer(_));
            match (&part.constant, part.constant.representative_text()) {
                (Constant::Integer(number), _) => text.push_str(&number.to_string()),
                (_, Some(known)) if text.len() + known.len() <= MAXIMUM_TEXT_BYTES => {
                    text.push_str(&known)
                }
                _ => {
                    is_exact = false;
                    text.push(HOLE);
                }
            }
        }
        self.spend(text.len() / 256);
        let constant = match is_exact {
            true => Constant::Text(text.into()),
            false => {
                let text = elide_middle(&text);
                if !taints.is_empty() && parts.len() > 1 {
                    let flags = form_of(&text);
                    taints.iter_mut().for_each(|taint| taint.flags |= flags);
                }
                Constant::Partial(text.into())
            }
        };
        let joined = ValueData {
            constant,
            is_tentative,
            taints,
            ..ValueData::default()
        };
        self.fold_concatenation(parts, joined.into())
    }

    /// `template % values`.
    pub(super) fn percent_format(&mut self, template: &Value, values: &Value) -> Value {
        let shape = values.shape.as_ref().filter(|_| values.taints.is_empty());
        match shape {
            Some(shape) if shape.is_list && shape.rest().is_none() => {
                self.format(template, shape.items(), &[])
            }
            Some(shape) if !shape.is_list && shape.rest().is_none() => {
                self.format(template, &[], shape.fields())
            }
            _ => self.format_loosely(template, std::slice::from_ref(values)),
        }
    }

    pub(super) fn format_call(&mut self, template: &Value, rest: &[Value], call: &Call) -> Value {
        let keywords: Vec<_> = call
            .keywords()
            .map(|(key, value)| (key, value.clone()))
            .collect();
        if call.arguments.iter().any(|it| it.is_spread()) || rest.iter().any(Value::is_list) {
            let all: Vec<_> = rest
                .iter()
                .cloned()
                .chain(
                    call.arguments
                        .iter()
                        .filter(|it| it.is_spread())
                        .map(|it| it.value.clone()),
                )
                .chain(keywords.into_iter().map(|it| it.1))
                .collect();
            return self.format_loosely(template, &all);
        }
        self.format(template, rest, &keywords)
    }

    /// Fills the placeholders of `printf` or of the `{}` family, whichever the template has.
    fn format(
        &mut self,
        template: &Value,
        values: &[Value],
        keywords: &[(Symbol, Value)],
    ) -> Value {
        let everything = || {
            values
                .iter()
                .chain(keywords.iter().map(|it| &it.1))
                .cloned()
                .collect::<Vec<_>>()
        };
        let Some(text) = template.text().filter(|_| template.taints.is_empty()) else {
            return self.format_loosely(template, &everything());
        };
        let (mut parts, mut rest, mut next) = (Vec::new(), &**text, 0);
        let uses_braces = text.contains('{') && !text.contains("%s") && !text.contains("%(");
        while let Some((before, placeholder, after)) = next_placeholder(rest, uses_braces) {
            parts.push(Constant::Text(before.into()).into());
            rest = after;
            let mut path = placeholder
                .name
                .split(['[', ']', '.'])
                .filter(|it| !it.is_empty());
            let first = path.next().unwrap_or_default();
            let found = match first.parse::<usize>() {
                Ok(position) => values.get(position.wrapping_sub(usize::from(!uses_braces))),
                Err(_) if first.is_empty() => {
                    values.get(std::mem::replace(&mut next, parts.len() / 2 + 1))
                }
                Err(_) => keywords
                    .iter()
                    .find(|it| &**self.names.word(it.0) == first)
                    .map(|it| &it.1),
            };
            let Some(mut value) = found.cloned() else {
                return self.format_loosely(template, &everything());
            };
            for field in path {
                let symbol = self.names.symbol(field);
                value = self.read_field(&value, symbol, Span::default());
            }
            if placeholder.is_numeric {
                value = value.map_taints(&mut |taint| taint.safe = context::ALL);
            }
            parts.push(value);
        }
        if parts.is_empty() {
            return self.format_loosely(template, &everything());
        }
        parts.push(Constant::Text(rest.into()).into());
        self.concatenate(&parts).tentative()
    }

    /// Formats approximately, by putting all the values at the first placeholder.
    fn format_loosely(&mut self, template: &Value, values: &[Value]) -> Value {
        if let ([value], Some(_)) = (values, template.text())
            && value.shape.is_none()
            && template.texts()[0].matches('%').count() == 1
            && !template.texts()[0].contains("%(")
            && next_placeholder(&template.texts()[0], false).is_some_and(|it| it.1.name.is_empty())
            && template.taints.is_empty()
            && !template.texts()[0].contains('{')
        {
            return self.format(template, values, &[]);
        }
        let text = template
            .constant
            .representative_text()
            .unwrap_or("\u{fffc} ".into());
        let (before, after) = text.split_at(text.find(['%', '{']).unwrap_or(text.len()));
        let mut parts = vec![Value::tainted(template.all_taints())];
        if !template.is_tainted() {
            parts.clear();
        }
        parts.push(Constant::Partial(before.into()).into());
        parts.extend_from_slice(values);
        parts.push(Constant::Partial(after.into()).into());
        self.concatenate(&parts)
    }

    pub(super) fn join(&mut self, separator: &Value, list: &Value) -> Value {
        let mut parts = Vec::new();
        match list
            .shape
            .as_ref()
            .filter(|shape| shape.is_list && list.taints.is_empty())
        {
            Some(shape) => {
                for item in shape.items().iter().chain(shape.rest()) {
                    parts.extend([item.clone(), separator.clone()]);
                }
                parts.pop();
                parts.extend(shape.rest().map(|_| self.untainted.clone()));
            }
            None => parts.extend([Value::tainted(list.all_taints()), separator.clone()]),
        }
        self.concatenate(&parts)
    }

    /// A slice by start, end and step, where negative positions count from the end.
    pub(super) fn slice(&mut self, value: &Value, bounds: [&Value; 3]) -> Value {
        let mut taints = Vec::new();
        for taint in &value.taints {
            let taint = Taint {
                flags: taint.flags | DERIVED,
                ..*taint
            };
            taints.push(self.step_into(taint, Symbol::ELEMENT, true));
        }
        let folded = value
            .text()
            .and_then(|text| slice_text(text, bounds.map(Value::certain)));
        self.spend(folded.as_ref().map_or(0, |text| text.len() / 256));
        let constant = folded.map_or(Constant::Unknown, |text| Constant::Text(text.into()));
        let mut slice = Value::from(ValueData {
            constant,
            is_tentative: value.is_tentative,
            taints,
            shape: value.shape.clone(),
            ..ValueData::default()
        });
        if slice.shape.is_some() {
            slice.edit_shape().forget_order();
        }
        match bounds.map(Value::certain) {
            [Constant::Null, Constant::Null, Constant::Integer(-1)] => {
                self.reversed(value, slice, Span::default())
            }
            _ if self.is_last_separator(bounds[0]) => {
                slice.map_taints(&mut |it| it.safe |= context::PATH)
            }
            [Constant::Null | Constant::Integer(0), _, Constant::Null] if slice.is_followed() => {
                slice.edit().name = self.names.dotted(START);
                slice
            }
            _ => slice,
        }
    }
}

fn slice_text(text: &str, [start, end, step]: [&Constant; 3]) -> Option<String> {
    let length = i64::try_from(text.chars().count()).ok()?;
    let position = |bound: &Constant, default| match bound {
        Constant::Null => usize::try_from(default).ok(),
        Constant::Integer(at) => {
            usize::try_from(if *at < 0 { length + at } else { *at }.clamp(0, length)).ok()
        }
        _ => None,
    };
    match (start, end, step) {
        (Constant::Null, Constant::Null, Constant::Integer(-1)) => {
            Some(text.chars().rev().collect())
        }
        (_, _, Constant::Null) => Some(
            text.chars()
                .take(position(end, length)?)
                .skip(position(start, 0)?)
                .collect(),
        ),
        _ => None,
    }
}

struct Placeholder<'a> {
    name: &'a str,
    is_numeric: bool,
}

fn next_placeholder(text: &str, uses_braces: bool) -> Option<(&str, Placeholder<'_>, &str)> {
    let sign = if uses_braces { '{' } else { '%' };
    let mut at = text.find(sign)?;
    while text[at + 1..].starts_with(sign) {
        at += 2 + text[at + 2..].find(sign)?;
    }
    let rest = &text[at + 1..];
    let (name, kind, after) = if uses_braces {
        let (inside, after) = rest.split_once('}')?;
        let (name, kind) = inside.split_once([':', '!']).unwrap_or((inside, ""));
        (name, kind, after)
    } else {
        let numbered = rest.split_once('$').filter(|it| it.0.parse::<u8>().is_ok());
        let named = rest.strip_prefix('(').and_then(|it| it.split_once(')'));
        let (name, rest) = named.or(numbered).unwrap_or(("", rest));
        let (kind, after) = {
            // In C, `l`, `h` and `z` give the size of the number that the next letter formats.
            let is_kind = |it: char| it.is_ascii_alphabetic() && !"lhz".contains(it);
            rest.split_at(rest.find(is_kind)? + 1)
        };
        (name, kind, after)
    };
    let is_numeric = kind.ends_with(['d', 'i', 'u', 'f', 'x', 'X']);
    Some((&text[..at], Placeholder { name, is_numeric }, after))
}

/// The contexts that escaped data loses by following `before`. In `id = $escaped` there is no quote
/// to break out of, so escaping does not help.
fn unquoted(taint: &Taint, before: &str) -> u64 {
    if taint.safe & context::UNQUOTED == 0 || taint.safe == context::ALL || before.is_empty() {
        return 0;
    }
    let end =
        before[before.ceil_char_boundary(before.len().saturating_sub(KEPT_BYTES))..].trim_end();
    let upper = end.to_ascii_uppercase();
    let is_operand = ["=", "<", ">", " IN (", " BY", " LIMIT"]
        .iter()
        .any(|it| upper.ends_with(it));
    match is_operand && end.matches(['\'', '"']).count().is_multiple_of(2) {
        true => context::UNQUOTED | context::SQL,
        false => context::UNQUOTED,
    }
}

/// `"/" + path.lstrip("/")` cannot start with `//`, so it is safe for a redirect.
fn rooted(taint: &Taint, before: &str) -> u64 {
    match before == "/" && taint.safe & context::UNROOTED != 0 {
        true => context::REDIRECT,
        false => 0,
    }
}

/// The contexts that data is safe for because it follows this text, such as a URL's fixed host.
fn safe_after(before: &str) -> u64 {
    let start = &before[..before.floor_char_boundary(KEPT_BYTES)];
    if fixes_host(start) {
        context::URL | context::REDIRECT
    } else if start.strip_prefix(HOLE) == Some("") {
        // An unknown base URL nearly always includes the host.
        context::HOST_TESTED
    } else {
        0
    }
}

/// The contexts that data is safe for because this part follows it, such as a constant extension.
fn safe_before(last: &Value) -> u64 {
    let extension = last
        .text()
        .and_then(|it| it.rsplit_once('.'))
        .map(|it| it.1);
    match extension {
        Some(it) if !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric()) => {
            context::UPLOAD
        }
        _ => 0,
    }
}

/// Whether this start of a URL fixes its host, whatever follows.
pub fn fixes_host(start: &str) -> bool {
    let rest = start
        .split_once("//")
        .filter(|it| !it.0.contains(['/', '?']))
        .map(|it| it.1);
    match rest {
        Some(authority) => authority.find(['/', '?', '#']).is_some_and(|end| end > 0),
        None => start != "/" && start.contains(['/', '?', '#']),
    }
}

fn form_of(text: &str) -> taint::Flags {
    if text.chars().all(|character| character == HOLE) {
        return 0;
    }
    let mut flags = BUILT;
    if text.contains([' ', '\n']) {
        let lower = text.to_ascii_lowercase().replace(['\n', '\t'], " ");
        let has = |(first, second): &(&str, &str)| {
            lower
                .find(first)
                .is_some_and(|at| lower[at + first.len() - 1..].contains(second))
        };
        let verb = text.split_whitespace().next().unwrap_or_default();
        if SQL_VERBS.contains(&verb) || SQL_PHRASES.iter().any(has) {
            flags |= IN_SQL;
        }
    }
    let opens_tag = |(at, _): (usize, &str)| {
        text[at + 1..].starts_with(|it: char| it.is_ascii_alphabetic() || it == '/')
    };
    if text.contains('>') && text.match_indices('<').any(opens_tag) {
        flags |= IN_MARKUP;
    }
    flags
}
