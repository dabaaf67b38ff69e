//! Finds where a call's string argument is built: in the call, or in a variable just before it.

use tree_sitter::Node as Syntax;

use super::assignments::{
    MAXIMUM_FUNCTION_BYTES, assigned_value, assignment, is_member, is_statement, last_assignment,
    previous_statement, statement_of, variables,
};
use super::built_string::{BuiltString, Hole, HoleKind};
use super::code::{self, Call, Code, Edits, ancestors, is_function, unparenthesized};
use super::library::LIBRARIES;
use super::literals;
use crate::lower::words::words;
use crate::{Language, Span};

/// How many variables and assignments one value may be computed from.
const MAXIMUM_SOURCES: usize = 32;

pub struct StringOrigin<'a> {
    pub built: BuiltString<'a>,
    /// The call's argument.
    pub argument: Syntax<'a>,
    /// The expression that builds the string. It is the argument unless there is a variable.
    pub expression: Syntax<'a>,
    /// The statement that assigns the variable.
    pub statement: Option<Syntax<'a>>,
    /// The function around the call, or the file.
    pub scope: Syntax<'a>,
}

impl<'a> StringOrigin<'a> {
    /// `None` unless the string contains values, none of them is escaped already, and only this
    /// call reads the string.
    pub fn find(code: Code<'a>, call: &Call<'a>, position: usize) -> Option<Self> {
        Self::of(code, unparenthesized(*call.arguments.get(position)?))
    }

    pub fn of(code: Code<'a>, argument: Syntax<'a>) -> Option<Self> {
        let (expression, statement) = match argument.kind() {
            "identifier" | "variable_name" => {
                let (value, statement) = last_assignment(code, argument)?;
                (unparenthesized(value), Some(statement))
            }
            _ => (argument, None),
        };
        let built = BuiltString::read(code, expression).filter(|it| !it.holes.is_empty())?;
        let scope = ancestors(argument).find(|it| is_function(*it));
        let scope = Some(scope.unwrap_or(code.root));
        let mut origin = Self {
            built,
            argument,
            expression,
            statement,
            scope: scope.filter(|it| it.byte_range().len() <= MAXIMUM_FUNCTION_BYTES)?,
        };
        let holes = origin
            .built
            .holes
            .iter()
            .map(|it| origin.with_declared_type(code, *it));
        origin.built.holes = holes.collect::<Option<_>>()?;
        let is_sound = !origin
            .built
            .holes
            .iter()
            .any(|it| origin.is_doubtful(code, *it))
            && (statement.is_none() || origin.is_read_once(code));
        is_sound.then_some(origin)
    }

    /// The value, and whatever its function assigns to the variables that it is computed from.
    /// `None` if they are too many.
    fn sources(&self, code: Code<'a>, value: Syntax<'a>) -> Option<Vec<Syntax<'a>>> {
        let (mut found, mut names, mut next) = (vec![value], Vec::new(), 0);
        while let Some(&source) = found.get(next) {
            next += 1;
            for name in variables(code, source) {
                if !names.contains(&name) {
                    names.push(name);
                    found.extend(code.mentions(name, self.scope).filter_map(assigned_value));
                }
                if names.len().max(found.len()) > MAXIMUM_SOURCES {
                    return None;
                }
            }
        }
        Some(found)
    }

    /// Whether the function may have put syntax in the value, such as quotes or an option.
    pub fn is_composed(&self, code: Code<'a>, hole: Hole<'a>) -> bool {
        self.sources(code, hole.value).is_none_or(|sources| {
            sources.into_iter().any(|it| {
                let is_choice = it.kind().contains("conditional") || it.kind().contains("ternary");
                is_choice || literals::is_literal(it) || BuiltString::read(code, it).is_some()
            })
        })
    }

    /// Whether the value is escaped already, or [`Hole::as_text`] would give different text than
    /// the string had.
    fn is_doubtful(&self, code: Code<'a>, hole: Hole<'a>) -> bool {
        let is_doubtful = |source: Syntax| {
            let text = code.text_of(source).to_lowercase();
            let has_any = |words: &[String]| words.iter().any(|it| text.contains(it));
            // `"%s" % pair` takes a tuple apart, and Go's `%s` reads bytes as text.
            has_any(&LIBRARIES.words.escapers)
                || matches!(source.kind(), "tuple" | "expression_list")
                || (code.language == Language::Go
                    && hole.kind == HoleKind::Any
                    && has_any(&LIBRARIES.words.bytes))
        };
        self.sources(code, hole.value)
            .is_none_or(|it| it.into_iter().any(is_doubtful))
    }

    /// Takes the value's type from its declaration, in the languages that have one.
    fn with_declared_type(&self, code: Code<'a>, hole: Hole<'a>) -> Option<Hole<'a>> {
        let kind = match code.declared_type(hole.value) {
            // PHP checks a parameter's type only when the function is called.
            _ if code.language == Language::Php => hole.kind,
            // A null adds no text in C#, and cannot be bound.
            Some("String" | "string") if code.language != Language::CSharp => HoleKind::Text,
            Some("int" | "long" | "Integer" | "Long" | "int64") => HoleKind::Number,
            Some("[]byte") => return None,
            _ => hole.kind,
        };
        Some(Hole { kind, ..hole })
    }

    /// Whether the variable is local, and every other use of it reads a different assignment.
    fn is_read_once(&self, code: Code<'a>) -> bool {
        let mut is_local = matches!(
            code.language,
            Language::Python | Language::Ruby | Language::Php
        );
        // The range of code in which the last other assignment has certainly run.
        let mut covered = 0..0;
        for mention in code.mentions(code.text_of(self.argument), self.scope) {
            let mention = code::with_sigil(mention);
            let mut assignments = ancestors(mention).take(2).filter_map(assignment);
            let assigned = assignments.find(|it| it.target == mention);
            let parent = mention.parent().map_or("", |it| it.kind());
            let is_declared = matches!(parent, "variable_declarator" | "var_spec");
            match assigned {
                Some(it) => {
                    is_local |= is_declared || it.node.kind() == "short_var_declaration";
                    let block = statement_of(it.node).and_then(|it| it.parent());
                    covered = match block.filter(|_| unparenthesized(it.value) != self.expression) {
                        Some(block) => it.node.end_byte()..block.end_byte(),
                        None => 0..0,
                    };
                }
                None if is_declared && mention.prev_named_sibling().is_none() => is_local = true,
                None if mention == self.argument || covered.contains(&mention.start_byte()) => {}
                // The same word in a string, or as the name of a member.
                None if mention.kind() != self.argument.kind() || is_member(mention) => {}
                None => return false,
            }
        }
        is_local
    }

    /// Whether an expression has the same value at the call as where the string is built.
    pub fn is_unchanged_at_call(&self, code: Code<'a>, value: Syntax<'a>) -> bool {
        let Some(statement) = self.statement else {
            return true;
        };
        let own = ancestors(self.argument).find(|it| is_statement(*it));
        let end = own.map_or(self.argument.start_byte(), |it| it.start_byte());
        let between = statement.end_byte()..end.max(statement.end_byte());
        let is_between = |it: Syntax| between.contains(&it.start_byte());
        let names = words(code.text_of(value)).map(|it| it.1);
        let mut mentions = names.flat_map(|it| code.mentions(it, self.scope));
        let is_variable = |it: Syntax| !is_member(it) && !it.kind().contains("string");
        let is_next = own.and_then(previous_statement) == Some(statement);
        (is_next || code.is_path(value)) && !mentions.any(|it| is_between(it) && is_variable(it))
    }

    /// Puts `text` where the string is built, and `argument(the string)` in the call.
    pub fn replace(
        &self,
        code: Code<'a>,
        mut text: String,
        argument: impl Fn(&str) -> String,
    ) -> Edits {
        let around = self.expression.parent().map_or("", |it| it.kind());
        if code.language == Language::Python
            && around == "assignment"
            && text.contains('\n')
            && !self.built.spans_lines
        {
            text = format!("({text})");
        }
        let mut edits = Edits::from_iter(self.tidy_fmt(code, &argument(""), &mut text));
        let variable = code.text_of(self.argument);
        match self.statement {
            None => edits.push((code::span(self.argument), argument(&text))),
            Some(_) if argument(variable) == variable => {
                edits.push((code::span(self.expression), text))
            }
            Some(_) => edits.extend([
                (code::span(self.expression), text),
                (code::span(self.argument), argument(variable)),
            ]),
        }
        edits
    }

    /// Go rejects an unused import. If `written` replaces the last use of `fmt`, this removes the
    /// import. If other fixes could remove the remaining uses, `text` is wrapped in `fmt.Sprint` to
    /// keep one.
    pub fn tidy_fmt(
        &self,
        code: Code<'a>,
        written: &str,
        text: &mut String,
    ) -> Option<(Span, String)> {
        if code.language != Language::Go
            || !code.text_of(self.expression).contains("fmt.")
            || written.contains("fmt.")
        {
            return None;
        }
        let mentions = code.mentions("fmt", code.root).filter_map(|it| it.parent());
        let mut others = mentions
            .filter(|it| {
                it.kind() == "selector_expression"
                    && !self.expression.byte_range().contains(&it.start_byte())
            })
            .peekable();
        // A reported span never ends with a line break, so this removes the break before the
        // import.
        let import = "\n\t\"fmt\"";
        match (
            others.peek().copied(),
            code.text.find(&format!("{import}\n")),
        ) {
            (None, Some(at)) => {
                return Some((Span::new(at..at + import.len()), String::new()));
            }
            _ if others.all(|it| code.text_of(it).starts_with("fmt.Sprint")) => {
                *text = format!("fmt.Sprint({text})")
            }
            _ => {}
        }
        None
    }

    /// Removes the statement that assigns the variable, if the call is the variable's only use.
    pub fn removal(&self, code: Code<'a>) -> Option<(Span, String)> {
        let statement = self.statement?;
        let mentions = code.mentions(code.text_of(self.argument), self.scope);
        let mentions = mentions.filter(|it| it.kind() == self.argument.kind() && !is_member(*it));
        let range = statement.start_byte()..statement.next_named_sibling()?.start_byte();
        (mentions.count() == 2).then(|| (Span::new(range), String::new()))
    }

    /// Where a finding about the string lies.
    pub fn span(&self) -> Span {
        code::span(self.argument)
    }
}
