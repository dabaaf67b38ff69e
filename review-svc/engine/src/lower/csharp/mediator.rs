//! C#: connects a message that is sent through a mediator to its handler.
//!
//! A handler's `Handle(Order order)` gives `Order` the extension method `<handle>Order`, and
//! `mediator.Send(order)` calls that.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use super::syntax::operands;
use super::types;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, children, first_child};

impl<'a> CSharp<'a> {
    pub(super) fn handler(&mut self, method: Syntax) -> Option<NodeId> {
        let name = self.builder.field_text(method, "name");
        (self.class.handles_messages && matches!(name, "Handle" | "HandleAsync")).then_some(())?;
        let parameters = children(method.child_by_field_name("parameters")?);
        let at = parameters.first()?.child_by_field_name("name")?;
        let class = self.builder.field_text(parameters[0], "type");
        (self.builder).begin_function(method, FunctionKind::Function, &entry(class));
        self.builder.receiver(at);
        self.builder.parameter(at, self.word(at), Collects::One);
        (
            self.builder.function().extends,
            self.builder.function().private,
        ) = (true, true);
        let mut arguments = vec![self.declare(at, class)];
        arguments.resize(parameters.len(), self.builder.nothing(at));
        let callee = self.own_field(at, name);
        let result = self.builder.call(at, callee, &arguments);
        let body = self.builder.add(at, Op::Return(result));
        Some(self.builder.end_function(method, Some(body)))
    }

    /// Lowers `mediator.Send(message)`. `None` for other calls, or if the message's class is
    /// unknown.
    pub(super) fn mediator_call(&mut self, call: Syntax, name: &str) -> Option<NodeId> {
        let is_sending = matches!(
            name,
            "Send" | "SendAsync" | "QueryAsync" | "Publish" | "PublishAsync"
        );
        let function = call
            .child_by_field_name("function")
            .filter(|_| is_sending)?;
        let sender = function.child_by_field_name("expression")?;
        let spelling = (sender.kind() == "identifier").then(|| self.word(sender).to_lowercase())?;
        (spelling.ends_with("mediator") || spelling.ends_with("sender")).then_some(())?;
        let message = operands(first_child(call.child_by_field_name("arguments")?)?).pop()?;
        let entry = entry(self.class_of(message)?);
        let message = self.lower(message);
        let callee = self.builder.field(function, message, &entry);
        Some(self.builder.call(call, callee, &[]))
    }

    /// The spelling of the class that a `new` makes, or that a variable is declared with.
    pub(super) fn class_of(&self, value: Syntax) -> Option<&'a str> {
        match value.kind() {
            "object_creation_expression" => Some(self.builder.field_text(value, "type")),
            "identifier" => (self
                .names
                .classes
                .get(&self.builder.find(self.word(value))?))
            .copied(),
            _ => None,
        }
    }
}

fn entry(class: &str) -> String {
    format!("<handle>{}", types::last_word(class))
}
