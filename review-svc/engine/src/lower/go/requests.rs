//! Go: an outgoing request, whose client decides which hosts it may reach.

use tree_sitter::Node as Syntax;

use super::state::Go;
use crate::ir::{Argument, NodeId, Op};

/// The functions that make a request, each with the position of its URL.
const MAKERS: [(&str, usize); 2] = [("http.NewRequest", 1), ("http.NewRequestWithContext", 2)];
/// The fields of a dialer or a transport whose function may refuse an address.
const DIAL_HOOKS: [&str; 4] = ["Control", "ControlContext", "Dial", "DialContext"];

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

    /// Puts `<address>` round the URL of a call that makes a request.
    pub(super) fn note_address(
        &mut self,
        function: Syntax,
        written: &[Syntax],
        arguments: &mut [Argument],
    ) {
        let spelling = self.builder.text(function);
        if let Some(&(_, position)) = MAKERS.iter().find(|it| it.0 == spelling)
            && let (Some(&at), Some(url)) = (written.get(position), arguments.get_mut(position))
        {
            let keep = self.builder.global(at, "<address>");
            self.dialing.addresses.push(keep);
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
