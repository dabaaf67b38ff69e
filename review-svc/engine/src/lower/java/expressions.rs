//! Java: expressions.

use tree_sitter::Node as Syntax;

use super::imports;
use super::state::Java;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children};

impl Java<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" | "this" => self.builder.name(syntax, self.builder.text(syntax)),
            "super" => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.add(syntax, Op::Super(receiver))
            }
            "field_access" => {
                let object = self.lower_field(syntax, "object");
                self.builder
                    .field(syntax, object, self.builder.field_text(syntax, "field"))
            }
            "array_access" => {
                let op = Op::Index(
                    self.lower_field(syntax, "array"),
                    self.lower_field(syntax, "index"),
                );
                self.builder.add(syntax, op)
            }
            "method_invocation" => self.invocation(syntax),
            "object_creation_expression" => self.creation(syntax),
            "explicit_constructor_invocation" => {
                let object = self.lower_field(syntax, "constructor");
                let constructor = self.builder.field(syntax, object, "()");
                self.call(syntax, constructor)
            }
            "method_reference" => self.method_reference(syntax),
            "string_literal" | "character_literal" => {
                let spelling = self.builder.text(syntax);
                let quotes = if spelling.starts_with("\"\"\"") { 3 } else { 1 };
                let inside = spelling.get(quotes..spelling.len().saturating_sub(quotes));
                self.builder
                    .string(syntax, &literal::unescape(inside.unwrap_or_default()))
            }
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "null_literal" => self.builder.add(syntax, Op::Null),
            _ if kind.ends_with("integer_literal") => self.number(syntax),
            _ if kind.ends_with("_literal") => self.builder.nothing(syntax),
            "array_initializer" => {
                let items = self.lower_children(syntax);
                self.builder.list(syntax, &items)
            }
            "array_creation_expression" => match syntax.child_by_field_name("value") {
                Some(items) => self.lower(items),
                None => {
                    let sizes = field_children(syntax, "dimensions").into_iter();
                    let mut steps: Vec<_> =
                        sizes.flat_map(children).map(|it| self.lower(it)).collect();
                    steps.push(self.builder.list(syntax, &[]));
                    self.builder.block(syntax, steps)
                }
            },
            "assignment_expression" => {
                let target = self.lower_field(syntax, "left");
                if self.builder.field_text(syntax, "operator") != "=" {
                    return self.compound_assignment(syntax, target);
                }
                let value = self.lower_field(syntax, "right");
                self.builder.assign(syntax, target, value)
            }
            "update_expression" => {
                let target = self.lower_first(syntax);
                self.increment(syntax, target)
            }
            "binary_expression" => self
                .emptiness_test(syntax)
                .unwrap_or_else(|| self.binary(syntax)),
            "unary_expression" => {
                let operand = self.lower_field(syntax, "operand");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "instanceof_expression" => self.instance_test(syntax),
            "cast_expression" => {
                let value = self.lower_field(syntax, "value");
                match syntax
                    .child_by_field_name("type")
                    .and_then(|it| self.type_name(it))
                {
                    Some(declared) => self.builder.add(syntax, Op::Typed(value, declared)),
                    None => value,
                }
            }
            "parenthesized_expression" => self.lower_first(syntax),
            "lambda_expression" => self.lambda(syntax),
            "type_identifier" | "scoped_type_identifier" | "generic_type" => self
                .type_name(syntax)
                .unwrap_or_else(|| self.builder.nothing(syntax)),
            _ => self.other(syntax),
        }
    }

    /// Lowers `text.length() == 0` and similar tests as `isEmpty`, since an empty value holds no
    /// data.
    fn emptiness_test(&mut self, syntax: Syntax) -> Option<NodeId> {
        let left = syntax.child_by_field_name("left")?;
        let sign = self.builder.field_text(syntax, "operator");
        let member = left
            .child_by_field_name("name")
            .or(left.child_by_field_name("field"))?;
        let is_count = matches!(self.builder.text(member), "length" | "size")
            && matches!(self.builder.field_text(left, "arguments"), "" | "()");
        let is_zero = self.builder.field_text(syntax, "right") == "0";
        (is_count && is_zero && matches!(sign, "==" | "!=" | ">")).then_some(())?;
        let object = self.lower(left.child_by_field_name("object")?);
        let test = self
            .builder
            .call_global(syntax, "<count>.isEmpty", &[object]);
        Some(match sign {
            "==" => test,
            _ => self.builder.add(syntax, Op::Not(test)),
        })
    }

    fn call(&mut self, syntax: Syntax, callee: NodeId) -> NodeId {
        let arguments = syntax
            .child_by_field_name("arguments")
            .map(|it| self.lower_children(it));
        let call = (self.builder).call(syntax, callee, &arguments.unwrap_or_default());
        self.handler.after_call(&mut self.builder, syntax, call)
    }

    /// Lowers `variable::method` as a lambda that calls the method on the variable.
    fn method_reference(&mut self, syntax: Syntax) -> NodeId {
        let (owner, name) = (self.builder.text(syntax).rsplit_once("::")).unwrap_or_default();
        let is_constant = owner.len() > 4 && !owner.contains(char::is_lowercase);
        let is_variable = (owner.starts_with(char::is_lowercase) || is_constant)
            && owner.chars().all(|it| it.is_alphanumeric() || it == '_')
            && name.trim() != "new"
            && !matches!(owner, "this" | "super");
        if is_variable {
            self.builder
                .begin_function(syntax, FunctionKind::Function, "");
            self.builder.function().private = true;
        }
        let object = self.lower_first(syntax);
        let method = self.builder.field(syntax, object, name.trim());
        if !is_variable {
            return method;
        }
        self.builder.parameter(syntax, "<argument>", Collects::One);
        let argument = self.builder.name(syntax, "<argument>");
        let call = self.builder.call(syntax, method, &[argument]);
        let body = self.builder.add(syntax, Op::Return(call));
        self.builder.end_function(syntax, Some(body))
    }

    /// Methods and variables have separate namespaces, so a variable never shadows a method.
    fn invocation(&mut self, syntax: Syntax) -> NodeId {
        let at = syntax.child_by_field_name("name").unwrap_or(syntax);
        let name = self.builder.text(at);
        let callee = match syntax.child_by_field_name("object") {
            Some(object) if name == "noneMatch" => {
                let object = self.lower(object);
                let any = self.builder.field(at, object, "anyMatch");
                let any = self.call(syntax, any);
                return self.builder.add(syntax, Op::Not(any));
            }
            Some(object) => {
                let object = self.lower(object);
                self.builder.field(at, object, name)
            }
            None if self.imported.contains(name) => self.builder.name(at, name),
            None => imports::unscoped_name(&mut self.builder, at, name),
        };
        self.call(syntax, callee)
    }

    fn creation(&mut self, syntax: Syntax) -> NodeId {
        let named = syntax.child_by_field_name("type");
        let class = match child_of_kind(syntax, "class_body") {
            Some(body) => self.class(syntax, "", named.as_slice(), Some(body)),
            None => (named.and_then(|it| self.type_name(it))).unwrap_or_else(|| {
                self.builder
                    .global(syntax, self.builder.field_text(syntax, "type"))
            }),
        };
        self.call(syntax, class)
    }
}
