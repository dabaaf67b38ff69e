//! The code in a page's `<script>` elements, without the template's tags.

use std::ops::Range;

use super::slices::leading;
use super::tags;
use crate::lower::html::is_executable_type;
use crate::lower::words::is_word;

/// A copy of the template for extracting scripts, with the same offsets. Literal text is kept, an
/// output becomes underscores, and other tags become spaces.
pub struct ScriptMask {
    bytes: Vec<u8>,
    /// Scripts that no `<script>` surrounds, as in Haml.
    bare: Vec<Range<usize>>,
}

/// Whether a run of template tags starts a branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    If,
    /// The text after it is shown in place of the text before.
    Else,
    Other,
}

impl Control {
    /// Engines spell these much alike, so the first word decides.
    pub fn of(tags: &str) -> Self {
        let (mut rest, mut word) = (tags, "php");
        while matches!(word, "php" | "c") {
            let signs;
            (signs, rest) = leading(rest, |it| !is_word(it));
            (word, rest) = leading(rest, is_word);
            if signs.ends_with('/') && !rest.contains("<c:when") && !rest.contains("<c:otherwise") {
                return Self::Other;
            } else if signs.ends_with('/') {
                return Self::Else;
            }
        }
        match word {
            "if" | "unless" | "choose" => Self::If,
            "else" | "elif" | "elsif" | "elseif" | "otherwise" => Self::Else,
            _ => Self::Other,
        }
    }
}

impl ScriptMask {
    pub fn new(length: usize) -> Self {
        Self {
            bytes: vec![b' '; length],
            bare: Vec::new(),
        }
    }

    pub fn keep(&mut self, source: &str, range: Range<usize>) {
        self.bytes[range.clone()].copy_from_slice(source[range].as_bytes());
    }

    pub fn fill(&mut self, range: Range<usize>, byte: u8) {
        self.bytes[range].fill(byte);
    }

    pub fn add_script(&mut self, range: Range<usize>) {
        self.bare.push(range);
    }

    /// Makes two branches one expression, where both are values: `true {% else %} false`.
    /// Returns false if the second cannot follow the first, since the first leaves a bracket open.
    pub fn join(&mut self, first: Range<usize>, second: &str) -> bool {
        let text = &self.bytes[first.clone()];
        let count = |signs: &[u8]| text.iter().filter(|it| signs.contains(it)).count();
        if count(b"([{") != count(b")]}") {
            return false;
        }
        let ends_value = |it: &u8| it.is_ascii_alphanumeric() || b"_'\")]".contains(it);
        let start = second.trim_start();
        let (word, rest) = leading(start, is_word);
        let is_statement = !word.is_empty() && !rest.trim().is_empty() && count(b"\n") > 0;
        if text.trim_ascii_end().last().is_some_and(ends_value) && !is_statement {
            let is_empty = start.is_empty() && second.contains('\n');
            self.bytes[first.end] = if is_empty { b' ' } else { b'|' };
        }
        true
    }

    /// The scripts as one program; `None` if there is no code in them.
    pub fn into_scripts(self, source: &str) -> Option<String> {
        let masked = String::from_utf8(self.bytes).ok()?;
        let elements = elements(&masked).into_iter().map(|it| it.content);
        let mut ranges: Vec<_> = elements.chain(self.bare).collect();
        ranges.retain(|it| !masked[it.clone()].trim().is_empty());
        ranges.first()?;
        let blank = |byte| if byte == b'\n' { b'\n' } else { b' ' };
        let mut code: Vec<_> = source.bytes().map(blank).collect();
        for range in ranges {
            code[range.start.saturating_sub(1)] = b';';
            let script = &masked[range.clone()];
            code[range.clone()].copy_from_slice(script.as_bytes());
            // `<!--` begins a line comment in a script, but the grammar accepts it only in some
            // places.
            for (at, _) in script.match_indices("<!-- ") {
                if script[..at].trim_end_matches([' ', '\t']).ends_with('\n') {
                    code[range.start + at..][..2].fill(b'/');
                }
            }
        }
        String::from_utf8(code).ok()
    }
}

pub struct Element<'a> {
    pub tag: tags::Tag<'a>,
    pub content: Range<usize>,
}

/// Every `<script>` that a browser may run. One in a comment counts too, since it takes little to
/// end a comment early.
pub fn elements(text: &str) -> Vec<Element<'_>> {
    let lower = text.to_ascii_lowercase();
    let find = |needle: &str, from: usize| lower[from..].find(needle).map(|at| from + at);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(at) = find("<script", from)
        && let Some((tag, content)) = tags::read(&text[at..])
    {
        let start = text.len() - content.len();
        // A script with a `src` has no inline code, and a commented-out one often lacks its end
        // tag.
        if tag.get("src").is_some() && content.trim_start().starts_with('<') {
            from = start;
            continue;
        }
        from = find("</script", start).unwrap_or(text.len());
        let mut attributes = tag.attributes.iter();
        let kind = attributes.find(|it| it.0.eq_ignore_ascii_case("type"));
        if is_executable_type(&kind.map_or("", |it| it.1).to_ascii_lowercase()) {
            let content = start..from;
            found.push(Element { tag, content });
        }
    }
    found
}
