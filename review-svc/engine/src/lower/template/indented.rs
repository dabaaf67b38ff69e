//! What Haml, Slim and Pug share: lines that nest by their indentation, and text with code in it.

use super::erb_ejs::opens_block;
use super::page::{Escaping, Page};
use super::slices::{consumed, first_word};
use crate::lower::html::HtmlContext;

pub struct Lines<'a> {
    /// The unread text, from the start of a line.
    rest: &'a str,
    /// The indentation of the current line.
    pub indentation: usize,
    /// The indentation of each open block, and the code that closes it.
    blocks: Vec<(usize, &'static str)>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            rest: source,
            indentation: 0,
            blocks: Vec::new(),
        }
    }

    /// The indentation of the next line that is not blank, and the text from its first character.
    fn peek(&self) -> Option<(usize, &'a str)> {
        let start = Some(self.rest.trim_start()).filter(|it| !it.is_empty())?;
        let spaces = consumed(self.rest, start).rsplit('\n').next()?;
        Some((spaces.len(), start))
    }

    /// Moves to the next line, closes the blocks that end before it, and returns the text from its
    /// first character. `goes_on` recognises a line such as `else`, which continues the previous
    /// block.
    pub fn advance(&mut self, page: &mut Page, goes_on: fn(&str) -> bool) -> Option<&'a str> {
        let next = self.peek();
        let is_left = |block: &mut (usize, &str)| next.is_none_or(|it| it.0 <= block.0);
        while let Some((indentation, closer)) = self.blocks.pop_if(is_left) {
            if !next.is_some_and(|it| it.0 == indentation && goes_on(line(it.1))) {
                page.write(&[closer]);
            }
        }
        let start;
        (self.indentation, start) = next?;
        page.set_position(line(start));
        self.finish_line(start);
        Some(start)
    }

    /// Says that the current line has been read up to `rest`, which may be on a later line.
    pub fn finish_line(&mut self, rest: &'a str) {
        self.rest = &rest[line(rest).len()..];
    }

    pub fn has_nested(&self) -> bool {
        self.peek().is_some_and(|it| it.0 > self.indentation)
    }

    /// Takes the lines that are nested in the current one.
    pub fn nested(&mut self) -> &'a str {
        let start = self.rest;
        while let Some((_, next)) = self.peek().filter(|it| it.0 > self.indentation) {
            self.finish_line(next);
        }
        consumed(start, self.rest)
    }

    pub fn open(&mut self, closer: &'static str) {
        self.blocks.push((self.indentation, closer));
    }

    /// Ruby code from `start`, which goes on after a line that ends in a comma or a backslash.
    pub fn ruby(&mut self, start: &'a str) -> &'a str {
        let mut last = start;
        self.finish_line(last);
        while line(last).trim_end().ends_with([',', '\\'])
            && let Some((_, next)) = self.peek()
        {
            last = next;
            self.finish_line(last);
        }
        consumed(start, self.rest).trim()
    }

    /// Writes a line of Ruby. A block that it opens ends where the indentation does. With an
    /// `escaping`, the line is an output.
    pub fn ruby_statement(&mut self, page: &mut Page, start: &'a str, escaping: Option<Escaping>) {
        let code = self.ruby(start);
        let keyword = first_word(code).0;
        let is_control = ["while", "until", "for"].contains(&keyword) || continues_ruby(code);
        let is_case_branch = matches!(keyword, "when" | "in" | "else")
            && self.blocks.last().is_some_and(|it| it.1 == END_OF_CASE);
        page.set_position(code);
        match escaping {
            _ if keyword == "end" => {}
            _ if is_case_branch => page.write(&[code, "\n"]),
            _ if is_control
                || opens_block(code)
                || code.starts_with("if ")
                || code.starts_with("unless ") =>
            {
                page.write(&[code, "\n"]);
                match (keyword, code.ends_with('{')) {
                    ("case", _) if self.has_nested() => self.open(END_OF_CASE),
                    (_, true) => self.open("}\n"),
                    _ if code.ends_with(" end") => {}
                    _ => self.open("end\n"),
                }
            }
            // Slim lets `do` be left out.
            _ if self.has_nested() && !code.is_empty() && !code.starts_with('#') => {
                page.write(&[code, " do\n"]);
                self.open("end\n");
            }
            Some(escaping) => page.output_in(HtmlContext::Text, escaping, code),
            None => page.write(&[code, "\n"]),
        }
    }
}

/// Closes a `case` whose branches are indented under it.
const END_OF_CASE: &str = "end # case\n";

/// Whether Ruby code is the next branch of a block.
pub fn continues_ruby(code: &str) -> bool {
    let keyword = first_word(code.trim_start_matches('-')).0;
    matches!(
        keyword,
        "else" | "elsif" | "when" | "in" | "rescue" | "ensure"
    )
}

/// [`continues_ruby`] for a whole line of Haml or Slim.
pub fn is_ruby_branch(line: &str) -> bool {
    line.starts_with('-') && continues_ruby(line)
}

/// The text up to the end of its first line.
pub fn line(text: &str) -> &str {
    text.split('\n').next().unwrap_or(text)
}

/// Reads text that contains `#{...}`. `raw` has the engine's delimiters for unescaped output, if
/// there are any.
pub fn interpolated<'a>(
    page: &mut Page<'a>,
    mut rest: &'a str,
    escaping: Escaping,
    raw: Option<(&str, &str)>,
) {
    let (opener, closer) = raw.unwrap_or(("#{", "}"));
    while let Some(start) = page.text_before(rest, &["#{", "\\#{", opener]) {
        let (tag, escaping) = match start {
            _ if start.starts_with('\\') => (None, escaping),
            _ if raw.is_some() && start.starts_with(opener) => {
                (page.delimited(start, opener.len(), closer), Escaping::Off)
            }
            _ => (page.delimited(start, 2, "}"), escaping),
        };
        rest = match tag {
            Some([tag, code, after]) => {
                page.output(tag, escaping, code);
                after
            }
            None => page.pass_as_text(start, 2),
        };
    }
}

/// Text that is the content of a `<script>`.
pub fn script<'a>(page: &mut Page<'a>, code: &'a str, raw: Option<(&str, &str)>) {
    page.script(code);
    page.text("<script>");
    interpolated(page, code, Escaping::Html, raw);
    page.text("</script>");
}
