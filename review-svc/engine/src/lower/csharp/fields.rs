//! C#: fields and properties.

use tree_sitter::Node as Syntax;

use super::state::{CSharp, Method};
use super::syntax::declarators;
use super::types;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind};

/// A field, or a property that only stores its value.
pub struct Field<'tree> {
    name: Syntax<'tree>,
    declared: Option<Syntax<'tree>>,
    value: Option<Syntax<'tree>>,
    pub is_static: bool,
    is_fixed: bool,
    /// Whether a model binder or a deserialiser may overwrite its initial value.
    is_open: bool,
}

impl<'a> CSharp<'a> {
    pub(super) fn fields<'tree>(&self, member: Syntax<'tree>) -> Vec<Field<'tree>> {
        let is = |modifier| self.has_modifier(member, modifier);
        let field = |name, declared, value, is_fixed: bool| {
            let is_static = is("static") || is("const");
            Field {
                name,
                declared,
                value,
                is_static,
                is_fixed,
                is_open: !is_fixed && !is_static && is("public"),
            }
        };
        match (member.kind(), member.child_by_field_name("name")) {
            ("field_declaration" | "event_field_declaration", _) => {
                let list = child_of_kind(member, "variable_declaration").unwrap_or(member);
                let is_fixed = is("const") || is("readonly");
                let like = field(list, list.child_by_field_name("type"), None, is_fixed);
                let each = declarators(list).into_iter();
                each.map(|(name, value)| Field {
                    name,
                    value,
                    ..like
                })
                .collect()
            }
            ("property_declaration", Some(name))
                if getter(member).is_none() && !self.needs_getter(member) =>
            {
                let is_fixed = field_contents(member, "accessors").len() < 2;
                let [declared, value] = ["type", "value"].map(|it| member.child_by_field_name(it));
                vec![field(name, declared, value, is_fixed)]
            }
            ("enum_member_declaration", Some(name)) => vec![field(name, None, Some(member), true)],
            _ => Vec::new(),
        }
    }

    pub(super) fn declare_field(&mut self, field: &Field) {
        let declared = field.declared.map_or("", |it| self.builder.text(it));
        self.declare(field.name, declared);
        let variable = self.builder.declare(self.word(field.name));
        (variable.fixed, variable.is_static) = (field.is_fixed, field.is_static);
        if field.is_static || (field.is_fixed && field.value.is_none()) {
            self.note_service(field.name, declared);
        }
    }

    /// Records a field of an interface type as an injected service. Its value is tracked separately
    /// from the object's data.
    pub(super) fn note_service(&mut self, name: Syntax, declared: &'a str) {
        let variable = self.builder.find(self.word(name));
        let service = variable.filter(|_| types::is_service(declared));
        self.names.services.extend(service.map(|it| (it, declared)));
    }

    pub(super) fn service(&mut self, at: Syntax, name: &str) -> Option<NodeId> {
        let declared = *self.names.services.get(&self.builder.find(name)?)?;
        let holder = self.builder.unknown(at);
        let service = self.builder.field(at, holder, name);
        Some(self.typed(at, service, declared))
    }

    pub(super) fn initialise(&mut self, field: &Field) -> Option<NodeId> {
        let declared = field.declared.map_or("", |it| self.builder.text(it));
        let value = self.lower_with_type(field.value?, declared);
        if field.is_open {
            return Some(value);
        }
        let name = self.word(field.name);
        let target = match self.builder.function().has_receiver {
            true => self.own_field(field.name, name),
            false => self.builder.name(field.name, name),
        };
        Some(self.builder.assign(field.name, target, value))
    }

    /// The code of a property, an indexer or an event.
    pub(super) fn accessors(&mut self, member: Syntax) -> NodeId {
        let name = member.child_by_field_name("name");
        let name = name.map_or("Item", |it| self.word(it));
        let mut functions = Vec::new();
        let getter = getter(member);
        match getter {
            Some(body) => functions.push(self.accessor(member, body, FunctionKind::Getter, name)),
            None if self.needs_getter(member) => functions.push(self.generated_getter(member)),
            None => {}
        }
        for accessor in field_contents(member, "accessors") {
            if let Some(body) = accessor.child_by_field_name("body")
                && Some(body) != getter
            {
                let name = format!("{}_{name}", self.builder.field_text(accessor, "name"));
                functions.push(self.accessor(member, body, FunctionKind::Function, &name));
            }
        }
        self.builder.block(member, functions)
    }

    fn accessor(&mut self, member: Syntax, body: Syntax, kind: FunctionKind, name: &str) -> NodeId {
        let declared = self.builder.field_text(member, "type");
        let outer = std::mem::replace(&mut self.method, Method::returning(declared));
        self.builder.begin_function(member, kind, name);
        self.builder.receiver(member);
        if let Some(list) = member.child_by_field_name("parameters") {
            self.parameters(list);
        }
        let declared = self.type_of(member, declared);
        if kind == FunctionKind::Getter {
            self.builder.function().returns = declared;
        } else {
            self.builder.parameter(member, "value", Collects::One);
            self.builder.declare("value").declared_type = declared;
        }
        let body = self.lower(body);
        self.method = outer;
        self.builder.end_function(member, Some(body))
    }

    /// Whether a property needs a generated getter: the request fills it, it has a
    /// `[RegularExpression]`, or it is a `DbSet`.
    pub(super) fn needs_getter(&self, property: Syntax) -> bool {
        self.is_bound(property)
            || self.attribute(property, "RegularExpression").is_some()
            || self.table(property).is_some()
    }

    /// The `T` of a property of type `DbSet<T>`.
    fn table(&self, property: Syntax) -> Option<&'a str> {
        let declared = self.builder.field_text(property, "type");
        types::argument_of(declared, &["DbSet", "IDbSet"]).filter(|it| !types::is_parameter(it))
    }

    pub(super) fn rows(&mut self, at: Syntax, class: &str) -> NodeId {
        let class = self.builder.string(at, types::last_word(class));
        self.builder.call_global(at, "<rows>", &[class])
    }

    /// The getter of a property for which [`Self::needs_getter`] holds.
    pub(super) fn generated_getter(&mut self, property: Syntax) -> NodeId {
        let at = property.child_by_field_name("name").unwrap_or(property);
        let name = self.word(at);
        self.builder
            .begin_function(property, FunctionKind::Getter, name);
        self.builder.receiver(at);
        let declared = self.builder.field_text(property, "type");
        self.builder.function().returns = self.type_of(at, declared);
        let value = match self.table(property) {
            Some(class) => self.rows(at, class),
            None if self.is_bound(property) => {
                self.builder.call_global(at, "<bound-property>", &[])
            }
            None => self.own_field(at, &format!("<{name}>")),
        };
        let mut steps = vec![self.builder.bind(at, name, value)];
        steps.extend(self.validation(property, name));
        let value = self.builder.name(at, name);
        steps.push(self.builder.add(at, Op::Return(value)));
        let body = self.builder.block(at, steps);
        self.builder.end_function(property, Some(body))
    }
}

/// The code that reading a property runs.
fn getter(property: Syntax) -> Option<Syntax> {
    child_of_kind(property, "arrow_expression_clause").or_else(|| {
        let mut accessors = field_contents(property, "accessors").into_iter();
        let getter = accessors.find(|it| child_of_kind(*it, "get").is_some())?;
        getter.child_by_field_name("body")
    })
}
