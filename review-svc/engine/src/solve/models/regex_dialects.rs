//! Translates a regular expression from a language's dialect into the syntax of `regex-syntax`.
//!
//! The result works on bytes, and one byte stands for every non-ASCII character. A construct that
//! `regex-syntax` lacks becomes a named group, whose name starts with one of the markers below.

use std::fmt::Write;

use regex_syntax::hir::{Class, HirKind};

use super::HOLE;
use crate::Language;

/// The prefix that lowerings give an expression which replaces every match, like JavaScript's `/g`.
pub const GLOBAL: &str = "(?g)";

/// Marks a condition that is not understood, such as a look-behind.
pub const CONDITION: char = 'c';
/// Marks text that may be anything: a back-reference, or a class with unknown members.
pub const ANYTHING: char = 'a';
/// Marks a part of the expression that the program computes.
pub const UNKNOWN: char = 'u';
/// Marks a negative look-ahead. Its index in [`Translated::negative_lookaheads`] follows.
pub const NEGATIVE_LOOKAHEAD: char = 'r';

const MAXIMUM_BYTES: usize = 4096;
const MAXIMUM_DEPTH: usize = 32;
const ANY_TEXT: &str = "(?s:.*)";
const NOT_ASCII: u8 = 0x80;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// An expression in the syntax of `regex-syntax`.
pub struct Translated {
    pub expression: String,
    /// The expressions inside its negative look-aheads.
    pub negative_lookaheads: Vec<String>,
    /// Whether a look-around has a group, which can hold text from outside the match.
    pub captures_outside: bool,
}

/// `None` if the expression is broken, or uses syntax whose meaning is not known.
pub fn translate(spelling: &str, language: Language) -> Option<Translated> {
    if spelling.len() > MAXIMUM_BYTES {
        return None;
    }
    let spelling = match language {
        Language::Php => undelimited(spelling)?,
        _ => spelling.to_owned(),
    };
    let mut reader = Reader {
        rest: &spelling,
        language: language.family(),
        is_verbose: false,
        flags: String::new(),
        markers: 0,
        groups: 0,
        negative_lookaheads: Vec::new(),
        captures_outside: false,
    };
    let body = reader.sequence(0)?;
    // In Ruby, `^` and `$` always match at every line.
    let lines = if language == Language::Ruby {
        "(?m)"
    } else {
        ""
    };
    let negative_lookaheads = reader
        .negative_lookaheads
        .iter()
        .map(|it| format!("{lines}{it}"));
    reader.rest.is_empty().then(|| Translated {
        expression: format!("{lines}{body}"),
        negative_lookaheads: negative_lookaheads.collect(),
        captures_outside: reader.captures_outside,
    })
}

/// PHP's `/body/flags`, as `(?flags)body`.
fn undelimited(spelling: &str) -> Option<String> {
    let mut characters = spelling.trim_start().chars();
    let close = match characters.next()? {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        '<' => '>',
        open if open.is_ascii_punctuation() => open,
        _ => return None,
    };
    let (body, flags) = characters.as_str().rsplit_once(close)?;
    let is_known = flags.chars().all(|flag| "imsxuDSU".contains(flag));
    is_known.then(|| format!("(?{}){body}", flags.replace(['D', 'S'], "")))
}

/// One character, or a class as `regex-syntax` spells it.
enum Member {
    One(u8),
    Class(String),
}

impl Member {
    fn of(code: u32) -> Self {
        Self::One(u8::try_from(code).map_or(NOT_ASCII, |byte| byte.min(NOT_ASCII)))
    }

    fn posix(name: &str, is_negated: bool) -> Self {
        Self::Class(format!("[{}[:{name}:]]", if is_negated { "^" } else { "" }))
    }

    fn spelling(self) -> String {
        match self {
            Self::One(byte) => format!("\\x{byte:02x}"),
            Self::Class(class) => class,
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    language: Language,
    is_verbose: bool,
    /// The flags in force, as groups that set them.
    flags: String,
    markers: usize,
    groups: usize,
    negative_lookaheads: Vec<String>,
    captures_outside: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn eat(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// What comes before `end`, which is read too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn is_script(&self) -> bool {
        self.language == Language::JavaScript
    }

    fn marker(&mut self, kind: char) -> String {
        self.markers += 1;
        format!(
            "(?P<{kind}{}>{})",
            self.markers,
            if kind == CONDITION { "" } else { ANY_TEXT }
        )
    }

    /// Reads up to the end of the enclosing group.
    fn sequence(&mut self, depth: usize) -> Option<String> {
        let mut out = String::new();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let part = match self.next()? {
                '(' if depth < MAXIMUM_DEPTH => self.group(depth + 1)?,
                '(' => return None,
                '[' => match self.class(depth)? {
                    class if class.contains(HOLE) => self.marker(ANYTHING),
                    class => class,
                },
                '\\' => self.escape()?,
                HOLE => self.marker(UNKNOWN),
                '{' if let Some(bounds) = self.bounds() => self.repeat(bounds),
                sign @ ('*' | '+' | '?') => self.repeat(sign.into()),
                sign @ ('.' | '^' | '$' | '|') => sign.into(),
                '#' if self.is_verbose => {
                    self.rest = self.rest.split_once('\n').map_or("", |it| it.1);
                    continue;
                }
                space if self.is_verbose && space.is_ascii_whitespace() => continue,
                literal => Member::of(literal.into()).spelling(),
            };
            out.push_str(&part);
        }
        Some(out)
    }

    /// Reads `{min,max}`. A brace that starts no such count is an ordinary character.
    fn bounds(&mut self) -> Option<String> {
        let (inside, after) = self.rest.split_once('}')?;
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        let is_number = |it: &str| it.bytes().all(|digit| digit.is_ascii_digit());
        let may_omit = matches!(self.language, Language::Python | Language::Ruby);
        let has_least = !least.is_empty() || (may_omit && !most.is_empty());
        (has_least && is_number(least) && is_number(most)).then(|| {
            self.rest = after;
            format!("{{0{inside}}}")
        })
    }

    /// A possessive repetition does not backtrack, so it is marked as a condition that may fail.
    fn repeat(&mut self, mut repeat: String) -> String {
        if self.eat("?") {
            repeat.push('?');
        } else if self.eat("+") {
            if matches!(self.language, Language::Rust | Language::Bash)
                || (self.language == Language::Ruby && repeat.starts_with('{'))
            {
                repeat.push('+');
            } else if !self.rest.is_empty() {
                repeat.push_str(&self.marker(CONDITION));
            }
        }
        repeat
    }

    fn inside(&mut self, depth: usize) -> Option<String> {
        let outer = (self.flags.len(), self.is_verbose);
        let body = self.sequence(depth)?;
        self.flags.truncate(outer.0);
        self.is_verbose = outer.1;
        self.eat(")").then_some(body)
    }

    fn group(&mut self, depth: usize) -> Option<String> {
        let is_negative = self.eat("?!");
        if is_negative || self.eat("?=") || self.eat("?<=") || self.eat("?<!") {
            let groups = self.groups;
            let body = self.inside(depth)?;
            self.captures_outside |= !is_negative && self.groups > groups;
            if !is_negative {
                return Some(self.marker(CONDITION));
            }
            self.negative_lookaheads
                .push(format!("{}{body}", self.flags));
            return Some(format!(
                "(?P<{NEGATIVE_LOOKAHEAD}{}>)",
                self.negative_lookaheads.len() - 1
            ));
        } else if self.eat("?#") {
            return self.until(")").map(|_| String::new());
        } else if self.eat("?P=") {
            return self.until(")").map(|_| self.marker(ANYTHING));
        } else if self.eat("?>") {
            let body = self.inside(depth)?;
            return Some(format!("(?:(?:{body}){})", self.marker(CONDITION)));
        } else if self.eat("?P<") || self.eat("?<") {
            self.until(">")?;
        } else if self.eat("?") {
            return self.flagged(depth);
        }
        self.groups += 1;
        Some(format!("({})", self.inside(depth)?))
    }

    /// `(?flags)` or `(?flags:body)`.
    fn flagged(&mut self, depth: usize) -> Option<String> {
        let outer = (self.flags.len(), self.is_verbose);
        let (mut set, mut sign) = (String::new(), "");
        let has_body = loop {
            match self.next()? {
                ')' => break false,
                ':' => break true,
                '-' => sign = "-",
                'x' => self.is_verbose = sign.is_empty(),
                'm' if self.language == Language::Ruby => write!(set, "(?{sign}s)").ok()?,
                flag @ ('i' | 'm' | 's') => write!(set, "(?{sign}{flag})").ok()?,
                'U' if self.language != Language::Java => write!(set, "(?{sign}U)").ok()?,
                'g' | 'a' | 'u' | 'd' | 'L' | 'U' => {}
                _ => return None,
            }
        };
        self.flags.push_str(&set);
        if !has_body {
            return Some(set);
        }
        let body = self.inside(depth)?;
        self.flags.truncate(outer.0);
        self.is_verbose = outer.1;
        Some(format!("(?:{set}{body})"))
    }

    /// What follows a backslash outside a class.
    fn escape(&mut self) -> Option<String> {
        let before = self.rest;
        Some(match self.next()? {
            'A' if !self.is_script() => "\\A".into(),
            'z' | 'Z' if !self.is_script() => "\\z".into(),
            'b' | 'B' => self.marker(CONDITION),
            '<' | '>' if self.language == Language::Rust => self.marker(CONDITION),
            '1'..='9' => self.marker(ANYTHING),
            'k' if self.eat("<") => self.until(">").map(|_| self.marker(ANYTHING))?,
            'Q' if !self.is_script() => {
                let quoted = (self.until("\\E")).unwrap_or_else(|| std::mem::take(&mut self.rest));
                let parts = quoted.chars().map(|literal| match literal {
                    HOLE => self.marker(UNKNOWN),
                    _ => Member::of(literal.into()).spelling(),
                });
                parts.collect()
            }
            _ => {
                self.rest = before;
                self.escaped_member()?.spelling()
            }
        })
    }

    fn escaped_member(&mut self) -> Option<Member> {
        let letter = self.next()?;
        let is_perl = matches!(self.language, Language::Php | Language::Java);
        let posix = |name| Member::posix(name, letter.is_ascii_uppercase());
        Some(match letter {
            'd' | 'D' => posix("digit"),
            'w' | 'W' => posix("word"),
            's' | 'S' => posix("space"),
            'h' | 'H' if self.language == Language::Ruby => posix("xdigit"),
            'h' | 'H' if is_perl => posix("blank"),
            'p' | 'P' => self.property(letter == 'P')?,
            'n' => Member::One(b'\n'),
            'r' => Member::One(b'\r'),
            't' => Member::One(b'\t'),
            'f' => Member::One(0x0c),
            'v' if is_perl => Member::Class("[\\x0a-\\x0d]".into()),
            'v' => Member::One(0x0b),
            'b' => Member::One(0x08),
            'x' | 'u' if self.eat("{") => {
                Member::of(u32::from_str_radix(self.until("}")?, 16).ok()?)
            }
            'x' => self.code(16, 2)?,
            'u' => self.code(16, 4)?,
            'U' if !self.is_script() => self.code(16, 8)?,
            '0' if self.language == Language::Java => self.code(8, 3)?,
            '0' => self.code(8, 2).unwrap_or(Member::One(0)),
            'c' | '1'..='9' | HOLE => return None,
            _ if letter.is_ascii_alphabetic() && !self.is_script() => return None,
            _ => Member::of(letter.into()),
        })
    }

    fn code(&mut self, radix: u32, most: usize) -> Option<Member> {
        let digits = self.rest.chars().take(most);
        let (digits, rest) =
            (self.rest).split_at(digits.take_while(|it| it.is_digit(radix)).count());
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok().map(Member::of)
    }

    /// `\p{L}`, `\pL`, or a POSIX class written as `\p{Alnum}`.
    fn property(&mut self, is_negated: bool) -> Option<Member> {
        let name = match self.next()? {
            '{' => self.until("}")?.to_owned(),
            letter => letter.into(),
        };
        let lower = name.to_ascii_lowercase();
        if POSIX_CLASSES.contains(&lower.as_str()) {
            return Some(Member::posix(&lower, is_negated));
        }
        // The extra member stops the parser from turning a one-character property into a literal.
        let parsed = regex_syntax::parse(&format!("[\\p{{{name}}}\\u0080]")).ok()?;
        let HirKind::Class(Class::Unicode(class)) = parsed.kind() else {
            return None;
        };
        let mut members = String::from(if is_negated { "[^" } else { "[" });
        for range in class.iter().take_while(|it| it.start() <= '\u{80}') {
            let [start, end] =
                [range.start(), range.end()].map(|it| Member::of(it.into()).spelling());
            write!(members, "{start}-{end}").ok()?;
        }
        Some(Member::Class(members + "]"))
    }

    /// What follows a `[`. The result has a [`HOLE`] if some members are not known.
    fn class(&mut self, depth: usize) -> Option<String> {
        let is_negated = self.eat("^");
        if self.is_script() && self.eat("]") {
            let all_or_none = if is_negated { "" } else { "^" };
            return Some(format!("[{all_or_none}\\x00-\\xff]"));
        }
        let mut members = String::new();
        while members.is_empty() || !self.eat("]") {
            if self.nests_classes() && self.eat("&&") {
                members.push_str("&&");
                continue;
            } else if self.language == Language::Rust && self.rest.starts_with("--") {
                return None;
            }
            let first = self.member(depth)?;
            let is_range =
                matches!(first, Member::One(_)) && !self.rest.starts_with("-]") && self.eat("-");
            members.push_str(&first.spelling());
            if is_range {
                let last = self.member(depth)?;
                let is_one = matches!(last, Member::One(_));
                members.push_str(if is_one { "-" } else { "\\x2d" });
                members.push_str(&last.spelling());
            }
        }
        Some(format!("[{}{members}]", if is_negated { "^" } else { "" }))
    }

    fn nests_classes(&self) -> bool {
        matches!(
            self.language,
            Language::Java | Language::Ruby | Language::Rust
        )
    }

    fn member(&mut self, depth: usize) -> Option<Member> {
        let has_posix = !matches!(
            self.language,
            Language::JavaScript | Language::Python | Language::Java
        );
        Some(match self.next()? {
            '[' if has_posix && self.eat(":") => {
                let is_negated = self.eat("^");
                let name = self.until(":]").filter(|it| POSIX_CLASSES.contains(it))?;
                Member::posix(name, is_negated)
            }
            '[' if self.nests_classes() && depth >= MAXIMUM_DEPTH => return None,
            '[' if self.nests_classes() => Member::Class(self.class(depth + 1)?),
            '\\' if self.language != Language::Bash => self.escaped_member()?,
            HOLE => Member::Class(HOLE.into()),
            literal => Member::of(literal.into()),
        })
    }
}
