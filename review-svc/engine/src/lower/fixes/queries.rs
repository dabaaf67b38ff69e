//! Fixes for SQL injection, which bind or escape the values that a query concatenates.

use std::ops::Range;

use tree_sitter::Node as Syntax;

use super::assignments::{assignment, statement_of};
use super::built_string::{HOLE, HoleKind, Piece};
use super::code::{self, Call, Code, Edits, ancestors, field};
use super::jdbc;
use super::library::{Binding, Passing, fill};
use super::origin::StringOrigin;
use super::sql::{self, ValueSlot};
use crate::ir::{Candidate, Evidence, Flaw};
use crate::lower::walk::children;
use crate::lower::words::is_word;
use crate::{Language, Span};

pub fn bind<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    position: usize,
    binding: &Binding,
) -> Option<Candidate> {
    let origin = StringOrigin::find(code, call, position)?;
    let built = &origin.built;
    let (mut changes, mut values, mut evidence) = (Vec::new(), Vec::new(), Evidence::Any);
    let mut rest = built.text.clone();
    for (range, slot) in sql::slots(&built.text)? {
        let Some(slot) = slot else {
            changes.push(table_name(
                code,
                &origin,
                range,
                binding.tables.as_deref()?,
            )?);
            continue;
        };
        let holes = built.holes_in(&slot.inside);
        if !holes
            .iter()
            .all(|it| origin.is_unchanged_at_call(code, it.value))
        {
            return None;
        }
        let value = match (slot.is_quoted(), holes[0].kind) {
            (true, _) if binding.typed && !slot.is_textual() => return None,
            (false, HoleKind::Number) => code.text_of(holes[0].value).to_owned(),
            (false, _) if binding.typed || !is_number(code, call, &origin, &slot) => return None,
            (true, _) => built.part(code, &slot.inside),
            (false, _) => {
                evidence = Evidence::Followed;
                built.part(code, &slot.inside)
            }
        };
        let placeholder = numbered(&binding.placeholder, values.len(), &[]);
        rest.replace_range(range.clone(), &" ".repeat(range.len()));
        changes.push((range, vec![Piece::Text(placeholder)]));
        values.push(value);
    }
    // Drivers differ in whether they look for placeholders inside literals.
    let has_placeholder = rest.contains(['?', binding.placeholder.chars().next()?]);
    if values.is_empty() || has_placeholder || !(binding.fragment || sql::is_statement(&rest)) {
        return None;
    }
    let query = built.rewrite(code.language, changes);
    let bound = BoundQuery {
        code,
        call,
        origin: &origin,
        binding,
        values,
    };
    let mut edits = bound.pass(query, &call.arguments[position + 1..])?;
    edits.extend(binding.rename.clone().map(|it| (code::span(call.name), it)));
    Some(Candidate::new(
        Flaw::SqlInjection,
        origin.span(),
        evidence,
        edits,
    ))
}

/// Whether an unquoted value is certainly a number. It could also be a column, `NULL`, or a literal
/// with its own quotes.
fn is_number<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    origin: &StringOrigin<'a>,
    slot: &ValueSlot,
) -> bool {
    // SQLite converts text to a number when it is compared with a column, but not with a computed
    // result.
    let before = [
        code.text_of(call.name),
        &origin.built.text[..slot.whole.start],
    ];
    let is_computed = before.iter().any(|it| it.to_lowercase().contains("having"));
    slot.is_numeric()
        && !is_computed
        && !origin.is_composed(code, origin.built.holes_in(&slot.inside)[0])
}

/// Keeps a name such as `{$wpdb->prefix}posts` as it is.
fn table_name<'a>(
    code: Code<'a>,
    origin: &StringOrigin<'a>,
    range: Range<usize>,
    start: &str,
) -> Option<(Range<usize>, Vec<Piece>)> {
    let [hole] = origin.built.holes_in(&range) else {
        return None;
    };
    let (at, written) = (
        range.start + origin.built.text[range].find(HOLE)?,
        code.text_of(hole.value),
    );
    let is_table = written.starts_with(start) && code.is_path(hole.value);
    is_table.then(|| (at..at + 1, vec![Piece::Code(written.to_owned())]))
}

fn numbered(template: &str, index: usize, more: &[(&str, &str)]) -> String {
    let (from_zero, from_one) = (index.to_string(), (index + 1).to_string());
    fill(
        template,
        &[&[("i", &*from_zero), ("n", &from_one)], more].concat(),
    )
}

struct BoundQuery<'r, 'a> {
    code: Code<'a>,
    call: &'r Call<'a>,
    origin: &'r StringOrigin<'a>,
    binding: &'r Binding,
    values: Vec<String>,
}

impl<'a> BoundQuery<'_, 'a> {
    /// The edits that pass the values to the call. `later` are the arguments after the query, which
    /// must not be parameters already.
    fn pass(&self, query: String, later: &[Syntax<'a>]) -> Option<Edits> {
        let (code, call, origin) = (self.code, self.call, self.origin);
        let connection = call.receiver.map_or("", |it| code.text_of(it));
        let inline = |template: &str, sql: &str| {
            let values = self.listed("", self.binding.between.as_deref().unwrap_or(", "));
            fill(
                template,
                &[
                    ("sql", sql),
                    ("values", &values),
                    ("connection", connection),
                ],
            )
        };
        let more = match (&self.binding.passing, later) {
            (Passing::Argument(template), _) => {
                // A template such as `$wpdb->prepare({sql}, ...)` wraps the query, so later
                // arguments do not matter.
                let is_free = !template.starts_with("{sql}") && !template.starts_with('[');
                let is_sound = is_free || later.iter().all(|it| code.is_callback(*it));
                return is_sound.then(|| origin.replace(code, query, |sql| inline(template, sql)));
            }
            (Passing::Last(template), []) => {
                code::after(*call.arguments.last()?, inline(template, ""))
            }
            (Passing::Last(template), [mapper]) if jdbc::is_row_mapper(code, call, *mapper) => {
                code::after(*mapper, inline(template, ""))
            }
            (Passing::Option(template), []) => {
                let option = inline(template, "");
                return Some(origin.replace(code, query, |sql| format!("{sql}, {{ {option} }}")));
            }
            (Passing::Option(template), [options]) if options.kind() == "object" => {
                let written = code.text_of(*options);
                let last = *children(*options).last()?;
                if ["replacements", "bind", "..."]
                    .iter()
                    .any(|it| written.contains(it))
                {
                    return None;
                }
                code::after(last, format!(", {}", inline(template, "")))
            }
            (Passing::Chained(template), _) => {
                let is_continued = code.text[call.node.end_byte()..].starts_with('.');
                if is_continued && code.language == Language::Python {
                    return None;
                }
                code::after(call.node, inline(template, ""))
            }
            (Passing::Statement(template), _)
                if later.is_empty() || code.language != Language::Php =>
            {
                self.following_statement(template)?
            }
            (Passing::Prepared(template), []) => {
                let statements =
                    |result: &str, new_line: &str| self.statements(template, result, new_line);
                return jdbc::prepare(code, call, origin, query, statements);
            }
            _ => return None,
        };
        let mut edits = origin.replace(code, query, str::to_owned);
        edits.push(more);
        Some(edits)
    }

    fn listed(&self, result: &str, between: &str) -> String {
        let each = self.binding.each.as_deref().unwrap_or("{value}");
        let written = self.values.iter().enumerate();
        let written = written
            .map(|(index, value)| numbered(each, index, &[("value", value), ("result", result)]));
        written.collect::<Vec<_>>().join(between)
    }

    fn statements(&self, template: &str, result: &str, new_line: &str) -> String {
        let between = if template == "{values}" {
            new_line
        } else {
            ", "
        };
        fill(
            template,
            &[
                ("values", &self.listed(result, between)),
                ("result", result),
            ],
        )
    }

    /// Adds the statement after the one that assigns the call's result, or at the start of the
    /// block that the result is a resource of.
    fn following_statement(&self, template: &str) -> Option<(Span, String)> {
        let code = self.code;
        let assigned = assignment(self.call.node.parent()?).filter(|it| code.is_path(it.target))?;
        let result = code.text_of(assigned.target);
        if self.values.iter().any(|it| it.contains(result)) {
            return None;
        }
        if let Some(statement) = statement_of(assigned.node) {
            let new_line = code.new_line_at(statement);
            let added = self.statements(template, result, &new_line);
            // A PHP statement may end with `?>` instead of `;`.
            let is_ended = code.text_of(statement).ends_with(';');
            return is_ended.then(|| code::after(statement, new_line + &added));
        }
        let owners = ["try_with_resources_statement", "using_statement"];
        let owner = ancestors(assigned.node)
            .take(2)
            .find(|it| owners.contains(&it.kind()))?;
        let body = field(owner, &["body"]).filter(|it| it.kind() == "block")?;
        let first = *children(body)
            .first()
            .filter(|_| assigned.node.next_named_sibling().is_none())?;
        let new_line = code.new_line_at(first);
        Some(code::before(
            first,
            self.statements(template, result, &new_line) + &new_line,
        ))
    }
}

pub fn escape<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    position: usize,
    template: &str,
) -> Option<Candidate> {
    let origin = StringOrigin::find(code, call, position)?;
    let connection = call.receiver.unwrap_or(call.arguments[0]);
    if !code.is_path(connection)
        || !origin.is_unchanged_at_call(code, connection)
        || !sql::is_statement(&origin.built.text)
    {
        return None;
    }
    let (mut changes, mut evidence) = (Vec::new(), Evidence::Any);
    for (range, slot) in sql::slots(&origin.built.text)? {
        let slot = slot.filter(|it| it.is_quoted() || is_number(code, call, &origin, it))?;
        if !slot.is_quoted() {
            evidence = Evidence::Followed;
        }
        let value = origin.built.part(code, &slot.inside);
        let values = [("value", &*value), ("connection", code.text_of(connection))];
        let quote = || Piece::Text(if template.starts_with('\'') { "'" } else { "" }.to_owned());
        let escaped = Piece::Code(fill(template.trim_matches('\''), &values));
        changes.push((range, vec![quote(), escaped, quote()]));
    }
    let edits = origin.replace(
        code,
        origin.built.rewrite(code.language, changes),
        str::to_owned,
    );
    Some(Candidate::new(
        Flaw::SqlInjection,
        origin.span(),
        evidence,
        edits,
    ))
}

/// MyBatis: `name = '${name}'` becomes `name = #{name}`. The text starts at `start` in its file.
pub fn mapper_parameters(text: &str, start: usize) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices("${") {
        let name = text[at + 2..]
            .split(|it| !is_word(it) && it != '.')
            .next()
            .unwrap_or_default();
        let (before, end) = (&text[..at], at + name.len() + 3);
        if text.as_bytes().get(end - 1) != Some(&b'}') || name.is_empty() {
            continue;
        }
        // Only this line is read, since the rest may be XML or Java.
        let near = &before[before.ceil_char_boundary(at.saturating_sub(200))..];
        let near = near.rsplit(['\n', '"']).next().unwrap_or_default();
        let after = &text[end..text.floor_char_boundary(end + 200)];
        let after = after.split(['\n', '"', ']']).next().unwrap_or_default();
        let line = format!("{near}{HOLE}{after}")
            .replace("#{", "_(")
            .replace('}', ")");
        let slots = sql::slots(&line).into_iter().flatten();
        let Some(slot) = slots.filter_map(|it| it.1).find(|it| it.inside.len() == 1) else {
            continue;
        };
        // MyBatis binds a value by its Java type, which is not known here.
        if slot.is_quoted() && slot.is_textual() {
            let edits = vec![(
                Span::new(start + at - 1..start + end + 1),
                format!("#{{{name}}}"),
            )];
            let place = Span::new(start + at..start + end);
            found.push(Candidate::new(
                Flaw::SqlInjection,
                place,
                Evidence::Any,
                edits,
            ));
        }
    }
    found
}

/// Like [`mapper_parameters`], for `@Select` and similar annotations. A candidate is used only
/// where a finding shows that the text is MyBatis's.
pub fn mapper_annotations(code: Code) -> Vec<Candidate> {
    match code.text.contains("org.apache.ibatis") {
        true => mapper_parameters(code.text, 0),
        false => Vec::new(),
    }
}
