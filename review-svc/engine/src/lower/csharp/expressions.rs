//! C#: expressions, and the targets of assignments.

use tree_sitter::Node as Syntax;

use super::calls::REFERENT;
use super::state::CSharp;
use super::syntax::operands;
use super::types;
use crate::ir::{NodeId, Op, Operator};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{Lowering, child_of_kind, children};

impl CSharp<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" | "generic_name" => self.identifier(syntax),
            "this" => self.builder.name(syntax, RECEIVER),
            "base" => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.add(syntax, Op::Super(receiver))
            }
            "predefined_type" => {
                let name = types::predefined(self.builder.text(syntax));
                self.builder.global(syntax, name)
            }
            "qualified_name" | "alias_qualified_name" => {
                self.class_named(syntax, self.builder.text(syntax))
            }
            "typeof_expression" => {
                self.class_named(syntax, self.builder.field_text(syntax, "type"))
            }
            "member_access_expression" | "member_binding_expression" => self.member(syntax),
            "element_access_expression" | "element_binding_expression" => self.element(syntax),
            "conditional_access_expression" => {
                self.conditional_receiver = Some(self.lower_field(syntax, "condition"));
                self.last_operand(syntax)
            }
            "invocation_expression" => self.invocation(syntax),
            "lambda_expression" | "anonymous_method_expression" => self.inner_function(syntax, ""),
            "string_literal"
            | "verbatim_string_literal"
            | "raw_string_literal"
            | "character_literal"
            | "interpolated_string_expression" => self.string(syntax),
            "boolean_literal" => {
                let op = Op::Bool(self.builder.text(syntax) == "true");
                self.builder.add(syntax, op)
            }
            "null_literal" => self.builder.add(syntax, Op::Null),
            "integer_literal" => self.number(syntax),
            "real_literal" | "default_expression" | "sizeof_expression" | "discard" => {
                self.builder.nothing(syntax)
            }
            "assignment_expression" => self.assignment(syntax),
            "binary_expression" => {
                let value = self.binary(syntax);
                match self.is_sum(syntax) {
                    true => self.typed(syntax, value, "int"),
                    false => value,
                }
            }
            "prefix_unary_expression" | "postfix_unary_expression" => self.operation(syntax),
            "cast_expression" => self.cast(syntax, "value", "type"),
            "as_expression" => self.cast(syntax, "left", "right"),
            "parenthesized_expression"
            | "await_expression"
            | "checked_expression"
            | "unsafe_expression"
            | "ref_expression"
            | "argument" => self.last_operand(syntax),
            "is_expression" => {
                let value = self.lower_field(syntax, "left");
                self.type_test(syntax, value)
            }
            "is_pattern_expression" => self.is_pattern(syntax),
            "switch_expression" => self.switch_expression(syntax),
            "query_expression" => self.scoped(|this| this.query(syntax)),
            _ => self.creation(syntax, kind),
        }
    }

    pub(super) fn last_operand(&mut self, syntax: Syntax) -> NodeId {
        self.lower_optional(syntax, operands(syntax).pop())
    }

    fn identifier(&mut self, syntax: Syntax) -> NodeId {
        let name = match self.word(syntax) {
            // `ViewBag` and `ViewData` hold the same data.
            "ViewBag" => "ViewData",
            name => name,
        };
        if self.method.references.contains(name) {
            let reference = self.builder.name(syntax, name);
            return self.builder.field(syntax, reference, REFERENT);
        } else if self.names.aliases.contains_key(name) {
            return self.class_named(syntax, name);
        } else if let Some(service) = self.service(syntax, name) {
            return service;
        }
        match self.is_framework_member(name) {
            true => self.own_field(syntax, name),
            false => self.builder.name(syntax, name),
        }
    }

    /// The `a` of `a.b`, `a[b]` or `a?.b`.
    pub(super) fn owner(&mut self, syntax: Syntax) -> NodeId {
        match syntax.child_by_field_name("expression") {
            Some(object) => self.lower(object),
            None => {
                (self.conditional_receiver.take()).unwrap_or_else(|| self.builder.unknown(syntax))
            }
        }
    }

    fn member(&mut self, syntax: Syntax) -> NodeId {
        let name = self.word(syntax.child_by_field_name("name").unwrap_or(syntax));
        let before = syntax.child_by_field_name("expression");
        match before.map(|it| (self.builder.text(it), name)) {
            Some(("string" | "String", "Empty")) => return self.builder.string(syntax, ""),
            // `MyApp.Models.Order`: the project's own namespace is dropped.
            Some((before, _)) if self.is_own_namespace(before) => {
                return self.class_named(syntax, name);
            }
            _ => {}
        }
        let object = self.owner(syntax);
        match name.strip_prefix("Item").map(str::parse::<u8>) {
            Some(Ok(count)) => {
                let index = self.builder.add(syntax, Op::Integer(i64::from(count) - 1));
                self.builder.add(syntax, Op::Index(object, index))
            }
            _ if name == "Result" && before.is_some_and(|it| self.calls_async(it)) => object,
            _ if name == "Success" && before.is_some_and(|it| self.is_match(it)) => {
                self.builder.field(syntax, object, crate::ir::STATUS)
            }
            _ => self.builder.field(syntax, object, name),
        }
    }

    fn is_own_namespace(&self, spelling: &str) -> bool {
        let root = self.names.namespace.split('.').next().unwrap_or_default();
        spelling.starts_with(root)
            && spelling
                .get(root.len()..)
                .is_some_and(|it| it.starts_with('.'))
            && (spelling == self.names.namespace || self.names.usings.contains(spelling))
    }

    fn calls_async(&self, syntax: Syntax) -> bool {
        (self.builder.field_text(syntax, "function")).ends_with("Async")
    }

    fn is_match(&self, syntax: Syntax) -> bool {
        let name = self
            .builder
            .text(syntax.child_by_field_name("function").unwrap_or(syntax));
        name == "m" || name.ends_with("Match") || name.ends_with("match")
    }

    fn element(&mut self, syntax: Syntax) -> NodeId {
        let mut object = self.owner(syntax);
        // `Request[key]` searches all that a request sends, as `Request.Params[key]` does.
        let before = self.builder.field_text(syntax, "expression");
        if before == "Request" || before.ends_with(".Request") {
            object = self.builder.field(syntax, object, "Params");
        }
        for key in children(syntax.child_by_field_name("subscript").unwrap_or(syntax)) {
            let op = match child_of_kind(key, "range_expression") {
                Some(range) => {
                    let dots = child_of_kind(range, "..").unwrap_or(range).start_byte();
                    let mut parts = [self.builder.add(range, Op::Null); 4];
                    parts[0] = object;
                    for bound in children(range) {
                        parts[1 + usize::from(bound.start_byte() > dots)] = self.lower(bound);
                    }
                    Op::Slice(parts.into())
                }
                None => Op::Index(object, self.lower(key)),
            };
            object = self.builder.add(syntax, op);
        }
        object
    }

    /// Whether it is like `level + 1`, which is assumed to be arithmetic and not concatenation.
    fn is_sum(&self, syntax: Syntax) -> bool {
        let kind = |field| syntax.child_by_field_name(field).map(|it| it.kind());
        self.builder.field_text(syntax, "operator") == "+"
            && kind("right") == Some("integer_literal")
            && matches!(
                kind("left"),
                Some("identifier" | "member_access_expression")
            )
    }

    fn cast(&mut self, syntax: Syntax, value: &str, declared: &str) -> NodeId {
        let value = self.lower_field(syntax, value);
        match self.builder.field_text(syntax, declared) {
            class @ "MarkupString" => self.builder.call_global(syntax, class, &[value]),
            class => self.typed(syntax, value, class),
        }
    }

    fn operation(&mut self, syntax: Syntax) -> NodeId {
        let is_prefix = syntax.kind() == "prefix_unary_expression";
        let mut cursor = syntax.walk();
        let mut parts = syntax.children(&mut cursor);
        let sign = if is_prefix {
            parts.next()
        } else {
            parts.last()
        };
        let operand = self.last_operand(syntax);
        match sign.map_or("", |it| self.builder.text(it)) {
            "++" | "--" => self.increment(syntax, operand),
            // An index from the end.
            "^" => self.prefix(syntax, "-", operand),
            sign @ ("!" | "-" | "+" | "~") if is_prefix => self.prefix(syntax, sign, operand),
            _ => operand,
        }
    }

    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let target = self.target(syntax.child_by_field_name("left").unwrap_or(syntax));
        if self.builder.field_text(syntax, "operator") != "=" {
            return self.compound_assignment(syntax, target);
        }
        let value = self.lower_field(syntax, "right");
        self.builder.assign(syntax, target, value)
    }

    /// Lowers the target of an assignment, and declares any variables in it.
    pub(super) fn target(&mut self, syntax: Syntax) -> NodeId {
        self.nested(syntax, |this| match syntax.kind() {
            "identifier" if this.word(syntax) == "_" => this.builder.nothing(syntax),
            // An undeclared name that is assigned must be a member.
            "identifier" if this.builder.find(this.word(syntax)).is_none() => {
                this.own_field(syntax, this.word(syntax))
            }
            "argument" => this.target(operands(syntax).pop().unwrap_or(syntax)),
            "tuple_expression" => {
                let parts = children(syntax).into_iter().map(|it| this.target(it));
                let parts: Vec<_> = parts.collect();
                this.builder.list(syntax, &parts)
            }
            "declaration_expression" => {
                (this.designation(syntax)).unwrap_or_else(|| this.builder.nothing(syntax))
            }
            _ => this.lower(syntax),
        })
    }

    /// The variable, or the list of variables, that a declaration or a pattern ends with.
    pub(super) fn designation(&mut self, syntax: Syntax) -> Option<NodeId> {
        if let Some(name) = syntax.child_by_field_name("name") {
            return Some(self.declare(name, self.builder.field_text(syntax, "type")));
        }
        let list = child_of_kind(syntax, "parenthesized_variable_designation")?;
        Some(self.designated_list(list))
    }

    fn designated_list(&mut self, list: Syntax) -> NodeId {
        self.nested(list, |this| {
            let parts = children(list).into_iter().map(|it| match it.kind() {
                "parenthesized_variable_designation" => this.designated_list(it),
                _ => this.declare(it, ""),
            });
            let parts: Vec<_> = parts.collect();
            this.builder.list(list, &parts)
        })
    }

    /// A test of a value's type, which does not make its data safe.
    pub(super) fn type_test(&mut self, at: Syntax, value: NodeId) -> NodeId {
        let nothing = self.builder.nothing(at);
        self.builder
            .operation(at, Operator::Test, &[value, nothing])
    }
}
