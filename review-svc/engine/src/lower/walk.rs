//! The [`Lowering`] trait, with the constructs that most grammars share, and helpers that read
//! syntax trees.

use tree_sitter::Node as Syntax;

use super::builder::Builder;
use crate::ir::{NodeId, Op, Operator};

/// The deepest syntax that is lowered. Chains of one operator count as one level.
const MAXIMUM_DEPTH: usize = 1000;

pub trait Lowering<'a>: Sized {
    fn builder(&mut self) -> &mut Builder<'a>;

    /// Lowers one node by its kind. Call [`Self::lower`], which bounds the depth.
    fn lower_kind(&mut self, syntax: Syntax) -> NodeId;

    fn lower(&mut self, syntax: Syntax) -> NodeId {
        self.nested(syntax, |this| this.lower_kind(syntax))
    }

    /// Runs `lower` one level deeper. Every recursion over syntax must pass through here.
    fn nested(&mut self, syntax: Syntax, lower: impl FnOnce(&mut Self) -> NodeId) -> NodeId {
        let builder = self.builder();
        if builder.depth >= MAXIMUM_DEPTH {
            let reason = || format!("the code is nested more than {MAXIMUM_DEPTH} levels deep");
            builder.file.incomplete.get_or_insert_with(reason);
            return builder.unknown(syntax);
        }
        builder.depth += 1;
        let node = lower(self);
        self.builder().depth -= 1;
        node
    }

    /// Lowers a child that may be missing, as any child may be in broken source.
    fn lower_field(&mut self, syntax: Syntax, field: &str) -> NodeId {
        self.lower_optional(syntax, syntax.child_by_field_name(field))
    }

    fn lower_optional(&mut self, parent: Syntax, child: Option<Syntax>) -> NodeId {
        match child {
            Some(child) => self.lower(child),
            None => self.builder().nothing(parent),
        }
    }

    fn lower_first(&mut self, syntax: Syntax) -> NodeId {
        self.lower_optional(syntax, first_child(syntax))
    }

    fn lower_children(&mut self, syntax: Syntax) -> Vec<NodeId> {
        let children = children(syntax).into_iter();
        children.map(|child| self.lower(child)).collect()
    }

    /// The children in order, in the current scope.
    fn sequence(&mut self, syntax: Syntax) -> NodeId {
        let nodes = self.lower_children(syntax);
        self.builder().block(syntax, nodes)
    }

    /// Runs `lower` in a block scope of its own.
    fn scoped(&mut self, lower: impl FnOnce(&mut Self) -> NodeId) -> NodeId {
        self.builder().scopes.enter_block();
        let node = lower(self);
        self.builder().scopes.leave();
        node
    }

    /// The fallback for a kind with no lowering of its own. The code inside it is still lowered.
    fn other(&mut self, syntax: Syntax) -> NodeId {
        self.builder().file.unknown_kinds.push(syntax.kind_id());
        let parts = self.lower_children(syntax);
        self.builder().add(syntax, Op::Other(parts.into()))
    }

    /// A node with one operand, such as `return x`.
    fn unary(&mut self, syntax: Syntax, op: fn(NodeId) -> Op) -> NodeId {
        let operand = self.lower_first(syntax);
        self.builder().add(syntax, op(operand))
    }

    /// A node with the fields `condition`, `consequence` and `alternative`.
    fn conditional(&mut self, syntax: Syntax) -> NodeId {
        let condition = self.lower_field(syntax, "condition");
        let then = self.lower_field(syntax, "consequence");
        let otherwise = self.lower_field(syntax, "alternative");
        let op = Op::If(condition, then, otherwise);
        self.builder().add(syntax, op)
    }

    /// A node with the fields `condition` and `body`.
    fn while_loop(&mut self, syntax: Syntax) -> NodeId {
        let condition = self.lower_field(syntax, "condition");
        let body = self.lower_field(syntax, "body");
        let step = self.builder().nothing(syntax);
        self.builder().add(syntax, Op::Loop(condition, body, step))
    }

    /// A `try` whose children are its body, its handlers and a `finally_clause`.
    fn try_clauses(&mut self, syntax: Syntax, handler_kind: &str) -> NodeId {
        let (mut body, mut handlers) = (Vec::new(), Vec::new());
        let mut always = self.builder().nothing(syntax);
        for part in children(syntax) {
            let lowered = self.lower(part);
            match part.kind() {
                kind if kind == handler_kind => handlers.push(lowered),
                "finally_clause" => always = lowered,
                _ => body.push(lowered),
            }
        }
        let body = self.builder().block(syntax, body);
        let op = Op::try_catch(body, handlers, always);
        self.builder().add(syntax, op)
    }

    /// A C-style `for` with the fields `condition` and `body`. `start` and `step` name its other
    /// two fields.
    fn counting_loop(&mut self, syntax: Syntax, start: &str, step: &str) -> NodeId {
        self.scoped(|this| {
            let mut lower_all = |field| {
                let nodes = field_children(syntax, field)
                    .into_iter()
                    .map(|it| this.lower(it))
                    .collect();
                this.builder().block(syntax, nodes)
            };
            let [start, condition, body, step] =
                [start, "condition", "body", step].map(&mut lower_all);
            let repeat = this.builder().add(syntax, Op::Loop(condition, body, step));
            this.builder().block(syntax, vec![start, repeat])
        })
    }

    /// The same fields as a `while`, with the test after the body.
    fn do_while_loop(&mut self, syntax: Syntax) -> NodeId {
        let body = self.lower_field(syntax, "body");
        let condition = self.lower_field(syntax, "condition");
        let builder = self.builder();
        let always = builder.add(syntax, Op::Bool(true));
        let (stay, leave) = (builder.nothing(syntax), builder.add(syntax, Op::Break));
        let step = builder.add(syntax, Op::If(condition, stay, leave));
        builder.add(syntax, Op::Loop(always, body, step))
    }

    /// A node with the fields `left`, `operator` and `right`. A chain of one operator becomes
    /// one node, since generated code joins thousands of strings.
    fn binary(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder().field_text(syntax, "operator");
        let mut rights = vec![syntax.child_by_field_name("right")];
        let mut left = syntax.child_by_field_name("left");
        while let Some(inner) = left
            && inner.kind_id() == syntax.kind_id()
            && self.builder().field_text(inner, "operator") == spelling
        {
            rights.push(inner.child_by_field_name("right"));
            left = inner.child_by_field_name("left");
        }
        let operands = std::iter::once(left).chain(rights.into_iter().rev());
        let operands = operands.map(|operand| self.lower_optional(syntax, operand));
        let op = Op::Binary(operator(spelling), operands.collect());
        self.builder().add(syntax, op)
    }

    /// `target += value` and its like, given the lowered target.
    fn compound_assignment(&mut self, syntax: Syntax, target: NodeId) -> NodeId {
        let value = self.lower_field(syntax, "right");
        let builder = self.builder();
        let spelling = builder.field_text(syntax, "operator");
        let operator = operator(spelling.strip_suffix('=').unwrap_or(spelling));
        let combined = builder.add(syntax, Op::Binary(operator, [target, value].into()));
        builder.assign(syntax, target, combined)
    }

    /// `target++` or `target--`, given the lowered target.
    fn increment(&mut self, syntax: Syntax, target: NodeId) -> NodeId {
        let builder = self.builder();
        let amount = builder.nothing(syntax);
        let op = Op::Binary(Operator::Subtract, [target, amount].into());
        let changed = builder.add(syntax, op);
        builder.assign(syntax, target, changed)
    }

    /// A prefix operator applied to a lowered operand.
    fn prefix(&mut self, syntax: Syntax, spelling: &str, operand: NodeId) -> NodeId {
        let builder = self.builder();
        let operator = match spelling {
            "!" | "not" => return builder.add(syntax, Op::Not(operand)),
            "-" => Operator::Subtract,
            "+" => Operator::Multiply,
            _ => Operator::Test,
        };
        let neutral = builder.add(syntax, Op::Integer(i64::from(spelling == "+")));
        builder.add(syntax, Op::Binary(operator, [neutral, operand].into()))
    }

    fn number(&mut self, syntax: Syntax) -> NodeId {
        let builder = self.builder();
        let value = super::literal::integer(builder.text(syntax));
        builder.add(syntax, value.map_or(Op::Nothing, Op::Integer))
    }
}

/// The operator with this spelling in most languages.
pub fn operator(spelling: &str) -> Operator {
    match spelling {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        "^" => Operator::Xor,
        "&" => Operator::Intersect,
        "==" | "===" | "is" => Operator::Equal,
        "!=" | "!==" | "<>" => Operator::NotEqual,
        "<" => Operator::Less,
        "<=" => Operator::LessOrEqual,
        ">" => Operator::Greater,
        ">=" => Operator::GreaterOrEqual,
        "in" => Operator::In,
        "instanceof" => Operator::Test,
        "&&" | "and" => Operator::And,
        "||" | "or" | "??" => Operator::Or,
        _ => Operator::Other,
    }
}

/// Whether a node is not a comment. Code that the parser skipped is an extra too, but must still be
/// read.
fn is_code(syntax: &Syntax) -> bool {
    !syntax.is_extra() || syntax.is_error()
}

/// The named children, without comments.
pub fn children(syntax: Syntax) -> Vec<Syntax> {
    match syntax.named_child_count() {
        0 => Vec::new(),
        1 => syntax.named_child(0).into_iter().filter(is_code).collect(),
        _ => (syntax.named_children(&mut syntax.walk()).filter(is_code)).collect(),
    }
}

pub fn first_child(syntax: Syntax) -> Option<Syntax> {
    match syntax.named_child(0) {
        Some(first) if !is_code(&first) => children(syntax).into_iter().next(),
        first => first,
    }
}

/// The named children in a field that may repeat.
pub fn field_children<'tree>(syntax: Syntax<'tree>, field: &str) -> Vec<Syntax<'tree>> {
    let mut cursor = syntax.walk();
    let all = syntax.children_by_field_name(field, &mut cursor);
    all.filter(Syntax::is_named).collect()
}

/// The first child of a kind, which may be a keyword.
pub fn child_of_kind<'tree>(syntax: Syntax<'tree>, kind: &str) -> Option<Syntax<'tree>> {
    let mut cursor = syntax.walk();
    syntax.children(&mut cursor).find(|it| it.kind() == kind)
}
