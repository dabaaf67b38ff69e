//! PHP: calls.

use tree_sitter::Node as Syntax;

use super::Php;
use crate::ir::{Argument, NodeId, Op, Passing};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl Php<'_> {
    pub(super) fn function_call(&mut self, syntax: Syntax) -> NodeId {
        let Some(function) = syntax.child_by_field_name("function") else {
            return self.other(syntax);
        };
        if !is_name(function) {
            let callee = self.dynamic(function);
            return self.call(syntax, callee);
        }
        let name = self.function_name(self.builder.text(function));
        let arguments = self.arguments(syntax);
        let values: Vec<_> = arguments.iter().map(|it| it.value).collect();
        let first = values.first().map(|it| &self.builder.file.node(*it).op);
        match (name.as_str(), &values[..], first.cloned()) {
            ("define", &[_, value, ..], Some(Op::Text(constant))) => {
                self.builder.declare_top_level(&constant);
                let target = self.builder.name(syntax, &constant);
                let value = self.builder.uncertain(syntax, value);
                return self.builder.assign(syntax, target, value);
            }
            ("isset", &[_], Some(Op::Index(table, key)))
            | ("array_key_exists" | "key_exists" | "in_array", &[key, table, ..], _) => {
                return (self.builder).call_global(syntax, "<has-key>", &[table, key]);
            }
            ("filter_var", &[value, filter, ..], _) if self.admits_no_syntax(filter) => {
                return self.builder.call_global(syntax, "<validated>", &[value]);
            }
            ("printf", ..) => {
                let text = self.builder.call_global(syntax, "sprintf", &values);
                return self.builder.call_global(syntax, "echo", &[text]);
            }
            _ => {}
        }
        let callee = self.builder.name(function, &name);
        self.builder.add(syntax, Op::Call(callee, arguments))
    }

    fn admits_no_syntax(&self, filter: NodeId) -> bool {
        let Op::Free(name) = self.builder.file.node(filter).op else {
            return false;
        };
        let kind = (self.builder.file.identifier(name)).strip_prefix("FILTER_VALIDATE_");
        matches!(
            kind,
            Some("INT" | "FLOAT" | "BOOL" | "BOOLEAN" | "IP" | "MAC")
        )
    }

    pub(super) fn method_call(&mut self, syntax: Syntax, object: NodeId) -> NodeId {
        let callee = match syntax.child_by_field_name("name") {
            Some(name) if name.kind() == "name" => match self.builder.text(name) {
                "__construct" => self.builder.field(name, object, "()"),
                method => self.builder.field(name, object, method),
            },
            computed => {
                let name = self.lower_optional(syntax, computed);
                self.builder.add(syntax, Op::Other([object, name].into()))
            }
        };
        self.call(syntax, callee)
    }

    pub(super) fn static_call(&mut self, syntax: Syntax) -> NodeId {
        let Some(scope) = syntax.child_by_field_name("scope") else {
            return self.other(syntax);
        };
        let has_instance = self.class.as_ref().is_some_and(|it| it.has_instance);
        if scope.kind() != "relative_scope" || !has_instance {
            let class = self.class_reference(scope);
            return self.method_call(syntax, class);
        }
        let mut receiver = self.builder.name(scope, RECEIVER);
        if self.builder.text(scope) == "parent" {
            receiver = self.builder.add(scope, Op::Super(receiver));
        }
        self.method_call(syntax, receiver)
    }

    pub(super) fn creation(&mut self, syntax: Syntax) -> NodeId {
        let Some(named) = first_child(syntax) else {
            return self.other(syntax);
        };
        let (class, with_arguments) = match named.kind() {
            "anonymous_class" => (self.class(named, ""), named),
            _ if is_name(named) => (self.class_reference(named), syntax),
            _ => (self.dynamic(named), syntax),
        };
        self.call(with_arguments, class)
    }

    /// A function or a class that a value names.
    fn dynamic(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower(syntax);
        self.builder.call_global(syntax, "<dynamic>", &[value])
    }

    fn call(&mut self, syntax: Syntax, callee: NodeId) -> NodeId {
        let arguments = self.arguments(syntax);
        self.builder.add(syntax, Op::Call(callee, arguments))
    }

    /// A keyword has the `$` of the parameter that it names.
    fn arguments(&mut self, call: Syntax) -> Box<[Argument]> {
        let listed = child_of_kind(call, "arguments").map(children);
        let arguments = listed.unwrap_or_default().into_iter().map(|argument| {
            let written = children(argument).pop();
            if let Some(spread) = written.filter(|it| it.kind() == "variadic_unpacking") {
                let (passing, value) = (Passing::Spread, self.lower_first(spread));
                return Argument { passing, value };
            }
            let value = self.lower_optional(argument, written);
            match self.builder.field_text(argument, "name") {
                "" => Argument::positional(value),
                name => self.builder.keyword_argument(&format!("${name}"), value),
            }
        });
        arguments.collect()
    }
}

fn is_name(syntax: Syntax) -> bool {
    matches!(syntax.kind(), "name" | "qualified_name" | "relative_name")
}
