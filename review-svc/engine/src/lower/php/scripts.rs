//! PHP: what a script reads from its request, includes, and writes to its response.

use tree_sitter::Node as Syntax;

use super::state::Php;
use crate::ir::{FunctionId, NodeId, Op};
use crate::lower::html::HtmlContext;
use crate::lower::walk::{Lowering, children};

const INPUTS: [&str; 4] = ["$_GET", "$_POST", "$_REQUEST", "$_COOKIE"];

/// How far before an expression the `<?=` that writes it is looked for.
const MAXIMUM_TAG_BYTES: usize = 2000;

impl Php<'_> {
    /// Whether the statement is, or ends, the list of expressions after a `<?=`.
    pub(super) fn follows_echo_tag(&self, statement: Syntax) -> bool {
        let before = self.builder.source_between(0, statement.start_byte());
        let before = before.trim_end();
        let near =
            &before[before.ceil_char_boundary(before.len().saturating_sub(MAXIMUM_TAG_BYTES))..];
        let is_listed = || {
            near.rsplit_once("<?=")
                .is_some_and(|it| !it.1.contains("?>"))
        };
        near.ends_with("<?=") || (near.ends_with(',') && is_listed())
    }

    pub(super) fn echo(&mut self, syntax: Syntax) -> NodeId {
        let mut written = children(syntax);
        if let [list] = written[..]
            && list.kind() == "sequence_expression"
        {
            written = children(list);
        }
        let values: Vec<_> = written.into_iter().map(|it| self.lower(it)).collect();
        let output = self.output(syntax, &values);
        let sink = match self.html_context(syntax) {
            HtmlContext::Unquoted => "unquoted-attribute",
            HtmlContext::Script => "inline-script",
            HtmlContext::HandlerString => "event-handler",
            HtmlContext::Link => "link-target",
            _ => return output,
        };
        // HTML escaping does not protect these contexts, so the value is checked as it was before
        // escaping.
        let Some(unescaped) = values.first().and_then(|it| self.before_escaping(*it)) else {
            return output;
        };
        let checked = self.builder.call_global(syntax, sink, &[unescaped]);
        self.builder.block(syntax, vec![checked, output])
    }

    /// The HTML context that a statement writes into. It is known only for the first statement
    /// after `<?php` or `<?=`.
    fn html_context(&mut self, echo: Syntax) -> HtmlContext {
        let unread = self
            .builder
            .source_between(self.page_read, echo.start_byte());
        if !["<?=", "<?php"]
            .iter()
            .any(|it| unread.trim_end().ends_with(it))
        {
            return HtmlContext::Text;
        }
        for piece in unread.split("?>").skip((self.page_read > 0).into()) {
            self.page.advance(piece.split("<?").next().unwrap_or(piece));
        }
        self.page_read = echo.start_byte();
        let context = self.page.context();
        self.page.advance("_");
        context
    }

    fn before_escaping(&self, value: NodeId) -> Option<NodeId> {
        let file = &self.builder.file;
        let Op::Call(callee, arguments) = &file.node(value).op else {
            return None;
        };
        let is_escape = matches!(file.node(*callee).op, Op::Free(name)
            if matches!(file.identifier(name), "htmlspecialchars" | "htmlentities"));
        arguments.first().filter(|_| is_escape).map(|it| it.value)
    }

    pub(super) fn output(&mut self, at: Syntax, values: &[NodeId]) -> NodeId {
        match at.start_byte() < self.body.data_until {
            true => self.builder.call_global(at, "<data-output>", values),
            false => self.builder.call_global(at, "echo", values),
        }
    }

    pub(super) fn return_statement(&mut self, syntax: Syntax) -> NodeId {
        let mut value = self.lower_first(syntax);
        if self.builder.scopes.function() == FunctionId(0) {
            value = self.builder.call_global(syntax, "<settings>", &[value]);
        } else if self.body.is_action {
            value = self.builder.call_global(syntax, "<response>", &[value]);
        }
        self.builder.add(syntax, Op::Return(value))
    }

    /// Wraps the value of `$global[$key] = $value` in an unknown function. Such arrays hold
    /// settings and caches, so a flow through one is only a guess.
    pub(super) fn note_entry(&mut self, target: Syntax, value: NodeId) -> NodeId {
        let (mut array, mut is_computed) = (target, false);
        while array.kind() == "subscript_expression"
            && let Some(outer) = array.named_child(0)
        {
            is_computed |= (array.named_child(1)).is_some_and(|it| it.kind() == "variable_name");
            array = outer;
        }
        let is_shared = array.kind() == "scoped_property_access_expression"
            || self.body.globals.contains(self.builder.text(array));
        let written = target.next_named_sibling();
        let is_object = written.is_some_and(|it| it.kind() == "object_creation_expression");
        match is_shared && is_computed && !is_object {
            true => self.builder.call_global(target, "shared-array", &[value]),
            false => value,
        }
    }

    /// Marks HTML that is built in a variable, since code outside the review may output it.
    pub(super) fn note_markup(&mut self, at: Syntax, value: NodeId) -> NodeId {
        let file = &self.builder.file;
        let has_tag =
            |it: &NodeId| matches!(&file.node(*it).op, Op::Text(text) if text.contains('<'));
        match &file.node(value).op {
            Op::Template(parts) if parts.iter().any(has_tag) => {
                self.builder.call_global(at, "<markup>", &[value])
            }
            _ => value,
        }
    }

    /// Records a header that makes the response a download, or gives it a type that is not markup.
    /// It holds for the rest of its block.
    pub(super) fn note_header(&mut self, call: Syntax, header: NodeId) {
        let first = match &self.builder.file.node(header).op {
            Op::Template(parts) => parts.first().copied().unwrap_or(header),
            _ => header,
        };
        let Op::Text(text) = &self.builder.file.node(first).op else {
            return;
        };
        let text = text.to_ascii_lowercase();
        let Some((name, value)) = text.split_once(':') else {
            return;
        };
        let is_data = match name.trim() {
            "content-type" => value.contains('/') && !value.contains("ml"),
            "content-disposition" if value.contains("attachment") => true,
            _ => return,
        };
        let block = call.parent().and_then(|statement| statement.parent());
        let is_block = |it: &Syntax| {
            matches!(
                it.kind(),
                "program" | "compound_statement" | "colon_block" | "case_statement"
            )
        };
        let end = block.filter(is_block).map_or(0, |it| it.end_byte());
        self.body.data_until = match is_data {
            true => self.body.data_until.max(end),
            false => 0,
        };
    }

    /// Lowers `include` and `require`. The parts of the path are passed separately, so that the
    /// solver can look up a file for each possible value of a part.
    pub(super) fn include(&mut self, syntax: Syntax) -> NodeId {
        let path = self.lower_first(syntax);
        let (mut pending, mut parts) = (vec![path], Vec::new());
        while let Some(part) = pending.pop() {
            match &self.builder.file.node(part).op {
                Op::Template(inner) => pending.extend(inner.iter().rev()),
                _ => parts.push(part),
            }
        }
        let shared = self.builder.call_global(syntax, "<include>", &parts);
        let checked = self.builder.call_global(syntax, "include", &[path]);
        let (hold, held) = self.builder.temporary(syntax, checked);
        let result = self.builder.name(syntax, &held);
        self.builder.block(syntax, vec![hold, shared, result])
    }

    /// The name of the variable that would stand for `$_GET` or for `$_GET['name']`.
    fn copy_name(&self, syntax: Syntax) -> Option<String> {
        let (input, key) = match syntax.kind() {
            "subscript_expression" => {
                let is_text = |it: &Syntax| matches!(it.kind(), "string" | "encapsed_string");
                let key = syntax.named_child(1).filter(is_text)?;
                (syntax.named_child(0)?, self.builder.text(key))
            }
            _ => (syntax, ""),
        };
        let (input, key) = (self.builder.text(input), key.trim_matches(['\'', '"']));
        (INPUTS.contains(&input) && !key.contains('$')).then(|| format!("<{input} {key}>"))
    }

    /// The variable that stands for this part of the request, if the code has overwritten it.
    pub(super) fn copy_of_input(&mut self, syntax: Syntax) -> Option<NodeId> {
        (!self.body.copies.is_empty()).then_some(())?;
        let name = self.copy_name(syntax)?;
        (self.body.copies.contains(&name)).then(|| self.builder.name(syntax, &name))
    }

    /// Makes a variable for a part of the request that is about to be overwritten, as in
    /// `$_GET['q'] = htmlspecialchars($_GET['q'])`.
    pub(super) fn overwrite_input(&mut self, target: Syntax) {
        let name = self.copy_name(target);
        if let Some(name) = name.filter(|it| !self.body.copies.contains(it)) {
            let sent = self.lower(target);
            let copy = self.builder.bind(target, &name, sent);
            self.body.prologue.push(copy);
            self.body.copies.insert(name);
        }
    }
}
