//! Razor: where its pieces of C# and of markup end.

const VOID_ELEMENTS: [&str; 14] = [
    "!doctype", "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta",
    "source", "track", "wbr",
];

/// Finds the end of an HTML element inside C# code, given the markup one character at a time.
pub struct Element<'a> {
    name: &'a str,
    /// How many elements of its name are open.
    open: usize,
    /// Inside a tag with the element's name: whether it is an end tag.
    tag: Option<bool>,
    quote: Option<char>,
    last: char,
}

impl<'a> Element<'a> {
    pub fn at(rest: &'a str) -> Self {
        Self {
            name: tag_name(rest[1..].trim_start_matches('/')),
            open: 0,
            tag: None,
            quote: None,
            last: ' ',
        }
    }

    /// Whether the first character of `rest` is the element's last.
    pub fn ends_with(&mut self, rest: &str) -> bool {
        let sign = rest.chars().next().unwrap_or(' ');
        let last = std::mem::replace(&mut self.last, sign);
        match (self.tag, self.quote, sign) {
            (_, _, '>') if self.name.starts_with("!--") => return last == '-',
            (None, _, '<') => {
                let name = rest[1..].strip_prefix('/');
                let is_own = tag_name(name.unwrap_or(&rest[1..])).eq_ignore_ascii_case(self.name);
                self.tag = is_own.then_some(name.is_some());
            }
            (_, Some(quote), _) if quote == sign => self.quote = None,
            (Some(_), None, '"' | '\'') if last == '=' => self.quote = Some(sign),
            (Some(closes), None, '>') => {
                let is_empty = last == '/'
                    || (VOID_ELEMENTS.iter()).any(|it| it.eq_ignore_ascii_case(self.name));
                self.open =
                    (self.open + usize::from(!closes && !is_empty)).saturating_sub(closes.into());
                self.tag = None;
                return self.open == 0;
            }
            _ => {}
        }
        false
    }
}

fn tag_name(rest: &str) -> &str {
    let end = rest.find(|it: char| !it.is_alphanumeric() && !"-_.:!".contains(it));
    &rest[..end.unwrap_or(rest.len())]
}

/// The identifier at the start, which may be empty, and what follows it.
pub fn word(rest: &str) -> (&str, &str) {
    let end = rest.find(|it: char| !it.is_alphanumeric() && it != '_');
    match rest.starts_with(char::is_numeric) {
        true => ("", rest),
        false => rest.split_at(end.unwrap_or(rest.len())),
    }
}

/// What follows a chain of members, calls and indexes.
pub fn implicit_expression(start: &str) -> Option<&str> {
    let mut rest = word(start).1;
    loop {
        let link = rest.strip_prefix(['?', '!']).unwrap_or(rest);
        rest = match link.strip_prefix('.').map(word) {
            Some((name, after)) if !name.is_empty() => after,
            _ if link.starts_with('[') || rest.starts_with('(') => group(link)?.1,
            _ => return Some(rest),
        };
    }
}

/// The text inside the bracket at the start, and the text after its closing bracket.
pub fn group(start: &str) -> Option<(&str, &str)> {
    let opener = start.chars().next()?;
    let closer = match opener {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        _ => return None,
    };
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        let sign = start[at..].chars().next()?;
        depth = depth + usize::from(sign == opener) - usize::from(sign == closer);
        if depth == 0 {
            return Some((&start[1..at], &start[at + 1..]));
        }
        at += literal_length(&start[at..]).map_or(sign.len_utf8(), |it| it.0);
    }
}

/// The length of the string, character or comment at the start, and whether it is a comment.
pub fn literal_length(rest: &str) -> Option<(usize, bool)> {
    let through = |from: usize, closer: &str| {
        (rest[from..].find(closer)).map_or(rest.len(), |it| from + it + closer.len())
    };
    let length = match rest.as_bytes() {
        [b'/', b'/', ..] => return Some((through(2, "\n"), true)),
        [b'/', b'*', ..] => return Some((through(2, "*/"), true)),
        [b'"', b'"', b'"', ..] => through(3, "\"\"\""),
        [b'@', b'"', ..] | [b'@', b'$', b'"', ..] => {
            let mut end = through(through(0, "\""), "\"");
            while rest[end..].starts_with('"') {
                end = through(end + 1, "\"");
            }
            end
        }
        [b'"', inside @ ..] => {
            let mut is_escaped = false;
            let end = inside.iter().position(|&it| {
                let ends = it == b'\n' || (it == b'"' && !is_escaped);
                is_escaped = it == b'\\' && !is_escaped;
                ends
            });
            end.map_or(rest.len(), |it| it + 2)
        }
        [b'\'', b'\\', _, b'\'', ..] => 4,
        [b'\'', _, b'\'', ..] => 3,
        _ => return None,
    };
    Some((length, false))
}

/// Whether a statement goes on after one of its blocks.
pub fn continues_statement(rest: &str) -> bool {
    let mut rest = rest.trim_start();
    if let Some((_, after)) = rest.strip_prefix("@*").and_then(|it| it.split_once("*@")) {
        rest = after.trim_start();
    }
    matches!(word(rest).0, "else" | "catch" | "finally")
}

/// Whether a name is given a value, as `@class` is in `new { @class = "wide" }`.
pub fn is_assigned(rest: &str) -> bool {
    let after = word(rest).1.trim_start();
    after.starts_with('=') && !after.starts_with("==")
}

/// Whether markup ends where the unquoted value of a tag helper's attribute starts.
pub fn is_helper_attribute(before: &str) -> bool {
    before.strip_suffix('=').is_some_and(|before| {
        let start = before.trim_end_matches(|it: char| it.is_alphanumeric() || it == '-');
        let name = &before[start.len()..];
        name.starts_with("asp-") || name.starts_with("param-")
    })
}
