//! Ruby: the entry point and control flow.
//!
//! All files share one module, in which a constant has its qualified name as one word:
//! `Net::HTTP`. Every use of a method is a call, with or without parentheses, so rules write
//! `request().params`. A symbol is text, and a block is a function passed as [`BLOCK`].
//!
//! | Syntax | Call |
//! |---|---|
//! | `ERB.new(x)` | `ERB(x)` |
//! | `` `ls #{x}` `` | `<backticks>("ls #{x}")` |
//! | `list << x` | `list.<<(x)` |
//! | `/a/ =~ x`, `/a/.match?(x)` | `x.match?("a")` |
//! | `get "/" do ... end` | a method that is named `<route>` |
//! | `x.try(:name, y)`, `x.send(:name, y)` | `x.name(y)` |
//! | `x.in?(list)`, `list.exclude?(x)` | `list.include?(x)` |
//! | `text[/a/]` | `text.match?("a")` |
//! | `text.gsub!(a, b)`, and so `tr!` and `delete!` | `text = text.gsub(a, b)` |
//! | `list.select { ... }` | `list.<select>(block)` |
//! | `list & ALLOWED` | `<listed>(list & ALLOWED)` |
//! | `params[:page] = 1` | `<overwritten>(params[:page])` |
//! | `helpers.name(x)` | `name(x)` |

mod calls;
mod classes;
mod controllers;
mod definitions;
mod expressions;
mod idioms;
mod models;
mod state;

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use self::state::{Class, Method, Ruby};
use super::builder::Builder;
use super::switches::field_contents;
use super::walk::{Lowering, children, field_children, first_child};
use crate::LoweredFile;
use crate::ir::{Case, FunctionKind, NodeId, Op};

pub fn lower<'a>(mut builder: Builder<'a>, root: Syntax<'a>) -> LoweredFile {
    builder.file.module.clear();
    builder.file.implicit_receiver = true;
    let mut ruby = Ruby {
        heredocs: expressions::heredocs(root, builder.text(root)),
        builder,
        nesting: Vec::new(),
        constants: FxHashSet::default(),
        method: Method::default(),
        class: Class::default(),
    };
    let (mut statements, rest) = ruby.definitions(children(root), true);
    // A script's variables are its own, so they must not be among the module's names.
    ruby.builder
        .begin_function(root, FunctionKind::Function, "");
    let script = rest.into_iter().map(|it| ruby.lower(it)).collect();
    let script = ruby.builder.block(root, script);
    statements.push(ruby.builder.end_function(root, Some(script)));
    ruby.builder.finish(root, statements)
}

impl<'a> Lowering<'a> for Ruby<'a> {
    fn builder(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }

    fn lower_kind(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "then"
            | "else"
            | "do"
            | "ensure"
            | "block_body"
            | "parenthesized_statements"
            | "interpolation"
            | "begin_block"
            | "end_block"
            | "exceptions"
            | "in" => self.sequence(syntax),
            "begin" | "body_statement" => self.guarded(syntax),
            "rescue" => {
                let classes = self.lower_field(syntax, "exceptions");
                let caught = syntax.child_by_field_name("variable").and_then(first_child);
                let (target, error) = (self.target(syntax, caught), self.builder.unknown(syntax));
                let caught = self.builder.assign(syntax, target, error);
                let body = self.lower_field(syntax, "body");
                self.builder.block(syntax, vec![classes, caught, body])
            }
            "rescue_modifier" => {
                let [body, handler] = ["body", "handler"].map(|it| self.lower_field(syntax, it));
                let always = self.builder.nothing(syntax);
                let op = Op::try_catch(body, vec![handler], always);
                self.builder.add(syntax, op)
            }
            "if" | "elsif" | "unless" | "conditional" => self.branch(syntax, "consequence"),
            "if_modifier" | "unless_modifier" => self.branch(syntax, "body"),
            "while" | "until" | "while_modifier" | "until_modifier" => {
                let (condition, body) = (self.condition(syntax), self.lower_field(syntax, "body"));
                let condition = self.builder.non_constant(syntax, condition);
                let step = self.builder.nothing(syntax);
                self.builder.add(syntax, Op::Loop(condition, body, step))
            }
            "for" => {
                let collection = self.lower_field(syntax, "value");
                let target = self.target(syntax, syntax.child_by_field_name("pattern"));
                let body = self.lower_field(syntax, "body");
                self.builder.for_each(syntax, target, collection, body)
            }
            "case" => (self.testing_case(syntax)).unwrap_or_else(|| self.case(syntax)),
            "case_match" => self.pattern_case(syntax),
            "return" => self.leave(syntax),
            "next" | "break" => match (is_in_loop(syntax), syntax.kind()) {
                (true, "next") => self.builder.add(syntax, Op::Continue),
                (true, _) => self.builder.add(syntax, Op::Break),
                (false, _) => self.leave(syntax),
            },
            "method" | "singleton_method" => self.method(syntax),
            "class" | "module" => self.class(syntax),
            "singleton_class" => {
                let was_private = std::mem::take(&mut self.class.is_private);
                let object = syntax.child_by_field_name("value").into_iter();
                let members = object.chain(field_contents(syntax, "body"));
                let members = members.map(|it| self.lower(it)).collect();
                self.class.is_private = was_private;
                self.builder.block(syntax, members)
            }
            "alias" | "undef" | "empty_statement" | "uninterpreted" | "redo" | "retry" => {
                self.builder.nothing(syntax)
            }
            kind => self.expression(syntax, kind),
        }
    }
}

impl Ruby<'_> {
    /// Statements with any `rescue`, `else` and `ensure` after them.
    fn guarded(&mut self, syntax: Syntax) -> NodeId {
        let (mut body, mut handlers, mut always) = (Vec::new(), Vec::new(), None);
        for part in children(syntax) {
            let lowered = self.lower(part);
            match part.kind() {
                "rescue" => handlers.push(lowered),
                "ensure" => always = Some(lowered),
                _ => body.push(lowered),
            }
        }
        let body = self.builder.block(syntax, body);
        if handlers.is_empty() && always.is_none() {
            return body;
        }
        let always = always.unwrap_or_else(|| self.builder.nothing(syntax));
        let op = Op::try_catch(body, handlers, always);
        self.builder.add(syntax, op)
    }

    /// Lowers a condition. 0 and "" are true in Ruby but false to the solver, so the condition must
    /// not be folded by the solver's usual rule.
    fn condition(&mut self, syntax: Syntax) -> NodeId {
        let mut test = self.lower_field(syntax, "condition");
        let written = syntax.child_by_field_name("condition");
        // Inside `!`, `&&` and `||`, the analysis would take 0 and "" to be false.
        let is_simple = written.is_some_and(|it| {
            matches!(it.kind(), "true" | "false" | "nil" | "identifier")
                || matches!(self.builder.field_text(it, "operator"), "==" | "!=")
        });
        test = match is_simple {
            true => self.builder.add(syntax, Op::Condition(test)),
            false => self.builder.non_constant(syntax, test),
        };
        match syntax.kind().starts_with("un") {
            true => self.builder.add(syntax, Op::Not(test)),
            false => test,
        }
    }

    fn branch(&mut self, syntax: Syntax, body: &str) -> NodeId {
        let (test, then) = (self.condition(syntax), self.lower_field(syntax, body));
        let otherwise = match syntax.child_by_field_name("alternative") {
            Some(alternative) => self.lower(alternative),
            None => self.builder.add(syntax, Op::Null),
        };
        self.builder.add(syntax, Op::If(test, then, otherwise))
    }

    fn leave(&mut self, syntax: Syntax) -> NodeId {
        let values = first_child(syntax).map(|it| self.lower_children(it));
        let value = match values.unwrap_or_default()[..] {
            [] => self.builder.add(syntax, Op::Null),
            [only] => only,
            ref several => self.builder.list(syntax, several),
        };
        self.builder.add(syntax, Op::Return(value))
    }

    /// Lowers `case`. Only a literal label is a test of equality, since a class, a range or a
    /// pattern matches many values.
    fn case(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let mut cases = Vec::new();
        for clause in children(syntax) {
            let mut labels = Vec::new();
            for pattern in field_children(clause, "pattern") {
                let label = self.lower_first(pattern);
                let is_literal = first_child(pattern).is_some_and(|it| {
                    matches!(it.kind(), "string" | "simple_symbol" | "integer" | "nil")
                });
                labels.push(match is_literal {
                    true => label,
                    false => self.builder.add(pattern, Op::Other([label].into())),
                });
            }
            let body = match clause.kind() {
                "when" => self.lower_field(clause, "body"),
                "else" => self.lower(clause),
                _ => continue,
            };
            cases.push(Case { labels, body });
        }
        self.builder
            .switch_without_fallthrough(syntax, subject, cases)
    }

    /// Each name in a pattern holds some part of the subject.
    fn pattern_case(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_field(syntax, "value");
        let (hold, held) = self.builder.temporary(syntax, subject);
        let mut arms = Vec::new();
        for clause in field_children(syntax, "clauses") {
            let (mut pending, mut steps) = (field_children(clause, "pattern"), Vec::new());
            while let Some(part) = pending.pop() {
                let is_bare_key = part.kind() == "keyword_pattern" && part.named_child_count() == 1;
                if part.kind() == "identifier" || is_bare_key {
                    let whole = self.builder.name(part, &held);
                    let piece = self.builder.add(part, Op::Other([whole].into()));
                    let target = self.local(part, self.builder.text(part).trim_end_matches(':'));
                    steps.push(self.builder.assign(part, target, piece));
                }
                pending.extend(children(part));
            }
            steps.extend(["guard", "body"].map(|it| self.lower_field(clause, it)));
            arms.push((
                self.builder.nothing(clause),
                self.builder.block(clause, steps),
            ));
        }
        let last = self.lower_field(syntax, "else");
        let choice = self.builder.if_chain(syntax, arms, last);
        self.builder.block(syntax, vec![hold, choice])
    }
}

/// Whether a `next` or a `break` belongs to a loop, and not to a block.
fn is_in_loop(jump: Syntax) -> bool {
    let mut around = std::iter::successors(jump.parent(), Syntax::parent).take(16);
    let owner = around.find(|it| matches!(it.kind(), "do" | "block" | "do_block" | "method"));
    owner.is_some_and(|it| it.kind() == "do")
}
