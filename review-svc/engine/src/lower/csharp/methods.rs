//! C#: methods, local functions, lambdas and their parameters.

use tree_sitter::Node as Syntax;

use super::state::{CSharp, Method};
use super::syntax::initial_value;
use super::types;
use crate::ir::{Collects, FunctionKind, NodeId};
use crate::lower::walk::{Lowering, child_of_kind, children, field_children};

impl CSharp<'_> {
    /// A static method has a receiver too: its class. `extended` is the parameter of the
    /// `extension` block that the method is in.
    pub(super) fn method(&mut self, syntax: Syntax, extended: Option<Syntax>) -> NodeId {
        let (kind, name) = match (syntax.kind(), syntax.child_by_field_name("name")) {
            ("constructor_declaration", _) if !self.has_modifier(syntax, "static") => {
                (FunctionKind::Constructor, self.class.name)
            }
            ("method_declaration", Some(name)) => (FunctionKind::Function, self.word(name)),
            _ => (FunctionKind::Function, "<implicit>"),
        };
        let returns = self.builder.field_text(syntax, "returns");
        let outer = std::mem::replace(&mut self.method, Method::returning(returns));
        self.method.name = name;
        self.builder.begin_function(syntax, kind, name);
        self.builder.receiver(syntax);
        let is_visible =
            ["public", "protected", "internal"].map(|it| self.has_modifier(syntax, it));
        self.builder.function().private = !is_visible.contains(&true)
            && child_of_kind(syntax, "explicit_interface_specifier").is_none();
        self.builder.function().extends = extended.is_some() || self.is_extension(syntax);
        if let Some(extended) = extended {
            self.parameter(extended);
        }
        let mut steps = self.signature(syntax);
        let marks = self.handler_marks(syntax);
        self.builder.function().decorators.extend(marks);
        if let Some(chained) = child_of_kind(syntax, "constructor_initializer")
            && let Some(arguments) = child_of_kind(chained, "argument_list")
        {
            let of_base = child_of_kind(chained, "base").is_some();
            steps.push(self.chained_constructor(arguments, of_base));
        }
        let body = syntax.child_by_field_name("body").map(|body| {
            steps.push(self.lower(body));
            steps.extend(self.implied_page(syntax));
            self.builder.block(body, steps)
        });
        let body = body.or_else(|| self.generated_regex(syntax));
        self.method = outer;
        self.builder.end_function(syntax, body)
    }

    pub(super) fn extension_block(&mut self, syntax: Syntax) -> NodeId {
        let extended = child_of_kind(syntax, "receiver_parameter");
        let members = child_of_kind(syntax, "extension_body").map(children);
        let members = members.into_iter().flatten().map(|it| match it.kind() {
            "method_declaration" if !self.has_modifier(it, "static") => self.method(it, extended),
            _ => self.lower(it),
        });
        let members = members.collect();
        self.builder.block(syntax, members)
    }

    /// A local function can be called before it is written.
    pub(super) fn declare_function(&mut self, statement: Syntax) {
        if statement.kind() == "local_function_statement" {
            self.builder
                .declare(self.builder.field_text(statement, "name"));
        }
    }

    pub(super) fn local_function(&mut self, syntax: Syntax) -> NodeId {
        let name = self.word(syntax.child_by_field_name("name").unwrap_or(syntax));
        self.builder.declare(name);
        let function = self.inner_function(syntax, name);
        self.builder.bind(syntax, name, function)
    }

    /// A lambda, an anonymous method or a local function.
    pub(super) fn inner_function(&mut self, syntax: Syntax, name: &str) -> NodeId {
        let returns = self.builder.field_text(syntax, "type");
        let outer = std::mem::replace(&mut self.method.returns, returns);
        let references = std::mem::take(&mut self.method.references);
        self.builder
            .begin_function(syntax, FunctionKind::Function, name);
        self.builder.function().private = true;
        let mut steps = self.signature(syntax);
        let body = (syntax.child_by_field_name("body")).or_else(|| child_of_kind(syntax, "block"));
        steps.push(match body {
            Some(body) if matches!(body.kind(), "block" | "arrow_expression_clause") => {
                self.lower(body)
            }
            _ => self.result(syntax, body),
        });
        (self.method.returns, self.method.references) = (outer, references);
        let body = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(body))
    }

    /// Lowers the current function's attributes, return type and parameters. Returns the checks
    /// that the parameters' attributes imply.
    fn signature(&mut self, syntax: Syntax) -> Vec<NodeId> {
        self.builder.function().decorators = self.attributes(syntax);
        self.builder.function().returns = self.type_of(syntax, self.method.returns);
        let mut checks = Vec::new();
        for list in field_children(syntax, "parameters") {
            match list.kind() {
                "implicit_parameter" => {
                    self.builder.parameter(list, self.word(list), Collects::One);
                }
                _ => checks.extend(self.parameters(list)),
            }
        }
        checks
    }

    /// Returns the checks that the parameters' attributes stand for.
    pub(super) fn parameters(&mut self, list: Syntax) -> Vec<NodeId> {
        let mut checks = Vec::new();
        for parameter in children(list) {
            if parameter.kind() == "parameter" {
                let name = self.parameter(parameter);
                checks.extend(self.validation(parameter, self.word(name)));
            }
        }
        // The grammar puts the name of a `params` parameter in the list itself.
        if let Some(name) = list.child_by_field_name("name") {
            (self.builder).parameter(name, self.word(name), Collects::Positions);
        }
        checks
    }

    /// Declares a parameter, and returns the node of its name.
    fn parameter<'tree>(&mut self, syntax: Syntax<'tree>) -> Syntax<'tree> {
        let name = syntax.child_by_field_name("name").unwrap_or(syntax);
        let (word, declared) = (self.word(name), self.builder.field_text(syntax, "type"));
        let mut annotations = self.attributes(syntax);
        if types::is_service(declared) {
            annotations.push(self.builder.global(name, "<service>"));
        }
        let default = initial_value(syntax).map(|it| self.lower(it));
        let parameter = self.builder.parameter(name, word, Collects::One);
        (parameter.annotations, parameter.default) = (annotations, default);
        if self.has_modifier(syntax, "out") || self.has_modifier(syntax, "ref") {
            self.method.references.insert(word);
        } else {
            self.declare(name, declared);
        }
        name
    }
}
