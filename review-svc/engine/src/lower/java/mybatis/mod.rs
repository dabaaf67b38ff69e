//! MyBatis, whose `${name}` inserts a value into SQL unescaped. Rules see each as
//! `<mapper>(value)`.
//!
//! An XML mapper becomes a class that implements its interface. A statement `find` becomes two
//! methods: `<find>` takes the object that the placeholders read, and `find` passes its only
//! argument to `<find>`.
//!
//! If the interface's `find` has several named parameters, it gets a body that collects them in a
//! map and calls `<find>`. The constant `<find is named>` then disables the mapper's `find`.

mod interfaces;
mod xml;

use std::ops::Range;

pub use self::xml::{is_mapper, lower_mapper};
use crate::ir::{Argument, Identifier, Node, NodeId, Op};
use crate::{LoweredFile, Span};

/// The most fields that a placeholder is followed through.
const MAXIMUM_PATH: usize = 8;

/// In a placeholder, these names mean the whole argument.
const WHOLE: [&str; 2] = ["value", "_parameter"];

fn statement_method(id: &str) -> String {
    format!("<{id}>")
}

fn named_flag(id: &str) -> String {
    format!("<{id} is named>")
}

/// The fields that an expression such as `user.name` or `ids[0]` starts with.
fn path(expression: &str) -> impl Iterator<Item = &str> {
    let is_part = |it: char| it.is_alphanumeric() || matches!(it, '_' | '.' | '(');
    let start = expression.trim().split(|it| !is_part(it)).next();
    let fields = start.unwrap_or_default().split('.');
    let fields = fields.take_while(|it| !it.is_empty() && !it.contains('('));
    fields.take(MAXIMUM_PATH)
}

/// The range and the expression of each `${...}` that may hold a caller's data. Two are skipped:
/// MyBatis's generator fills `criterion.condition` with constants, and MyBatis-Plus binds the
/// values of `ew`.
fn placeholders(text: &str) -> Vec<(Range<usize>, &str)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].find("${").map(|it| at + it)
        && let Some(length) = text[start..].find('}')
    {
        at = start + length + 1;
        let inside = text[start + 2..at - 1].trim();
        if inside != "criterion.condition" && !inside.starts_with("ew.") {
            found.push((start..at, inside));
        }
    }
    found
}

/// Adds nodes to a file that has no syntax tree, all with the same span.
struct NodeWriter<'f> {
    file: &'f mut LoweredFile,
    span: Span,
}

impl NodeWriter<'_> {
    fn add(&mut self, op: Op) -> NodeId {
        let span = self.span;
        self.file.nodes.push(Node { op, span });
        NodeId::new(self.file.nodes.len() - 1)
    }

    fn identifier(&mut self, text: &str) -> Identifier {
        self.file.identifiers.push(text.into());
        Identifier::new(self.file.identifiers.len() - 1)
    }

    fn fields<'w>(&mut self, object: NodeId, names: impl IntoIterator<Item = &'w str>) -> NodeId {
        names.into_iter().fold(object, |object, name| {
            let name = self.identifier(name);
            self.add(Op::Field(object, name))
        })
    }

    fn call(&mut self, callee: NodeId, argument: NodeId) -> NodeId {
        self.add(Op::Call(callee, [Argument::positional(argument)].into()))
    }

    /// What an expression reads from the statement's argument.
    fn read(&mut self, argument: NodeId, expression: &str) -> NodeId {
        let mut fields = path(expression).peekable();
        if fields.peek().is_none() {
            return self.add(Op::Other(Box::default()));
        }
        fields.next_if(|it| WHOLE.contains(it));
        self.fields(argument, fields)
    }

    fn paste(&mut self, value: NodeId) -> NodeId {
        let sink = self.identifier("<mapper>");
        let sink = self.add(Op::Global(sink));
        self.call(sink, value)
    }
}
