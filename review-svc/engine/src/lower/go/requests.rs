//! Go: an outgoing request, whose client decides which hosts it may reach.

use tree_sitter::Node as Syntax;

use super::Go;
use crate::ir::{NodeId, Op};
use crate::lower::walk::Lowering;

/// The functions that make a request, each with the position of its URL.
const MAKERS: [(&str, usize); 2] = [("http.NewRequest", 1), ("http.NewRequestWithContext", 2)];
const SENDERS: [&str; 2] = ["Do", "RoundTrip"];
/// The fields of a dialer or a transport whose function may refuse an address.
const DIAL_HOOKS: [&str; 4] = ["Control", "ControlContext", "Dial", "DialContext"];

/// A client that is kept in a field was mostly made in the same file.
#[derive(Default)]
pub struct Dialing {
    /// The callees `<address>` of the requests that such a client sends.
    addresses: Vec<NodeId>,
    has_hook: bool,
}

impl Go<'_> {
    /// Notes the value of a field. A dialer's own method is no hook.
    pub(super) fn note_dial_hook(&mut self, field: &str, value: NodeId) {
        let file = &self.builder.file;
        self.dialing.has_hook |= DIAL_HOOKS.contains(&field)
            && !matches!(file.node(value).op, Op::Field(_, it) if DIAL_HOOKS.contains(&file.identifier(it)));
    }

    pub(super) fn mark_hooked_addresses(&mut self) {
        if self.dialing.has_hook {
            let name = self.builder.identifier("<hooked-address>");
            for callee in &self.dialing.addresses {
                self.builder.file.nodes[callee.index()].op = Op::Global(name);
            }
        }
    }

    /// A call that makes or sends a request.
    pub(super) fn request_call(
        &mut self,
        syntax: Syntax,
        function: Syntax,
        written: &[Syntax],
    ) -> Option<NodeId> {
        let spelling = self.builder.text(function);
        if let Some(&(_, position)) = MAKERS.iter().find(|it| it.0 == spelling) {
            return (position < written.len())
                .then(|| self.make_request(syntax, function, written, position));
        }
        let method = self.builder.field_text(function, "field");
        let client = function.child_by_field_name("operand")?;
        let &[request] = written else { return None };
        if !SENDERS.contains(&method)
            || !matches!(
                request.kind(),
                "identifier" | "selector_expression" | "call_expression" | "unary_expression"
            )
        {
            return None;
        }
        let mut steps = Vec::new();
        let is_field = client.kind() == "selector_expression"
            && self.builder.field_text(client, "operand") != "http";
        let [client, sent] = [client, request].map(|it| self.held(it, &mut steps));
        let url = self.builder.field(request, sent, "URL");
        let keep = self.builder.global(request, "<address>");
        self.dialing.addresses.extend(is_field.then_some(keep));
        let url = self.builder.call(request, keep, &[url]);
        steps.push(
            self.builder
                .call_global(syntax, "net/http.Client.send", &[client, sent, url]),
        );
        let callee = self.builder.field(function, client, method);
        steps.push(self.builder.call(syntax, callee, &[sent]));
        Some(self.builder.block(syntax, steps))
    }

    fn make_request(
        &mut self,
        syntax: Syntax,
        function: Syntax,
        written: &[Syntax],
        position: usize,
    ) -> NodeId {
        let mut steps = Vec::new();
        let arguments: Vec<_> = written
            .iter()
            .map(|it| self.held(*it, &mut steps))
            .collect();
        let callee = self.lower(function);
        let made = self.builder.call(syntax, callee, &arguments);
        let (hold, held) = self.builder.temporary(syntax, made);
        let request = self.builder.name(syntax, &held);
        let url = self.builder.field(written[position], request, "URL");
        let keep = self.builder.assign(syntax, url, arguments[position]);
        steps.extend([hold, keep, request]);
        self.builder.block(syntax, steps)
    }

    /// A node that gives an expression's value each time, after `steps` have computed it.
    fn held(&mut self, expression: Syntax, steps: &mut Vec<NodeId>) -> NodeId {
        let value = self.lower(expression);
        if expression.kind() == "identifier" {
            return value;
        }
        let (hold, held) = self.builder.temporary(expression, value);
        steps.push(hold);
        self.builder.name(expression, &held)
    }

    /// Follows `dialer.Control = f` with `<dial-hook>(dialer, dialer.Control)`.
    pub(super) fn with_dial_hook(
        &mut self,
        target: Syntax,
        place: NodeId,
        assign: NodeId,
    ) -> NodeId {
        match self.builder.file.node(place).op {
            Op::Field(owner, _)
                if DIAL_HOOKS.contains(&self.builder.field_text(target, "field")) =>
            {
                let hook = self
                    .builder
                    .call_global(target, "<dial-hook>", &[owner, place]);
                self.builder.block(target, vec![assign, hook])
            }
            _ => assign,
        }
    }
}
