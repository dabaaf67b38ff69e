//! Go: declarations of variables, and assignments.

use tree_sitter::Node as Syntax;

use super::functions::result_key;
use super::state::Go;
use super::syntax::listed;
use crate::ir::{FunctionId, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, field_children};

/// The fields of a `url.URL` that come after its host.
pub const URL_PARTS: [&str; 4] = ["Path", "RawPath", "RawQuery", "Fragment"];

impl Go<'_> {
    /// One line of a `var` or a `const`.
    pub(super) fn variables(&mut self, syntax: Syntax) -> NodeId {
        let (names, written) = (field_children(syntax, "name"), listed(syntax, "value"));
        let declared = syntax.child_by_field_name("type");
        // Any file of the package, or the linker, may overwrite a package-level variable.
        let is_shared =
            syntax.kind() == "var_spec" && self.builder.scopes.function() == FunctionId(0);
        let (mut steps, mut values) = self.values(syntax, &names, &written);
        for (position, name) in names.iter().enumerate() {
            let value = match (values.get(position), declared) {
                (Some(&value), _) if is_shared => self.builder.non_constant(*name, value),
                (Some(&value), _) => value,
                (None, _) if is_shared => self.builder.unknown(*name),
                (None, Some(declared)) => self.zero(declared),
                (None, None) => self.builder.nothing(*name),
            };
            let declared_type = declared.and_then(|it| self.type_name(it));
            let evidence = declared.or(written.get(position).copied());
            let is_sequence = evidence.is_some_and(|it| self.is_sequence(it));
            steps.push(self.assign_to(*name, value, true));
            self.note_type(self.builder.text(*name), evidence, is_sequence);
            if declared_type.is_some() {
                self.builder.declare(self.builder.text(*name)).declared_type = declared_type;
            }
        }
        steps.extend(values.split_off(names.len().min(values.len())));
        self.builder.block(syntax, steps)
    }

    pub(super) fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let (targets, written) = (listed(syntax, "left"), listed(syntax, "right"));
        if !matches!(self.builder.field_text(syntax, "operator"), "" | "=") {
            let target = self.lower_optional(syntax, targets.first().copied());
            return self.compound_assignment(syntax, target);
        }
        let declares = child_of_kind(syntax, ":=").is_some();
        let (mut steps, values) = self.values(syntax, &targets, &written);
        let are_sequences: Vec<_> = written.iter().map(|it| self.is_sequence(*it)).collect();
        for (position, value) in values.into_iter().enumerate() {
            steps.push(match targets.get(position) {
                Some(target) => self.assign_to(*target, value, declares),
                None => value,
            });
        }
        if declares {
            for ((target, value), is_sequence) in targets.iter().zip(written).zip(are_sequences) {
                self.note_type(self.builder.text(*target), Some(value), is_sequence);
            }
        }
        self.builder.block(syntax, steps)
    }

    /// Lowers the right side of an assignment. Returns the steps that compute it, and each target's
    /// value.
    fn values(
        &mut self,
        assignment: Syntax,
        targets: &[Syntax],
        written: &[Syntax],
    ) -> (Vec<NodeId>, Vec<NodeId>) {
        let mut steps = Vec::new();
        let mut hold = |this: &mut Self, expression: Syntax| {
            let value = this.lower(expression);
            let (hold, held) = this.builder.temporary(expression, value);
            steps.push(hold);
            held
        };
        let values = match *written {
            [only] if targets.len() <= 1 => vec![self.lower(only)],
            [lookup]
                if lookup.kind() == "index_expression"
                    && let Some(table) = lookup.child_by_field_name("operand")
                    && let Some(key) = lookup.child_by_field_name("index") =>
            {
                let held = [hold(self, table), hold(self, key)];
                let [table, key] = held.map(|it| self.builder.name(lookup, &it));
                vec![
                    self.builder.add(lookup, Op::Index(table, key)),
                    self.builder.call_global(lookup, "<has-key>", &[table, key]),
                ]
            }
            [call]
                if matches!(
                    call.kind(),
                    "call_expression" | "type_conversion_expression"
                ) =>
            {
                let held = hold(self, call);
                let results = (0..targets.len()).map(|position| {
                    let is_last = position + 1 == targets.len();
                    let key = result_key(
                        position,
                        is_last && self.statuses.contains(&assignment.id()),
                    );
                    let all = self.builder.name(call, &held);
                    self.builder.field(call, all, &key)
                });
                results.collect()
            }
            // A type assertion or a receive, and whether it succeeded.
            [only] => vec![self.lower(only), self.builder.nothing(only)],
            // All are read before any is assigned, as in `a, b = b, a`.
            _ => (written.iter())
                .map(|it| {
                    let held = hold(self, *it);
                    self.builder.name(*it, &held)
                })
                .collect(),
        };
        (steps, values)
    }

    pub(super) fn assign_to(
        &mut self,
        target: Syntax,
        mut value: NodeId,
        declares: bool,
    ) -> NodeId {
        let spelling = self.builder.text(target);
        if spelling == "_" {
            return value;
        } else if declares && target.kind() == "identifier" {
            return self.builder.bind(target, spelling, value);
        }
        let place = self.lower(target);
        if target.kind() == "unary_expression" {
            return self.builder.call_global(target, "<store>", &[place, value]);
        } else if URL_PARTS.contains(&self.builder.field_text(target, "field")) {
            value = self.builder.call_global(target, "<url-part>", &[value]);
        }
        self.note_dial_hook(self.builder.field_text(target, "field"), value);
        let assign = self.builder.assign(target, place, value);
        self.with_dial_hook(target, place, assign)
    }
}
