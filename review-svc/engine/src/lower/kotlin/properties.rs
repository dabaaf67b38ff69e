//! Kotlin: properties, and the getters and setters that the compiler writes for them.

use tree_sitter::Node as Syntax;

use super::functions::initialiser;
use super::jvm_names::{getter_name, is_capitalised, setter_name};
use super::state::{Kotlin, Receiver};
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, child_of_kind};

/// The accessors that the code gives a property.
#[derive(Clone, Copy, Default)]
pub(super) struct Accessors<'tree> {
    getter: Option<Syntax<'tree>>,
    setter: Option<Syntax<'tree>>,
}

/// Pairs each declaration with its accessors, which the grammar puts after it if they have lines
/// of their own.
pub(super) fn with_accessors<'tree>(
    declarations: &[Syntax<'tree>],
) -> Vec<(Syntax<'tree>, Accessors<'tree>)> {
    let mut paired: Vec<(Syntax, Accessors)> = Vec::new();
    for &declaration in declarations {
        let property = (paired.last_mut()).filter(|it| it.0.kind() == "property_declaration");
        match (declaration.kind(), property) {
            ("getter", Some(property)) => property.1.getter = Some(declaration),
            ("setter", Some(property)) => property.1.setter = Some(declaration),
            _ => {
                let [getter, setter] =
                    ["getter", "setter"].map(|it| child_of_kind(declaration, it));
                paired.push((declaration, Accessors { getter, setter }));
            }
        }
    }
    paired
}

impl Accessors<'_> {
    /// Whether reading the property runs code of its own.
    pub fn computes(&self) -> bool {
        (self.getter).is_some_and(|it| child_of_kind(it, "function_body").is_some())
    }
}

impl<'a> Kotlin<'a> {
    /// `declaration` is a property, or a parameter of a primary constructor.
    pub(super) fn property_name(&self, declaration: Syntax) -> &'a str {
        self.name_in(child_of_kind(declaration, "variable_declaration").unwrap_or(declaration))
    }

    /// Lowers a top-level property, which other files can read by name or through its getter.
    pub(super) fn top_level_property(&mut self, syntax: Syntax, accessors: Accessors) -> NodeId {
        let name = self.property_name(syntax);
        let (getter, mut steps) = (getter_name(name), Vec::new());
        let is_extension = child_of_kind(syntax, "receiver_type").is_some();
        let function = if accessors.computes() {
            self.written_getter(syntax, accessors, FunctionKind::Function, &getter)
        } else {
            steps.push(self.local_variable(syntax));
            if is_capitalised(name) || getter == name {
                return self.builder.block(syntax, steps);
            }
            (self.builder).begin_function(syntax, FunctionKind::Function, &getter);
            let value = self.builder.name(syntax, name);
            let body = self.builder.add(syntax, Op::Return(value));
            self.builder.end_function(syntax, Some(body))
        };
        steps.push(self.builder.bind(syntax, &getter, function));
        if accessors.computes() && !is_extension && getter != name {
            let getter = self.builder.name(syntax, &getter);
            let value = self.builder.call(syntax, getter, &[]);
            steps.push(self.builder.bind(syntax, name, value));
        }
        self.builder.block(syntax, steps)
    }

    /// Declares a class's property, unless its getter computes it.
    pub(super) fn declare_property(
        &mut self,
        syntax: Syntax,
        accessors: Accessors,
        is_static: bool,
    ) {
        if accessors.computes() && initialiser(syntax).is_none() {
            return;
        }
        let declared = child_of_kind(syntax, "variable_declaration").unwrap_or(syntax);
        let declared = self.validated_type(declared, syntax);
        let is_fixed = !self.is_mutable(syntax) && !self.has_modifier(syntax, "open");
        let variable = self.builder.declare(self.property_name(syntax));
        (variable.declared_type, variable.fixed) = (declared, is_fixed);
        variable.is_static = is_static;
    }

    fn is_mutable(&self, property: Syntax) -> bool {
        let keyword = child_of_kind(property, "binding_pattern_kind");
        keyword.is_some_and(|it| self.builder.text(it) == "var")
    }

    /// The methods by which other classes reach a property.
    pub(super) fn accessors(&mut self, syntax: Syntax, accessors: Accessors) {
        let name = self.property_name(syntax);
        if child_of_kind(syntax, "receiver_type").is_some() {
            self.written_getter(
                syntax,
                accessors,
                FunctionKind::Function,
                &getter_name(name),
            );
            return;
        } else if accessors.computes() {
            self.written_getter(syntax, accessors, FunctionKind::Getter, name);
        }
        let is_seen = !self.has_modifier(syntax, "private") && !is_capitalised(name);
        let is_own_getter = accessors.computes() && getter_name(name) == name;
        if is_seen && !is_own_getter {
            (self.builder).getter(syntax, FunctionKind::Function, &getter_name(name), name);
        }
        let written = accessors
            .setter
            .and_then(|it| child_of_kind(it, "function_body"));
        if let (Some(setter), Some(body)) = (accessors.setter, written) {
            self.written_setter(setter, body, name);
        } else if is_seen && self.is_mutable(syntax) {
            self.builder.setter(syntax, &setter_name(name), name);
        }
    }

    fn written_getter(
        &mut self,
        property: Syntax,
        accessors: Accessors,
        kind: FunctionKind,
        name: &str,
    ) -> NodeId {
        let extended = self.begin_function(property, kind, name, self.property_name(property));
        let declared = child_of_kind(property, "variable_declaration");
        self.builder.function().returns = declared.and_then(|it| self.declared_type(it));
        let body = (accessors.getter).and_then(|it| child_of_kind(it, "function_body"));
        let body = body.map(|body| self.accessor_body(body, extended));
        self.builder.end_function(property, body)
    }

    /// Lowers a custom setter. Whatever it assigns to `field` becomes the property's value.
    fn written_setter(&mut self, setter: Syntax, body: Syntax, name: &str) {
        self.begin_function(setter, FunctionKind::Function, &setter_name(name), "");
        let parameter = child_of_kind(setter, "parameter_with_optional_type").unwrap_or(setter);
        (self.builder).parameter(parameter, self.name_in(parameter), Collects::One);
        self.builder.declare("field");
        let body = self.accessor_body(body, None);
        let (own, field) = (
            self.builder.own_field(setter, name),
            self.builder.name(setter, "field"),
        );
        let store = self.builder.assign(setter, own, field);
        let body = self.builder.block(setter, vec![body, store]);
        self.builder.end_function(setter, Some(body));
    }

    fn accessor_body(&mut self, body: Syntax, extended: Option<Receiver<'a>>) -> NodeId {
        self.with_receiver(extended, |this| {
            this.in_new_function(|this| this.nested(body, |this| this.function_body(body)))
        })
    }
}
