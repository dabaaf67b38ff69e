//! Go: functions, methods and their results.
//!
//! Several results are returned as one map. The first is under the key `<default>`, so reading it
//! from a library's result gives that result itself. A final `error` or `bool` is under `<status>`,
//! and the others are under `<1>`, `<2>` and so on.

use tree_sitter::Node as Syntax;

use super::state::{DeclaredResult, Go};
use super::syntax::bare;
use crate::ir::{Collects, DEFAULT_EXPORT, FunctionId, FunctionKind, NodeId, Op, STATUS};
use crate::lower::walk::{Lowering, children, field_children, first_child};

/// The field that holds the result at a position.
pub fn result_key(position: usize, is_status: bool) -> String {
    match position {
        0 => DEFAULT_EXPORT.to_owned(),
        _ if is_status => STATUS.to_owned(),
        _ => format!("<{position}>"),
    }
}

impl<'a> Go<'a> {
    pub(super) fn function(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.builder
            .begin_function(syntax, FunctionKind::Function, name);
        let is_internal = self.builder.file.path.split('/').any(|it| it == "internal");
        self.builder.function().private =
            self.is_program || is_internal || !name.starts_with(char::is_uppercase);
        let receiver = syntax.child_by_field_name("receiver").and_then(first_child);
        if let Some(receiver) = receiver {
            let class = receiver.child_by_field_name("type").map(bare);
            let class = class.map(|it| self.builder.identifier(self.builder.text(it)));
            let function = self.builder.function();
            (function.has_receiver, function.method_of) = (true, class);
            let name = self.builder.field_text(receiver, "name");
            self.builder.parameter(receiver, name, Collects::One);
            self.note_type(name, Some(receiver), self.is_sequence(receiver));
        }
        // A parameter may be named like a package, and hides it only in the body.
        let mut start = Vec::new();
        let results = self.declared_results(syntax, &mut start);
        self.parameters(syntax, "parameters");
        self.mark_remote_procedure(syntax, name);
        let mut steps: Vec<_> = (start.into_iter())
            .map(|(name, zero)| self.assign_to(name, zero, true))
            .collect();

        let outer = (
            std::mem::replace(&mut self.results, results),
            std::mem::take(&mut self.failed),
        );
        let body = syntax.child_by_field_name("body").map(|body| {
            steps.push(self.sequence(body));
            self.builder.block(body, steps)
        });
        (self.results, self.failed) = outer;
        let value = self.builder.end_function(syntax, body);
        match syntax.kind() {
            "function_declaration" => {
                let binding = self.builder.bind(syntax, name, value);
                let first = syntax
                    .child_by_field_name("result")
                    .and_then(|it| match it.kind() {
                        "parameter_list" => first_child(it),
                        _ => Some(it),
                    });
                self.note_type(name, None, first.is_some_and(|it| self.is_sequence(it)));
                binding
            }
            _ => value,
        }
    }

    /// Marks the request of a gRPC server's method: `Send(context.Context, *pb.SendRequest)`. A
    /// client's method also takes options, and is not marked.
    fn mark_remote_procedure(&mut self, function: Syntax, name: &str) {
        let listed = function.child_by_field_name("parameters").map(children);
        let [context, request] = listed.unwrap_or_default()[..] else {
            return;
        };
        let message = self.builder.field_text(request, "type");
        let is_own_message = (message.trim_end_matches(']').strip_suffix("Request"))
            .and_then(|it| it.strip_suffix(name))
            .is_some_and(|it| it.ends_with('.'));
        if is_own_message
            && function.kind() == "method_declaration"
            && self.builder.field_text(context, "type") == "context.Context"
        {
            let mark = self.builder.global(request, "<rpc-request>");
            if let Some(parameter) = self.builder.function().parameters.last_mut() {
                parameter.annotations.push(mark);
            }
        }
    }

    pub(super) fn parameters(&mut self, function: Syntax, field: &str) {
        let listed = function
            .child_by_field_name(field)
            .map(children)
            .unwrap_or_default();
        let types: Vec<_> = (listed.iter())
            .map(|it| self.type_name(it.child_by_field_name("type")?))
            .collect();
        for (declaration, declared_type) in listed.into_iter().zip(types) {
            let (collects, declared_type) = match declaration.kind() {
                "variadic_parameter_declaration" => (Collects::Positions, None),
                _ => (Collects::One, declared_type),
            };
            let names = field_children(declaration, "name");
            let is_sequence = self.is_sequence(declaration);
            for position in 0..names.len().max(1) {
                let written = names.get(position).copied();
                let name = match written.map(|it| self.builder.text(it)) {
                    None | Some("_") => {
                        format!("<argument{}>", self.builder.function().parameters.len())
                    }
                    Some(name) => name.to_owned(),
                };
                self.builder
                    .parameter(written.unwrap_or(declaration), &name, collects);
                self.builder.declare(&name).declared_type = declared_type;
                self.note_type(&name, Some(declaration), is_sequence);
            }
        }
    }

    /// Reads the function's results. Adds each named one to `named`, with its zero value.
    pub(super) fn declared_results<'tree>(
        &mut self,
        function: Syntax<'tree>,
        named: &mut Vec<(Syntax<'tree>, NodeId)>,
    ) -> Vec<DeclaredResult<'a>> {
        let declarations = match function.child_by_field_name("result") {
            Some(list) if list.kind() == "parameter_list" => children(list),
            only => only.into_iter().collect(),
        };
        let mut results = Vec::new();
        for declaration in declarations {
            let declared = match declaration.kind() {
                "parameter_declaration" => declaration
                    .child_by_field_name("type")
                    .unwrap_or(declaration),
                _ => declaration,
            };
            let spelling = self.builder.text(declared);
            let is_error = spelling == "error" || spelling.ends_with("Error");
            let result = DeclaredResult {
                name: None,
                is_error,
                is_status: is_error || spelling == "bool",
                declared_type: self.type_name(declared).filter(|_| !is_error),
            };
            let mut names = field_children(declaration, "name");
            names.retain(|_| declared != declaration);
            results.extend(names.is_empty().then(|| result.clone()));
            for name in names {
                named.push((name, self.zero(declared)));
                results.push(DeclaredResult {
                    name: Some(self.builder.text(name)),
                    ..result.clone()
                });
            }
        }
        let function = self.builder.function();
        match &results[..] {
            [] => {}
            [only] => function.returns = only.declared_type,
            [first, ..] => function.first_result = first.declared_type,
        }
        results
    }

    pub(super) fn return_statement(&mut self, syntax: Syntax) -> NodeId {
        let written = first_child(syntax).map(children).unwrap_or_default();
        let results = self.results.clone();
        let last = results.len().saturating_sub(1);
        let key =
            |position: usize| result_key(position, position == last && results[last].is_status);
        let mut steps = Vec::new();
        let held = match written[..] {
            [call] if last > 0 => {
                let all = self.lower(call);
                let (hold, held) = self.builder.temporary(call, all);
                steps.push(hold);
                Some(held)
            }
            _ => None,
        };
        let mut values = Vec::new();
        for (position, result) in results.iter().enumerate() {
            let expression = written.get(position).filter(|_| held.is_none());
            let at = written.get(position).copied().unwrap_or(syntax);
            let mut value = match (&held, expression, result.name) {
                (Some(held), ..) => {
                    let all = self.builder.name(at, held);
                    self.builder.field(at, all, &key(position))
                }
                (_, Some(expression), _) => self.condition_if(result.is_status, *expression),
                (_, _, Some(name)) => self.builder.name(at, name),
                _ => self.builder.nothing(at),
            };
            let is_failure = result.is_error
                && match expression {
                    Some(expression) => self.is_failure(*expression),
                    None => result.name.is_some_and(|it| self.failed.contains(&it)),
                };
            if is_failure {
                let failure = self.builder.add(at, Op::Bool(true));
                value = self.builder.block(at, vec![value, failure]);
            } else if let Some(declared) = result.declared_type {
                value = self.builder.add(at, Op::Typed(value, declared));
            }
            values.push(value);
        }
        // Only broken source returns more than it declares.
        steps.extend(written.iter().skip(results.len()).map(|it| self.lower(*it)));
        let value = match values[..] {
            [] => self.builder.nothing(syntax),
            [only] => only,
            _ => {
                let entries = values.into_iter().enumerate();
                let entries =
                    entries.map(|(at, it)| (Some(self.builder.string(syntax, &key(at))), it));
                let op = Op::Map(entries.collect());
                self.builder.add(syntax, op)
            }
        };
        steps.push(self.builder.add(syntax, Op::Return(value)));
        self.builder.block(syntax, steps)
    }

    fn condition_if(&mut self, is_test: bool, syntax: Syntax) -> NodeId {
        match is_test {
            true => self.condition(syntax),
            false => self.lower(syntax),
        }
    }

    /// Whether a returned error is certainly not nil. A caller that sees nil then knows that the
    /// function returned elsewhere, and so passed the checks on that path.
    fn is_failure(&self, error: Syntax) -> bool {
        // A package-level error is a sentinel, such as `io.EOF`.
        let is_shared = |name| (self.builder.find(name)).is_none_or(|it| it.0 == FunctionId(0));
        let spelling = self.builder.text(error);
        match error.kind() {
            "composite_literal" | "unary_expression" => true,
            _ if self.failed.contains(&spelling) => true,
            "identifier" => is_shared(spelling),
            "selector_expression" => {
                let owner = error.child_by_field_name("operand");
                owner
                    .is_some_and(|it| it.kind() == "identifier" && is_shared(self.builder.text(it)))
            }
            // Only the name distinguishes a function that creates an error from one that may return
            // nil.
            "call_expression" => {
                let mut words = self.builder.field_text(error, "function").split('.');
                words.any(|word| word.starts_with("err") || word.contains("Err"))
            }
            _ => false,
        }
    }
}
