//! Django, Jinja, Nunjucks, Swig and Twig.

use super::expression::{Dialect, Parser};
use super::generate::{identifier, map, variable};
use super::macros::Macros;
use super::page::{Escaping, Page, UNKNOWN_CONDITION};
use super::slices::{first_word, has_any};
use super::tokens::string;
use crate::Language;

const TRIM_MARKS: [char; 3] = ['-', '~', '+'];

pub fn read(page: &mut Page) {
    let is_twig = has_any(page.source, &["|raw", "| raw", ".twig"]);
    let is_python = has_any(
        page.source,
        &["{% load ", "{% url ", "url_for(", "csrf_token %}"],
    );
    let is_in_views = page.path.split('/').any(|it| it == "views");
    let hosts: &[_] = match () {
        () if is_python => &[Language::Python],
        () if is_twig => &[Language::Php, Language::JavaScript],
        () if is_in_views => &[Language::JavaScript, Language::Python],
        () => &[Language::Python, Language::JavaScript],
    };
    page.may_be_plain_text =
        !is_twig && !has_any(page.source, &["<", "extends", "macro", "block "]);
    read_for(page, hosts);
}

pub fn read_twig(page: &mut Page) {
    read_for(page, &[Language::Php]);
}

pub fn read_nunjucks(page: &mut Page) {
    read_for(page, &[Language::JavaScript]);
}

#[derive(Default)]
struct Jinja<'a> {
    /// The escaping of each open `autoescape` block.
    escaping: Vec<Escaping>,
    macros: Macros<'a>,
    /// The templates that this one extends.
    layouts: Vec<(&'a str, String)>,
    /// The open `filter` blocks, each of which may escape what is inside it.
    filters: usize,
}

fn read_for(page: &mut Page, hosts: &[Language]) {
    page.begin_translation(hosts);
    let (mut jinja, mut rest) = (Jinja::default(), page.source);
    while let Some(start) = page.text_before(rest, &["{{", "{%", "{#"]) {
        rest = jinja
            .tag(page, start)
            .unwrap_or_else(|| page.pass_as_text(start, 1));
    }
    for (tag, layout) in jinja.layouts {
        page.set_position(tag);
        page.write(&["__page_include(", &layout, ");\n"]);
    }
}

impl<'a> Jinja<'a> {
    /// Reads the tag at the start of `rest`, and returns what follows it.
    fn tag(&mut self, page: &mut Page<'a>, rest: &'a str) -> Option<&'a str> {
        if let Some(comment) = rest.strip_prefix("{#") {
            return page.until(comment, "#}").map(|it| it.1);
        }
        let is_output = rest.starts_with("{{");
        let [tag, code, after] = page.delimited(rest, 2, if is_output { "}}" } else { "%}" })?;
        let code = code.trim_matches(TRIM_MARKS).trim();
        page.set_position(tag);
        if is_output {
            let parser = Parser::new(code, Dialect::Jinja);
            let Some(term) = parser.and_then(|it| it.with_macros(&self.macros).whole()) else {
                page.fault(tag);
                return None;
            };
            page.is_in_unescaped_block = self.escaping.last() == Some(&Escaping::Off);
            match self.filters {
                0 => term.output(page, tag, *self.escaping.last().unwrap_or(&Escaping::Html)),
                _ => page.output(tag, Escaping::Contextual, &term.code),
            }
            return Some(after);
        }
        let (name, code) = first_word(code);
        if matches!(name, "comment" | "raw" | "verbatim") {
            let (inside, end) = page.until(after, &format!("end{name}"))?;
            if name != "comment" {
                page.text(inside.rsplit_once("{%").map_or(inside, |it| it.0));
            }
            return page.until(end, "%}").map(|it| it.1);
        }
        if self.statement(page, tag, name, code).is_none() {
            page.fault(tag);
        }
        Some(after)
    }

    fn statement(
        &mut self,
        page: &mut Page<'a>,
        tag: &'a str,
        name: &'a str,
        code: &'a str,
    ) -> Option<()> {
        match name {
            "autoescape" => self.escaping.push(match first_word(code).0 {
                "off" | "false" | "False" => Escaping::Off,
                _ => Escaping::Html,
            }),
            "endautoescape" => drop(self.escaping.pop()),
            "filter" | "apply" => {
                let escapes = has_any(code, &["escape", "striptags", "urlencode", "e("]);
                self.filters += usize::from(escapes || self.filters > 0);
            }
            "endfilter" | "endapply" => self.filters = self.filters.saturating_sub(1),
            "else" | "empty" => page.else_branch(None),
            "macro" | "import" | "from" => self.definition(page, name, code)?,
            _ if let Some(block) = name.strip_prefix("end") => page.close(block),
            _ => {
                let parser =
                    Parser::new(code, Dialect::Jinja).map(|it| it.with_macros(&self.macros));
                if name != "extends" {
                    return flow(page, tag, name, parser);
                }
                let layout = parser?.value()?;
                self.layouts.push((tag, layout));
            }
        }
        Some(())
    }

    fn definition(&mut self, page: &mut Page<'a>, keyword: &str, code: &'a str) -> Option<()> {
        let tokens = &mut Parser::new(code, Dialect::Jinja)?.tokens;
        let first = tokens.take();
        if keyword == "macro" {
            let mut parser = Parser::new(&code[first.len()..], Dialect::Jinja)?;
            let listed = parser.tokens.eat("(").then(|| parser.arguments(")"));
            let listed = listed.flatten().unwrap_or_default();
            let parameters = listed.iter().map(|(name, value)| match name {
                Some(name) => (*name, value.clone()),
                None => (value.trim_start_matches('$'), "null".to_owned()),
            });
            self.macros
                .define(page, first, &parameters.collect::<Vec<_>>());
            return Some(());
        }
        // A file that an expression names is not followed.
        let file = string(first).or((first == "_self").then_some(""));
        let Some(file) = file.filter(|_| tokens.eat("as") || tokens.eat("import")) else {
            return Some(());
        };
        while let Some(name) = tokens.word().filter(|it| !it.starts_with("with")) {
            let alias = if tokens.eat("as") {
                tokens.word()?
            } else {
                name
            };
            self.macros
                .import(alias, file, (keyword == "from").then_some(name));
            if !tokens.eat(",") {
                break;
            }
        }
        Some(())
    }
}

/// The tags that branch, assign and include.
fn flow<'a>(page: &mut Page<'a>, tag: &str, name: &'a str, parser: Option<Parser>) -> Option<()> {
    match name {
        "if" | "elif" | "elseif" | "elsif" => {
            let test = parser.and_then(|mut it| it.whole()).map(|it| it.code);
            let written = test.as_deref().unwrap_or(UNKNOWN_CONDITION);
            match name {
                "if" => page.open(name, &["if (", written, ")"]),
                _ => page.else_branch(Some(written)),
            }
            test?;
        }
        "ifequal" | "ifnotequal" | "ifchanged" | "unless" => {
            page.open(name, &["if (", UNKNOWN_CONDITION, ")"])
        }
        "for" => {
            let head = parser.and_then(loop_head);
            page.open(name, &[head.as_deref().unwrap_or("while (true)")]);
            head?;
        }
        "set" | "with" | "blocktrans" | "blocktranslate" => assignments(page, &mut parser?)?,
        "include" | "embed" => {
            include(page, &mut parser?)?;
            page.placeholder(tag);
        }
        "do" => page.evaluate(&parser?.value()?),
        "call" => {
            let mut parser = parser?;
            if parser.tokens.eat("(") {
                parser.arguments(")")?;
            }
            page.evaluate(&parser.value()?);
        }
        _ => {
            // Any other tag is the project's own code, or carries no data: `{% url "a" as b %}`.
            let mut words = tag
                .trim_end_matches(['%', '}', '-'])
                .rsplit(' ')
                .filter(|it| !it.is_empty());
            if let (Some(target), Some("as")) = (words.next(), words.next()) {
                let value = format!("__page_helper.{}()", identifier(name));
                page.write(&["var ", &variable(target), " = ", &value, ";\n"]);
            } else if !is_block(name) {
                page.placeholder(tag);
            }
        }
    }
    Some(())
}

/// Whether a tag writes nothing by itself.
fn is_block(name: &str) -> bool {
    let blocks = [
        "block",
        "load",
        "spaceless",
        "localize",
        "compress",
        "cache",
        "language",
    ];
    blocks.contains(&name)
}

fn loop_head(mut parser: Parser) -> Option<String> {
    let mut names = Vec::new();
    while !parser.tokens.eat("in") {
        if !["(", ")", ","].iter().any(|it| parser.tokens.eat(it)) {
            names.push(variable(parser.tokens.word()?));
        }
    }
    let collection = parser.operation()?.into_code();
    Some(match (&names[..], collection.strip_suffix(".items")) {
        ([name], _) => format!("for (var {name} of {collection})"),
        // Django leaves out the brackets of `items()`, and Twig and Nunjucks leave out all of it.
        ([_, _], mapping) if !collection.ends_with(')') => {
            let (names, mapping) = (names.join(", "), mapping.unwrap_or(&collection));
            format!("for (var [{names}] of __page_helper.items({mapping}))")
        }
        _ => format!("for (var [{}] of {collection})", names.join(", ")),
    })
}

/// `a = x, b = y`, `a.b = x`, `a, b = x`, `x as a`, and Twig's `with { a: x }`.
fn assignments(page: &mut Page, parser: &mut Parser) -> Option<()> {
    let mut targets = Vec::new();
    while !parser.tokens.is_done() {
        let is_keyword = matches!(
            parser.tokens.peek(),
            "with" | "count" | "trimmed" | "only" | "and"
        );
        if parser.tokens.peek() == "," || (is_keyword && parser.tokens.ahead(1) != "=") {
            parser.tokens.skip(1);
            continue;
        } else if parser.tokens.eat("{") {
            for (name, value) in parser.arguments("}")? {
                assign(page, &variable(name.unwrap_or_default()), &value);
            }
            continue;
        }
        let first = parser.operand()?.into_code();
        if parser.tokens.eat("as") {
            assign(page, &variable(parser.tokens.word()?), &first);
        } else if parser.tokens.eat("=") {
            let value = parser.value()?;
            for target in targets.drain(..).chain([first]) {
                assign(page, &target, &value);
            }
        } else if targets.len() < 8 {
            targets.push(first);
        }
    }
    // `{% set a %}...{% endset %}` captures a block, whose outputs are checked where they are
    // written.
    if let [target] = &targets[..] {
        assign(page, target, "\"\"");
    }
    Some(())
}

fn assign(page: &mut Page, target: &str, value: &str) {
    let is_path = |it: char| it.is_ascii_alphanumeric() || "_$.".contains(it);
    if target.starts_with('$') && target.chars().all(is_path) {
        let declaration = if target.contains('.') { "" } else { "var " };
        page.write(&[declaration, target, " = ", value, ";\n"]);
    }
}

fn include(page: &mut Page, parser: &mut Parser) -> Option<()> {
    let (mut arguments, mut named, mut function) = (parser.value()?, Vec::new(), "__page_include(");
    while !parser.tokens.is_done() {
        if let Some(name) = parser.keyword(&["="]) {
            named.push((name, parser.value()?));
        } else if parser.tokens.eat("only") {
            function = "__page_render(";
        } else if !["with", "without", "context", "ignore", "missing", ","]
            .iter()
            .any(|it| parser.tokens.eat(it))
        {
            arguments += &format!(", {}", parser.value()?);
        }
    }
    page.write(&[function, &arguments, ", ", &map(named), ");\n"]);
    Some(())
}
