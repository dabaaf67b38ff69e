//! JavaScript: expressions other than calls.

use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use super::syntax::unwrapped;
use crate::ir::{Argument, DEFAULT_EXPORT, NodeId, Op, Operator, Passing};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::walk::{Lowering, children};

impl<'a> JavaScript<'a> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" | "member_expression" if self.is_exports(syntax) => {
                self.read_exports(syntax)
            }
            "identifier" | "shorthand_property_identifier" => {
                let name = self.builder.text(syntax);
                self.used_as_values.insert(name);
                self.builder.name(syntax, name)
            }
            "this" => self.builder.name(syntax, RECEIVER),
            "super" => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.add(syntax, Op::Super(receiver))
            }
            "member_expression" | "nested_identifier" => {
                let object = self.lower_field(syntax, "object");
                let name = member_name(self.builder.field_text(syntax, "property"));
                self.builder.field(syntax, object, name)
            }
            "subscript_expression" => {
                let object = self.lower_field(syntax, "object");
                match syntax.child_by_field_name("index") {
                    Some(index) if let Some(name) = self.literal_text(index) => {
                        self.builder.field(syntax, object, member_name(&name))
                    }
                    index => {
                        let index = self.lower_optional(syntax, index);
                        self.builder.add(syntax, Op::Index(object, index))
                    }
                }
            }
            "call_expression" | "new_expression" => self.call(syntax),
            "string" => {
                let text = self.literal_text(syntax).unwrap_or_default();
                self.builder.string(syntax, &text)
            }
            "template_string" => {
                let parts = self.template_parts(syntax);
                self.builder.template(syntax, parts)
            }
            "regex" => self.regex(syntax),
            "number" => self.number(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "null" | "undefined" => self.builder.add(syntax, Op::Null),
            "private_property_identifier" => self.builder.nothing(syntax),
            "import" => self.builder.global(syntax, "require"),
            "meta_property" => self.builder.global(syntax, self.builder.text(syntax)),
            "array" => {
                let items = self.arguments(syntax);
                self.builder.add(syntax, Op::List(items.into()))
            }
            "object" => self.object(syntax, None),
            "assignment_expression" => self.assignment(syntax),
            "augmented_assignment_expression" => {
                let target = self.assigned_place(syntax, "left");
                self.compound_assignment(syntax, target)
            }
            "update_expression" => {
                let target = self.assigned_place(syntax, "argument");
                self.increment(syntax, target)
            }
            "binary_expression" => self
                .type_test(syntax)
                .unwrap_or_else(|| self.binary(syntax)),
            "unary_expression" => self.unary_expression(syntax),
            "parenthesized_expression"
            | "await_expression"
            | "non_null_expression"
            | "satisfies_expression"
            | "instantiation_expression"
            | "computed_property_name"
            | "template_substitution"
            | "jsx_expression"
            | "spread_element"
            | "decorator" => self.lower_first(syntax),
            "as_expression" | "type_assertion" => self.cast(syntax),
            "sequence_expression" => self.sequence(syntax),
            "yield_expression" => self.unary(syntax, Op::Yield),
            "function_expression" | "generator_function" | "arrow_function" => {
                self.function_expression(syntax)
            }
            "class" => self.class(syntax, self.builder.field_text(syntax, "name")),
            "jsx_element" | "jsx_self_closing_element" => self.element(syntax),
            _ => self.other(syntax),
        }
    }

    /// What `+=` or `++` changes.
    fn assigned_place(&mut self, syntax: Syntax, field: &str) -> NodeId {
        self.lower_optional(syntax, syntax.child_by_field_name(field).map(unwrapped))
    }

    /// The value of a string, or of a template with nothing put into it.
    pub(super) fn literal_text(&self, syntax: Syntax) -> Option<String> {
        let is_plain = |it: &Syntax| it.kind() != "template_substitution";
        let is_literal = match syntax.kind() {
            "template_string" => children(syntax).iter().all(is_plain),
            kind => kind == "string",
        };
        let (start, end) = (syntax.start_byte() + 1, syntax.end_byte().saturating_sub(1));
        is_literal.then(|| literal::unescape(self.builder.source_between(start, end)).into_owned())
    }

    pub(super) fn template_parts(&mut self, template: Syntax) -> Vec<NodeId> {
        let (mut parts, mut start) = (Vec::new(), template.start_byte() + 1);
        let mut add_text = |this: &mut Self, parts: &mut Vec<NodeId>, end, next| {
            let spelling = this.builder.source_between(start, end);
            if !spelling.is_empty() {
                parts.push(this.builder.string(template, &literal::unescape(spelling)));
            }
            start = next;
        };
        for part in children(template) {
            if part.kind() == "template_substitution" {
                add_text(self, &mut parts, part.start_byte(), part.end_byte());
                parts.push(self.lower(part));
            }
        }
        add_text(self, &mut parts, template.end_byte().saturating_sub(1), 0);
        parts
    }

    /// Lowers a regular expression as a string that starts with its flags: `/a/gm` is
    /// `"(?g)(?m)a"`.
    fn regex(&mut self, syntax: Syntax) -> NodeId {
        let written = self.builder.field_text(syntax, "flags");
        let flags = "gms".chars().filter(|it| written.contains(*it));
        let flags: String = flags.map(|it| format!("(?{it})")).collect();
        let pattern = self.builder.field_text(syntax, "pattern");
        self.builder.string(syntax, &(flags + pattern))
    }

    pub(super) fn arguments(&mut self, list: Syntax) -> Vec<Argument> {
        let mut arguments = Vec::new();
        for item in children(list) {
            if item.kind() != "spread_element" {
                let value = self.lower(item);
                arguments.push(Argument::positional(value));
            } else if let Some(elements) = self.spread_tuple(item) {
                arguments.extend(elements);
            } else {
                let (passing, value) = (Passing::Spread, self.lower(item));
                arguments.push(Argument { passing, value });
            }
        }
        arguments
    }

    fn unary_expression(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.field_text(syntax, "operator");
        let operand = self.lower_field(syntax, "argument");
        if spelling != "void" {
            return self.prefix(syntax, spelling, operand);
        }
        let undefined = self.builder.add(syntax, Op::Null);
        self.builder.block(syntax, vec![operand, undefined])
    }

    /// `typeof x === "string"` and its negation.
    fn type_test(&mut self, syntax: Syntax) -> Option<NodeId> {
        let is_negated = match self.builder.field_text(syntax, "operator") {
            "===" | "==" => false,
            "!==" | "!=" => true,
            _ => return None,
        };
        let left = syntax.child_by_field_name("left")?;
        let right = syntax.child_by_field_name("right")?;
        let (asked, name) = [(left, right), (right, left)]
            .into_iter()
            .find(|(asked, name)| {
                name.kind() == "string" && self.builder.field_text(*asked, "operator") == "typeof"
            })?;
        let name = format!("<typeof>.{}", self.literal_text(name)?);
        let callee = self.builder.global(syntax, &name);
        let subject = self.lower_field(asked, "argument");
        let test = self.builder.call(syntax, callee, &[subject]);
        Some(match is_negated {
            true => self.builder.add(syntax, Op::Not(test)),
            false => test,
        })
    }

    /// Lowers a condition. In a condition, `table[key]` tests whether the table has the key.
    pub(super) fn condition(&mut self, syntax: Syntax) -> NodeId {
        let inner = unwrapped(syntax);
        let part = |field| inner.child_by_field_name(field);
        self.nested(inner, |this| {
            let operator = this.builder.field_text(inner, "operator");
            match (part("argument"), part("left"), part("right"), part("index")) {
                (Some(operand), ..) if operator == "!" => {
                    let operand = this.condition(operand);
                    this.builder.add(inner, Op::Not(operand))
                }
                (_, Some(left), Some(right), _)
                    if matches!(operator, "&&" | "||") && left.kind() != "binary_expression" =>
                {
                    let operands = [this.condition(left), this.condition(right)].into();
                    let operator = if operator == "&&" {
                        Operator::And
                    } else {
                        Operator::Or
                    };
                    this.builder.add(inner, Op::Binary(operator, operands))
                }
                (.., Some(key)) if this.is_path(key) => {
                    let callee = this.builder.global(inner, "<has-key>");
                    let arguments = [this.lower_field(inner, "object"), this.lower(key)];
                    this.builder.call(inner, callee, &arguments)
                }
                _ => this.lower_kind(inner),
            }
        })
    }
}

/// Compiled modules spell the default export `default`.
pub fn member_name(spelling: &str) -> &str {
    match spelling {
        "default" => DEFAULT_EXPORT,
        _ => spelling,
    }
}
