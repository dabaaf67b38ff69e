//! Ruby: rewrites common ways to validate and sanitize data into the forms that the solver
//! recognises.

use tree_sitter::Node as Syntax;

use super::state::{BLOCK, Ruby};
use crate::ir::{Argument, NodeId, Op, Operator, Passing};
use crate::lower::walk::{Lowering, children, field_children, first_child};

impl Ruby<'_> {
    /// `object.name(argument)`.
    fn method_call(&mut self, at: Syntax, object: NodeId, name: &str, argument: NodeId) -> NodeId {
        let callee = self.builder.field(at, object, name);
        self.builder.call(at, callee, &[argument])
    }

    /// `x.in?(list)` and `list.exclude?(x)`, in terms of `include?`.
    pub(super) fn membership(&mut self, at: Syntax, name: &str, operands: [Syntax; 2]) -> NodeId {
        let [object, other] = operands.map(|it| self.lower(it));
        if name == "in?" {
            return self.method_call(at, other, "include?", object);
        }
        let test = self.method_call(at, object, "include?", other);
        self.builder.add(at, Op::Not(test))
    }

    /// The call of a method of `object`, if that has a simpler form.
    pub(super) fn simplified(
        &mut self,
        call: Syntax,
        object: NodeId,
        name: &str,
        arguments: &[Argument],
    ) -> Option<NodeId> {
        let block = Passing::Keyword(self.builder.identifier(BLOCK));
        let is_variable = (call.child_by_field_name("receiver"))
            .is_some_and(|it| it.kind() == "instance_variable" || self.is_local(it));
        Some(match (name, arguments) {
            ("merge", _) if arguments.iter().all(|it| it.passing != block) => {
                self.merged(call, object, arguments)
            }
            ("all?" | "any?", &[test]) if test.passing == block => {
                self.method_call(call, object, name, test.value)
            }
            ("select" | "filter" | "find_all", &[test]) if test.passing == block => {
                self.method_call(call, object, "<select>", test.value)
            }
            ("gsub!" | "tr!" | "delete!", _) if is_variable => {
                let callee = self.builder.field(call, object, name.trim_end_matches('!'));
                let changed = self.builder.add(call, Op::Call(callee, arguments.into()));
                self.builder.assign(call, object, changed)
            }
            _ => return None,
        })
    }

    fn is_local(&self, syntax: Syntax) -> bool {
        syntax.kind() == "identifier" && self.method.locals.contains(self.builder.text(syntax))
    }

    /// `hash.merge(other, key: x)` is `{ **hash, **other, key: x }`.
    fn merged(&mut self, at: Syntax, hash: NodeId, more: &[Argument]) -> NodeId {
        let mut entries = vec![(None, hash)];
        for argument in more {
            let key = match argument.passing {
                Passing::Keyword(key) => Some(self.builder.file.identifier(key).into()),
                _ => None,
            };
            let key = key.map(|it| self.builder.add(at, Op::Text(it)));
            entries.push((key, argument.value));
        }
        self.builder.add(at, Op::Map(entries.into()))
    }

    /// Lowers `text[/regex/]`, which returns the matched text.
    pub(super) fn regex_index(&mut self, syntax: Syntax) -> Option<NodeId> {
        let [text, regex, ..] = children(syntax)[..] else {
            return None;
        };
        let is_plain = syntax
            .named_child(2)
            .is_none_or(|it| it.kind() == "integer");
        (regex.kind() == "regex" && is_plain && syntax.named_child_count() <= 3)
            .then(|| self.regex_match(syntax, text, regex))
    }

    /// `a & ALLOWED` contains only values from the list.
    pub(super) fn intersection(&mut self, syntax: Syntax, sides: [Syntax; 2]) -> NodeId {
        let common = self.binary(syntax);
        let lists = [
            "constant",
            "scope_resolution",
            "string_array",
            "symbol_array",
        ];
        match sides.iter().any(|it| lists.contains(&it.kind())) {
            true => self.builder.call_global(syntax, "<listed>", &[common]),
            false => common,
        }
    }

    /// After `params[:page] = 1` or `params[:page] = x.to_i`, the parameter holds no request data.
    pub(super) fn overwritten(&mut self, assignment: Syntax, target: NodeId) -> Option<NodeId> {
        let right = assignment.child_by_field_name("right")?;
        let is_fixed = matches!(right.kind(), "integer" | "nil" | "constant")
            || super::calls::symbol(&self.builder, right).is_some()
            || self.builder.field_text(right, "method") == "to_i";
        (is_fixed && self.builder.text(assignment).starts_with("params[")).then(|| {
            self.builder
                .call_global(assignment, "<overwritten>", &[target])
        })
    }

    /// A `case` with a regular expression, a list or `String` among its labels, as a chain of tests.
    pub(super) fn testing_case(&mut self, syntax: Syntax) -> Option<NodeId> {
        let labels = |clause| {
            field_children(clause, "pattern")
                .into_iter()
                .filter_map(first_child)
        };
        let is_test = |it: Syntax| {
            matches!(it.kind(), "regex" | "splat_argument") || self.builder.text(it) == "String"
        };
        let clauses = children(syntax);
        clauses
            .iter()
            .copied()
            .flat_map(labels)
            .any(is_test)
            .then_some(())?;
        let subject = self.lower(syntax.child_by_field_name("value")?);
        let (hold, held) = self.builder.temporary(syntax, subject);
        let (mut arms, mut last) = (Vec::new(), self.builder.add(syntax, Op::Null));
        for clause in clauses {
            match clause.kind() {
                "when" => {
                    let tests: Vec<_> = labels(clause).map(|it| self.label(it, &held)).collect();
                    let test = match tests[..] {
                        [only] => only,
                        _ => self.builder.operation(clause, Operator::Or, &tests),
                    };
                    let test = self.builder.non_constant(clause, test);
                    arms.push((test, self.lower_field(clause, "body")));
                }
                "else" => last = self.lower(clause),
                _ => {}
            }
        }
        let choice = self.builder.if_chain(syntax, arms, last);
        Some(self.builder.block(syntax, vec![hold, choice]))
    }

    fn label(&mut self, at: Syntax, subject: &str) -> NodeId {
        let subject = self.builder.name(at, subject);
        let label = match at.kind() {
            "splat_argument" => self.lower_first(at),
            _ => self.lower(at),
        };
        match at.kind() {
            "splat_argument" => self.method_call(at, label, "include?", subject),
            "regex" => self.method_call(at, subject, "match?", label),
            "constant" => self.method_call(at, subject, "is_a?", label),
            "string" | "simple_symbol" | "integer" | "nil" => {
                (self.builder).operation(at, Operator::Equal, &[subject, label])
            }
            _ => (self.builder).operation(at, Operator::Test, &[subject, label]),
        }
    }
}
