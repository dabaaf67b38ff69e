//! What a front end writes to.
//!
//! Front ends pass slices of the template, which keep their position, and other strings, which are
//! glue and take the position of the current tag. The glue may call these, in any host language:
//!
//! | Call | Meaning |
//! |---|---|
//! | `__page_render(name, maps...)` | Renders another template with these values |
//! | `__page_include(name, maps...)` | The same, with this template's own values too |
//! | `__page_map(key, value, ...)` | A map |
//! | `__page_element(list)` | Any one element |
//! | `__page_raw(value)` | Marks a value as markup |
//! | `__page_helper.name(...)` | A filter or a function of the engine |

use std::ops::Range;

use super::program::Program;
use super::scripts::{Control, ScriptMask};
use super::slices::{before_any, consumed, find_outside, range_in};
use super::tags::{self, CodeLength, Tag};
use crate::Language;
use crate::lower::fixes::{escaped_output, filtered_output, unmarked_output};
use crate::lower::html::{HtmlContext, HtmlTracker};
use crate::lower::words::is_word;

/// The searches for the ends of tags may read this many times the template's length in total.
const SEARCH_PASSES: usize = 16;

/// How many of the innermost open blocks an end tag may close.
const MAXIMUM_CLOSED_BLOCKS: usize = 16;

/// How an engine escapes an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escaping {
    Html,
    /// The template switches it off here.
    Off,
    /// The engine escapes nothing by default, so an unescaped output is not suspicious in itself.
    Never,
    /// The engine escapes correctly for every context.
    Contextual,
}

pub struct Page<'a> {
    pub path: &'a str,
    pub source: &'a str,
    pub program: Program,
    /// Whether the template may produce plain text, such as a message, instead of HTML.
    pub may_be_plain_text: bool,
    /// Whether `{% autoescape off %}` holds.
    pub is_in_unescaped_block: bool,
    tracker: HtmlTracker,
    mask: ScriptMask,
    /// Where the last text or output ended.
    end: usize,
    /// The offset and the HTML state at the start of the last `if` branch.
    branch: Option<(usize, HtmlTracker)>,
    /// Whether the current branch is left out of the extracted scripts, because it would break
    /// their syntax.
    is_left_out: bool,
    /// The names of the open blocks, and whether each may still have an `else`.
    blocks: Vec<(&'a str, bool)>,
    epilogue: &'static str,
    fault: Option<usize>,
    /// The bytes that searches may still read.
    search_budget: usize,
}

impl<'a> Page<'a> {
    pub fn new(path: &'a str, source: &'a str) -> Self {
        Self {
            path,
            source,
            program: Program::default(),
            may_be_plain_text: false,
            is_in_unescaped_block: false,
            tracker: HtmlTracker::default(),
            mask: ScriptMask::new(source.len()),
            end: 0,
            branch: None,
            is_left_out: false,
            blocks: Vec::new(),
            epilogue: "",
            fault: None,
            search_budget: SEARCH_PASSES * source.len(),
        }
    }

    /// Begins a program in the language that renders the template. In a language with types, the
    /// front end writes the method `__template(__context)` itself.
    pub fn begin(&mut self, language: Language) {
        self.program.hosts = vec![language];
        let prologue;
        (prologue, self.epilogue) = match language {
            Language::JavaScript | Language::TypeScript => {
                ("\n;async function __template(__context) {\n", "\n}\n")
            }
            Language::Php => ("<?php (function ($__view, $__context) {\n", "\n});\n"),
            Language::Ruby => ("def __template(__context)\n", "\nnil\nend\nend\n"),
            _ => ("", ""),
        };
        self.program.anchor = 0..0;
        self.write(&[prologue]);
    }

    /// Begins the program for an engine that has its own expression language. The program is
    /// written in JavaScript, and analysed once for each of `hosts`.
    pub fn begin_translation(&mut self, hosts: &[Language]) {
        self.begin(Language::JavaScript);
        self.program.hosts = hosts.to_vec();
        self.program.is_translated = true;
        self.read_names_from_context();
    }

    /// From here on, a name that the program does not declare is one of the template's values.
    pub fn read_names_from_context(&mut self) {
        self.program.context_from = Some(self.program.len());
    }

    /// Sets the code that ends the program.
    pub fn end_with(&mut self, epilogue: &'static str) {
        self.epilogue = epilogue;
    }

    /// Returns the program, the code of the scripts, and the offset of the first fault.
    pub fn finish(mut self) -> (Program, Option<String>, Option<usize>) {
        self.write(&[&"}\n".repeat(self.blocks.len())]);
        self.program.anchor = self.source.len()..self.source.len();
        self.write(&[self.epilogue]);
        (
            self.program,
            self.mask.into_scripts(self.source),
            self.fault,
        )
    }

    /// Gives the glue that follows the position of this slice.
    pub fn set_position(&mut self, tag: &str) {
        if let Some(range) = range_in(self.source, tag) {
            self.program.anchor = range;
        }
    }

    pub fn write(&mut self, code: &[&str]) {
        for part in code {
            self.program.push(part, range_in(self.source, part));
        }
    }

    /// Records that this slice of the template could not be parsed.
    pub fn fault(&mut self, part: &str) {
        let at = range_in(self.source, part).unwrap_or(self.program.anchor.clone());
        self.fault.get_or_insert(at.start);
    }

    pub fn html_context(&self) -> HtmlContext {
        self.tracker.context()
    }

    /// Adds literal markup: a slice of the template, or the HTML that its syntax stands for.
    pub fn text(&mut self, text: &str) {
        let mut ahead = text;
        if let Some(range) = range_in(self.source, text).filter(|it| !it.is_empty()) {
            ahead = &self.source[range.start..];
            self.move_to(range.clone(), text);
            if !self.is_left_out || text.contains("</") {
                self.mask.keep(self.source, range);
            }
        }
        self.tracker.advance_by(text.len(), ahead);
    }

    /// Adds the text before the first of `openers` as markup. Returns the rest, if there is any.
    pub fn text_before(&mut self, rest: &'a str, openers: &[&str]) -> Option<&'a str> {
        let (text, rest) = before_any(rest, openers);
        self.text(text);
        (!rest.is_empty()).then_some(rest)
    }

    /// Adds the first `length` bytes of `rest` as markup, because they do not open a tag after all.
    /// Returns the rest.
    pub fn pass_as_text(&mut self, rest: &'a str, length: usize) -> &'a str {
        let (text, rest) = rest.split_at(length);
        self.text(text);
        rest
    }

    /// Skips the template tags before `range`. An `else` among them restores the HTML state from
    /// the start of its `if`.
    fn move_to(&mut self, range: Range<usize>, next: &str) {
        let tags = self.end..range.start;
        self.end = range.end;
        let Some(written) = self.source.get(tags.clone()).filter(|it| !it.is_empty()) else {
            return;
        };
        let was_left_out = std::mem::take(&mut self.is_left_out);
        match (Control::of(written), self.branch.take()) {
            (Control::If, _) => self.branch = Some((range.start, self.tracker.clone())),
            (Control::Else, Some((start, tracker))) if start <= tags.start => {
                if self.tracker.is_in_script() && tracker.is_in_script() {
                    self.is_left_out = was_left_out || !self.mask.join(start..tags.start, next);
                }
                self.tracker = tracker.clone();
                self.branch = Some((range.start, tracker));
            }
            _ => {}
        }
    }

    /// Says that this slice is a script, although no `<script>` surrounds it.
    pub fn script(&mut self, code: &str) {
        if let Some(range) = range_in(self.source, code) {
            self.mask.add_script(range);
        }
    }

    /// An output that carries no data.
    pub fn placeholder(&mut self, tag: &str) {
        self.set_position(tag);
        if let Some(range) = range_in(self.source, tag) {
            // `{{ run() }}` is JavaScript too, and a static page could hide code in it.
            let before = || self.source[..range.start].trim_end();
            let may_be_code = self.html_context() == HtmlContext::Script
                && tag.starts_with("{{")
                && tag.contains('(')
                && self.path.ends_with(".html")
                && before().ends_with([';', '{', '}', '>', ')']);
            self.move_to(range.clone(), "_");
            match (may_be_code, self.is_left_out) {
                (true, _) => self.mask.keep(self.source, range),
                (false, false) => self.mask.fill(range, b'_'),
                (false, true) => {}
            }
        }
        self.tracker.advance("_");
    }

    /// Adds an output of an expression in the host language, at the current HTML context.
    pub fn output(&mut self, tag: &str, escaping: Escaping, expression: &str) {
        if let Some(range) = range_in(self.source, tag) {
            self.move_to(range.start..range.start, "_");
        }
        let context = self.html_context();
        // If the engine escapes nothing by default, removing a marker would not fix the output.
        if matches!(escaping, Escaping::Off | Escaping::Html) && !self.may_be_plain_text {
            self.offer_escaping_fix(tag);
        }
        self.placeholder(tag);
        self.output_in(context, escaping, expression);
    }

    /// Prepares the fix for a slice that writes a value unescaped in the current HTML context.
    pub fn offer_escaping_fix(&mut self, tag: &str) {
        let range = range_in(self.source, tag).filter(|_| self.tracker.decodes_entities());
        let fix = range.and_then(|it| match self.is_in_unescaped_block {
            true => filtered_output(tag, it.start),
            false => escaped_output(tag, it.start),
        });
        self.program.fixes.extend(fix);
    }

    /// Prepares the fix that replaces `mark` before a value with `escaped`, such as Pug's `!=` with
    /// `=`.
    pub fn offer_marker_fix(&mut self, value: &str, mark: &str, escaped: &str) {
        let range = range_in(self.source, value).filter(|_| !self.may_be_plain_text);
        let fix = range.and_then(|it| unmarked_output(self.source, it, mark, escaped));
        self.program.fixes.extend(fix);
    }

    /// The output of an expression as the whole value of an attribute.
    pub fn attribute(&mut self, element: &str, name: &str, escaping: Escaping, expression: &str) {
        let mut tracker = HtmlTracker::default();
        for part in ["<", element, " ", name, "=\""] {
            tracker.advance(part);
        }
        self.output_in(tracker.context(), escaping, expression);
    }

    /// Runs an expression whose value is not shown, or is shown safely.
    pub fn evaluate(&mut self, expression: &str) {
        self.output_in(HtmlContext::Text, Escaping::Contextual, expression);
    }

    /// Adds an output in the given HTML context, as a call of the matching sink.
    pub fn output_in(&mut self, context: HtmlContext, escaping: Escaping, expression: &str) {
        let sink = match (escaping, context) {
            _ if expression.trim().is_empty() => return,
            (Escaping::Off, _) if self.may_be_plain_text => "__page_text",
            (Escaping::Off, _) if self.is_page_in_layout(expression) => "__page_plain",
            (Escaping::Off, _) => "__page_raw",
            (Escaping::Never, _) | (Escaping::Html, HtmlContext::Srcdoc) => "__page_plain",
            (Escaping::Html, HtmlContext::Unquoted | HtmlContext::Script)
                if is_field(expression) =>
            {
                "__page_field"
            }
            (Escaping::Html, HtmlContext::Unquoted) => "__page_unquoted",
            (Escaping::Html, HtmlContext::Script) => "__page_script",
            (Escaping::Html, HtmlContext::HandlerString) => "__page_handler",
            (Escaping::Html, HtmlContext::Link) => "__page_link",
            _ => "__page_shown",
        };
        self.write(&[sink, "((", expression, "\n));\n"]);
    }

    /// Whether this is a layout's `body` or `content`, which holds an already rendered page.
    fn is_page_in_layout(&self, expression: &str) -> bool {
        let name = expression.trim().trim_start_matches("__context.");
        matches!(name.trim_start_matches('$'), "body" | "content") && self.path.contains("layout")
    }

    /// Opens a block of a language with braces: `head {`.
    pub fn open(&mut self, name: &'a str, head: &[&str]) {
        self.write(head);
        self.write(&[" {\n"]);
        let is_branch = head.first().is_some_and(|it| it.starts_with("if "));
        self.blocks.push((name, is_branch));
    }

    /// Begins an `else` or `else if` of the open block. After a loop, it becomes a separate `if`.
    pub fn else_branch(&mut self, condition: Option<&str>) {
        let Some((_, is_branch)) = self.blocks.last_mut() else {
            return;
        };
        match (std::mem::replace(is_branch, condition.is_some()), condition) {
            (true, Some(test)) => self.write(&["} else if (", test, "\n) {\n"]),
            (true, None) => self.write(&["} else {\n"]),
            (false, test) => self.write(&["}\nif (", test.unwrap_or(UNKNOWN_CONDITION), "\n) {\n"]),
        }
    }

    /// Closes the innermost block of this name, and any inside it.
    pub fn close(&mut self, name: &str) {
        let mut innermost = self.blocks.iter().rev().take(MAXIMUM_CLOSED_BLOCKS);
        if let Some(inside) = innermost.position(|it| it.0 == name) {
            self.blocks.truncate(self.blocks.len() - inside - 1);
            self.write(&[&"}\n".repeat(inside + 1)]);
        }
    }

    /// What comes before `closer`, and what comes after.
    pub fn until(&mut self, rest: &'a str, closer: &str) -> Option<(&'a str, &'a str)> {
        let found = self.search(rest, |it| it.find(closer));
        if found.is_none() {
            self.fault(rest);
        }
        found.map(|at| (&rest[..at], &rest[at + closer.len()..]))
    }

    /// Like [`Self::until`], but skips a `closer` inside quotes or brackets, if those are balanced.
    pub fn until_code(&mut self, rest: &'a str, closer: &str) -> Option<(&'a str, &'a str)> {
        // An unbalanced quote must not use up the budget that the plain search needs.
        let is_affordable = self.search_budget > self.source.len() * SEARCH_PASSES / 2;
        match is_affordable.then(|| self.search(rest, |it| find_outside(it, closer))) {
            Some(Some(at)) => Some((&rest[..at], &rest[at + closer.len()..])),
            _ => self.until(rest, closer),
        }
    }

    /// Reads the tag at the start of `rest`, which [`Self::until_code`] ends. Returns the whole of
    /// it, its inside and what comes after it.
    pub fn delimited(
        &mut self,
        rest: &'a str,
        opener: usize,
        closer: &str,
    ) -> Option<[&'a str; 3]> {
        let (inside, after) = self.until_code(&rest[opener..], closer)?;
        Some([consumed(rest, after), inside, after])
    }

    /// Reads the HTML tag at the start of `rest`.
    pub fn tag(&mut self, rest: &'a str, code: CodeLength) -> Option<(Tag<'a>, &'a str)> {
        let mut found = None;
        self.search(rest, |_| {
            found = tags::read_with(rest, code);
            found.as_ref().map(|it| it.0.whole.len())
        });
        match &found {
            Some((tag, _)) => self.set_position(tag.whole),
            None => self.fault(rest),
        }
        found
    }

    fn search(&mut self, rest: &str, find: impl FnOnce(&str) -> Option<usize>) -> Option<usize> {
        let found = (self.search_budget > 0).then(|| find(rest))?;
        self.search_budget = self
            .search_budget
            .saturating_sub(found.unwrap_or(rest.len()));
        found
    }
}

/// Whether an expression ends by reading a field, as `post.id` does. Written outside quotes, such a
/// value is usually a number.
fn is_field(expression: &str) -> bool {
    let object = expression.trim().trim_end_matches(is_word);
    let is_context = object.starts_with("__") || ["Model.", "ViewBag."].contains(&object);
    (object.ends_with('.') || object.ends_with("->")) && !is_context
}

/// A condition whose value the solver cannot know.
pub const UNKNOWN_CONDITION: &str = "__page_shown()";
