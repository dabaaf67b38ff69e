//! C#: what ASP.NET does by convention, spelt out for the rules.
//!
//! | Mark | Is given to |
//! |---|---|
//! | `<action>` | A method of a controller, a Razor page or a hub that a request can call |
//! | `<html-action>` | An action of MVC 5 that returns a string, which is sent as HTML |
//! | `<endpoint>` | A function that a route of a minimal API is mapped to |
//! | `<service>` | A parameter whose type is an interface, which no request fills |
//! | `<bound-property>()` | The value of a property that a request fills |
//! | `<always>` | The receiver of `UseDeveloperExceptionPage()`, where no `if` or `#if` surrounds the call |
//! | `<unchecked-post>()` | An action that takes a form and, unlike others beside it, checks no token |

use tree_sitter::Node as Syntax;

use super::state::{CSharp, Role};
use super::types;
use crate::ir::{Argument, FunctionKind, NodeId, Op};

const MAPPERS: [&str; 6] = [
    "MapGet",
    "MapPost",
    "MapPut",
    "MapPatch",
    "MapDelete",
    "MapMethods",
];

const BINDERS: [&str; 7] = [
    "BindProperty",
    "FromQuery",
    "FromRoute",
    "FromForm",
    "FromBody",
    "SupplyParameterFromQuery",
    "SupplyParameterFromForm",
];

const PAGE_HANDLERS: [&str; 5] = ["OnGet", "OnPost", "OnPut", "OnPatch", "OnDelete"];

impl CSharp<'_> {
    pub(super) fn role(&self, class: Syntax, name: &str, bases: &[Syntax]) -> Role {
        let base = (bases.first()).map_or("", |it| types::last_word(self.builder.text(*it)));
        let is_marked =
            self.has_attribute(class, |it| matches!(it, "ApiController" | "Controller"));
        let path = &self.builder.file.path;
        match base {
            _ if class.kind() != "class_declaration" => Role::Plain,
            _ if self.attribute(class, "NonController").is_some() => Role::Plain,
            _ if is_marked || (base.contains("Controller") && !types::is_service(base)) => {
                Role::Controller
            }
            _ if name.ends_with("Controller") && self.uses_mvc() => Role::Controller,
            "Hub" => Role::Hub,
            "" => Role::Plain,
            _ if base.contains("Page") || base == "UserControl" => Role::Page,
            _ if path.ends_with(".cshtml.cs") || path.ends_with(".aspx.cs") => Role::Page,
            _ => Role::Plain,
        }
    }

    fn uses_mvc(&self) -> bool {
        self.names.usings.contains("Microsoft.AspNetCore.Mvc") || self.uses_mvc_5()
    }

    fn uses_mvc_5(&self) -> bool {
        self.names.usings.contains("System.Web.Mvc")
    }

    pub(super) fn checks_each_action(&self, class: Syntax, members: &[Syntax]) -> bool {
        let checks = |it: &Syntax| self.attribute(*it, "ValidateAntiForgeryToken").is_some();
        members.iter().any(checks) && !self.has_attribute(class, is_antiforgery_attribute)
    }

    /// Whether a name is a controller's or page's inherited `ViewData`, `Response` or `Session`.
    pub(super) fn is_framework_member(&self, name: &str) -> bool {
        matches!(name, "ViewData" | "Response" | "Session")
            && self.class.role != Role::Plain
            && self.builder.find(name).is_none()
    }

    pub(super) fn is_bound(&self, property: Syntax) -> bool {
        let is_property = property.kind() == "property_declaration";
        is_property
            && (self.has_attribute(property, |it| BINDERS.contains(&it))
                || (self.class.binds_properties && self.has_modifier(property, "public")))
    }

    fn is_action(&self, method: Syntax) -> bool {
        let is_named = match self.class.role {
            Role::Plain => false,
            Role::Controller | Role::Hub => !self.method.name.starts_with("OnAction"),
            Role::Page => (PAGE_HANDLERS.iter()).any(|it| self.method.name.starts_with(it)),
        };
        is_named
            && method.kind() == "method_declaration"
            && self.has_modifier(method, "public")
            && !self.has_modifier(method, "static")
            && !self.has_attribute(method, |it| {
                matches!(it, "NonAction" | "NonHandler" | "ChildActionOnly")
            })
    }

    pub(super) fn handler_marks(&mut self, method: Syntax) -> Vec<NodeId> {
        let at = method.child_by_field_name("name").unwrap_or(method);
        let returns = types::last_word(types::unwrapped(self.method.returns));
        if !self.is_action(method) {
            // An endpoint that another file maps is recognised by its return type.
            let is_endpoint = matches!(returns, "IResult" | "Results")
                && self.has_modifier(method, "static")
                && !self.builder.function().private
                && !self.is_extension(method);
            return Vec::from_iter(is_endpoint.then(|| self.builder.global(at, "<endpoint>")));
        }
        let mut marks = vec![self.builder.global(at, "<action>")];
        if returns == "string" && self.uses_mvc_5() {
            marks.push(self.builder.global(at, "<html-action>"));
        }
        if self.class.checks_each_action
            && self.attribute(method, "HttpPost").is_some()
            && !self.has_attribute(method, is_antiforgery_attribute)
        {
            marks.push(self.builder.call_global(at, "<unchecked-post>", &[]));
        }
        marks
    }

    pub(super) fn is_extension(&self, method: Syntax) -> bool {
        let list = method.child_by_field_name("parameters");
        let first = list.and_then(crate::lower::walk::first_child);
        first.is_some_and(|it| self.has_modifier(it, "this"))
    }

    /// Adds what the framework does for a call, such as rendering a view for `View(model)`.
    pub(super) fn framework_call(&mut self, at: Syntax, name: &str, call: NodeId) -> NodeId {
        let Op::Call(callee, arguments) = &self.builder.file.node(call).op else {
            return call;
        };
        let (callee, mut arguments) = (*callee, arguments.to_vec());
        let role = self.class.role;
        match (name, &mut arguments[..]) {
            ("View" | "PartialView", _) if role == Role::Controller => {
                return self.view(at, &arguments);
            }
            ("Page", []) if role == Role::Page => return self.page(at),
            (
                "Partial" | "PartialAsync" | "RenderPartial" | "RenderPartialAsync",
                [view, rest @ ..],
            ) if let Op::Text(path) = self.builder.file.node(view.value).op.clone() => {
                let model = rest.first().map(|it| it.value);
                let model = model.unwrap_or_else(|| self.builder.name(at, "Model"));
                return self.render(at, path.trim_start_matches(['~', '.', '/']), model);
            }
            // The characters become a string, so that the solver can see which ones the code
            // rejects.
            ("GetInvalidFileNameChars", []) => {
                let signs = self.builder.string(at, "/\\:*?\"<>|");
                return self.typed(at, signs, name);
            }
            ("UseDeveloperExceptionPage", []) if self.branches == 0 => {
                let name = "<always>.UseDeveloperExceptionPage";
                return self.builder.call_global(at, name, &[]);
            }
            ("Content", [_]) if role == Role::Controller && self.uses_mvc_5() => {
                arguments.push(Argument::positional(self.builder.string(at, "text/html")));
            }
            // Entity Framework Core turns the `{values}` of an interpolated string into parameters,
            // if the string is written in the call.
            (
                "FromSql" | "SqlQuery" | "ExecuteSqlCommand" | "ExecuteSqlCommandAsync",
                [sql, ..],
            ) if matches!(self.builder.file.node(sql.value).op, Op::Template(_))
                && !self.names.usings.contains("System.Data.Entity") =>
            {
                sql.value = self.typed(at, sql.value, "FormattableString");
            }
            (_, [route, .., handler]) if MAPPERS.contains(&name) => {
                self.note_endpoint(at, route.value, handler.value);
                return call;
            }
            _ => return call,
        }
        self.builder.file.nodes[call.index()].op = Op::Call(callee, arguments.into());
        call
    }

    fn note_endpoint(&mut self, at: Syntax, route: NodeId, handler: NodeId) {
        let node = self.builder.file.node(handler);
        let Op::Define(function) = node.op else {
            let range = node.span.range();
            let spelling = self.builder.source_between(range.start, range.end);
            self.names.endpoints.insert(types::last_word(spelling));
            return;
        };
        let is_literal = matches!(self.builder.file.node(route).op, Op::Text(_));
        let route = is_literal.then_some(route);
        let mark = self.builder.call_global(at, "<endpoint>", route.as_slice());
        let function = &mut self.builder.file.functions[function.index()];
        function.decorators.push(mark);
    }

    /// Marks the functions that the file's routes name.
    pub(super) fn mark_endpoints(&mut self, root: Syntax) {
        if self.names.endpoints.is_empty() {
            return;
        }
        let mark = self.builder.global(root, "<endpoint>");
        let file = &mut self.builder.file;
        for function in &mut file.functions {
            let name = &*file.identifiers[function.name.index()];
            if function.kind == FunctionKind::Function
                && !name.is_empty()
                && self.names.endpoints.contains(name)
            {
                function.decorators.push(mark);
            }
        }
    }

    /// A view is named after its action unless the call names one. It lies in the controller's
    /// folder, or else in the shared one.
    fn view(&mut self, at: Syntax, arguments: &[Argument]) -> NodeId {
        let action = self.method.name.trim_end_matches("Async");
        let written =
            (arguments.first()).and_then(|it| match &self.builder.file.node(it.value).op {
                Op::Text(name) => Some(name.clone()),
                _ => None,
            });
        let (rest, model) = match arguments {
            [rest @ .., model] if written.is_none() || !rest.is_empty() => (rest, model.value),
            _ => (arguments, self.builder.nothing(at)),
        };
        let mut steps: Vec<_> = rest.iter().map(|it| it.value).collect();
        let (keep, model) = self.builder.temporary(at, model);
        steps.push(keep);
        let name = written.as_deref().unwrap_or(action);
        let controller = self.class.name.trim_end_matches("Controller");
        let paths = match name.contains('/') {
            true => vec![name.trim_start_matches(['~', '.', '/']).to_owned()],
            false => [controller, "Shared"]
                .map(|it| format!("{it}/{name}"))
                .into(),
        };
        for path in paths {
            let model = self.builder.name(at, &model);
            steps.push(self.render(at, &path, model));
        }
        steps.push(self.builder.nothing(at));
        self.builder.block(at, steps)
    }

    /// A page handler that returns nothing renders its page.
    pub(super) fn implied_page(&mut self, method: Syntax) -> Option<NodeId> {
        let at = method.child_by_field_name("name")?;
        let shows_page = self.class.role == Role::Page
            && matches!(self.method.returns, "void" | "Task")
            && self.is_action(method);
        shows_page.then(|| self.page(at))
    }

    fn page(&mut self, at: Syntax) -> NodeId {
        let path = match self.builder.file.path.strip_suffix(".cshtml.cs") {
            Some(stem) => format!("{stem}.cshtml"),
            None => format!("Pages/{}", self.class.name.trim_end_matches("Model")),
        };
        let model = self.builder.name(at, crate::lower::builder::RECEIVER);
        let steps = vec![self.render(at, &path, model), self.builder.nothing(at)];
        self.builder.block(at, steps)
    }

    fn render(&mut self, at: Syntax, path: &str, model: NodeId) -> NodeId {
        let data = match self.builder.find("ViewData") {
            Some(_) => self.builder.name(at, "ViewData"),
            None => self.own_field(at, "ViewData"),
        };
        let context = [("Model", model), ("ViewData", data)];
        let context = context.map(|(key, value)| (Some(self.builder.string(at, key)), value));
        let context = self.builder.add(at, Op::Map(context.into()));
        let path = self.builder.string(at, path);
        self.builder.call_global(at, "<render>", &[path, context])
    }
}

fn is_antiforgery_attribute(attribute: &str) -> bool {
    attribute.to_ascii_lowercase().contains("antiforgery") || attribute == "ApiController"
}
