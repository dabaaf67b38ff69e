//! C#: patterns, and the two forms of `switch`. A pattern becomes a test that binds its variables.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use crate::ir::{Case, NodeId, Op, Operator, Switch};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl CSharp<'_> {
    pub(super) fn is_pattern(&mut self, syntax: Syntax) -> NodeId {
        let (mut steps, subject) = self.subject(syntax, syntax.child_by_field_name("expression"));
        steps.push(self.test(
            subject,
            syntax.child_by_field_name("pattern").unwrap_or(syntax),
        ));
        self.builder.block(syntax, steps)
    }

    pub(super) fn switch_expression(&mut self, syntax: Syntax) -> NodeId {
        let parts = operands(syntax);
        let (mut steps, subject) = self.subject(syntax, parts.first().copied());
        let mut arms = Vec::new();
        for &arm in parts.iter().skip(1) {
            self.builder.scopes.enter_block();
            arms.push((self.label(subject, arm), self.last_operand(arm)));
            self.builder.scopes.leave();
        }
        let nothing = self.builder.nothing(syntax);
        let unmatched = self.builder.add(syntax, Op::Throw(nothing));
        steps.push(self.builder.if_chain(syntax, arms, unmatched));
        self.builder.block(syntax, steps)
    }

    /// A chain of `if`s, inside a switch of one case that `break` can leave.
    pub(super) fn switch_statement(&mut self, syntax: Syntax) -> NodeId {
        let (mut steps, subject) = self.subject(syntax, syntax.child_by_field_name("value"));
        let nothing = self.builder.nothing(syntax);
        let (mut arms, mut tests, mut default, mut is_default) = (vec![], vec![], nothing, false);
        for section in field_contents(syntax, "body") {
            let colon = child_of_kind(section, ":").map_or(0, |it| it.start_byte());
            match child_of_kind(section, "default") {
                Some(_) => is_default = true,
                None => tests.push(self.label(subject, section)),
            }
            let mut statements = children(section);
            statements.retain(|it| it.start_byte() > colon);
            if statements.is_empty() {
                continue;
            }
            let body = statements.into_iter().map(|it| self.lower(it)).collect();
            let body = self.builder.block(section, body);
            let test = self.joined(section, Operator::Or, std::mem::take(&mut tests));
            match std::mem::take(&mut is_default) {
                true => default = body,
                false => arms.push((test, body)),
            }
        }
        let only = Case {
            labels: Vec::new(),
            body: self.builder.if_chain(syntax, arms, default),
        };
        let switch = Switch {
            subject: nothing,
            cases: vec![only],
            falls_through: true,
        };
        steps.push(self.builder.add(syntax, Op::Switch(Box::new(switch))));
        self.builder.block(syntax, steps)
    }

    /// Stores the tested value in a temporary if necessary. Returns the statements that do so, and
    /// a node that reads the value.
    fn subject(&mut self, at: Syntax, value: Option<Syntax>) -> (Vec<NodeId>, NodeId) {
        let lowered = self.lower_optional(at, value);
        if value.is_some_and(|it| it.kind() == "identifier") {
            return (Vec::new(), lowered);
        }
        let (keep, name) = self.builder.temporary(at, lowered);
        (vec![keep], self.builder.name(at, &name))
    }

    /// The pattern that starts an arm or a section, and its `when` clause.
    fn label(&mut self, subject: NodeId, arm: Syntax) -> NodeId {
        let mut tests = Vec::from_iter(first_child(arm).map(|it| self.test(subject, it)));
        tests.extend(child_of_kind(arm, "when_clause").map(|it| self.lower_first(it)));
        self.joined(arm, Operator::And, tests)
    }

    fn joined(&mut self, at: Syntax, operator: Operator, tests: Vec<NodeId>) -> NodeId {
        match tests[..] {
            [] => self.builder.nothing(at),
            [only] => only,
            _ => self.builder.operation(at, operator, &tests),
        }
    }

    fn test(&mut self, subject: NodeId, pattern: Syntax) -> NodeId {
        self.nested(pattern, |this| {
            match (pattern.kind(), &children(pattern)[..]) {
                ("discard", _) => this.builder.add(pattern, Op::Bool(true)),
                ("parenthesized_pattern" | "constant_pattern", &[inner]) => {
                    this.test(subject, inner)
                }
                ("negated_pattern", &[inner]) => {
                    let op = Op::Not(this.test(subject, inner));
                    this.builder.add(pattern, op)
                }
                ("or_pattern", _) => this.chain(subject, pattern, Operator::Or),
                ("and_pattern", _) => this.chain(subject, pattern, Operator::And),
                ("relational_pattern", &[bound]) => {
                    let sign = pattern.child(0).map_or("", |it| this.builder.text(it));
                    let operands = [subject, this.lower(bound)];
                    (this.builder).operation(pattern, crate::lower::walk::operator(sign), &operands)
                }
                // A bare name that the file does not declare is more likely a type than a constant.
                ("identifier" | "generic_name", _)
                    if (this.builder.find(this.word(pattern)))
                        .is_none_or(|it| it.0.index() == 0) =>
                {
                    this.type_test(pattern, subject)
                }
                (kind, _) if kind.ends_with("_pattern") => this.structure(subject, pattern),
                _ => {
                    let operands = [subject, this.lower(pattern)];
                    this.builder.operation(pattern, Operator::Equal, &operands)
                }
            }
        })
    }

    /// Flattens `a or b or c`, so that a long chain counts as one level of nesting.
    fn chain(&mut self, subject: NodeId, pattern: Syntax, operator: Operator) -> NodeId {
        let (mut parts, mut left) = (Vec::new(), Some(pattern));
        while let Some(inner) = left.filter(|it| it.kind_id() == pattern.kind_id()) {
            parts.extend(inner.child_by_field_name("right"));
            left = inner.child_by_field_name("left");
        }
        let parts = left.into_iter().chain(parts.into_iter().rev());
        let tests = parts.map(|it| self.test(subject, it)).collect();
        self.joined(pattern, operator, tests)
    }

    /// A pattern that tests a type or the parts of a value, and may name the value.
    fn structure(&mut self, subject: NodeId, pattern: Syntax) -> NodeId {
        let target = self.designation(pattern);
        let mut steps = Vec::from_iter(target.map(|it| self.builder.assign(pattern, it, subject)));
        let mut tests = vec![self.type_test(pattern, subject)];
        for part in children(pattern) {
            match part.kind() {
                "property_pattern_clause" | "positional_pattern_clause" => {
                    for inner in children(part) {
                        tests.extend(self.subpattern(subject, inner));
                    }
                }
                kind if kind.ends_with("_pattern") => {
                    let element = self.builder.add(part, Op::Element(subject));
                    let test = self.test(element, part);
                    // A test of one element does not make the others safe.
                    tests.push(self.type_test(part, test));
                }
                _ => {}
            }
        }
        steps.push(self.joined(pattern, Operator::And, tests));
        self.builder.block(pattern, steps)
    }

    fn subpattern(&mut self, subject: NodeId, syntax: Syntax) -> Option<NodeId> {
        match children(syntax)[..] {
            [path, pattern] => {
                let words = self.builder.text(path).split('.');
                let part = words.fold(subject, |it, word| self.builder.field(path, it, word));
                Some(self.test(part, pattern))
            }
            [pattern] => {
                let element = self.builder.add(syntax, Op::Element(subject));
                let test = self.test(element, pattern);
                Some(self.type_test(syntax, test))
            }
            _ => None,
        }
    }
}
