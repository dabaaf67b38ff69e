//! C#: calls, and their `out` and `ref` arguments.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use super::types;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind, children};

/// An `out` or `ref` argument is passed as an object, with the variable's value in this field.
pub const REFERENT: &str = "<referent>";

impl CSharp<'_> {
    pub(super) fn invocation(&mut self, syntax: Syntax) -> NodeId {
        let function = syntax.child_by_field_name("function");
        let list = syntax.child_by_field_name("arguments");
        let at = function.map_or(syntax, |it| it.child_by_field_name("name").unwrap_or(it));
        let name = self.word(at);
        if let Some(node) =
            (self.mediator_call(syntax, name)).or_else(|| self.character_test(syntax, name))
        {
            return node;
        }
        let references = self.references;
        let callee = match function.map(|it| (it, it.kind())) {
            Some((_, "identifier")) if name == "nameof" => {
                let named = list.map_or("", |it| self.builder.text(it));
                let mut words = named.trim_matches(['(', ')']).rsplit('.');
                return self
                    .builder
                    .string(syntax, words.next().unwrap_or(named).trim());
            }
            Some((_, "identifier" | "generic_name")) => self.bare_callee(at, name),
            Some((member, "member_access_expression" | "member_binding_expression")) => {
                let object = match self.builder.field_text(member, "expression") {
                    "Regex" | "System.Text.RegularExpressions.Regex" if name != "Escape" => {
                        self.builder.global(member, "<regex>")
                    }
                    // `command.Parameters.AddWithValue(...)` is lowered as a call on `command`,
                    // which holds the SQL.
                    before if name == "AddWithValue" && before.ends_with(".Parameters") => {
                        self.owner(member.child_by_field_name("expression").unwrap_or(member))
                    }
                    _ => self.owner(member),
                };
                self.builder.field(at, object, name)
            }
            _ => self.lower_optional(syntax, function),
        };
        let call = self.call_after(references, syntax, callee, list);
        let call = self.framework_call(syntax, name, call);
        // `Get<T>()`, `Deserialize<T>()` and their like return a `T`.
        match child_of_kind(at, "type_argument_list")
            .map(children)
            .as_deref()
        {
            Some([only]) => match self.builder.text(*only) {
                class if types::is_parameter(class) => call,
                class if name == "Set" && list.is_some_and(|it| it.named_child_count() == 0) => {
                    let steps = vec![call, self.rows(syntax, class)];
                    self.builder.block(syntax, steps)
                }
                class => self.typed(syntax, call, class),
            },
            _ => call,
        }
    }

    /// The callee of `Name(...)`. It is a method, even if the project has a class of that name.
    fn bare_callee(&mut self, at: Syntax, name: &str) -> NodeId {
        let is_inherited = self.class.inherits
            && !self.names.has_static_using
            && !name.starts_with("__")
            && !self.names.methods.contains(name)
            && self.builder.find(name).is_none_or(|it| it.0.index() == 0);
        match is_inherited {
            true => self.own_field(at, name),
            false => self.builder.name(at, name),
        }
    }

    pub(super) fn call(&mut self, at: Syntax, callee: NodeId, list: Option<Syntax>) -> NodeId {
        self.call_after(self.references, at, callee, list)
    }

    /// `references` is the value that `self.references` had before the callee was lowered.
    fn call_after(
        &mut self,
        references: usize,
        at: Syntax,
        callee: NodeId,
        list: Option<Syntax>,
    ) -> NodeId {
        let (mut arguments, mut inputs, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        let mut listed = list.map(children).unwrap_or_default();
        // Drop the culture in `Format(CultureInfo.X, format, ...)`, since the rules count positions
        // from the format.
        if listed.len() > 2 && self.builder.text(listed[0]).starts_with("CultureInfo.") {
            listed.remove(0);
        }
        for argument in listed {
            let sign = ["out", "ref"].map(|it| child_of_kind(argument, it).is_some());
            let value = if sign.contains(&true) {
                let target = self.target(operands(argument).pop().unwrap_or(argument));
                let holder = format!("<reference {}>", target.0);
                self.builder.declare(&holder);
                let value = self.builder.name(argument, &holder);
                passed.push((argument, target, holder, sign[0]));
                value
            } else {
                *inputs.push_mut(self.lower(argument))
            };
            arguments.push(match self.builder.field_text(argument, "name") {
                "" => Argument::positional(value),
                keyword => self.builder.keyword_argument(keyword, value),
            });
        }
        let call = self.builder.add(at, Op::Call(callee, arguments.into()));
        if passed.is_empty() {
            return call;
        }
        // `output` evaluates the inputs again, so they must not contain another call with `out` or
        // `ref`.
        let mut may_repeat = references == self.references;
        self.references += passed.len();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (argument, target, holder, is_out) in passed {
            let content = match is_out {
                true if std::mem::take(&mut may_repeat) => self.output(at, callee, &inputs),
                true => self.builder.unknown(argument),
                false => target,
            };
            let key = self.builder.string(argument, REFERENT);
            let object = (self.builder).add(argument, Op::Map([(Some(key), content)].into()));
            before.push(self.builder.bind(argument, &holder, object));
            let object = self.builder.name(argument, &holder);
            let value = self.builder.field(argument, object, REFERENT);
            after.push(self.builder.assign(argument, target, value));
        }
        let (keep, result) = self.builder.temporary(at, call);
        let result = self.builder.name(at, &result);
        (self.builder).block(at, [before, vec![keep], after, vec![result]].concat())
    }

    /// The value that a library's method stores in its first `out` argument.
    fn output(&mut self, at: Syntax, callee: NodeId, inputs: &[NodeId]) -> NodeId {
        let Op::Field(object, name) = self.builder.file.node(callee).op else {
            return self.builder.unknown(at);
        };
        let name = format!("<out>{}", self.builder.file.identifier(name));
        let callee = self.builder.field(at, object, &name);
        self.builder.call(at, callee, inputs)
    }
}
