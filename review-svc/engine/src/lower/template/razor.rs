//! Razor: the views and pages of ASP.NET (`.cshtml`), and Blazor's components (`.razor`).
//!
//! Markup and C# nest in each other with no closing delimiter. Markup inside code ends with its
//! element, and code inside markup ends with its statement.

use super::page::{Escaping, Page};
use super::razor_syntax::{
    Element, continues_statement, group, implicit_expression, is_assigned, is_helper_attribute,
    literal_length, word,
};
use super::slices::consumed;
use crate::Language;

/// How deep templates may nest in the arguments of calls.
const MAXIMUM_NESTING: usize = 8;

const STATEMENTS: [&str; 9] = [
    "if", "for", "foreach", "while", "do", "switch", "try", "lock", "using",
];

/// Directives that take the rest of their line, and do not affect data flow.
const DIRECTIVES: [&str; 13] = [
    "page",
    "using",
    "namespace",
    "inherits",
    "implements",
    "layout",
    "attribute",
    "typeparam",
    "rendermode",
    "preservewhitespace",
    "addTagHelper",
    "removeTagHelper",
    "tagHelperPrefix",
];

enum Frame<'a> {
    /// Markup, up to the end of the file.
    Document,
    /// Markup after `@:`, up to the end of the line.
    Line,
    /// Markup, and how many of its braces are open.
    Section(usize),
    /// Markup, and the code to write when it ends.
    Element(Element<'a>, &'static str),
    Code(Code),
}

#[derive(Clone, Copy)]
struct Code {
    end: End,
    /// How many brackets are open.
    depth: usize,
    /// Whether a statement may start here, and so markup may.
    at_start: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    /// `@{ ... }`, whose variables outlive it.
    Brace,
    Statement,
    /// `do { ... } while (...);`
    Semicolon,
    Never,
}

struct Reader<'p, 'a> {
    page: &'p mut Page<'a>,
    is_component: bool,
    /// The types and names of injected services, and the code of `@functions` and `@code`.
    services: Vec<&'a str>,
    members: Vec<&'a str>,
    nesting: usize,
}

pub fn read(page: &mut Page) {
    page.begin(Language::CSharp);
    page.write(&[
        "partial class __Page {\nvoid __template(dynamic __context) {\n",
        "var Model = __context.Model;\nvar ViewData = __context.ViewData;\n",
    ]);
    let is_component = page.path.ends_with(".razor");
    let is_partial = (page.path.rsplit('/').next()).is_some_and(|it| it.starts_with('_'));
    let mut reader = Reader {
        page,
        is_component,
        services: Vec::new(),
        members: Vec::new(),
        nesting: 0,
    };
    reader.run(reader.page.source, Frame::Document);
    if !is_component && !is_partial {
        let layout = "__page_render(\"Shared/_Layout\", __page_map(\"ViewData\", ViewData));\n";
        reader.page.write(&[layout]);
    }
    reader.page.write(&["}\n"]);
    for service in std::mem::take(&mut reader.services) {
        reader.page.write(&[service, ";\n"]);
    }
    for members in std::mem::take(&mut reader.members) {
        reader.run(members, code(End::Never, 0));
        reader.page.write(&["\n"]);
    }
    reader.page.write(&["}\n"]);
}

fn code<'a>(end: End, depth: usize) -> Frame<'a> {
    Frame::Code(Code {
        end,
        depth,
        at_start: true,
    })
}

impl<'a> Reader<'_, 'a> {
    fn run(&mut self, mut rest: &'a str, outermost: Frame<'a>) {
        if self.nesting == MAXIMUM_NESTING {
            return self.page.fault(rest);
        }
        self.nesting += 1;
        let mut frames = vec![outermost];
        while !rest.is_empty() {
            let after = match frames.pop() {
                Some(Frame::Code(code)) => self.code(rest, code, &mut frames),
                Some(markup) => self.markup(rest, markup, &mut frames),
                None => None,
            };
            let Some(after) = after else {
                self.page.fault(rest);
                break;
            };
            rest = after;
        }
        if frames.iter().skip(1).any(|it| matches!(it, Frame::Code(_))) {
            self.page.fault(rest);
        }
        self.nesting -= 1;
    }

    /// Reads markup up to the next `@` or the frame's end. The frame is pushed back unless it has
    /// ended.
    fn markup(
        &mut self,
        rest: &'a str,
        mut frame: Frame<'a>,
        frames: &mut Vec<Frame<'a>>,
    ) -> Option<&'a str> {
        if rest.starts_with('@') {
            frames.push(frame);
            return self.transition(rest, frames);
        }
        let mut signs = rest.char_indices();
        let stop = signs.find_map(|(at, sign)| match &mut frame {
            _ if sign == '@' => Some((at, false)),
            Frame::Line => (sign == '\n').then_some((at, true)),
            Frame::Section(open) => {
                *open = (*open + usize::from(sign == '{')).saturating_sub((sign == '}').into());
                (sign == '}' && *open == 0).then_some((at + 1, true))
            }
            Frame::Element(element, _) => element.ends_with(&rest[at..]).then_some((at + 1, true)),
            _ => None,
        });
        let (length, has_ended) = stop.unwrap_or((rest.len(), false));
        let (text, mut after) = rest.split_at(length);
        // `<text>` only says that markup follows, and is not sent.
        for shown in text.split("<text>").flat_map(|it| it.split("</text>")) {
            self.page.text(shown);
        }
        self.partial(text, rest);
        match frame {
            Frame::Element(_, closer) if has_ended => self.page.write(&[closer]),
            _ if has_ended => {}
            _ => {
                frames.push(frame);
                let starts_word = |it: &str| it.starts_with(char::is_alphanumeric);
                // An `@` inside an email address is text.
                if text.ends_with(char::is_alphanumeric) && after.get(1..).is_some_and(starts_word)
                {
                    after = self.page.pass_as_text(after, 1);
                }
            }
        }
        Some(after)
    }

    /// The `<partial>` tags that start in `text`, which is the start of `rest`.
    fn partial(&mut self, text: &'a str, rest: &'a str) {
        for (at, _) in text.match_indices("<partial ") {
            let Some((tag, _)) = self.page.until(&rest[at..], ">") else {
                return;
            };
            let value = |name| Some(tag.split_once(name)?.1.split_once('"')?.0);
            let model = value(" model=\"").map(|it| it.trim_start_matches('@'));
            if let Some(name) = value(" name=\"").filter(|it| !it.contains(['@', '\\'])) {
                self.page.set_position(tag);
                // A quote inside the model's expression would have cut it short.
                let is_whole =
                    |it: &str| it.matches(['(', '[']).count() == it.matches([')', ']']).count();
                let model = model.map(|it| if is_whole(it) { it } else { "null" });
                let call = [
                    "Html.Partial(\"",
                    name,
                    "\", ",
                    model.unwrap_or("Model"),
                    ");\n",
                ];
                self.page.write(&call);
            }
        }
    }

    /// Reads what starts with `@`.
    fn transition(&mut self, rest: &'a str, frames: &mut Vec<Frame<'a>>) -> Option<&'a str> {
        let after = &rest[1..];
        let (name, after_name) = word(after);
        let next = after_name.trim_start();
        let is_directive = matches!(frames[..], [Frame::Document]) && self.starts_line(rest);
        let end = is_directive.then(|| after_name.find('\n').unwrap_or(after_name.len()));
        let (line, after_line) = after_name.split_at(end.unwrap_or(0));
        self.page.set_position(consumed(rest, after_name));
        Some(match (name, after.as_bytes().first()) {
            ("", Some(b'@')) => self.page.pass_as_text(after, 1),
            ("", Some(b'*')) => self.page.until(&after[1..], "*@")?.1,
            ("", Some(b'{')) => {
                frames.push(code(End::Brace, 1));
                &after[1..]
            }
            ("", Some(b'(')) => {
                let (inside, after) = group(after)?;
                self.output(consumed(rest, after), inside);
                after
            }
            ("", _) => self.page.pass_as_text(rest, 1),
            _ if STATEMENTS.contains(&name) && next.starts_with(['(', '{']) => {
                let end = if name == "do" {
                    End::Semicolon
                } else {
                    End::Statement
                };
                frames.push(code(end, 0));
                after
            }
            ("functions" | "code", _) if next.starts_with('{') => {
                let (inside, after) = group(next)?;
                self.members.push(inside);
                after
            }
            ("helper", _) if is_directive => {
                self.page.write(&["void "]);
                frames.push(code(End::Statement, 0));
                after_name
            }
            ("model", _) if is_directive && line.starts_with(' ') => {
                let declared = line.trim().trim_end_matches(';');
                self.page.write(&["Model = Model as ", declared, ";\n"]);
                after_line
            }
            ("inject", _) if is_directive => {
                self.services.push(line.trim().trim_end_matches(';'));
                after_line
            }
            ("section", _) if word(next).1.trim_start().starts_with('{') => {
                frames.push(Frame::Section(0));
                after_name
            }
            _ if is_directive
                && DIRECTIVES.contains(&name)
                && !line.starts_with(['.', '(', '[']) =>
            {
                after_line
            }
            _ if self.is_component
                && after_name.starts_with(['=', '-', ':'])
                && self.follows_space(rest) =>
            {
                self.directive_attribute(name, after_name)
            }
            _ => {
                let awaited = name == "await" && next.len() < after_name.len();
                let start = if awaited { next } else { after };
                let after = implicit_expression(start)?;
                self.output(consumed(rest, after), consumed(start, after));
                after
            }
        })
    }

    fn before(&self, rest: &str) -> &'a str {
        let start = rest.as_ptr().addr() - self.page.source.as_ptr().addr();
        &self.page.source[..start]
    }

    fn starts_line(&self, rest: &str) -> bool {
        let before = self.before(rest).trim_end_matches([' ', '\t', '\u{feff}']);
        before.is_empty() || before.ends_with('\n')
    }

    fn follows_space(&self, rest: &str) -> bool {
        self.before(rest).ends_with(char::is_whitespace)
    }

    /// A component's attribute, such as `@onclick`. `@bind` stores what the visitor enters.
    fn directive_attribute(&mut self, name: &str, rest: &'a str) -> &'a str {
        let after = rest.trim_start_matches(|it: char| it.is_alphanumeric() || it == '-');
        if name == "bind"
            && let Some(value) = after.strip_prefix("=\"")
            && let value = value.trim_start_matches('@')
            && let end =
                value.trim_start_matches(|it: char| it.is_alphanumeric() || "_.".contains(it))
            && end.starts_with('"')
            && end.len() < value.len()
        {
            self.page
                .write(&[consumed(value, end), " = __entered();\n"]);
        }
        self.page.text("_");
        after
    }

    fn output(&mut self, tag: &'a str, expression: &'a str) {
        if expression.contains("@<") {
            self.page.placeholder(tag);
            self.page.write(&["_ = "]);
            self.run(expression, code(End::Never, 0));
            return self.page.write(&[";\n"]);
        }
        match expression.strip_prefix("Html.Raw").and_then(group) {
            Some((markup, "")) => self.page.output(tag, Escaping::Off, markup),
            // A component sets text and attributes through the DOM, and a tag helper quotes them.
            _ if self.is_component || is_helper_attribute(self.before(tag)) => {
                self.page.output(tag, Escaping::Contextual, expression)
            }
            _ => self.page.output(tag, Escaping::Html, expression),
        }
    }

    /// Copies code, up to its end or to the markup inside it.
    fn code(
        &mut self,
        start: &'a str,
        mut code: Code,
        frames: &mut Vec<Frame<'a>>,
    ) -> Option<&'a str> {
        let mut rest = start;
        while let Some(sign) = rest.chars().next() {
            let after = &rest[sign.len_utf8()..];
            if let Some((length, is_comment)) = literal_length(rest) {
                code.at_start &= is_comment;
                rest = &rest[length..];
                continue;
            }
            let is_markup = match sign {
                '<' => {
                    code.at_start
                        && after.starts_with(|it: char| it.is_alphabetic() || "!/".contains(it))
                }
                '@' => (code.at_start && !is_assigned(after)) || after.starts_with(['*', '<', ':']),
                _ => false,
            };
            if is_markup {
                self.page.write(&[consumed(start, rest), "\n"]);
                frames.push(Frame::Code(code));
                return self.markup_in_code(rest, frames);
            }
            match sign {
                '{' | '(' | '[' => code.depth += 1,
                '}' | ')' | ']' => code.depth = code.depth.saturating_sub(1),
                _ => {}
            }
            if !sign.is_whitespace() {
                code.at_start = "{};:".contains(sign);
            }
            let end = match (code.end, sign) {
                _ if code.depth > 0 => None,
                (End::Brace, _) => Some(rest),
                (End::Statement, '}') if !continues_statement(after) => Some(after),
                (End::Statement | End::Semicolon, ';') => Some(after),
                _ => None,
            };
            if let Some(end) = end {
                self.page.write(&[consumed(start, end), "\n"]);
                return Some(after);
            }
            rest = after;
        }
        self.page.write(&[start, "\n"]);
        (code.end == End::Never).then_some(rest)
    }

    fn markup_in_code(&mut self, rest: &'a str, frames: &mut Vec<Frame<'a>>) -> Option<&'a str> {
        if let Some(line) = rest.strip_prefix("@:") {
            frames.push(Frame::Line);
            Some(line)
        } else if rest.starts_with("@<") {
            self.page.write(&["() => {\n"]);
            frames.push(Frame::Element(Element::at(&rest[1..]), "}"));
            Some(&rest[1..])
        } else if rest.starts_with('<') {
            frames.push(Frame::Element(Element::at(rest), ""));
            Some(rest)
        } else {
            self.transition(rest, frames)
        }
    }
}
