//! Python: expressions.

use tree_sitter::Node as Syntax;

use super::state::Python;
use crate::ir::{Argument, NodeId, Op, Operator, Passing};
use crate::lower::literal;
use crate::lower::walk::{Lowering, children, field_children, operator};

/// How many variables `locals()` is known to hold.
const MAXIMUM_LOCALS: usize = 64;

impl Python<'_> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "identifier" => self.builder.name(syntax, self.builder.text(syntax)),
            "attribute" => {
                let object = self.lower_field(syntax, "object");
                let name = self.builder.field_text(syntax, "attribute");
                self.builder.field(syntax, object, name)
            }
            "call" => self.call(syntax),
            "string" | "concatenated_string" => self.string(syntax),
            "integer" => self.number(syntax),
            "float" | "ellipsis" => self.builder.nothing(syntax),
            "true" | "false" => self.builder.add(syntax, Op::Bool(kind == "true")),
            "none" => self.builder.add(syntax, Op::Null),
            "subscript" => (self.annotated_alias(syntax)).unwrap_or_else(|| self.subscript(syntax)),
            "list" | "tuple" | "set" | "expression_list" => {
                let items = self.arguments(syntax);
                self.builder.add(syntax, Op::List(items))
            }
            "dictionary" => {
                let entries = children(syntax).into_iter().map(|it| self.entry(it));
                let op = Op::Map(entries.collect());
                self.builder.add(syntax, op)
            }
            "binary_operator" | "boolean_operator" => self.binary(syntax),
            "comparison_operator" => self.comparison(syntax),
            "not_operator" => self.unary(syntax, Op::Not),
            "unary_operator" => {
                let operand = self.lower_field(syntax, "argument");
                self.prefix(syntax, self.builder.field_text(syntax, "operator"), operand)
            }
            "conditional_expression" => match self.lower_children(syntax)[..] {
                [then, condition, otherwise] => {
                    self.builder.add(syntax, Op::If(condition, then, otherwise))
                }
                ref parts => self.builder.add(syntax, Op::Other(parts.into())),
            },
            "named_expression" => {
                let value = self.lower_field(syntax, "value");
                let name = self.builder.field_text(syntax, "name");
                self.builder.bind(syntax, name, value)
            }
            "parenthesized_expression" | "await" => self.sequence(syntax),
            "yield" => self.unary(syntax, Op::Yield),
            "lambda" => self.lambda(syntax),
            "list_comprehension"
            | "set_comprehension"
            | "dictionary_comprehension"
            | "generator_expression" => self.comprehension(syntax),
            _ => self.other(syntax),
        }
    }

    fn call(&mut self, syntax: Syntax) -> NodeId {
        if self.builder.field_text(syntax, "function") == "super"
            && let function = self.builder.function()
            && function.has_receiver
        {
            let slot = function.parameters[0].slot;
            let receiver = self.builder.add(syntax, Op::Local(slot));
            return self.builder.add(syntax, Op::Super(receiver));
        }
        if matches!(self.builder.text(syntax), "locals()" | "vars()") {
            return self.locals(syntax);
        }
        if let Some(rendering) = self.rendering_call(syntax) {
            return rendering;
        }
        if let Some(made) = self.parsed_schema(syntax) {
            return made;
        }
        let callee = match self.builder.field_text(syntax, "function") {
            "self.get_serializer" => {
                let view = self.builder.name(syntax, "self");
                self.builder.field(syntax, view, "serializer_class")
            }
            _ => self.lower_field(syntax, "function"),
        };
        let arguments = match syntax.child_by_field_name("arguments") {
            Some(list) if list.kind() == "argument_list" => self.arguments(list),
            other => [Argument::positional(self.lower_optional(syntax, other))].into(),
        };
        let mut arguments = self.with_request_first(syntax, arguments);
        let mut steps = Vec::from_iter(self.deferred_call(syntax, callee, &mut arguments));
        steps.push(self.builder.add(syntax, Op::Call(callee, arguments)));
        self.builder.block(syntax, steps)
    }

    /// Lowers `locals()` as a map of the function's first [`MAXIMUM_LOCALS`] variables.
    fn locals(&mut self, at: Syntax) -> NodeId {
        let variables = self.builder.function().variables.iter();
        let names: Vec<_> = variables.take(MAXIMUM_LOCALS).map(|it| it.name).collect();
        let entries = names.into_iter().map(|name| {
            let name = self.builder.file.identifier(name).to_owned();
            let key = self.builder.string(at, &name);
            (Some(key), self.builder.name(at, &name))
        });
        let op = Op::Map(entries.collect());
        self.builder.add(at, op)
    }

    fn arguments(&mut self, list: Syntax) -> Box<[Argument]> {
        let arguments = children(list).into_iter().map(|argument| {
            let (passing, value) = match argument.kind() {
                "keyword_argument" => {
                    let keyword = self.builder.field_text(argument, "name");
                    let passing = Passing::Keyword(self.builder.identifier(keyword));
                    (passing, self.lower_field(argument, "value"))
                }
                "list_splat" => (Passing::Spread, self.lower_first(argument)),
                "dictionary_splat" => (Passing::SpreadKeywords, self.lower_first(argument)),
                _ => (Passing::Position, self.lower(argument)),
            };
            Argument { passing, value }
        });
        arguments.collect()
    }

    fn entry(&mut self, entry: Syntax) -> (Option<NodeId>, NodeId) {
        match entry.child_by_field_name("key") {
            Some(key) => (Some(self.lower(key)), self.lower_field(entry, "value")),
            None => (None, self.lower_first(entry)),
        }
    }

    fn string(&mut self, syntax: Syntax) -> NodeId {
        let pieces = match syntax.kind() {
            "string" => vec![syntax],
            _ => children(syntax),
        };
        let mut parts = Vec::new();
        for piece in pieces {
            let spelling = self.builder.text(piece);
            let prefix = &spelling[..spelling.find(['"', '\'']).unwrap_or(0)];
            for part in children(piece) {
                match part.kind() {
                    "string_content" => {
                        let spelling = self.builder.text(part);
                        let text = match prefix.contains(['r', 'R']) {
                            true => spelling.into(),
                            false => literal::unescape(spelling),
                        };
                        parts.push(match prefix.contains(['b', 'B']) {
                            true => self.builder.add(part, literal::bytes(&text)),
                            false => self.builder.string(part, &text),
                        });
                    }
                    "interpolation" => parts.push(self.interpolation(part)),
                    _ => {}
                }
            }
        }
        self.builder.template(syntax, parts)
    }

    /// `{x!r}` is `repr(x)`, and `{x:d}` accepts only a number.
    fn interpolation(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower_field(syntax, "expression");
        let specifier = self.builder.field_text(syntax, "format_specifier");
        let conversion = match self.builder.field_text(syntax, "type_conversion") {
            "!r" => "repr",
            _ if specifier.ends_with(['d', 'f', 'x']) => "float",
            _ => return value,
        };
        let callee = self.builder.global(syntax, conversion);
        self.builder.call(syntax, callee, &[value])
    }

    fn subscript(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower_field(syntax, "value");
        let op = match field_children(syntax, "subscript")[..] {
            [slice] if slice.kind() == "slice" => {
                let missing = self.builder.add(slice, Op::Null);
                let mut parts = [value, missing, missing, missing];
                let mut position = 1;
                for part in slice.children(&mut slice.walk()) {
                    if part.kind() == ":" {
                        position = (position + 1).min(3);
                    } else if !part.is_extra() {
                        parts[position] = self.lower(part);
                    }
                }
                Op::Slice(Box::new(parts))
            }
            [index] => Op::Index(value, self.lower(index)),
            ref several => {
                let parts = several.iter().map(|part| self.lower(*part)).collect();
                Op::Index(value, self.builder.add(syntax, Op::Other(parts)))
            }
        };
        self.builder.add(syntax, op)
    }

    fn comparison(&mut self, syntax: Syntax) -> NodeId {
        let operands = self.lower_children(syntax);
        if operands.len() != 2 {
            return self
                .builder
                .add(syntax, Op::Binary(Operator::Test, operands.into()));
        }
        let spelling = syntax
            .child_by_field_name("operators")
            .map_or("", |it| it.kind());
        let (operator, negated) = match spelling {
            "not in" => (Operator::In, true),
            "is not" => (Operator::Equal, true),
            _ => (operator(spelling), false),
        };
        let test = self
            .builder
            .add(syntax, Op::Binary(operator, operands.into()));
        match negated {
            true => self.builder.add(syntax, Op::Not(test)),
            false => test,
        }
    }

    /// A comprehension is a collection of its body, under its clauses' bindings and filters.
    fn comprehension(&mut self, syntax: Syntax) -> NodeId {
        self.scoped(|this| {
            let (mut steps, mut filters) = (Vec::new(), Vec::new());
            for clause in children(syntax).into_iter().skip(1) {
                if clause.kind() == "for_in_clause" {
                    // The collection may be named like the variable: `x for x in x`.
                    let collection = this.lower_field(clause, "right");
                    let element = this.builder.add(clause, Op::Element(collection));
                    this.builder.scopes.enter_block();
                    let target = this.target_field(clause, "left");
                    steps.push(this.builder.assign(clause, target, element));
                } else {
                    filters.push(this.lower_first(clause));
                }
            }
            let mut element = match syntax.child_by_field_name("body") {
                Some(pair) if pair.kind() == "pair" => {
                    let entry = this.entry(pair);
                    this.builder.add(pair, Op::Map([entry].into()))
                }
                body => this.lower_optional(syntax, body),
            };
            for _ in &steps {
                this.builder.scopes.leave();
            }
            let nothing = this.builder.nothing(syntax);
            if !filters.is_empty() {
                let all = this
                    .builder
                    .add(syntax, Op::Binary(Operator::And, filters.into()));
                element = this.builder.add(syntax, Op::If(all, element, nothing));
            }
            if syntax.kind() != "dictionary_comprehension" {
                let one = this.builder.list(syntax, &[element]);
                let op = Op::Binary(Operator::Multiply, [one, nothing].into());
                element = this.builder.add(syntax, op);
            }
            steps.push(element);
            this.builder.add(syntax, Op::Block(steps.into()))
        })
    }
}
