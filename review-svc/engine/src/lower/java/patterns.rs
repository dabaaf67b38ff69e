//! Java: `switch`, `instanceof` and their patterns.

use tree_sitter::Node as Syntax;

use super::state::Java;
use crate::ir::{Case, NodeId, Op, Operator, Switch};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl Java<'_> {
    pub(super) fn switch(&mut self, syntax: Syntax) -> NodeId {
        let mut subject = self.lower_field(syntax, "condition");
        let clauses = field_contents(syntax, "body");
        let falls_through = clauses.iter().all(|it| it.kind() != "switch_rule");
        let mut labels = clauses.iter().flat_map(|it| children(*it));
        let mut variable = String::new();
        if labels.any(|it| it.kind() == "switch_label" && child_of_kind(it, "pattern").is_some()) {
            (subject, variable) = self.builder.temporary(syntax, subject);
        }
        let mut cases = Vec::new();
        for clause in clauses {
            let body = match variable.is_empty() {
                true => self.clause(clause, &variable, &mut cases),
                false => self.scoped(|this| this.clause(clause, &variable, &mut cases)),
            };
            match cases.last_mut() {
                Some(case) => case.body = body,
                None => cases.push(Case {
                    labels: Vec::new(),
                    body,
                }),
            }
        }
        let switch = Switch {
            subject,
            cases,
            falls_through,
        };
        self.builder.add(syntax, Op::Switch(Box::new(switch)))
    }

    /// Adds a case for each of the clause's labels, and returns its body.
    fn clause(&mut self, clause: Syntax, subject: &str, cases: &mut Vec<Case>) -> NodeId {
        let (labels, statements): (Vec<_>, Vec<_>) =
            (children(clause).into_iter()).partition(|it| it.kind() == "switch_label");
        let (mut steps, mut guard) = (Vec::new(), None);
        for label in labels {
            let mut labels = Vec::new();
            for part in children(label) {
                match part.kind() {
                    "guard" => guard = Some(self.lower_first(part)),
                    "pattern" => {
                        let value = self.builder.name(part, subject);
                        steps.push(self.pattern(first_child(part).unwrap_or(part), value));
                        labels.push(self.builder.unknown(part));
                    }
                    _ if self.builder.text(part) == "default" => labels.clear(),
                    _ => labels.push(self.lower(part)),
                }
            }
            let body = self.builder.nothing(label);
            cases.push(Case { labels, body });
        }
        let body = statements.into_iter().map(|it| self.lower(it)).collect();
        let body = self.builder.block(clause, body);
        steps.push(guard.map_or(body, |guard| {
            let nothing = self.builder.nothing(clause);
            self.builder.add(clause, Op::If(guard, body, nothing))
        }));
        self.builder.block(clause, steps)
    }

    /// Declares the variables of a pattern, and gives them the parts of `value`.
    fn pattern(&mut self, pattern: Syntax, mut value: NodeId) -> NodeId {
        let mut parts = children(pattern);
        parts.retain(|it| it.kind() != "modifiers");
        let [written, last] = parts[..] else {
            return value;
        };
        let declared = self.type_name(written);
        if last.kind() != "record_pattern_body" {
            return self.bind_typed(last, declared, value);
        }
        if let Some(declared) = declared {
            value = self.builder.add(pattern, Op::Typed(value, declared));
        }
        let (held, record) = self.builder.temporary(pattern, value);
        let mut steps = vec![held];
        for (position, component) in (0..).zip(children(last)) {
            let record = self.builder.name(component, &record);
            let position = self.builder.add(component, Op::Integer(position));
            let part = self.builder.add(component, Op::Index(record, position));
            steps.push(self.nested(component, |this| this.pattern(component, part)));
        }
        self.builder.block(pattern, steps)
    }

    fn bind_typed(&mut self, name: Syntax, declared: Option<NodeId>, value: NodeId) -> NodeId {
        let bound = self.builder.bind(name, self.builder.text(name), value);
        self.builder.declare(self.builder.text(name)).declared_type = declared;
        bound
    }

    pub(super) fn instance_test(&mut self, syntax: Syntax) -> NodeId {
        let mut value = self.lower_field(syntax, "left");
        let written = syntax.child_by_field_name("right");
        if let Some(name) = syntax.child_by_field_name("name") {
            let declared = written.and_then(|it| self.type_name(it));
            value = self.bind_typed(name, declared, value);
        } else if let Some(pattern) = syntax.child_by_field_name("pattern") {
            value = self.pattern(pattern, value);
        }
        let tested = written.and_then(|it| self.type_name(it));
        let tested = tested.unwrap_or_else(|| self.builder.nothing(syntax));
        (self.builder).operation(syntax, Operator::Test, &[value, tested])
    }
}
