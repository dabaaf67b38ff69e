//! C#: new objects, arrays and tuples, with their initialisers.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use super::types;
use crate::ir::{Argument, NodeId, Op, Passing};
use crate::lower::walk::{Lowering, child_of_kind, children};

impl CSharp<'_> {
    pub(super) fn creation(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "object_creation_expression" => {
                self.object(syntax, self.builder.field_text(syntax, "type"))
            }
            "implicit_object_creation_expression" => self.object(syntax, ""),
            "anonymous_object_creation_expression" => self.anonymous_object(syntax),
            "array_creation_expression"
            | "implicit_array_creation_expression"
            | "stackalloc_expression"
            | "implicit_stackalloc_expression" => {
                match child_of_kind(syntax, "initializer_expression") {
                    Some(items) => self.lower(items),
                    None => self.builder.list(syntax, &[]),
                }
            }
            "initializer_expression" => {
                let items = operands(syntax).into_iter().map(|it| self.lower(it));
                let items: Vec<_> = items.collect();
                self.builder.list(syntax, &items)
            }
            "collection_expression" => self.collection(syntax),
            "tuple_expression" => self.tuple(syntax),
            "with_expression" => {
                let parts = operands(syntax);
                let original = self.lower_optional(syntax, parts.first().copied());
                let copy = self.builder.call_global(syntax, "<copy>", &[original]);
                self.initialised(syntax, copy, parts.get(1..).unwrap_or_default())
            }
            _ => self.other(syntax),
        }
    }

    /// Lowers a value whose expected type is known, which gives `new()` its class.
    pub(super) fn lower_with_type(&mut self, syntax: Syntax, declared: &str) -> NodeId {
        match syntax.kind() {
            "implicit_object_creation_expression" => self.nested(syntax, |this| {
                this.object(syntax, types::unwrapped(declared))
            }),
            _ => self.lower(syntax),
        }
    }

    fn object(&mut self, syntax: Syntax, class: &str) -> NodeId {
        let at = syntax.child_by_field_name("type").unwrap_or(syntax);
        let class = match class {
            "" => self.builder.global(at, "<new>"),
            "string" | "object" => self.builder.global(at, types::predefined(class)),
            _ => self.class_named(at, class),
        };
        let object = self.call(syntax, class, child_of_kind(syntax, "argument_list"));
        match child_of_kind(syntax, "initializer_expression") {
            Some(list) => self.initialised(syntax, object, &operands(list)),
            None => object,
        }
    }

    fn initialised(&mut self, at: Syntax, object: NodeId, entries: &[Syntax]) -> NodeId {
        let (keep, name) = self.builder.temporary(at, object);
        let object = self.builder.name(at, &name);
        let steps = vec![keep, self.entries(at, object, entries), object];
        self.builder.block(at, steps)
    }

    /// The statements that an initialiser stands for.
    fn entries(&mut self, at: Syntax, object: NodeId, entries: &[Syntax]) -> NodeId {
        let steps = entries.iter().map(|&entry| {
            self.nested(entry, |this| match (entry.kind(), &operands(entry)[..]) {
                ("assignment_expression" | "with_initializer", &[left, right]) => {
                    this.entry(entry, object, left, right)
                }
                (kind, parts) => {
                    let items: Vec<_> = match kind {
                        "initializer_expression" => {
                            parts.iter().map(|it| this.lower(*it)).collect()
                        }
                        _ => vec![this.lower(entry)],
                    };
                    let add = this.builder.field(entry, object, "Add");
                    this.builder.call(entry, add, &items)
                }
            })
        });
        let steps = steps.collect();
        self.builder.block(at, steps)
    }

    fn entry(&mut self, at: Syntax, object: NodeId, left: Syntax, right: Syntax) -> NodeId {
        let target = match left.kind() {
            "identifier" => self.builder.field(left, object, self.word(left)),
            _ => {
                self.conditional_receiver = Some(object);
                self.lower(left)
            }
        };
        if right.kind() == "initializer_expression" {
            return self.entries(right, target, &operands(right));
        }
        let value = self.lower(right);
        self.builder.assign(at, target, value)
    }

    /// In `new { user.Name }`, the member is called `Name`.
    fn anonymous_object(&mut self, syntax: Syntax) -> NodeId {
        let (mut entries, mut name) = (Vec::new(), None);
        for part in operands(syntax) {
            let after = self
                .builder
                .source_between(part.end_byte(), syntax.end_byte());
            if name.is_none() && after.trim_start().starts_with('=') {
                name = Some(part);
                continue;
            }
            let at = name.take().or_else(|| part.child_by_field_name("name"));
            let key = self.builder.string(part, self.word(at.unwrap_or(part)));
            entries.push((Some(key), self.lower(part)));
        }
        self.builder.add(syntax, Op::Map(entries.into()))
    }

    fn collection(&mut self, syntax: Syntax) -> NodeId {
        let items = children(syntax).into_iter().map(|element| {
            let item = children(element).pop().unwrap_or(element);
            Argument {
                passing: match item.kind() {
                    "spread_element" => Passing::Spread,
                    _ => Passing::Position,
                },
                value: self.last_operand(item),
            }
        });
        let op = Op::List(items.collect());
        self.builder.add(syntax, op)
    }

    /// A tuple is a list whose items are also fields. The names come from the method's return type,
    /// or else from the tuple itself.
    fn tuple(&mut self, syntax: Syntax) -> NodeId {
        let items = self.lower_children(syntax);
        let list = self.builder.list(syntax, &items);
        let (keep, name) = self.builder.temporary(syntax, list);
        let tuple = self.builder.name(syntax, &name);
        let returned = types::unwrapped(self.method.returns).strip_prefix('(');
        let returned = returned.into_iter().flat_map(|it| it.split([',', ')']));
        let mut returned = returned.filter_map(|it| Some(it.trim().rsplit_once(' ')?.1));
        let mut steps = vec![keep];
        for (position, item) in (0..).zip(children(syntax)) {
            let own = children(item)
                .into_iter()
                .find(|it| it.kind() == "identifier");
            let Some(name) = returned.next().or(own.map(|it| self.word(it))) else {
                continue;
            };
            let position = self.builder.add(item, Op::Integer(position));
            let value = self.builder.add(item, Op::Index(tuple, position));
            let field = self.builder.field(item, tuple, name);
            steps.push(self.builder.assign(item, field, value));
        }
        steps.push(tuple);
        self.builder.block(syntax, steps)
    }
}
