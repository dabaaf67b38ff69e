//! Builds getters, setters and other small methods, for Java and Kotlin.

use tree_sitter::Node as Syntax;

use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::builder::{Builder, RECEIVER};

/// The name with its first letter changed.
pub fn with_first(name: &str, change: fn(&str) -> String) -> String {
    let (first, rest) = name.split_at(name.ceil_char_boundary(1));
    change(first) + rest
}

/// `getName`, given `get` and `name`.
pub fn accessor(verb: &str, field: &str) -> String {
    verb.to_owned() + &with_first(field, str::to_uppercase)
}

impl Builder<'_> {
    pub fn getter(&mut self, at: Syntax, kind: FunctionKind, name: &str, field: &str) {
        self.begin_method(at, kind, name);
        let value = self.own_field(at, field);
        let body = self.add(at, Op::Return(value));
        self.end_function(at, Some(body));
    }

    /// It returns its receiver, as a chained setter does.
    pub fn setter(&mut self, at: Syntax, name: &str, field: &str) {
        self.begin_method(at, FunctionKind::Function, name);
        self.parameter(at, field, Collects::One);
        let store = self.store_parameter(at, field);
        let receiver = self.name(at, RECEIVER);
        let leave = self.add(at, Op::Return(receiver));
        let body = self.block(at, vec![store, leave]);
        self.end_function(at, Some(body));
    }

    pub fn begin_method(&mut self, at: Syntax, kind: FunctionKind, name: &str) {
        self.begin_function(at, kind, name);
        self.receiver(at);
    }

    pub fn store_parameter(&mut self, at: Syntax, name: &str) -> NodeId {
        let (field, value) = (self.own_field(at, name), self.name(at, name));
        self.assign(at, field, value)
    }

    pub fn own_field(&mut self, at: Syntax, name: &str) -> NodeId {
        let receiver = self.name(at, RECEIVER);
        self.field(at, receiver, name)
    }

    /// The body of an empty method returns `<empty>`, so that rules can find a certificate check
    /// that does nothing.
    pub fn empty_body(&mut self, at: Syntax) -> NodeId {
        let empty = self.global(at, "<empty>");
        self.add(at, Op::Return(empty))
    }
}
