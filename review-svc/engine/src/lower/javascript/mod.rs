//! JavaScript and TypeScript, with JSX: the entry point and statements.

mod definitions;
mod expressions;
mod modules;

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use super::builder::Builder;
use super::walk::{Lowering, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{Argument, Case, FunctionId, NodeId, Op, Passing, Switch};

/// The variable that holds what a module exports, in either module system.
const EXPORTS: &str = "exports";

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.file.module = modules::key_of(&builder.file.module).to_owned();
    builder.file.exports = Some(builder.declare_top_level(EXPORTS));
    let empty = builder.add(root, Op::Map(Box::default()));
    let mut statements = vec![builder.bind(root, EXPORTS, empty)];
    let mut script = Script {
        prototypes: definitions::prototype_owners(builder.text(root)),
        builder,
        defaults: Vec::new(),
    };
    statements.extend(script.statements(children(root)));
    script.builder.finish(root, statements)
}

struct Script<'a> {
    builder: Builder<'a>,
    /// The functions that are used as classes, with the class once it is lowered.
    prototypes: FxHashMap<&'a str, Option<FunctionId>>,
    /// The default values in the pattern that is being lowered.
    defaults: Vec<NodeId>,
}

/// What a pattern does with the names in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Declares {
    Nothing,
    InBlock,
    InFunction,
}

impl<'a> Lowering<'a> for Script<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "expression_statement" | "else_clause" | "sequence_expression" | "switch_body" => {
                self.sequence(syntax)
            }
            "statement_block" => self.scoped(|this| {
                let statements = this.statements(children(syntax));
                this.builder.block(syntax, statements)
            }),
            "lexical_declaration" => self.declaration(syntax, Declares::InBlock),
            "variable_declaration" => self.declaration(syntax, Declares::InFunction),
            "if_statement" | "ternary_expression" => self.conditional(syntax),
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "for_statement" => self.counting_loop(syntax, "initializer", "increment"),
            "for_in_statement" => self.scoped(|this| this.for_in(syntax)),
            "switch_statement" => self.scoped(|this| this.switch(syntax)),
            "try_statement" => self.try_statement(syntax),
            "return_statement" => self.unary(syntax, Op::Return),
            "throw_statement" => self.unary(syntax, Op::Throw),
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "labeled_statement" | "finally_clause" | "class_static_block" | "internal_module"
            | "module" => self.lower_field(syntax, "body"),
            "import_statement" => self.import(syntax),
            "export_statement" => self.export(syntax),
            "function_declaration"
            | "generator_function_declaration"
            | "class_declaration"
            | "abstract_class_declaration" => self.named_definition(syntax),
            "empty_statement"
            | "hash_bang_line"
            | "interface_declaration"
            | "type_alias_declaration"
            | "ambient_declaration"
            | "function_signature"
            | "enum_declaration"
            | "type_arguments" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl Script<'_> {
    /// Imports and function declarations take effect before the rest of their block.
    fn statements(&mut self, mut statements: Vec<Syntax>) -> Vec<NodeId> {
        statements.sort_by_cached_key(|statement| {
            let declared = match statement.kind() {
                "export_statement" => statement.child_by_field_name("declaration"),
                _ => None,
            };
            let kind = declared.unwrap_or(*statement).kind();
            kind != "import_statement" && !kind.ends_with("function_declaration")
        });
        statements.into_iter().map(|it| self.lower(it)).collect()
    }

    fn declaration(&mut self, syntax: Syntax, declares: Declares) -> NodeId {
        let mut assignments = Vec::new();
        for declarator in children(syntax) {
            let Some(name) = declarator.child_by_field_name("name") else {
                assignments.push(self.lower(declarator));
                continue;
            };
            let value = match declarator.child_by_field_name("value") {
                Some(value) => self.named_value(value, self.builder.text(name)),
                None if declares == Declares::InBlock => self.builder.add(name, Op::Null),
                None => {
                    self.pattern(name, declares);
                    continue;
                }
            };
            assignments.push(self.assign_pattern(name, value, declares));
            if name.kind() == "identifier" && declares == Declares::InBlock {
                self.declare_type(declarator, self.builder.text(name));
            }
        }
        self.builder.block(syntax, assignments)
    }

    fn assign_pattern(&mut self, pattern: Syntax, value: NodeId, declares: Declares) -> NodeId {
        let outer = std::mem::take(&mut self.defaults);
        let target = self.pattern(pattern, declares);
        let mut steps = std::mem::replace(&mut self.defaults, outer);
        steps.push(self.builder.assign(pattern, target, value));
        self.builder.block(pattern, steps)
    }

    fn pattern(&mut self, syntax: Syntax, declares: Declares) -> NodeId {
        self.nested(syntax, |this| match syntax.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => {
                let name = this.builder.text(syntax);
                let (identifier, builder) = (this.builder.identifier(name), &mut this.builder);
                match declares {
                    Declares::Nothing => {}
                    Declares::InBlock => {
                        drop(builder.scopes.declare(identifier, &mut builder.file))
                    }
                    Declares::InFunction => builder
                        .scopes
                        .declare_in_function(identifier, &mut builder.file),
                }
                builder.name(syntax, name)
            }
            "object_pattern" => {
                let entries = children(syntax).into_iter().map(|entry| {
                    let key = match entry.kind() {
                        "rest_pattern" => None,
                        "pair_pattern" => entry.child_by_field_name("key"),
                        _ => entry.child_by_field_name("left").or(Some(entry)),
                    };
                    let target = entry.child_by_field_name("value").unwrap_or(entry);
                    (key.map(|key| this.key(key)), this.pattern(target, declares))
                });
                let op = Op::Map(entries.collect());
                this.builder.add(syntax, op)
            }
            "array_pattern" => {
                // A hole moves the later elements to places that are not counted here.
                let text = this.builder.text(syntax);
                let has_holes = text
                    .split(['[', ','])
                    .skip(1)
                    .any(|it| it.trim().is_empty());
                let items = children(syntax).into_iter().map(|item| Argument {
                    passing: if has_holes || item.kind() == "rest_pattern" {
                        Passing::Spread
                    } else {
                        Passing::Position
                    },
                    value: this.pattern(item, declares),
                });
                let op = Op::List(items.collect());
                this.builder.add(syntax, op)
            }
            "assignment_pattern" | "object_assignment_pattern" | "rest_pattern" => {
                if let Some(default) = syntax.child_by_field_name("right") {
                    let default = this.lower(default);
                    this.defaults.push(default);
                }
                match first_child(syntax) {
                    Some(inner) => this.pattern(inner, declares),
                    None => this.builder.nothing(syntax),
                }
            }
            _ => this.lower(syntax),
        })
    }

    fn for_in(&mut self, syntax: Syntax) -> NodeId {
        let collection = self.lower_field(syntax, "right");
        let declares = match self.builder.field_text(syntax, "kind") {
            "" => Declares::Nothing,
            "var" => Declares::InFunction,
            _ => Declares::InBlock,
        };
        let element = self.builder.add(syntax, Op::Element(collection));
        let mut body = Vec::new();
        body.extend(
            syntax
                .child_by_field_name("left")
                .map(|it| self.assign_pattern(it, element, declares)),
        );
        body.push(self.lower_field(syntax, "body"));
        let (body, nothing) = (
            self.builder.block(syntax, body),
            self.builder.nothing(syntax),
        );
        self.builder.add(syntax, Op::Loop(nothing, body, nothing))
    }

    fn switch(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let clauses = syntax.child_by_field_name("body").map(children);
        let cases = clauses.unwrap_or_default().into_iter().map(|clause| {
            let label = clause.child_by_field_name("value").map(|it| self.lower(it));
            let body = self.statements(field_children(clause, "body"));
            Case {
                labels: label.into_iter().collect(),
                body: self.builder.block(clause, body),
            }
        });
        let switch = Switch {
            subject,
            cases: cases.collect(),
            falls_through: true,
        };
        self.builder.add(syntax, Op::Switch(Box::new(switch)))
    }

    fn try_statement(&mut self, syntax: Syntax) -> NodeId {
        let body = self.lower_field(syntax, "body");
        let handler = syntax.child_by_field_name("handler").map(|clause| {
            self.scoped(|this| {
                let error = this.builder.unknown(clause);
                let parameter = clause.child_by_field_name("parameter");
                let mut steps = Vec::from_iter(
                    parameter.map(|it| this.assign_pattern(it, error, Declares::InBlock)),
                );
                steps.push(this.lower_field(clause, "body"));
                this.builder.block(clause, steps)
            })
        });
        let always = self.lower_field(syntax, "finalizer");
        self.builder
            .add(syntax, Op::Try(body, handler.into_iter().collect(), always))
    }
}
