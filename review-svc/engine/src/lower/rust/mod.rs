//! Rust: the entry point and control flow.
//!
//! Rules write a path with dots: `std.process.Command`. A reference, `Some`, `Ok`, `?` and `.await`
//! are lowered as the value inside them. A `return Err(..)` under a condition is a throw, so that
//! a function that returns at all has passed its checks. Macros are not expanded, but their
//! arguments are read as expressions, and a macro is called by its name with its `!`.

mod expressions;
mod items;
mod macro_parser;
mod macros;
mod paths;
mod patterns;
mod state;

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use self::macro_parser::MacroParser;
use self::state::Rust;
use super::builder::Builder;
use super::switches::field_contents;
use super::walk::{Lowering, child_of_kind, children, first_child};
use crate::LoweredFile;
use crate::ir::{Case, NodeId, Op, Operator};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.scopes.declare_before_use = true;
    if let Some("mod" | "lib" | "main") = builder.file.module.rsplit('/').next() {
        builder.file.module = builder.directory().to_owned();
    }
    let mut rust = Rust {
        builder,
        imports: FxHashMap::default(),
        inline_modules: 0,
        own_type: "",
        conditions: 0,
        macros: MacroParser::default(),
    };
    let statements = rust.statements(root);
    rust.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Rust<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "block" | "declaration_list" => self.scoped(|this| {
                let statements = this.statements(syntax);
                this.builder.block(syntax, statements)
            }),
            "expression_statement" | "else_clause" | "unsafe_block" | "const_block" => {
                self.sequence(syntax)
            }
            // A `return` or `?` inside it leaves only the block.
            "async_block" | "try_block" | "gen_block" => {
                let (body, nothing) = (self.sequence(syntax), self.builder.nothing(syntax));
                (self.builder).add(syntax, Op::try_catch(body, vec![nothing], nothing))
            }
            "let_declaration" => self.let_declaration(syntax),
            "let_condition" => {
                let value = self.lower_field(syntax, "value");
                let bound = self.bind_pattern(syntax, syntax.child_by_field_name("pattern"), value);
                let either = self.builder.nothing(syntax);
                self.builder.block(syntax, vec![bound, either])
            }
            "let_chain" => {
                let tests = self.lower_children(syntax);
                self.builder.operation(syntax, Operator::And, &tests)
            }
            "if_expression" => self.under_condition(|this| this.conditional(syntax)),
            "while_expression" => self.under_condition(|this| this.while_loop(syntax)),
            "loop_expression" => {
                let (body, nothing) = (
                    self.lower_field(syntax, "body"),
                    self.builder.nothing(syntax),
                );
                let repeat = self.builder.add(syntax, Op::Loop(nothing, body, nothing));
                let value = self.builder.unknown(syntax);
                self.builder.block(syntax, vec![repeat, value])
            }
            "for_expression" => self.under_condition(|this| {
                let collection = this.lower_field(syntax, "value");
                let target = this.pattern(syntax, syntax.child_by_field_name("pattern"));
                let body = this.lower_field(syntax, "body");
                this.builder.for_each(syntax, target, collection, body)
            }),
            "match_expression" => self.under_condition(|this| this.match_expression(syntax)),
            "return_expression" => {
                let returned =
                    first_child(syntax).map(|it| self.builder.field_text(it, "function"));
                let value = self.lower_first(syntax);
                match returned {
                    Some("Err") => self.fail(syntax, value),
                    _ => self.builder.add(syntax, Op::Return(value)),
                }
            }
            "break_expression" => {
                let steps = vec![self.sequence(syntax), self.builder.add(syntax, Op::Break)];
                self.builder.block(syntax, steps)
            }
            "continue_expression" => self.builder.add(syntax, Op::Continue),
            "use_declaration" | "extern_crate_declaration" => self.import(syntax),
            "mod_item" => self.module(syntax),
            "function_item" => self.named_function(syntax, &[]),
            "struct_item" | "enum_item" | "union_item" | "trait_item" => self.class(syntax),
            "impl_item" => self.implementation(syntax),
            "const_item" | "static_item" => {
                let value = self.lower_field(syntax, "value");
                let name = self.builder.field_text(syntax, "name");
                self.builder.bind(syntax, name, value)
            }
            "attribute_item"
            | "inner_attribute_item"
            | "macro_definition"
            | "type_item"
            | "associated_type"
            | "foreign_mod_item"
            | "function_signature_item"
            | "empty_statement"
            | "label"
            | "shebang" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl Rust<'_> {
    /// Rust ignores the order of items, so they are moved before the statements, with dependencies
    /// first.
    fn statements(&mut self, syntax: Syntax) -> Vec<NodeId> {
        let mut statements = items::with_attributes(children(syntax));
        statements.sort_by_key(|(it, _)| match it.kind() {
            "mod_item" if it.child_by_field_name("body").is_none() => 0,
            "use_declaration" | "extern_crate_declaration" => 1,
            "struct_item" | "enum_item" | "union_item" | "trait_item" => 2,
            "const_item" | "static_item" => 3,
            "mod_item" | "function_item" | "impl_item" => 4,
            _ => 5,
        });
        let lowered = statements
            .into_iter()
            .map(|(it, attributes)| match it.kind() {
                "function_item" => self.nested(it, |this| this.named_function(it, &attributes)),
                // An attribute such as `#[cfg]` may leave the statement out.
                _ if !attributes.is_empty() && it.kind() == "expression_statement" => {
                    let statement = self.lower(it);
                    self.builder.maybe_run(it, statement)
                }
                _ => self.lower(it),
            });
        lowered.collect()
    }

    fn under_condition(&mut self, lower: impl FnOnce(&mut Self) -> NodeId) -> NodeId {
        self.conditions += 1;
        let node = self.scoped(lower);
        self.conditions -= 1;
        node
    }

    /// Lowers a failure as a throw if it is under a condition. Otherwise it is a return, since the
    /// caller does carry on.
    fn fail(&mut self, at: Syntax, error: NodeId) -> NodeId {
        match self.conditions {
            0 => self.builder.add(at, Op::Return(error)),
            _ => self.builder.add(at, Op::Throw(error)),
        }
    }

    fn let_declaration(&mut self, syntax: Syntax) -> NodeId {
        let mut value = self.lower_field(syntax, "value");
        if let Some(declared) = self.type_name(syntax.child_by_field_name("type")) {
            value = self.builder.add(syntax, Op::Typed(value, declared));
        }
        // It may be changed through a reference.
        if child_of_kind(syntax, "mutable_specifier").is_some() {
            value = self.builder.non_constant(syntax, value);
        }
        let otherwise = syntax.child_by_field_name("alternative").map(|it| {
            let otherwise = self.under_condition(|this| this.lower(it));
            self.builder.maybe_run(it, otherwise)
        });
        let bound = self.bind_pattern(syntax, syntax.child_by_field_name("pattern"), value);
        let steps = otherwise.into_iter().chain([bound]).collect();
        self.builder.block(syntax, steps)
    }

    fn match_expression(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let (hold, held) = self.builder.temporary(syntax, subject);
        let mut cases = Vec::new();
        let arms = field_contents(syntax, "body");
        for &arm in &arms {
            let head = arm.child_by_field_name("pattern").unwrap_or(arm);
            let guard = head.child_by_field_name("condition");
            let pattern = first_child(head).filter(|it| Some(*it) != guard);
            let labels = match self.literals(pattern).filter(|_| guard.is_none()) {
                _ if Some(&arm) == arms.last() => Vec::new(),
                Some(literals) => literals,
                None => vec![self.builder.unknown(head)],
            };
            let body = self.scoped(|this| {
                let subject = this.builder.name(head, &held);
                let bound = this.bind_pattern(head, pattern, subject);
                let guard = guard.map(|it| this.lower(it));
                let mut value = this.lower_field(arm, "value");
                if let Some(guard) = guard {
                    let nothing = this.builder.nothing(arm);
                    let next_arm = this.builder.add(arm, Op::Throw(nothing));
                    value = this.builder.add(arm, Op::If(guard, value, next_arm));
                }
                this.builder.block(arm, vec![bound, value])
            });
            cases.push(Case { labels, body });
        }
        let subject = self.builder.name(syntax, &held);
        let choice = self
            .builder
            .switch_without_fallthrough(syntax, subject, cases);
        self.builder.block(syntax, vec![hold, choice])
    }
}
