//! Kotlin: functions, lambdas, their parameters and their variables.

use tree_sitter::Node as Syntax;

use super::calls::CallParts;
use super::state::{Kotlin, Receiver};
use super::types::type_in;
use crate::ir::{Collects, FunctionId, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::java::handlers::{Handler, Parameter, Signature};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

/// What follows a declaration's `=` or `by`.
pub(super) fn initialiser(declaration: Syntax) -> Option<Syntax> {
    let mut cursor = declaration.walk();
    let mut after = declaration.children(&mut cursor);
    let found = after.find(|it| matches!(it.kind(), "=" | "property_delegate"))?;
    match found.is_named() {
        true => Some(found),
        false => after.find(|it| it.is_named() && !it.is_extra()),
    }
}

impl<'a> Kotlin<'a> {
    /// Declares the variable or variables of a declaration, and returns them as a target.
    pub(super) fn pattern(&mut self, syntax: Syntax) -> NodeId {
        if syntax.kind() != "multi_variable_declaration" {
            return self.variable(syntax);
        }
        let parts = children(syntax).into_iter();
        let parts: Vec<_> = parts.map(|it| self.variable(it)).collect();
        self.builder.list(syntax, &parts)
    }

    fn variable(&mut self, declaration: Syntax) -> NodeId {
        let (name, declared) = (self.name_in(declaration), self.declared_type(declaration));
        self.builder.declare(name).declared_type = declared;
        let at = child_of_kind(declaration, "simple_identifier");
        self.builder.name(at.unwrap_or(declaration), name)
    }

    pub(super) fn local_variable(&mut self, syntax: Syntax) -> NodeId {
        let value = initialiser(syntax).map(|it| self.lower(it));
        let mut parts = children(syntax).into_iter();
        let declared = parts.find(|it| it.kind().ends_with("variable_declaration"));
        let target = self.pattern(declared.unwrap_or(syntax));
        match value {
            Some(value) => self.builder.assign(syntax, target, value),
            None => self.builder.nothing(syntax),
        }
    }

    pub(super) fn is_in_class(&mut self) -> bool {
        self.builder.function().kind == FunctionKind::Class
    }

    pub(super) fn named_function(&mut self, syntax: Syntax) -> NodeId {
        let name = self.name_in(syntax);
        if self.is_in_class() {
            return self.function(syntax, name);
        }
        self.builder.declare(name);
        let function = self.function(syntax, name);
        self.builder.bind(syntax, name, function)
    }

    /// Runs `lower` for the body of a new function, outside any inlined lambda or handler.
    pub(super) fn in_new_function<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (
            std::mem::take(&mut self.inlined),
            std::mem::take(&mut self.handler),
        );
        let lowered = lower(self);
        (self.inlined, self.handler) = outer;
        lowered
    }

    pub(super) fn function(&mut self, syntax: Syntax, name: &'a str) -> NodeId {
        let is_method = self.is_in_class();
        let extended = self.begin_function(syntax, FunctionKind::Function, name, name);
        self.builder.function().private = name.is_empty() || self.has_modifier(syntax, "private");
        self.builder.function().decorators = self.annotations(syntax);
        self.builder.function().returns = self.declared_type(syntax);
        let written = child_of_kind(syntax, "function_body");
        let signature = Signature {
            at: syntax,
            name,
            annotations: self.annotated_with(syntax),
            parameters: self.parameters(child_of_kind(syntax, "function_value_parameters")),
            returns: self.result_spelling(syntax, written),
            is_in_controller: self.is_controller,
            overrides: self.has_modifier(syntax, "override"),
        };
        let Some(written) = written else {
            let body = is_method.then(|| signature.statement(&mut self.builder));
            let method = self.builder.end_function(syntax, body.flatten());
            return match is_method {
                true => signature.declare_statement(&mut self.builder, method),
                false => method,
            };
        };
        let body = self.in_new_function(|this| {
            let mut steps;
            (this.handler, steps) = Handler::begin(&mut this.builder, &signature);
            steps.push(this.with_receiver(extended, |this| this.function_body(written)));
            this.builder.block(written, steps)
        });
        self.builder.end_function(syntax, Some(body))
    }

    /// A function's return type, if it is declared or obvious from an expression body.
    fn result_spelling(&self, syntax: Syntax, body: Option<Syntax>) -> &'a str {
        let expression = body.and_then(first_child).map(|it| self.builder.text(it));
        match (type_in(syntax), expression.unwrap_or_default()) {
            (Some(written), _) => self.builder.text(written).trim_end_matches('?'),
            (None, text) if text.starts_with('"') => "String",
            (None, text) if text.starts_with("ModelAndView") => "ModelAndView",
            _ => "",
        }
    }

    /// Opens a function and declares its receivers. Returns the receiver of an extension function,
    /// which in a class is passed as the first argument.
    pub(super) fn begin_function(
        &mut self,
        declaration: Syntax,
        kind: FunctionKind,
        name: &str,
        label: &'a str,
    ) -> Option<Receiver<'a>> {
        let is_method = self.is_in_class();
        let is_top_level = self.builder.scopes.function() == FunctionId(0);
        self.builder.begin_function(declaration, kind, name);
        if is_method {
            self.builder.receiver(declaration);
        }
        let extended = child_of_kind(declaration, "receiver_type")?;
        let name = match is_top_level {
            true => RECEIVER.to_owned(),
            false => format!("{RECEIVER}@{label}"),
        };
        self.builder.function().has_receiver = true;
        self.builder.parameter(extended, &name, Collects::One);
        self.builder.declare(&name).declared_type = self.declared_type(extended);
        Some(Receiver::Variable { name, label })
    }

    pub(super) fn function_body(&mut self, body: Syntax) -> NodeId {
        if child_of_kind(body, "=").is_some() {
            let value = self.sequence(body);
            let at = first_child(body).unwrap_or(body);
            self.handler.leave(&mut self.builder, at, value)
        } else if first_child(body).is_some() {
            self.sequence(body)
        } else {
            self.builder.empty_body(body)
        }
    }

    /// Declares a function's or a primary constructor's parameters.
    pub(super) fn parameters(&mut self, list: Option<Syntax>) -> Vec<Parameter<'a>> {
        let (mut declared, mut modifiers) = (Vec::new(), None);
        for part in list.map(children).unwrap_or_default() {
            match part.kind() {
                "modifiers" => {}
                "parameter_modifiers" => modifiers = Some(part),
                "parameter" | "class_parameter" => {
                    let modifiers = modifiers.take().unwrap_or(part);
                    declared.push(self.parameter(part, modifiers));
                    self.give_default(initialiser(part));
                }
                _ => self.give_default(Some(part)),
            }
        }
        declared
    }

    fn give_default(&mut self, written: Option<Syntax>) {
        let default = written.map(|it| self.lower(it));
        if let Some(parameter) = self.builder.function().parameters.last_mut() {
            parameter.default = default.or(parameter.default);
        }
    }

    fn parameter(&mut self, syntax: Syntax, modifiers: Syntax) -> Parameter<'a> {
        let at = child_of_kind(syntax, "simple_identifier").unwrap_or(syntax);
        let collects = match self.has_modifier(modifiers, "vararg") {
            true => Collects::Positions,
            false => Collects::One,
        };
        let (name, annotations) = (self.word(at), self.annotations(modifiers));
        let declared = self.validated_type(syntax, modifiers);
        self.builder.parameter(at, name, collects).annotations = annotations;
        self.builder.declare(name).declared_type = declared;
        let written = self.annotated_with(modifiers).into_iter();
        Parameter {
            name,
            type_name: type_in(syntax).map_or("", |it| self.builder.text(it)),
            annotations: written.map(|it| (it.0, self.builder.text(it.1))).collect(),
        }
    }

    /// Lowers a lambda. For a trailing lambda, `call` has the name and the parts of the call.
    pub(super) fn lambda(&mut self, syntax: Syntax, call: Option<(&str, &CallParts)>) -> NodeId {
        let listed = child_of_kind(syntax, "lambda_parameters").map(children);
        // In `items.forEach { transaction { save(it) } }` the inner lambda has no parameter.
        let is_block = call.is_some_and(|it| {
            first_child(it.1.whole).is_some_and(|it| it.kind() != "navigation_expression")
        });
        let has_it = listed.is_none() && !(is_block && self.is_variable("it"));
        (self.builder).begin_function(syntax, FunctionKind::Function, "");
        self.builder.function().private = true;
        if has_it {
            self.builder.parameter(syntax, "it", Collects::One);
        }
        let mut steps = Vec::new();
        for parameter in listed.unwrap_or_default() {
            match parameter.kind() {
                "variable_declaration" => drop(self.parameter(parameter, parameter)),
                "multi_variable_declaration" => {
                    let whole = format!("<{}>", parameter.start_byte());
                    self.builder.parameter(parameter, &whole, Collects::One);
                    let whole = self.builder.name(parameter, &whole);
                    let parts = self.pattern(parameter);
                    steps.push(self.builder.assign(parameter, parts, whole));
                }
                _ => {}
            }
        }
        if let Some((name, written)) = call.filter(|_| is_block) {
            self.type_only_parameter(name, written);
        }
        let value = self.in_new_function(|this| this.lambda_body(syntax));
        steps.push(self.builder.add(syntax, Op::Return(value)));
        let body = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(body))
    }

    /// The lambda of `get<Article> { ... }` is given an `Article`.
    fn type_only_parameter(&mut self, call: &str, written: &CallParts) {
        let (Some(given), [_]) = (
            written.type_argument,
            &self.builder.function().parameters[..],
        ) else {
            return;
        };
        let declared = self.type_name(given);
        let annotation = self.builder.global(given, &format!("<typed>.{call}"));
        let function = self.builder.function();
        let parameter = &mut function.parameters[0];
        parameter.annotations.push(annotation);
        function.variables[parameter.slot.index()].declared_type = declared;
    }

    pub(super) fn lambda_body(&mut self, lambda: Syntax) -> NodeId {
        let mut parts = children(lambda);
        parts.retain(|it| it.kind() != "lambda_parameters");
        let steps = parts.into_iter().map(|it| self.lower(it)).collect();
        self.builder.block(lambda, steps)
    }
}
