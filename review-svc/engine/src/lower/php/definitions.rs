//! PHP: names, functions and classes.

use tree_sitter::Node as Syntax;

use super::state::{Body, Class, Php};
use crate::ir::{Collects, FunctionId, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

impl Php<'_> {
    pub(super) fn import(&mut self, syntax: Syntax) -> NodeId {
        let prefix = child_of_kind(syntax, "namespace_name").map(|it| self.builder.text(it));
        for clause in children(syntax)
            .into_iter()
            .chain(field_contents(syntax, "body"))
            .filter(|it| it.kind() == "namespace_use_clause")
        {
            let written = first_child(clause).map_or("", |it| self.builder.text(it));
            let name = qualify(prefix.unwrap_or_default(), written);
            let mut short = match self.builder.field_text(clause, "alias") {
                "" => written.rsplit('\\').next().unwrap_or(written),
                alias => alias,
            }
            .to_lowercase();
            let sorts = [syntax, clause].map(|it| self.builder.field_text(it, "type"));
            if sorts.contains(&"function") {
                short.push_str("()");
            }
            self.imports.insert(short, name);
        }
        self.builder.nothing(syntax)
    }

    /// A namespace's own function hides the global one, even from calls that come before it.
    pub(super) fn note_functions(&mut self, root: Syntax) {
        let mut namespace = "";
        for statement in children(root) {
            let mut definitions = vec![statement];
            if statement.kind() == "namespace_definition" {
                namespace = self.builder.field_text(statement, "name");
                definitions = field_contents(statement, "body");
            }
            definitions.retain(|it| it.kind() == "function_definition");
            for definition in definitions {
                let name = self.builder.field_text(definition, "name");
                let short = format!("{}()", name.to_lowercase());
                self.imports.insert(short, qualify(namespace, name));
            }
        }
    }

    pub(super) fn class_name(&self, written: &str) -> String {
        let (first, rest) = written.split_once('\\').unwrap_or((written, ""));
        match (first.to_lowercase().as_str(), &self.class) {
            ("", _) => rest.to_owned(),
            ("self" | "static", Some(class)) => class.name.clone(),
            ("parent", Some(class)) => class.base.clone(),
            ("namespace", _) => qualify(self.namespace, rest),
            (short, _) => match self.imports.get(short) {
                Some(imported) => qualify(imported, rest),
                None => qualify(self.namespace, written),
            },
        }
    }

    pub(super) fn function_name(&self, written: &str) -> String {
        let imported = self.imports.get(&format!("{}()", written.to_lowercase()));
        let name = match imported {
            Some(name) => name.to_lowercase(),
            None if written.contains('\\') => self.class_name(written).to_lowercase(),
            None => written.to_lowercase(),
        };
        // The package `thecodingmachine/safe` repeats the built-in functions in its namespace.
        name.trim_start_matches("safe\\").to_owned()
    }

    pub(super) fn class_reference(&mut self, syntax: Syntax) -> NodeId {
        match syntax.kind() {
            "name" | "qualified_name" | "relative_name" | "relative_scope" | "named_type" => {
                let name = self.class_name(self.builder.text(syntax));
                self.builder.name(syntax, &name)
            }
            _ => self.lower(syntax),
        }
    }

    /// Binds a definition to its name. Top-level definitions are hoisted.
    fn define(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        let binding = self.builder.bind(at, name, value);
        if self.builder.scopes.function() != FunctionId(0) {
            return binding;
        }
        self.hoisted.push(binding);
        self.builder.nothing(at)
    }

    pub(super) fn named_function(&mut self, syntax: Syntax) -> NodeId {
        let name = qualify(self.namespace, self.builder.field_text(syntax, "name")).to_lowercase();
        self.builder
            .begin_function(syntax, FunctionKind::Function, &name);
        let function = self.function_body(syntax);
        // It may be a polyfill, so the rules for a library's function of this name apply to it too.
        let namesake = self.builder.global(syntax, &name);
        let function = self.builder.add(syntax, Op::Typed(function, namesake));
        self.define(syntax, &name, function)
    }

    pub(super) fn closure(&mut self, syntax: Syntax) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Function, "");
        self.builder.function().private = true;
        let shared = child_of_kind(syntax, "anonymous_function_use_clause").map(children);
        for variable in shared.unwrap_or_default() {
            self.share(variable);
        }
        self.function_body(syntax)
    }

    pub(super) fn method(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let kind = match name {
            "__construct" => FunctionKind::Constructor,
            _ => FunctionKind::Function,
        };
        self.builder.begin_function(syntax, kind, name);
        let has_instance = child_of_kind(syntax, "static_modifier").is_none();
        if has_instance {
            self.builder.receiver(syntax);
        }
        if let Some(class) = &mut self.class {
            class.has_instance = has_instance;
        }
        let visibility = child_of_kind(syntax, "visibility_modifier");
        self.builder.function().private =
            visibility.is_some_and(|it| self.builder.text(it) == "private");
        self.in_action = self.is_action(syntax);
        let method = self.function_body(syntax);
        if name == "rules" {
            self.define_accessors(syntax);
        }
        method
    }

    /// Reading a property runs its `get` hook. A `set` hook is a method that nothing calls.
    fn hooks(&mut self, declaration: Syntax, property: &str) {
        let hooks = child_of_kind(declaration, "property_hook_list").map(children);
        for hook in hooks.unwrap_or_default() {
            let is_getter =
                child_of_kind(hook, "name").is_some_and(|it| self.builder.text(it) == "get");
            let (kind, name) = match is_getter {
                true => (FunctionKind::Getter, property.to_owned()),
                false => (FunctionKind::Function, format!("<set>{property}")),
            };
            self.builder.begin_function(hook, kind, &name);
            self.builder.receiver(hook);
            if !is_getter && hook.child_by_field_name("parameters").is_none() {
                self.builder.parameter(hook, "$value", Collects::One);
            }
            self.class.iter_mut().for_each(|it| it.has_instance = true);
            self.nested(hook, |this| this.function_body(hook));
        }
    }

    /// Lowers the parameters and the body of the open function, and closes it.
    fn function_body(&mut self, syntax: Syntax) -> NodeId {
        let inner = Body {
            captures: syntax.kind() == "arrow_function",
            is_action: std::mem::take(&mut self.in_action),
            ..Body::default()
        };
        let outer = std::mem::replace(&mut self.body, inner);
        let mut steps = Vec::new();
        self.builder.function().returns =
            (self.declared_type(syntax)).or_else(|| self.commented_type(syntax, "@return", ""));
        for parameter in field_contents(syntax, "parameters") {
            let name = self.builder.field_text(parameter, "name");
            let name = name.trim_start_matches('&');
            let collects = match parameter.kind() {
                "variadic_parameter" => Collects::Positions,
                _ => Collects::One,
            };
            let declared_type = (self.declared_type(parameter))
                .or_else(|| self.commented_type(syntax, "@param", name));
            let annotations = self.annotations(syntax, parameter);
            let default = parameter.child_by_field_name("default_value");
            let default = default.map(|it| self.lower(it));
            let listed = self.builder.parameter(parameter, name, collects);
            (listed.default, listed.annotations) = (default, annotations);
            self.builder.declare(name).declared_type = declared_type;
            if parameter.kind() == "property_promotion_parameter" {
                let receiver = self.builder.name(parameter, RECEIVER);
                let property = self.builder.field(parameter, receiver, name);
                let value = self.builder.name(parameter, name);
                steps.push(self.builder.assign(parameter, property, value));
                self.hooks(parameter, name);
            }
        }
        let body = syntax.child_by_field_name("body").map(|body| {
            let value = self.lower(body);
            steps.append(&mut self.body.prologue);
            steps.push(match body.kind() {
                "compound_statement" => value,
                _ => self.builder.add(body, Op::Return(value)),
            });
            self.builder.block(body, steps)
        });
        self.body = outer;
        self.builder.end_function(syntax, body)
    }

    pub(super) fn named_class(&mut self, syntax: Syntax) -> NodeId {
        let name = qualify(self.namespace, self.builder.field_text(syntax, "name"));
        let class = self.class(syntax, &name);
        self.define(syntax, &name, class)
    }

    pub(super) fn class(&mut self, syntax: Syntax, name: &str) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let extended = child_of_kind(syntax, "base_clause");
        let base = extended.and_then(first_child);
        let outer = self.class.replace(Class {
            name: name.to_owned(),
            base: base.map_or_else(String::new, |it| self.class_name(self.builder.text(it))),
            has_instance: false,
        });
        let implemented = child_of_kind(syntax, "class_interface_clause");
        extended.inspect(|it| self.inherit(*it));
        let body = self.lower_field(syntax, "body");
        implemented.inspect(|it| self.inherit(*it));
        if syntax.kind() == "enum_declaration" {
            let base = self.builder.global(syntax, "UnitEnum");
            self.builder.function().decorators.push(base);
        }
        self.class = outer;
        self.builder.end_function(syntax, Some(body))
    }

    /// Adds the classes, traits or interfaces that a clause lists to the open class's bases.
    pub(super) fn inherit(&mut self, clause: Syntax) {
        for base in children(clause) {
            if base.kind() != "use_list" {
                let base = self.class_reference(base);
                self.builder.function().decorators.push(base);
            }
        }
    }

    /// Properties or constants.
    pub(super) fn members(&mut self, syntax: Syntax) -> NodeId {
        let (mut steps, mut name) = (Vec::new(), "");
        for element in children(syntax) {
            let is_constant = element.kind() == "const_element";
            if !is_constant && element.kind() != "property_element" {
                continue;
            }
            let parts = children(element);
            name = parts.first().map_or("", |it| self.builder.text(*it));
            let declared_type =
                (self.declared_type(syntax)).or_else(|| self.commented_type(syntax, "@var", ""));
            let variable = self.builder.declare(name);
            (variable.declared_type, variable.fixed) = (declared_type, is_constant);
            if let Some(value) = parts.get(1) {
                let value = self.lower(*value);
                let value = self.builder.non_constant(element, value);
                steps.push(self.builder.bind(element, name, value));
            }
        }
        self.hooks(syntax, name);
        self.builder.block(syntax, steps)
    }
}

fn qualify(namespace: &str, name: &str) -> String {
    format!("{namespace}\\{name}").trim_matches('\\').to_owned()
}
