//! Python: the entry point and statements.
//!
//! Some syntax is also presented to the rules in another form:
//!
//! | Syntax | Form |
//! |---|---|
//! | `DEBUG = x` in a module or a class | `<setting>.DEBUG = x` |
//! | `@first` above `@second(x)` | `<decorator>(first, first, second)` |
//! | `title = CharField()` in a form | `cleaned_data["title"]` is `<field>(CharField)` |
//! | `title: str` with a validator or a pattern | Reading it gives `<validated>(title)` |
//! | `Order.model_validate(x)`, `self.get_serializer(x)` | `Order(**x)`, `self.serializer_class(x)` |
//! | `Thread(target=f, args=a)`, `f.apply_async(a)` | `f(*a)` |
//! | `return x` in `get_context_data`, `self.render_to_response(x)` | `<render>(self.template_name, x)` |

mod definitions;
mod expressions;
mod forms;
mod frameworks;
mod state;
mod tasks;

use tree_sitter::Node as Syntax;

use self::state::Python;
use super::builder::Builder;
use super::walk::{Lowering, child_of_kind, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{Argument, Case, NodeId, Op, Passing, Switch};

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    let module = &mut builder.file.module;
    if module == "__init__" || module.ends_with("/__init__") {
        module.truncate(module.rfind('/').unwrap_or(0));
        builder.file.marks_package = true;
    }
    builder.file.iterates_keys = true;
    let mut python = Python {
        builder,
        request_type: None,
    };
    let statements = python.lower_children(root);
    python.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Python<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "block" | "expression_statement" | "finally_clause" => self.sequence(syntax),
            "else_clause" => self.lower_field(syntax, "body"),
            "assignment" => self.assignment(syntax),
            "augmented_assignment" => {
                let target = self.target_field(syntax, "left");
                self.compound_assignment(syntax, target)
            }
            "if_statement" => self.if_statement(syntax),
            "for_statement" => {
                let collection = self.lower_field(syntax, "right");
                let target = self.target_field(syntax, "left");
                let body = self.lower_field(syntax, "body");
                let each = self.builder.for_each(syntax, target, collection, body);
                self.with_else(syntax, each)
            }
            "while_statement" => {
                let repeat = self.while_loop(syntax);
                self.with_else(syntax, repeat)
            }
            "try_statement" => self.try_clauses(syntax, "except_clause"),
            "with_statement" | "with_clause" | "except_clause" | "delete_statement"
            | "print_statement" | "chevron" => self.sequence(syntax),
            "with_item" => self.lower_field(syntax, "value"),
            "as_pattern" => {
                let value = self.lower_first(syntax);
                let target = self.target_field(syntax, "alias");
                self.builder.assign(syntax, target, value)
            }
            "match_statement" => self.match_statement(syntax),
            "return_statement" => self.return_statement(syntax),
            "raise_statement" => self.unary(syntax, Op::Throw),
            "assert_statement" => {
                let condition = self.lower_first(syntax);
                let nothing = self.builder.nothing(syntax);
                // `python -O` drops assertions, so what follows `assert False` may still run.
                if matches!(
                    self.builder.file.node(condition).op,
                    Op::Bool(_) | Op::Integer(_)
                ) {
                    return nothing;
                }
                let message = self.lower_optional(syntax, children(syntax).get(1).copied());
                let throw = self.builder.add(syntax, Op::Throw(message));
                self.builder.add(syntax, Op::If(condition, nothing, throw))
            }
            "break_statement" => self.builder.add(syntax, Op::Break),
            "continue_statement" => self.builder.add(syntax, Op::Continue),
            "global_statement" | "nonlocal_statement" => self.outside_names(syntax),
            "exec_statement" => {
                let callee = self.builder.global(syntax, "exec");
                let arguments = self.lower_children(syntax);
                self.builder.call(syntax, callee, &arguments)
            }
            "import_statement" => self.import(syntax),
            "import_from_statement" => self.import_from(syntax),
            "function_definition" | "class_definition" => self.definition(syntax, &[]),
            "decorated_definition" => {
                let mut decorators = children(syntax);
                match decorators.pop() {
                    Some(definition) => self.definition(definition, &decorators),
                    None => self.builder.nothing(syntax),
                }
            }
            "pass_statement" | "future_import_statement" | "type_alias_statement" => {
                self.builder.nothing(syntax)
            }
            kind => self.expression(syntax, kind),
        }
    }
}

impl Python<'_> {
    fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let value = syntax.child_by_field_name("right").map(|it| self.lower(it));
        if let Some(annotation) = syntax.child_by_field_name("type")
            && let Some(left) = syntax.child_by_field_name("left")
            && left.kind() == "identifier"
        {
            let declared_type = self.annotation(annotation);
            self.builder.declare(self.builder.text(left)).declared_type = Some(declared_type);
        }
        let annotation = syntax.child_by_field_name("type");
        let mut steps = annotation.map_or(Vec::new(), |it| self.metadata(it));
        let Some(value) = value else {
            steps.push(self.builder.nothing(syntax));
            return self.builder.block(syntax, steps);
        };
        let target = self.target_field(syntax, "left");
        let assign = self.builder.assign(syntax, target, value);
        steps.push(self.with_setting(syntax, assign, value));
        self.builder.block(syntax, steps)
    }

    fn target_field(&mut self, syntax: Syntax, field: &str) -> NodeId {
        match syntax.child_by_field_name(field) {
            Some(target) => self.target(target),
            None => self.builder.nothing(syntax),
        }
    }

    /// Lowers what is assigned to, and declares the names in it.
    fn target(&mut self, syntax: Syntax) -> NodeId {
        self.nested(syntax, |this| match syntax.kind() {
            "identifier" => {
                this.builder.declare(this.builder.text(syntax));
                this.lower(syntax)
            }
            "pattern_list" | "tuple_pattern" | "list_pattern" | "tuple" | "list" => {
                let items = children(syntax).into_iter().map(|item| Argument {
                    passing: match item.kind() {
                        "list_splat_pattern" | "list_splat" => Passing::Spread,
                        _ => Passing::Position,
                    },
                    value: this.target(item),
                });
                let op = Op::List(items.collect());
                this.builder.add(syntax, op)
            }
            "as_pattern_target" | "list_splat_pattern" | "list_splat" => {
                match first_child(syntax) {
                    Some(inner) => this.target(inner),
                    None => this.builder.nothing(syntax),
                }
            }
            _ => this.lower(syntax),
        })
    }

    fn if_statement(&mut self, syntax: Syntax) -> NodeId {
        let mut branches = Vec::new();
        let mut otherwise = self.builder.nothing(syntax);
        for clause in std::iter::once(syntax).chain(field_children(syntax, "alternative")) {
            if clause.kind() == "else_clause" {
                otherwise = self.lower(clause);
            } else {
                let condition = self.lower_field(clause, "condition");
                branches.push((clause, condition, self.lower_field(clause, "consequence")));
            }
        }
        for (clause, condition, then) in branches.into_iter().rev() {
            otherwise = self.builder.add(clause, Op::If(condition, then, otherwise));
        }
        otherwise
    }

    /// A loop's `else` runs unless the loop is left by `break`, so it may or may not run.
    fn with_else(&mut self, syntax: Syntax, repeat: NodeId) -> NodeId {
        let Some(clause) = syntax.child_by_field_name("alternative") else {
            return repeat;
        };
        let (body, nothing) = (self.lower(clause), self.builder.nothing(clause));
        let maybe = self.builder.add(clause, Op::If(nothing, body, nothing));
        self.builder.block(syntax, vec![repeat, maybe])
    }

    fn match_statement(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "subject");
        let (hold, held) = self.builder.temporary(syntax, subject);
        let clauses = syntax.child_by_field_name("body").map(children);
        let cases = clauses.unwrap_or_default().into_iter();
        let switch = Switch {
            cases: cases.map(|clause| self.case(clause, &held)).collect(),
            subject: self.builder.name(syntax, &held),
            falls_through: false,
        };
        let switch = self.builder.add(syntax, Op::Switch(Box::new(switch)));
        self.builder.block(syntax, vec![hold, switch])
    }

    fn case(&mut self, clause: Syntax, subject: &str) -> Case {
        let (mut labels, mut body) = (Vec::new(), Vec::new());
        let pattern = child_of_kind(clause, "case_pattern");
        let mut pending: Vec<(Syntax, bool)> = (children(clause).into_iter())
            .filter(|part| part.kind() == "case_pattern")
            .map(|part| (part, Some(part) == pattern))
            .collect();
        while let Some((part, whole)) = pending.pop() {
            match part.kind() {
                "string" | "integer" | "true" | "false" | "none" if whole => {
                    labels.push(self.lower(part));
                }
                "identifier" => {
                    let source = self.builder.name(part, subject);
                    let piece = self.builder.add(part, Op::Other([source].into()));
                    body.push(self.builder.bind(part, self.builder.text(part), piece));
                }
                kind => {
                    let whole =
                        whole && matches!(kind, "case_pattern" | "union_pattern" | "as_pattern");
                    if !whole {
                        labels.push(self.builder.unknown(part));
                    }
                    // A class's name, a keyword and a dotted constant capture nothing.
                    let skipped = match kind {
                        "dotted_name" if part.named_child_count() > 1 => usize::MAX,
                        "class_pattern" | "keyword_pattern" => 1,
                        _ => 0,
                    };
                    let inner = children(part).into_iter().skip(skipped);
                    pending.extend(inner.map(|inner| (inner, whole)));
                }
            }
        }
        if let Some(guard) = clause.child_by_field_name("guard") {
            labels = vec![self.builder.unknown(guard)];
            body.push(self.lower_first(guard));
        }
        body.push(self.lower_field(clause, "consequence"));
        let body = self.builder.block(clause, body);
        Case { labels, body }
    }

    fn outside_names(&mut self, syntax: Syntax) -> NodeId {
        for name in children(syntax) {
            let name = self.builder.text(name);
            if syntax.kind() == "global_statement" {
                self.builder.declare_top_level(name);
            }
            let identifier = self.builder.identifier(name);
            self.builder.scopes.declare_outside(identifier);
        }
        self.builder.nothing(syntax)
    }
}
