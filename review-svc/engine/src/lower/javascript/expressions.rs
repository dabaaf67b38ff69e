//! JavaScript: expressions and JSX.

use tree_sitter::Node as Syntax;

use super::{Declares, EXPORTS, Script};
use crate::ir::{Argument, DEFAULT_EXPORT, FunctionKind, NodeId, Op, Passing};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::walk::{Lowering, children, field_children, first_child};

/// Template tags that only join their parts. Any other is taken to escape or bind them.
const JOINING_TAGS: [&str; 6] = [
    "String.raw",
    "dedent",
    "outdent",
    "oneLine",
    "stripIndent",
    "stripIndents",
];

impl Script<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" | "this" | "shorthand_property_identifier" => self
                .builder
                .name(syntax, &literal::unescape(self.builder.text(syntax))),
            "super" => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.add(syntax, Op::Super(receiver))
            }
            "member_expression" => self.member_expression(syntax),
            "subscript_expression" => {
                let op = Op::Index(
                    self.lower_field(syntax, "object"),
                    self.lower_field(syntax, "index"),
                );
                self.builder.add(syntax, op)
            }
            "call_expression" => self.call(syntax, "function"),
            "new_expression" => self.call(syntax, "constructor"),
            "string" | "template_string" => self.string(syntax),
            "regex" => {
                let is_global = self.builder.field_text(syntax, "flags").contains('g');
                let pattern = self.builder.field_text(syntax, "pattern");
                self.builder.string(
                    syntax,
                    &[if is_global { "(?g)" } else { "" }, pattern].concat(),
                )
            }
            "number" => self.number(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "null" | "undefined" => self.builder.add(syntax, Op::Null),
            "array" => {
                let items = self.arguments(syntax);
                self.builder.add(syntax, Op::List(items))
            }
            "object" => {
                let op = Op::Map(
                    children(syntax)
                        .into_iter()
                        .map(|it| self.entry(it))
                        .collect(),
                );
                self.builder.add(syntax, op)
            }
            "assignment_expression" => self.assignment(syntax),
            "augmented_assignment_expression" => {
                let target = self.lower_field(syntax, "left");
                self.compound_assignment(syntax, target)
            }
            "update_expression" => {
                let target = self.lower_field(syntax, "argument");
                self.increment(syntax, target)
            }
            "binary_expression" => self
                .type_test(syntax)
                .unwrap_or_else(|| self.binary(syntax)),
            "unary_expression" => {
                let operand = self.lower_field(syntax, "argument");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "parenthesized_expression"
            | "await_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
            | "jsx_expression"
            | "computed_property_name"
            | "instantiation_expression" => self.lower_first(syntax),
            "type_assertion" => self.lower_optional(syntax, children(syntax).pop()),
            "yield_expression" => self.unary(syntax, Op::Yield),
            "arrow_function" | "function_expression" | "generator_function" => {
                self.function(syntax, FunctionKind::Function, "", &[])
            }
            "class" => self.class(syntax, self.builder.field_text(syntax, "name")),
            "jsx_element" | "jsx_self_closing_element" => self.element(syntax),
            "jsx_text" | "jsx_closing_element" | "html_character_reference" | "meta_property" => {
                self.builder.nothing(syntax)
            }
            _ => self.other(syntax),
        }
    }

    fn member_expression(&mut self, syntax: Syntax) -> NodeId {
        if self.builder.text(syntax) == "module.exports" {
            return self.builder.name(syntax, EXPORTS);
        }
        let object = self.lower_field(syntax, "object");
        let is_module = matches!(self.builder.file.node(object).op, Op::Import(_))
            || self.builder.field_text(syntax, "object") == EXPORTS;
        match self.builder.field_text(syntax, "property") {
            "default" if is_module => self.builder.field(syntax, object, DEFAULT_EXPORT),
            name => self.builder.field(syntax, object, &literal::unescape(name)),
        }
    }

    /// `typeof x === "string"`, which rules see as the call `<is-primitive>(x)`.
    fn type_test(&mut self, syntax: Syntax) -> Option<NodeId> {
        let left = syntax
            .child_by_field_name("left")
            .filter(|it| it.kind() == "unary_expression")?;
        let wanted = self
            .builder
            .field_text(syntax, "right")
            .trim_matches(['"', '\'']);
        let operator = self.builder.field_text(syntax, "operator");
        let callee = match (self.builder.field_text(left, "operator"), wanted, operator) {
            ("typeof", "string", "==" | "===" | "!=" | "!==") => "<is-primitive>",
            ("typeof", "number", "==" | "===" | "!=" | "!==") => "Number.isFinite",
            _ => return None,
        };
        let (callee, value) = (
            self.builder.global(syntax, callee),
            self.lower_field(left, "argument"),
        );
        let test = self.builder.call(syntax, callee, &[value]);
        Some(if operator.starts_with('!') {
            self.builder.add(syntax, Op::Not(test))
        } else {
            test
        })
    }

    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let (Some(left), Some(right)) = (
            syntax.child_by_field_name("left"),
            syntax.child_by_field_name("right"),
        ) else {
            return self.other(syntax);
        };
        if let Some(method) = self.prototype_method(left, right) {
            return method;
        }
        let name = self
            .builder
            .text(left.child_by_field_name("property").unwrap_or(left));
        let value = self.named_value(right, name);
        self.assign_pattern(left, value, Declares::Nothing)
    }

    fn call(&mut self, syntax: Syntax, callee_field: &str) -> NodeId {
        let spelling = self.builder.field_text(syntax, callee_field);
        let list = syntax.child_by_field_name("arguments");
        if let Some(template) = list.filter(|it| it.kind() == "template_string") {
            return self.tagged_template(syntax, spelling, template);
        }
        let callee = match spelling {
            "require" | "import" => match list.and_then(first_child) {
                Some(literal) if literal.kind() == "string" => return self.module(literal),
                _ => self.builder.global(syntax, "require"),
            },
            "super" => {
                let base = self.lower_field(syntax, callee_field);
                self.builder.field(syntax, base, "()")
            }
            _ => self.lower_field(syntax, callee_field),
        };
        let arguments = list.map(|it| self.arguments(it)).unwrap_or_default();
        self.builder.add(syntax, Op::Call(callee, arguments))
    }

    fn tagged_template(&mut self, syntax: Syntax, spelling: &str, template: Syntax) -> NodeId {
        let text = self.string(template);
        if JOINING_TAGS.contains(&spelling) {
            return text;
        }
        let (tag, escape) = (
            self.lower_field(syntax, "function"),
            self.builder.global(syntax, "<tagged>"),
        );
        let escaped = self.builder.call(syntax, escape, &[text]);
        self.builder.call(syntax, tag, &[escaped])
    }

    fn arguments(&mut self, list: Syntax) -> Box<[Argument]> {
        let arguments = children(list)
            .into_iter()
            .map(|argument| match argument.kind() {
                "spread_element" => Argument {
                    passing: Passing::Spread,
                    value: self.lower_first(argument),
                },
                _ => Argument::positional(self.lower(argument)),
            });
        arguments.collect()
    }

    fn string(&mut self, syntax: Syntax) -> NodeId {
        let (mut parts, mut start) = (Vec::new(), syntax.start_byte() + 1);
        let holes = if syntax.kind() == "string" {
            Vec::new()
        } else {
            children(syntax)
        };
        let holes = holes
            .into_iter()
            .filter(|it| it.kind() == "template_substitution");
        for hole in holes.map(Some).chain([None]) {
            let end = hole.map_or(syntax.end_byte().saturating_sub(1), |it| it.start_byte());
            if start < end {
                parts.push(self.builder.string(
                    syntax,
                    &literal::unescape(self.builder.source_between(start, end)),
                ));
            }
            if let Some(hole) = hole {
                parts.push(self.sequence(hole));
                start = hole.end_byte();
            }
        }
        self.builder.template(syntax, parts)
    }

    pub(super) fn key(&mut self, key: Syntax) -> NodeId {
        match key.kind().contains("identifier") {
            true => self.builder.string(key, self.builder.text(key)),
            false => self.lower(key),
        }
    }

    fn entry(&mut self, entry: Syntax) -> (Option<NodeId>, NodeId) {
        let Some(first) = first_child(entry) else {
            return (Some(self.key(entry)), self.lower(entry));
        };
        match (entry.kind(), entry.child_by_field_name("value")) {
            ("pair", Some(value)) => (
                Some(self.key(first)),
                self.named_value(value, self.builder.text(first)),
            ),
            ("method_definition", _) => {
                let name = entry.child_by_field_name("name").unwrap_or(first);
                let method = self.nested(entry, |this| {
                    this.function(entry, FunctionKind::Function, this.builder.text(name), &[])
                });
                (Some(self.key(name)), method)
            }
            ("spread_element", _) => (None, self.lower(first)),
            _ => (None, self.lower(entry)),
        }
    }

    /// A component is called with its attributes. The result holds no data, since JSX escapes.
    fn element(&mut self, syntax: Syntax) -> NodeId {
        let tag = syntax.child_by_field_name("open_tag").unwrap_or(syntax);
        let attributes =
            field_children(tag, "attribute")
                .into_iter()
                .map(|attribute| match children(attribute)[..] {
                    [name, value] => (Some(self.key(name)), self.lower(value)),
                    [spread] if spread.kind() == "spread_element" => {
                        (None, self.lower_first(spread))
                    }
                    _ => (None, self.builder.nothing(attribute)),
                });
        let attributes = Op::Map(attributes.collect());
        let mut steps = vec![self.builder.add(tag, attributes)];
        if self
            .builder
            .field_text(tag, "name")
            .starts_with(char::is_uppercase)
        {
            let component = self.lower_field(tag, "name");
            steps = vec![self.builder.call(tag, component, &steps)];
        }
        if tag != syntax {
            let content = children(syntax)
                .into_iter()
                .skip(1)
                .filter(|it| it.kind() != "jsx_text");
            steps.extend(content.map(|it| self.lower(it)));
        }
        let all = self.builder.add(syntax, Op::Other(steps.into()));
        let nothing = self.builder.nothing(syntax);
        self.builder.block(syntax, vec![all, nothing])
    }
}
