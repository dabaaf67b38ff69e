//! PHP: expressions.

use tree_sitter::Node as Syntax;

use super::state::Php;
use crate::ir::{Argument, Case, NodeId, Op, Operator, Passing};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, children, first_child};

const SUPERGLOBALS: [&str; 9] = [
    "$_GET",
    "$_POST",
    "$_REQUEST",
    "$_COOKIE",
    "$_FILES",
    "$_SERVER",
    "$_SESSION",
    "$_ENV",
    "$GLOBALS",
];

impl Php<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        let text = self.builder.text(syntax);
        match kind {
            "variable_name" | "subscript_expression"
                if let Some(copy) = self.copy_of_input(syntax) =>
            {
                copy
            }
            "variable_name" => self.variable(syntax, text),
            "name" | "qualified_name" => {
                let name = text.rsplit('\\').next().unwrap_or(text);
                match name.to_ascii_lowercase().as_str() {
                    "die" | "exit" => self.builder.call_global(syntax, "exit", &[]),
                    _ => self.builder.name(syntax, name),
                }
            }
            "integer" => self.number(syntax),
            "float" => self.builder.nothing(syntax),
            "boolean" => {
                let value = text.eq_ignore_ascii_case("true");
                self.builder.add(syntax, Op::Bool(value))
            }
            "null" => self.builder.add(syntax, Op::Null),
            "string" => {
                let quoted = text.trim_start_matches(['b', 'B']);
                let inside = quoted.get(1..quoted.len().saturating_sub(1));
                let inside = inside.unwrap_or_default().replace("\\'", "'");
                self.builder.string(syntax, &inside.replace("\\\\", "\\"))
            }
            "string_content" | "escape_sequence" => {
                self.builder.string(syntax, &literal::unescape(text))
            }
            "nowdoc_body" => self.builder.string(syntax, text),
            "heredoc" | "nowdoc" => self.lower_field(syntax, "value"),
            "encapsed_string" | "heredoc_body" => self.interpolated(syntax),
            "shell_command_expression" => {
                let command = self.interpolated(syntax);
                self.builder.call_global(syntax, "shell_exec", &[command])
            }
            "array_creation_expression" => self.array(syntax),
            "list_literal" => self.destructuring(syntax),
            "subscript_expression" => self.subscript(syntax),
            "member_access_expression" | "nullsafe_member_access_expression" => {
                let object = self.lower_field(syntax, "object");
                match syntax.child_by_field_name("name") {
                    Some(name) if name.kind() == "name" => {
                        let name = format!("${}", self.builder.text(name));
                        self.builder.field(syntax, object, &name)
                    }
                    computed => {
                        let key = self.lower_optional(syntax, computed);
                        self.builder.add(syntax, Op::Index(object, key))
                    }
                }
            }
            "scoped_property_access_expression" | "class_constant_access_expression" => {
                let [class, member] = children(syntax)[..] else {
                    return self.other(syntax);
                };
                let class = self.class_reference(class);
                self.builder.field(syntax, class, self.builder.text(member))
            }
            "function_call_expression" => self.function_call(syntax),
            "member_call_expression" if let Some(checked) = self.validation(syntax) => checked,
            "member_call_expression" | "nullsafe_member_call_expression" => {
                let object = self.lower_field(syntax, "object");
                self.method_call(syntax, object)
            }
            "scoped_call_expression" => self.static_call(syntax),
            "object_creation_expression" => self.creation(syntax),
            "include_expression"
            | "include_once_expression"
            | "require_expression"
            | "require_once_expression" => self.include(syntax),
            "assignment_expression" | "reference_assignment_expression" => self.assignment(syntax),
            "augmented_assignment_expression" => {
                let target = self.lower_field(syntax, "left");
                let spelling = self.builder.field_text(syntax, "operator");
                if spelling == "+="
                    && self
                        .builder
                        .field_text(syntax, "right")
                        .parse::<f64>()
                        .is_ok()
                {
                    return self.increment(syntax, target);
                } else if spelling != ".=" {
                    return self.compound_assignment(syntax, target);
                }
                let more = self.lower_field(syntax, "right");
                let more = self.note_markup(syntax, more);
                let joined = self.builder.template(syntax, vec![target, more]);
                self.builder.assign(syntax, target, joined)
            }
            "update_expression" => {
                let target = self.lower_field(syntax, "argument");
                self.increment(syntax, target)
            }
            "binary_expression" => self.operation(syntax),
            "unary_op_expression" => {
                let operand = self.lower_field(syntax, "argument");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "cast_expression" => {
                let value = self.lower_field(syntax, "value");
                match self.is_numeric_cast(syntax) {
                    // `(bool) $x` is still a test of `$x`.
                    true if self.builder.field_text(syntax, "type").starts_with("bool") => {
                        self.builder.emptiness_test(syntax, value, false)
                    }
                    true => self.builder.call_global(syntax, "intval", &[value]),
                    false => value,
                }
            }
            "conditional_expression" => {
                let [test, then, otherwise] =
                    ["condition", "body", "alternative"].map(|it| self.lower_field(syntax, it));
                match syntax.child_by_field_name("body") {
                    Some(_) => self.builder.add(syntax, Op::If(test, then, otherwise)),
                    None => (self.builder).operation(syntax, Operator::Or, &[test, otherwise]),
                }
            }
            "match_expression" => self.match_expression(syntax),
            "parenthesized_expression"
            | "error_suppression_expression"
            | "clone_expression"
            | "by_ref"
            | "sequence_expression"
            | "variadic_unpacking"
            | "array_element_initializer" => self.sequence(syntax),
            "yield_expression" => self.unary(syntax, Op::Yield),
            "anonymous_function" | "arrow_function" => self.closure(syntax),
            _ => self.other(syntax),
        }
    }

    /// Any use declares a variable, since a function that takes it by reference may assign it.
    pub(super) fn variable(&mut self, at: Syntax, name: &str) -> NodeId {
        if name == "$this" {
            return self.builder.name(at, RECEIVER);
        } else if SUPERGLOBALS.contains(&name) {
            return self.builder.global(at, name);
        } else if !self.body.captures {
            self.builder.declare(name);
        }
        self.builder.name(at, name)
    }

    fn interpolated(&mut self, syntax: Syntax) -> NodeId {
        let mut parts = Vec::new();
        let mut end = syntax.start_byte();
        for part in children(syntax) {
            // The line ends of a here-document belong to no node.
            let between = self.builder.source_between(end, part.start_byte());
            if between.contains('\n') && !parts.is_empty() {
                parts.push(self.builder.string(part, "\n"));
            }
            end = part.end_byte();
            let inner = first_child(part);
            parts.push(match (part.kind(), inner) {
                ("dynamic_variable_name", Some(name)) if name.kind() == "name" => {
                    self.variable(part, &format!("${}", self.builder.text(name)))
                }
                // In "$row[id]" the key is text without its quotes.
                ("subscript_expression", Some(array))
                    if !between.contains('{')
                        && let Some(key) = part.named_child(1).filter(|it| it.kind() == "name") =>
                {
                    let array = self.lower(array);
                    self.builder.field(part, array, self.builder.text(key))
                }
                _ => self.lower(part),
            });
        }
        self.builder.template(syntax, parts)
    }

    fn array(&mut self, syntax: Syntax) -> NodeId {
        let elements: Vec<_> = children(syntax).into_iter().map(children).collect();
        let is_spread = |value: &Syntax| value.kind() == "variadic_unpacking";
        if elements.iter().all(|parts| parts.len() == 1) && !elements.is_empty() {
            let items = elements.iter().map(|parts| Argument {
                passing: match is_spread(&parts[0]) {
                    true => Passing::Spread,
                    false => Passing::Position,
                },
                value: self.lower(parts[0]),
            });
            let op = Op::List(items.collect());
            return self.builder.add(syntax, op);
        }
        let entries = elements.iter().map(|parts| match parts[..] {
            [key, value] => (Some(self.lower(key)), self.lower(value)),
            [value] if is_spread(&value) => (None, self.lower_first(value)),
            _ => (
                Some(self.builder.nothing(syntax)),
                self.lower_optional(syntax, parts.first().copied()),
            ),
        });
        let op = Op::Map(entries.collect());
        self.builder.add(syntax, op)
    }

    /// `[$a, , $c]` and `['key' => $a]`, as a map from each key to its target.
    fn destructuring(&mut self, syntax: Syntax) -> NodeId {
        let (mut entries, mut position) = (Vec::new(), 0);
        let mut key = None;
        for part in syntax.children(&mut syntax.walk()) {
            match part.kind() {
                "," => position += 1,
                "=>" => key = entries.pop().map(|(_, written)| written),
                _ if part.is_named() && !part.is_extra() => {
                    let place = self.builder.add(part, Op::Integer(position));
                    entries.push((key.take().or(Some(place)), self.lower(part)));
                }
                _ => {}
            }
        }
        self.builder.add(syntax, Op::Map(entries.into()))
    }

    fn subscript(&mut self, syntax: Syntax) -> NodeId {
        let parts = children(syntax);
        let array = self.lower_optional(syntax, parts.first().copied());
        let key = self.lower_optional(syntax, parts.get(1).copied());
        self.builder.add(syntax, Op::Index(array, key))
    }

    fn is_numeric_cast(&self, syntax: Syntax) -> bool {
        let target = self.builder.field_text(syntax, "type").to_ascii_lowercase();
        let function = self.builder.field_text(syntax, "function");
        matches!(function, "intval" | "absint" | "floatval")
            || (syntax.kind() == "cast_expression"
                && !matches!(target.as_str(), "string" | "array" | "object" | "binary"))
    }

    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower_field(syntax, "right");
        let value = self.note_markup(syntax, value);
        let Some(left) = syntax.child_by_field_name("left") else {
            return value;
        };
        if left.kind() == "subscript_expression" && left.named_child_count() == 1 {
            let list = self.lower_first(left);
            return (self.builder).call_global(syntax, "array_push", &[list, value]);
        }
        let right = syntax.child_by_field_name("right");
        let is_number = right.is_some_and(|it| self.is_numeric_cast(it));
        if !is_number {
            self.overwrite_input(left);
        }
        let (target, value) = (self.lower(left), self.note_entry(left, value));
        let assignment = self.builder.assign(syntax, target, value);
        if !is_number || !self.builder.text(left).starts_with("$_") {
            return assignment;
        }
        let noted = (self.builder).call_global(syntax, "<made-numeric>", &[target]);
        self.builder.block(syntax, vec![noted, assignment])
    }

    /// Only `.` joins text: `+` gives a number, or the union of two arrays.
    fn operation(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.field_text(syntax, "operator");
        let node = self.binary(syntax);
        let op = &mut self.builder.file.nodes[node.index()].op;
        if let Op::Binary(operator, operands) = op {
            match spelling.to_ascii_lowercase().as_str() {
                "." => *op = Op::Template(std::mem::take(operands)),
                "+" => *operator = Operator::Other,
                "/" | "%" | "**" | "<=>" | "<<" | ">>" => *operator = Operator::Subtract,
                "and" => *operator = Operator::And,
                "or" => *operator = Operator::Or,
                _ => {}
            }
        }
        node
    }

    fn match_expression(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "condition");
        let cases = field_contents(syntax, "body").into_iter().map(|arm| Case {
            labels: (field_contents(arm, "conditional_expressions").into_iter())
                .map(|it| self.lower(it))
                .collect(),
            body: self.lower_field(arm, "return_expression"),
        });
        let cases = cases.collect();
        self.builder
            .switch_without_fallthrough(syntax, subject, cases)
    }
}
