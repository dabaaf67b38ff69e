//! Code inside other files.

use std::borrow::Cow;
use std::ops::Range;

use glovebox_engine::Language;

use super::Unit;

/// A copy of a text in which only chosen stretches are kept, at their own offsets.
pub(super) struct Stencil<'a> {
    text: &'a str,
    copy: Vec<u8>,
    is_empty: bool,
}

impl<'a> Stencil<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let blank = |byte| if byte == b'\n' { b'\n' } else { b' ' };
        Self {
            text,
            copy: text.bytes().map(blank).collect(),
            is_empty: true,
        }
    }

    pub(super) fn keep(&mut self, range: Range<usize>) {
        self.is_empty &= self.text[range.clone()].trim().is_empty();
        self.copy[range.clone()].copy_from_slice(self.text[range].as_bytes());
    }

    /// Puts an ASCII character in a place that was not kept.
    pub(super) fn put(&mut self, offset: usize, byte: u8) {
        self.copy[offset] = byte;
    }

    /// `None` if nothing was kept.
    pub(super) fn into_unit(self, languages: Vec<Language>) -> Option<Unit<'static>> {
        let text = String::from_utf8(self.copy).ok()?;
        (!self.is_empty).then_some(Unit {
            languages,
            text: Cow::Owned(text),
        })
    }
}

pub(super) fn is_page(extension: &str) -> bool {
    matches!(extension, "html" | "htm" | "vue" | "svelte")
}

/// The contents of a page's `<script>` elements, as one program.
pub(super) fn scripts(text: &str) -> Option<Unit<'static>> {
    let lower = text.to_ascii_lowercase();
    let mut from = lower.find("<script")?;
    let mut stencil = Stencil::new(text);
    let find = |needle: &str, from: usize| lower[from..].find(needle).map(|at| from + at);
    while let Some(tag) = find("<script", from)
        && let Some((kind, content)) = opening_tag(&lower[tag..])
    {
        let start = text.len() - content.len();
        from = find("</script", start).unwrap_or(text.len());
        // An entity such as `&#115;` could spell any of the others.
        let signs = ["script", "module", "babel", "jsx", "&"];
        if kind.trim().is_empty() || signs.iter().any(|sign| kind.contains(sign)) {
            stencil.put(start - 1, b';');
            stencil.keep(start..from);
        }
    }
    stencil.into_unit(vec![Language::JavaScript, Language::TypeScript])
}

/// The `type` of the tag that `text` starts with, or "", and the text after the tag.
fn opening_tag(mut text: &str) -> Option<(&str, &str)> {
    let mut kind = None;
    loop {
        let (names, rest) = text.split_at(text.find(['=', '>'])?);
        if let Some(after) = rest.strip_prefix('>') {
            return Some((kind.unwrap_or_default(), after));
        }
        let rest = rest[1..].trim_ascii_start();
        let value;
        (value, text) = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
            _ => rest.split_at(rest.find(|c: char| c == '>' || c.is_ascii_whitespace())?),
        };
        if names.split_ascii_whitespace().next_back() == Some("type") {
            kind.get_or_insert(value);
        }
    }
}
