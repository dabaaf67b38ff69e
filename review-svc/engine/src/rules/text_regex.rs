//! The regular expressions of rules on text, and a search for all matches that takes linear time.

use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::{Input, PatternID};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSetItem};

const MAXIMUM_BYTES: usize = 4096;
const MAXIMUM_COMPILED_BYTES: usize = 2 << 20;

/// How far a search reads past a match while it looks for a longer one. Without a limit, `.*;|\w`
/// would read to the end of the line once for each letter.
const LOOK_AHEAD_BYTES: usize = 4096;

#[derive(Debug)]
pub struct TextRegex {
    regex: Regex,
    can_be_empty: bool,
}

impl TextRegex {
    /// `^` and `$` match at each line. `\w`, `\d` and `\b` are ASCII, as in Go and PCRE.
    pub fn new(spelling: &str) -> Result<Self, String> {
        if spelling.len() > MAXIMUM_BYTES {
            return Err(format!(
                "a regular expression can be {MAXIMUM_BYTES} bytes long at most"
            ));
        }
        let tree = ast::parse::Parser::new().parse(spelling);
        let tree = tree.map_err(|error| explain(error.kind()))?;
        let Ok(ascii) = ast::visit(&tree, AsciiClasses::new(spelling));
        let mut parser = regex_syntax::ParserBuilder::new().multi_line(true).build();
        let meaning = parser.parse(&ascii).map_err(|error| error.to_string())?;
        let limits = Regex::config().nfa_size_limit(Some(MAXIMUM_COMPILED_BYTES));
        let regex = Regex::builder().configure(limits).build_from_hir(&meaning);
        Ok(Self {
            regex: regex.map_err(|_| {
                "the regular expression is over 2 MiB once compiled: lower its counts".to_owned()
            })?,
            can_be_empty: meaning.properties().minimum_len() == Some(0),
        })
    }

    pub fn can_be_empty(&self) -> bool {
        self.can_be_empty
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The number of the group with this name or number.
    pub fn group(&self, name: &str) -> Option<usize> {
        let groups = self.regex.group_info();
        match name.parse() {
            Ok(number) => (number < groups.group_len(PatternID::ZERO)).then_some(number),
            Err(_) => groups.to_index(PatternID::ZERO, name),
        }
    }

    /// The range of a group within a match, or the whole match if the group is empty.
    pub fn narrow(&self, text: &str, found: Range<usize>, group: usize) -> Range<usize> {
        if group == 0 {
            return found;
        }
        let mut groups = self.regex.create_captures();
        let input = Input::new(text).range(found.clone());
        self.regex.search_captures(&input, &mut groups);
        let held = groups.get_group(group).filter(|it| !it.is_empty());
        held.map_or(found, |it| it.range())
    }

    /// The matches, in order. They do not overlap.
    pub fn find_all<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut start = 0;
        std::iter::from_fn(move || {
            let found = (start <= text.len()).then(|| self.find_from(text, start))??;
            start = found.end.max(found.start + 1);
            Some(found)
        })
    }

    fn find_from(&self, text: &str, start: usize) -> Option<Range<usize>> {
        let rest = Input::new(text).range(start..).earliest(true);
        let first_end = self.regex.search_half(&rest)?.offset();
        let mut reach = 2 * LOOK_AHEAD_BYTES;
        loop {
            let end = text.len().min(first_end + reach);
            let found = self.regex.search(&Input::new(text).range(start..end))?;
            if end == text.len() || found.end() + LOOK_AHEAD_BYTES <= end {
                return Some(found.range());
            }
            reach *= 2;
        }
    }
}

fn explain(fault: &ast::ErrorKind) -> String {
    match fault {
        ast::ErrorKind::UnsupportedLookAround => {
            "a regular expression cannot look ahead or behind: use `group`, `not` or `not_inside`"
                .into()
        }
        other => format!("this is not a regular expression: {other}"),
    }
}

/// Rewrites `\w`, `\d` and `\b` as ASCII. Their Unicode forms are slow, and `\w{10,150}` would be
/// too large.
struct AsciiClasses<'a> {
    spelling: &'a str,
    copied: usize,
    rewritten: String,
}

impl<'a> AsciiClasses<'a> {
    fn new(spelling: &'a str) -> Self {
        Self {
            spelling,
            copied: 0,
            rewritten: String::new(),
        }
    }

    fn replace(&mut self, span: ast::Span, with: &str) {
        self.rewritten += &self.spelling[self.copied..span.start.offset];
        self.rewritten += with;
        self.copied = span.end.offset;
    }

    fn class(&mut self, class: &ast::ClassPerl) {
        let name = match class.kind {
            ClassPerlKind::Digit => "digit",
            ClassPerlKind::Word => "word",
            ClassPerlKind::Space => return,
        };
        let negation = if class.negated { "^" } else { "" };
        self.replace(class.span, &format!("[[:{negation}{name}:]]"));
    }
}

impl ast::Visitor for AsciiClasses<'_> {
    type Output = String;
    type Err = std::convert::Infallible;

    fn visit_pre(&mut self, part: &Ast) -> Result<(), Self::Err> {
        match part {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(it) if it.kind == AssertionKind::WordBoundary => {
                self.replace(it.span, r"(?-u:\b)");
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        if let ClassSetItem::Perl(class) = item {
            self.class(class);
        }
        Ok(())
    }

    fn finish(self) -> Result<String, Self::Err> {
        Ok(self.rewritten + &self.spelling[self.copied..])
    }
}
