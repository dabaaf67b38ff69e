//! Python: what web frameworks do implicitly, such as reading settings and rendering a view's
//! template.

use tree_sitter::Node as Syntax;

use super::forms::assignment_in;
use super::state::Python;
use crate::ir::{Argument, FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, children, first_child};

/// A file that imports one of these packages gives its `request` parameters that type.
const REQUEST_TYPES: [(&str, &str); 6] = [
    ("django", "django.http.HttpRequest"),
    ("rest_framework", "django.http.HttpRequest"),
    ("ninja", "django.http.HttpRequest"),
    ("pyramid", "pyramid.request.Request"),
    ("sanic", "sanic.Request"),
    ("starlette", "starlette.requests.Request"),
];

/// How many of a function's decorators are passed to each `<decorator>` call.
const MAXIMUM_DECORATORS: usize = 16;

impl Python<'_> {
    pub(super) fn note_import(&mut self, dotted: &str) {
        let package = dotted.split('.').next().unwrap_or(dotted);
        let known = REQUEST_TYPES.iter().find(|it| it.0 == package);
        self.request_type = self.request_type.or(known.map(|it| it.1));
    }

    /// The type of a parameter that is declared with none.
    pub(super) fn implied_type(&mut self, at: Syntax, name: &str) -> Option<NodeId> {
        let known = self.request_type.filter(|_| name == "request")?;
        Some(self.builder.global(at, known))
    }

    /// Follows `NAME = value` in a module or a class with `<setting>.NAME = value`.
    pub(super) fn with_setting(&mut self, syntax: Syntax, assign: NodeId, value: NodeId) -> NodeId {
        let name = self.builder.field_text(syntax, "left");
        let is_setting = name.starts_with(|it: char| it.is_ascii_uppercase())
            && (name.chars()).all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_');
        let right = syntax.child_by_field_name("right");
        let Some(right) = right.filter(|_| is_setting && self.builder.function().is_namespace())
        else {
            return assign;
        };
        let value = match self.builder.file.node(value).op {
            Op::Bool(_) | Op::Text(_) => value,
            _ => self.builder.name(right, name),
        };
        let settings = self.builder.global(syntax, "<setting>");
        let target = self.builder.field(syntax, settings, name);
        let shown = self.builder.assign(syntax, target, value);
        let result = self.builder.name(right, name);
        self.builder.block(syntax, vec![assign, shown, result])
    }

    /// The decorators, and then `<decorator>(it, all...)` for each that is not a call.
    pub(super) fn decorators(&mut self, written: &[Syntax]) -> Vec<NodeId> {
        let mut lowered: Vec<_> = written.iter().map(|it| self.lower_first(*it)).collect();
        let callees = lowered
            .iter()
            .map(|it| match self.builder.file.node(*it).op {
                Op::Call(callee, _) => callee,
                _ => *it,
            });
        let all: Vec<_> = callees.take(MAXIMUM_DECORATORS).collect();
        for (position, decorator) in written.iter().enumerate() {
            if first_child(*decorator).is_some_and(|it| it.kind() != "call") {
                let arguments = [&[lowered[position]], &all[..]].concat();
                lowered.push(
                    self.builder
                        .call_global(*decorator, "<decorator>", &arguments),
                );
            }
        }
        lowered
    }

    /// A class-based view renders its `template_name` with what `get_context_data` returns.
    pub(super) fn return_statement(&mut self, syntax: Syntax) -> NodeId {
        let function = self.builder.function();
        let (name, is_method) = (function.name, function.has_receiver);
        if !is_method || self.builder.file.identifier(name) != "get_context_data" {
            return self.unary(syntax, Op::Return);
        }
        let context = self.lower_first(syntax);
        let (hold, held) = self.builder.temporary(syntax, context);
        let context = self.builder.name(syntax, &held);
        let render = self.render_own_template(syntax, context);
        let leave = self.builder.add(syntax, Op::Return(context));
        self.builder.block(syntax, vec![hold, render, leave])
    }

    /// `self.render_to_response(context)`, which names no template.
    pub(super) fn rendering_call(&mut self, syntax: Syntax) -> Option<NodeId> {
        let function = self.builder.function();
        let is_method = function.has_receiver && function.kind == FunctionKind::Function;
        let callee = self.builder.field_text(syntax, "function");
        (is_method && callee == "self.render_to_response").then_some(())?;
        let [written] = children(syntax.child_by_field_name("arguments")?)[..] else {
            return None;
        };
        let written = written
            .child_by_field_name("value")
            .filter(|_| written.kind() == "keyword_argument")
            .unwrap_or(written);
        let context = self.lower(written);
        let (hold, held) = self.builder.temporary(syntax, context);
        let context = self.builder.name(written, &held);
        let render = self.render_own_template(syntax, context);
        let callee = self.lower_field(syntax, "function");
        let call = self.builder.call(syntax, callee, &[context]);
        Some(self.builder.block(syntax, vec![hold, render, call]))
    }

    /// Starlette's `TemplateResponse` takes the request and then the name, or else the name first.
    pub(super) fn with_request_first(
        &mut self,
        call: Syntax,
        arguments: Box<[Argument]>,
    ) -> Box<[Argument]> {
        let starts_with_name = arguments.first().is_some_and(|it| {
            matches!(
                self.builder.file.node(it.value).op,
                Op::Text(_) | Op::Template(_)
            )
        });
        if !starts_with_name
            || !self
                .builder
                .field_text(call, "function")
                .ends_with(".TemplateResponse")
        {
            return arguments;
        }
        let request = Argument::positional(self.builder.nothing(call));
        std::iter::once(request).chain(arguments).collect()
    }

    /// A generic view renders the rows of its `model` without any code of its own, so this adds a
    /// method that does.
    pub(super) fn generic_view(&mut self, class: Syntax) -> Option<NodeId> {
        let members = children(class.child_by_field_name("body")?);
        let attribute = |name: &str| {
            let mut assignments = members.iter().copied().filter_map(assignment_in);
            let found = assignments.find(|it| self.builder.field_text(*it, "left") == name)?;
            found.child_by_field_name("right")
        };
        let model =
            attribute("model").filter(|it| matches!(it.kind(), "identifier" | "attribute"))?;
        let (at, alias) = (
            attribute("template_name")?,
            attribute("context_object_name"),
        );
        let spelling = self.builder.text(model);
        let own = spelling
            .rsplit('.')
            .next()
            .unwrap_or(spelling)
            .to_lowercase();

        self.builder
            .begin_function(at, FunctionKind::Function, "<view>");
        self.builder.receiver(at);
        let model = self.lower(model);
        let manager = self.builder.field(at, model, "objects");
        let all = self.builder.field(at, manager, "all");
        let rows = self.builder.call(at, all, &[]);
        let row = self.builder.add(at, Op::Element(rows));
        let names = [
            ("object", row),
            ("object_list", rows),
            (&own, row),
            (&format!("{own}_list"), rows),
        ];
        let mut entries = names
            .map(|(name, value)| (Some(self.builder.string(at, name)), value))
            .to_vec();
        if let Some(alias) = alias {
            let is_list = self
                .builder
                .field_text(class, "superclasses")
                .contains("List");
            entries.push((Some(self.lower(alias)), if is_list { rows } else { row }));
        }
        let context = self.builder.add(at, Op::Map(entries.into()));
        let body = self.render_own_template(at, context);
        Some(self.builder.end_function(at, Some(body)))
    }

    fn render_own_template(&mut self, at: Syntax, context: NodeId) -> NodeId {
        let slot = self.builder.function().parameters[0].slot;
        let view = self.builder.add(at, Op::Local(slot));
        let name = self.builder.field(at, view, "template_name");
        self.builder.call_global(at, "<render>", &[name, context])
    }
}
