//! Go: outgoing HTTP requests, and the dial hooks that may restrict which hosts they reach.

use tree_sitter::Node as Syntax;

use super::state::Go;
use crate::ir::{Argument, NodeId, Op};

/// The functions that make a request, each with the position of its URL.
const REQUEST_CONSTRUCTORS: [(&str, usize); 2] =
    [("http.NewRequest", 1), ("http.NewRequestWithContext", 2)];
/// The fields of a dialer or a transport whose function may refuse an address.
const DIAL_HOOKS: [&str; 4] = ["Control", "ControlContext", "Dial", "DialContext"];

impl Go<'_> {
    /// Records a dial hook if `field` is one. `DialContext: dialer.DialContext` does not count.
    pub(super) fn note_dial_hook(&mut self, field: &str, value: NodeId) {
        let file = &self.builder.file;
        self.requests.has_hook |= DIAL_HOOKS.contains(&field)
            && !matches!(file.node(value).op, Op::Field(_, it) if DIAL_HOOKS.contains(&file.identifier(it)));
    }

    pub(super) fn mark_hooked_addresses(&mut self) {
        if self.requests.has_hook {
            let name = self.builder.identifier("<hooked-address>");
            for callee in &self.requests.addresses {
                self.builder.file.nodes[callee.index()].op = Op::Global(name);
            }
        }
    }

    /// Wraps the URL of a call such as `http.NewRequest` in `<address>(...)`.
    pub(super) fn note_address(
        &mut self,
        function: Syntax,
        written: &[Syntax],
        arguments: &mut [Argument],
    ) {
        let spelling = self.builder.text(function);
        if let Some(&(_, position)) = REQUEST_CONSTRUCTORS.iter().find(|it| it.0 == spelling)
            && let (Some(&at), Some(url)) = (written.get(position), arguments.get_mut(position))
        {
            let keep = self.builder.global(at, "<address>");
            self.requests.addresses.push(keep);
            url.value = self.builder.call(at, keep, &[url.value]);
        }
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
