//! C#: LINQ's query expressions, and its tests of a text's characters.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use crate::ir::{NodeId, Op};
use crate::lower::walk::{Lowering, children};

/// A longer test is lowered as a function, as any other argument is.
const MAXIMUM_TEST_BYTES: usize = 400;

impl CSharp<'_> {
    /// Inlines the predicate of `text.Any(...)`, `All` or `Where`, so that the solver sees a test
    /// of each character. `None` if the predicate does not test characters.
    pub(super) fn character_test(&mut self, call: Syntax, name: &str) -> Option<NodeId> {
        matches!(name, "Any" | "All" | "Where").then_some(())?;
        let text = (call.child_by_field_name("function")?).child_by_field_name("expression")?;
        let [argument] = children(call.child_by_field_name("arguments")?)[..] else {
            return None;
        };
        let test = operands(argument).pop()?;
        let parameter = test.child_by_field_name("parameters");
        let word = parameter.map_or("<sign>", |it| self.word(it));
        let body = test.child_by_field_name("body").unwrap_or(test);
        let spelling = Some(self.builder.text(body)).filter(|it| it.len() <= MAXIMUM_TEST_BYTES)?;
        let is_simple = match parameter {
            Some(it) => it.kind() == "implicit_parameter" && body.kind() != "block",
            None => test.kind() == "member_access_expression",
        };
        let signs = [
            "char.Is",
            "Char.Is",
            &format!(".Contains({word})"),
            &format!("{word} == '"),
        ];
        let is_of_signs = signs.iter().any(|it| spelling.contains(it));
        (is_simple && (is_of_signs || spelling.ends_with(".Contains"))).then_some(())?;
        let text = self.lower(text);
        Some(self.scoped(|this| {
            let element = this.builder.add(test, Op::Element(text));
            let (bind, sign) = (
                this.builder.bind(test, word, element),
                this.builder.name(test, word),
            );
            let mut outcome = this.lower(body);
            if parameter.is_none() {
                outcome = this.builder.call(test, outcome, &[sign]);
            }
            let result = if name == "Where" {
                let [kept, dropped] = [&[sign][..], &[]].map(|it| this.builder.list(call, it));
                this.builder.add(call, Op::If(outcome, kept, dropped))
            } else {
                let outcomes = this.builder.list(test, &[outcome]);
                let quantifier = this.builder.field(call, outcomes, name);
                this.builder.call(call, quantifier, &[])
            };
            this.builder.block(call, vec![bind, result])
        }))
    }

    /// Lowers a query as one pass over its clauses, in which each range variable holds any element.
    /// The result is a list of what it selects.
    pub(super) fn query(&mut self, syntax: Syntax) -> NodeId {
        let mut steps = Vec::new();
        for clause in children(syntax) {
            let mut parts = operands(clause);
            let named = ["type", "name"].map(|it| clause.child_by_field_name(it));
            parts.retain(|it| !named.contains(&Some(*it)) && it.kind() != "join_into_clause");
            let parts: Vec<_> = parts.into_iter().map(|it| self.lower(it)).collect();
            let first = parts.first().or(steps.last()).copied();
            let first = first.unwrap_or_else(|| self.builder.nothing(clause));
            steps.extend(parts.iter().skip(1));
            let name = named[1].unwrap_or(clause);
            let value = match clause.kind() {
                "let_clause" => first,
                // After `into`, a variable ranges over what was selected last.
                "from_clause" | "join_clause" | "identifier" => {
                    steps.truncate(steps.len().saturating_sub(parts.is_empty().into()));
                    self.builder.add(clause, Op::Element(first))
                }
                _ => {
                    steps.push(self.builder.list(clause, &[first]));
                    continue;
                }
            };
            let target = self.declare(name, self.builder.field_text(clause, "type"));
            steps.push(self.builder.assign(clause, target, value));
        }
        self.builder.block(syntax, steps)
    }
}
