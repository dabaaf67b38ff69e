//! JavaScript: recognises the functions that handle requests.

use tree_sitter::Node as Syntax;

use super::chains::arguments_of;
use super::state::{FieldCheck, JavaScript};
use super::syntax::is_function;
use crate::ir::{FunctionId, FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, children, first_child};

/// A parameter named in `REQUEST_NAMES` is a request if the next is named in `RESPONSE_NAMES`.
const REQUEST_NAMES: [&str; 2] = ["req", "request"];
const RESPONSE_NAMES: [&str; 6] = ["res", "resp", "response", "reply", "h", "env"];

/// The keys of the objects whose functions are GraphQL's resolvers.
const RESOLVER_GROUPS: [&str; 3] = ["Query", "Mutation", "Subscription"];

/// For `procedure.input(schema).query(handler)` and similar chains: the methods that take the
/// schema, the methods that take the handler, and the keys under which the handler gets the
/// validated input.
const TAKE_SCHEMA: [&str; 5] = [
    "input",
    "schema",
    "inputSchema",
    "validator",
    "inputValidator",
];
const TAKE_HANDLER: [&str; 5] = ["query", "mutation", "subscription", "action", "handler"];
const INPUT_KEYS: [&str; 3] = ["input", "parsedInput", "data"];

impl<'a> JavaScript<'a> {
    /// Gives the current function's request and response their types, if it has such a pair.
    pub(super) fn type_request_pair(&mut self, at: Syntax, names: &[&'a str]) {
        let is_pair =
            |it: &&[&str]| REQUEST_NAMES.contains(&it[0]) && RESPONSE_NAMES.contains(&it[1]);
        let Some(&[request, response]) = names.windows(2).find(is_pair) else {
            return;
        };
        let declared = self.builder.global(at, "<request>");
        self.builder.declare(request).declared_type = Some(declared);
        let declared = self
            .builder
            .global(at, &format!("<after-request>.{response}"));
        (self.builder.declare(response).declared_type).get_or_insert(declared);
    }

    /// Gives a destructured last parameter a type such as `<parameter>.page.load`, from the names
    /// of its file and its function. Frameworks that route by file identify a handler that way.
    pub(super) fn typed_by_route_file(&mut self, at: Syntax, parameter: NodeId) -> NodeId {
        let function = self.builder.function().name;
        let file = &self.builder.file;
        let name = file.path.rsplit('/').next().unwrap_or_default();
        let stem = name.rsplit_once('.').map_or(name, |it| it.0);
        let place = match file.identifier(function) {
            "" => format!(".<parameter>.{stem}.<anonymous>"),
            function => format!(".<parameter>.{stem}.{function}"),
        };
        let place = self.builder.global(at, &place);
        self.builder.add(at, Op::Typed(parameter, place))
    }

    /// Marks the second parameter of each function in a GraphQL resolver group, such as
    /// `Query: { ... }`.
    pub(super) fn mark_resolvers(&mut self, at: Syntax, name: &str, object: NodeId) {
        let functions = match &self.builder.file.node(object).op {
            Op::Map(entries) if RESOLVER_GROUPS.contains(&name) => {
                entries.iter().map(|it| it.1).collect()
            }
            _ => Vec::new(),
        };
        for value in functions {
            if let Op::Define(id) = self.builder.file.node(value).op {
                let annotation = self.builder.global(at, "<resolver-arguments>");
                let function = &mut self.builder.file.functions[id.index()];
                let position = 1 + usize::from(function.has_receiver);
                if let Some(parameter) = function.parameters.get_mut(position) {
                    parameter.annotations.push(annotation);
                }
            }
        }
    }

    /// Lowers `procedure.input(schema).query(handler)` as a function that calls the handler with
    /// the validated request.
    pub(super) fn procedure(&mut self, syntax: Syntax, callee: Syntax) -> Option<NodeId> {
        if !TAKE_HANDLER.contains(&self.builder.field_text(callee, "property")) {
            return None;
        }
        let mut chain = self.chain(syntax)?;
        let [handler] = chain.links.pop()?.arguments[..] else {
            return None;
        };
        let input = (chain.links.iter())
            .position(|it| TAKE_SCHEMA.contains(&it.name) && it.arguments.len() == 1)
            .filter(|_| is_function(handler) || handler.kind() == "identifier")?;
        let schema = chain.links.remove(input).arguments[0];
        let others = chain.links.iter().flat_map(|it| &it.arguments);
        let mut parts: Vec<_> = (others.chain([&chain.root]).map(|it| self.lower(*it))).collect();

        (self.builder).begin_function(syntax, FunctionKind::Function, "");
        let sent = self.builder.global(schema, "<request-body>");
        let accepted = self.accepted(schema, sent);
        let options = self.under_keys(schema, accepted, &INPUT_KEYS);
        let callee = self.lower(handler);
        self.mark_private(callee);
        let call = self.builder.call(handler, callee, &[options]);
        parts.push(self.builder.end_function(syntax, Some(call)));
        parts.push(self.builder.unknown(syntax));
        Some(self.builder.block(syntax, parts))
    }

    /// The checks of express-validator that come before the handler in a route's arguments. They
    /// reject nothing themselves, so they count only if the handler or a later middleware asks for
    /// their result.
    pub(super) fn field_checks(&self, arguments: &[Syntax]) -> Vec<FieldCheck<'a>> {
        let Some((handler, before)) = arguments.split_last().filter(|it| is_function(*it.0)) else {
            return Vec::new();
        };
        let middleware = before.iter().flat_map(|it| match it.kind() {
            "array" => children(*it),
            _ => vec![*it],
        });
        let (mut checks, mut is_last) = (Vec::new(), false);
        for part in middleware {
            let found = self.checks_of(part);
            is_last = found.is_some();
            checks.extend(found.into_iter().flatten());
        }
        if is_last && !self.builder.text(*handler).contains("validationResult") {
            checks.clear();
        }
        checks
    }

    fn checks_of(&self, middleware: Syntax) -> Option<Vec<FieldCheck<'a>>> {
        let chain = self.chain(middleware)?;
        let start = self.builder.field_text(chain.root, "function");
        (*self.libraries.get(start)? == "express-validator").then_some(())?;
        let parts: &[_] = match start {
            "body" => &["body"],
            "query" => &["query"],
            "param" => &["params"],
            _ => &["body", "query", "params"],
        };
        let field = self.literal_text(*arguments_of(chain.root).first()?)?;
        let checks = parts.iter().map(|part| FieldCheck {
            part,
            field: field.clone(),
            steps: chain.links.iter().map(|it| it.name).collect(),
        });
        Some(checks.collect())
    }

    /// Statements that replace each checked field of the request with its validated value.
    pub(super) fn checked_fields(
        &mut self,
        at: Syntax,
        request: &str,
        checks: &[FieldCheck],
    ) -> Vec<NodeId> {
        let statements = checks.iter().map(|check| {
            let [place, given] = [(); 2].map(|()| {
                let request = self.builder.name(at, request);
                let part = self.builder.field(at, request, check.part);
                self.builder.field(at, part, &check.field)
            });
            let steps = check.steps.iter();
            let checked = steps.fold(given, |value, step| self.schema_step(at, step, &[value]));
            self.builder.assign(at, place, checked)
        });
        statements.collect()
    }

    /// Whether a parameter's decorator is given one of Nest's pipes that admit no free text.
    pub(super) fn has_scalar_pipe(&self, decorator: Syntax) -> bool {
        let arguments = first_child(decorator).map(arguments_of).unwrap_or_default();
        arguments.into_iter().any(|it| {
            let pipe = it.child_by_field_name("constructor").unwrap_or(it);
            let parsed = self.builder.text(pipe).strip_prefix("Parse");
            let parsed = parsed.and_then(|it| it.strip_suffix("Pipe"));
            matches!(
                parsed,
                Some("Int" | "Float" | "Bool" | "UUID" | "Enum" | "Date")
            )
        })
    }

    /// The view that Nest's `@Render("view")` gives the current method.
    pub(super) fn rendered_view(&self, decorators: &[Syntax]) -> Option<(FunctionId, String)> {
        let mut calls = decorators.iter().filter_map(|it| first_child(*it));
        let call = calls.find(|it| self.builder.field_text(*it, "function") == "Render")?;
        let view = self.literal_text(*arguments_of(call).first()?)?;
        Some((self.builder.scopes.function(), view))
    }

    /// In a method with `@Render`, the returned value is passed to the view.
    pub(super) fn return_statement(&mut self, syntax: Syntax) -> NodeId {
        let mut value = self.lower_first(syntax);
        if let Some((method, view)) = self.view.clone()
            && method == self.builder.scopes.function()
        {
            let view = self.builder.string(syntax, &view);
            value = self.builder.call_global(syntax, "<render>", &[view, value]);
        }
        self.builder.add(syntax, Op::Return(value))
    }
}
