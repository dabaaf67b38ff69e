//! Kotlin: the entry point and statements.
//!
//! Code is lowered to what it is on the JVM, so that Java's rules hold for it and the two languages
//! call each other. Rules see these forms:
//!
//! | Written | Named |
//! |---|---|
//! | `request.queryString`, `cookie.secure = true` | `request.getQueryString()`, `cookie.setSecure(true)` |
//! | `disable()` inside `csrf { ... }` | `<block>.csrf.disable` |
//! | `anyHost()` inside `install(CORS) { ... }` | `<block>.CORS.anyHost` |
//! | `require(...)` and the other functions that need no import | `kotlin.require` |
//! | The parameter of `get<Article> { ... }` | It is annotated `<typed>.get` |

mod calls;
mod classes;
mod expressions;
mod functions;
mod inline;
mod jvm_names;
mod names;
mod properties;
mod state;
mod types;

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use self::state::Kotlin;
use super::builder::Builder;
use super::java::handlers::Handler;
use super::walk::{Lowering, child_of_kind, children, first_child};
use crate::LoweredFile;
use crate::ir::{NodeId, Op, Operator};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.scopes.declare_before_use = true;
    builder.file.implicit_receiver = true;
    builder.file.module.clear();
    let mut kotlin = Kotlin {
        builder,
        receivers: Vec::new(),
        inlined: Vec::new(),
        free_functions: FxHashSet::default(),
        opened_packages: FxHashSet::default(),
        is_controller: false,
        handler: Handler::default(),
    };
    let statements = kotlin.file(root);
    kotlin.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Kotlin<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "statements" | "control_structure_body" | "anonymous_initializer" | "finally_block" => {
                self.scoped(|this| this.sequence(syntax))
            }
            "property_declaration" | "destructuring_declaration" => self.local_variable(syntax),
            "assignment" => self.assignment(syntax),
            "if_expression" => self.conditional(syntax),
            "when_expression" => self.scoped(|this| this.when(syntax)),
            "for_statement" => self.scoped(|this| this.for_loop(syntax)),
            "while_statement" | "do_while_statement" => self.tested_loop(syntax),
            "try_expression" => self.attempt(syntax),
            "catch_block" => self.scoped(|this| {
                let (name, error) = (this.name_in(syntax), this.builder.unknown(syntax));
                let caught = this.builder.bind(syntax, name, error);
                let body = this.lower_optional(syntax, child_of_kind(syntax, "statements"));
                this.builder.block(syntax, vec![caught, body])
            }),
            "jump_expression" => self.jump(syntax),
            "class_declaration" | "object_declaration" => self.named_class(syntax),
            "function_declaration" => self.named_function(syntax),
            "type_alias" => self.type_alias(syntax),
            "annotation" | "file_annotation" | "label" | "shebang_line" => {
                self.builder.nothing(syntax)
            }
            kind => self.expression(syntax, kind),
        }
    }
}

impl Kotlin<'_> {
    /// Lowers `when` as a chain of `if`s, since its conditions may be any tests.
    fn when(&mut self, syntax: Syntax) -> NodeId {
        let mut steps = Vec::new();
        let subject = child_of_kind(syntax, "when_subject").map(|subject| {
            let tested = children(subject).pop().unwrap_or(subject);
            let declared = child_of_kind(subject, "variable_declaration");
            let spelling = self.builder.text(tested);
            if declared.is_none() && self.builder.find(spelling).is_some() {
                return spelling.to_owned();
            }
            let value = self.lower(tested);
            let name = declared.map_or(format!("<{}>", value.0), |it| self.name_in(it).into());
            steps.push(self.builder.bind(subject, &name, value));
            name
        });
        let (mut arms, mut last) = (Vec::new(), self.builder.nothing(syntax));
        for entry in children(syntax) {
            if matches!(entry.kind(), "when_entry" | "ERROR") {
                match self.when_entry(entry, subject.as_deref()) {
                    (Some(test), body) => arms.push((test, body)),
                    (None, body) => last = body,
                }
            }
        }
        steps.push(self.builder.if_chain(syntax, arms, last));
        self.builder.block(syntax, steps)
    }

    /// Returns an entry's test, which is `None` for `else`, and its body.
    fn when_entry(&mut self, entry: Syntax, subject: Option<&str>) -> (Option<NodeId>, NodeId) {
        if entry.is_error() {
            return (Some(self.builder.nothing(entry)), self.lower(entry));
        }
        let (mut tests, mut guard, mut body) = (Vec::new(), None, Vec::new());
        for part in children(entry) {
            match part.kind() {
                "when_condition" => tests.push(self.when_condition(part, subject)),
                "guard_condition" => guard = Some(self.lower_first(part)),
                _ => body.push(self.lower(part)),
            }
        }
        let test = (!tests.is_empty()).then(|| {
            let any = self.builder.operation(entry, Operator::Or, &tests);
            guard.map_or(any, |guard| {
                self.builder.operation(entry, Operator::And, &[any, guard])
            })
        });
        (test, self.builder.block(entry, body))
    }

    fn when_condition(&mut self, syntax: Syntax, subject: Option<&str>) -> NodeId {
        let (Some(subject), Some(condition)) = (subject, first_child(syntax)) else {
            return self.lower_first(syntax);
        };
        let subject = self.builder.name(syntax, subject);
        if matches!(condition.kind(), "type_test" | "range_test") {
            let test = self.test_of(condition, subject, children(condition).pop());
            return self.negated_if_marked(condition, test);
        }
        let operands = [subject, self.lower(condition)];
        self.builder.operation(syntax, Operator::Equal, &operands)
    }

    fn for_loop(&mut self, syntax: Syntax) -> NodeId {
        let mut parts = children(syntax);
        parts.retain(|it| it.kind() != "annotation");
        let collection = self.lower_optional(syntax, parts.get(1).copied());
        let target = self.pattern(parts.first().copied().unwrap_or(syntax));
        let body = parts.into_iter().skip(2).map(|it| self.lower(it)).collect();
        let body = self.builder.block(syntax, body);
        self.builder.for_each(syntax, target, collection, body)
    }

    fn tested_loop(&mut self, syntax: Syntax) -> NodeId {
        let (bodies, tests): (Vec<_>, Vec<_>) =
            (children(syntax).into_iter()).partition(|it| it.kind() == "control_structure_body");
        let [mut condition, body] = [tests, bodies].map(|parts| {
            let parts = parts.into_iter().map(|it| self.lower(it)).collect();
            self.builder.block(syntax, parts)
        });
        let mut step = self.builder.nothing(syntax);
        if syntax.kind() == "do_while_statement" {
            let leave = self.builder.add(syntax, Op::Break);
            step = self.builder.add(syntax, Op::If(condition, step, leave));
            condition = self.builder.add(syntax, Op::Bool(true));
        }
        self.builder.add(syntax, Op::Loop(condition, body, step))
    }

    fn attempt(&mut self, syntax: Syntax) -> NodeId {
        let (mut body, mut handlers) = (Vec::new(), Vec::new());
        let mut always = self.builder.nothing(syntax);
        for part in children(syntax) {
            let lowered = self.lower(part);
            match part.kind() {
                "catch_block" => handlers.push(lowered),
                "finally_block" => always = lowered,
                _ => body.push(lowered),
            }
        }
        let body = self.builder.block(syntax, body);
        self.builder
            .add(syntax, Op::try_catch(body, handlers, always))
    }

    fn jump(&mut self, syntax: Syntax) -> NodeId {
        let label = child_of_kind(syntax, "label").map(|it| self.builder.text(it));
        let operand = children(syntax).pop().filter(|it| it.kind() != "label");
        let value = self.lower_optional(syntax, operand);
        let op = match syntax.child(0).map_or("", |it| it.kind()) {
            "throw" => Op::Throw(value),
            "break" | "break@" => Op::Break,
            "continue" | "continue@" => Op::Continue,
            _ => {
                let left = label.and_then(|it| self.leave_inlined(syntax, it, value));
                return left
                    .unwrap_or_else(|| self.handler.leave(&mut self.builder, syntax, value));
            }
        };
        self.builder.add(syntax, op)
    }
}
