//! JavaScript and TypeScript: the entry point and statements.
//!
//! Syntax that rules speak of is presented to them as a call:
//!
//! | Syntax | Call |
//! |---|---|
//! | `<a href={x}>` | `<jsx>.a({ href: x })` |
//! | `typeof x === "string"` | `<typeof>.string(x)` |
//! | `table[x][y] = z` | `<nested-write>(x)` |
//! | `if (table[x])` | `<has-key>(table, x)` |
//! | `address.pathname = x`, or `search` or `hash` | `address.pathname = <after-host>(x)` |
//! | `z.string().uuid()`, given `x` | `<schema>.uuid(<schema>.string(x))` |
//!
//! Some parameters are given a type or an annotation:
//!
//! | Parameter | Name |
//! |---|---|
//! | `(req, res)` | `<request>` and `<after-request>.res` |
//! | `function load({ params })` in `page.ts` | `*.<parameter>.page.load` |
//! | The second of a function in `Query: { ... }` | `<resolver-arguments>` |

mod bindings;
mod calls;
mod chains;
mod classes;
mod expressions;
mod functions;
mod handlers;
mod jsx;
mod manifests;
mod modules;
mod objects;
mod schemas;
mod state;
mod syntax;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node as Syntax;

use self::bindings::DeclarationScope;
pub use self::manifests::{add_aliases, is_manifest};
use self::state::{Exports, JavaScript, Prototypes};
use super::builder::Builder;
use super::walk::{Lowering, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{Case, NodeId, Op, Switch};

pub fn lower<'a>(builder: Builder<'a>, root: Syntax<'a>) -> LoweredFile {
    let mut script = JavaScript {
        builder,
        exports: Exports::default(),
        prototypes: Prototypes::new(root),
        named_functions: Vec::new(),
        used_as_values: FxHashSet::default(),
        assigned: Vec::new(),
        enumerations: FxHashSet::default(),
        libraries: FxHashMap::default(),
        object_variable: None,
        view: None,
        tuples: FxHashMap::default(),
        field_checks: FxHashMap::default(),
    };
    let mut statements = vec![script.begin_module(root)];
    statements.extend(script.statements(root));
    statements.extend(script.end_module(root));
    script.declare_implicit_globals();
    script.mark_private_functions();
    script.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for JavaScript<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "expression_statement" | "else_clause" => self.sequence(syntax),
            "statement_block" => self.scoped(|this| {
                let statements = this.statements(syntax);
                this.builder.block(syntax, statements)
            }),
            "lexical_declaration" | "using_declaration" => {
                self.declaration(syntax, DeclarationScope::InBlock)
            }
            "variable_declaration" => self.declaration(syntax, DeclarationScope::InFunction),
            "function_declaration" | "generator_function_declaration" => {
                let name = self.builder.field_text(syntax, "name");
                let value = self.named_function(syntax, name);
                self.builder.bind(syntax, name, value)
            }
            "class_declaration" | "abstract_class_declaration" => {
                let name = self.builder.field_text(syntax, "name");
                let value = self.class(syntax, name);
                self.builder.bind(syntax, name, value)
            }
            "if_statement" | "ternary_expression" => self.branch(syntax),
            "for_statement" => self.counting_loop(syntax, "initializer", "increment"),
            "for_in_statement" => self.for_each(syntax),
            "while_statement" => self.while_loop(syntax),
            "do_statement" => self.do_while_loop(syntax),
            "switch_statement" => self.scoped(|this| this.switch(syntax)),
            "try_statement" => self.try_statement(syntax),
            "return_statement" => self.return_statement(syntax),
            "throw_statement" => self.unary(syntax, Op::Throw),
            "break_statement" => self.jump(syntax, Op::Break),
            "continue_statement" => self.jump(syntax, Op::Continue),
            "with_statement" => self.sequence(syntax),
            "labeled_statement" | "finally_clause" | "class_static_block" => {
                self.lower_field(syntax, "body")
            }
            "import_statement" => self.import(syntax),
            "export_statement" => self.export(syntax),
            "internal_module" | "module" => self.namespace(syntax),
            "enum_declaration" => self.enumeration(syntax),
            "interface_declaration" | "type_alias_declaration" => self.type_declaration(syntax),
            "import_alias" => match children(syntax)[..] {
                [name, target] => {
                    let value = self.lower(target);
                    self.builder.bind(syntax, self.builder.text(name), value)
                }
                _ => self.builder.nothing(syntax),
            },
            "empty_statement"
            | "debugger_statement"
            | "hash_bang_line"
            | "function_signature"
            | "ambient_declaration" => self.builder.nothing(syntax),
            kind => self.expression(syntax, kind),
        }
    }
}

impl JavaScript<'_> {
    /// The statements of a block, with imports and function declarations moved to its start.
    fn statements(&mut self, block: Syntax) -> Vec<NodeId> {
        let statements = children(block);
        self.find_prototype_methods(&statements);
        let (mut hoisted, mut rest) = (Vec::new(), Vec::new());
        for statement in statements {
            let declared = match statement.kind() {
                "export_statement" => statement.child_by_field_name("declaration"),
                _ => Some(statement),
            };
            match declared.map_or("", |it| it.kind()) {
                "import_statement" | "function_declaration" | "generator_function_declaration" => {
                    hoisted.push(self.lower(statement));
                }
                _ if self.prototypes.is_taken(statement) => {}
                _ => rest.push(self.lower(statement)),
            }
        }
        hoisted.append(&mut rest);
        hoisted
    }

    fn branch(&mut self, syntax: Syntax) -> NodeId {
        let condition = match syntax.child_by_field_name("condition") {
            Some(condition) => self.condition(condition),
            None => self.builder.nothing(syntax),
        };
        let then = self.lower_field(syntax, "consequence");
        let otherwise = match syntax.child_by_field_name("alternative") {
            Some(clause) if clause.kind() == "else_clause" => self.lower_first(clause),
            other => self.lower_optional(syntax, other),
        };
        self.builder.add(syntax, Op::If(condition, then, otherwise))
    }

    fn for_each(&mut self, syntax: Syntax) -> NodeId {
        let mut collection = self.lower_field(syntax, "right");
        if self.builder.field_text(syntax, "operator") == "in" {
            collection = self
                .builder
                .call_global(syntax, "Object.keys", &[collection]);
        }
        let declaring = match self.builder.field_text(syntax, "kind") {
            "" => DeclarationScope::Nothing,
            "var" => DeclarationScope::InFunction,
            _ => DeclarationScope::InBlock,
        };
        self.scoped(|this| {
            let target = syntax.child_by_field_name("left").unwrap_or(syntax);
            let element = this.builder.add(target, Op::Element(collection));
            let next = match target == syntax {
                true => element,
                false => this.assign_to(target, element, declaring),
            };
            let body = this.lower_field(syntax, "body");
            let body = this.builder.block(syntax, vec![next, body]);
            let nothing = this.builder.nothing(syntax);
            this.builder.add(syntax, Op::Loop(nothing, body, nothing))
        })
    }

    fn switch(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let clauses = syntax.child_by_field_name("body").map(children);
        let cases = clauses.unwrap_or_default().into_iter().map(|clause| {
            let label = clause.child_by_field_name("value");
            let labels = label.map(|it| self.lower(it)).into_iter().collect();
            let body = field_children(clause, "body").into_iter();
            let body = body.map(|it| self.lower(it)).collect();
            let body = self.builder.block(clause, body);
            Case { labels, body }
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
                let mut steps = Vec::new();
                if let Some(parameter) = clause.child_by_field_name("parameter") {
                    let error = this.builder.unknown(parameter);
                    steps.push(this.assign_to(parameter, error, DeclarationScope::InBlock));
                }
                steps.push(this.lower_field(clause, "body"));
                this.builder.block(clause, steps)
            })
        });
        let always = self.lower_field(syntax, "finalizer");
        let op = Op::try_catch(body, handler.into_iter().collect(), always);
        self.builder.add(syntax, op)
    }

    /// Labels are not tracked, so a labelled jump is lowered as one that may or may not be taken.
    fn jump(&mut self, syntax: Syntax, op: Op) -> NodeId {
        let jump = self.builder.add(syntax, op);
        match first_child(syntax) {
            Some(_) => self.builder.maybe_run(syntax, jump),
            None => jump,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use crate::{Language, RuleSet};

    /// Pieces of the syntax that is lowered by more than its kind.
    const PIECES: &str = "z .object( .array( .regex( .input( .query( .isInt() body('a') require( \
        __dirname + 'a' { } ( ) [ ] , : => (req,res) ({a}) a() this.a() Query const = ... \
        class @Render('a') @Param(ParseIntPipe) return module.exports";

    #[test]
    fn any_mixture_of_pieces_is_lowered_in_full() {
        let start = "import z from 'zod'; import { body } from 'express-validator';";
        let pieces = prop::sample::select(PIECES.split_whitespace().collect::<Vec<_>>());
        let (rules, mut config) = (RuleSet::builtin(), Config::default());
        config.rng_seed = RngSeed::Fixed(5);
        let lowers = |pieces: Vec<&str>| {
            let text = [start, &pieces.join(" ")].concat();
            let deadline = Instant::now() + Duration::from_secs(600);
            let tree = crate::parse(Language::TypeScript, "a.ts", &text, deadline).unwrap();
            let file = crate::lower(Language::TypeScript, "a.ts", &text, &tree, &rules);
            prop_assert_eq!(file.incomplete, None);
            Ok(())
        };
        let texts = prop::collection::vec(pieces, 0..30);
        TestRunner::new(config).run(&texts, lowers).unwrap();
    }
}
