//! Rust: functions, types and their implementations.

use tree_sitter::Node as Syntax;

use super::state::Rust;
use crate::ir::{Collects, Function, FunctionKind, NodeId, Op};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children};

/// Each item with the attributes that are written before it.
pub fn with_attributes(all: Vec<Syntax>) -> Vec<(Syntax, Vec<Syntax>)> {
    let (mut items, mut attributes) = (Vec::new(), Vec::new());
    for syntax in all {
        match syntax.kind() {
            "attribute_item" => attributes.push(syntax),
            _ => items.push((syntax, std::mem::take(&mut attributes))),
        }
    }
    items
}

impl Rust<'_> {
    pub(super) fn named_function(&mut self, syntax: Syntax, attributes: &[Syntax]) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.builder.declare(name);
        let function = self.function(syntax, attributes, |_| {});
        self.builder.bind(syntax, name, function)
    }

    /// A function, a method or a closure. `adjust` may change it while it is open.
    pub(super) fn function(
        &mut self,
        syntax: Syntax,
        attributes: &[Syntax],
        adjust: impl FnOnce(&mut Function),
    ) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.builder
            .begin_function(syntax, FunctionKind::Function, name);
        let visibility = child_of_kind(syntax, "visibility_modifier");
        self.builder.function().private =
            visibility.is_none_or(|it| self.builder.text(it) != "pub");
        adjust(self.builder.function());
        let conditions = std::mem::take(&mut self.conditions);
        let mut steps = Vec::new();
        for parameter in field_contents(syntax, "parameters") {
            if parameter.kind() != "attribute_item" {
                steps.extend(self.parameter(parameter, attributes));
            }
        }
        let returns = self.type_name(syntax.child_by_field_name("return_type"));
        self.builder.function().returns = returns;
        let body = syntax.child_by_field_name("body").map(|body| {
            let value = self.lower(body);
            let value = match returns {
                Some(declared) => self.builder.add(body, Op::Typed(value, declared)),
                None => value,
            };
            steps.push(self.builder.add(body, Op::Return(value)));
            self.builder.block(body, steps)
        });
        self.conditions = conditions;
        self.builder.end_function(syntax, body)
    }

    /// Declares a parameter, and returns the step that destructures it if it is a pattern. Its
    /// outermost type becomes an annotation, by which rules recognise extractors such as
    /// `Query<T>`.
    fn parameter(&mut self, syntax: Syntax, attributes: &[Syntax]) -> Option<NodeId> {
        let pattern = syntax.child_by_field_name("pattern").unwrap_or(syntax);
        if matches!(pattern.kind(), "self_parameter" | "self") {
            self.builder.function().has_receiver = true;
            self.builder.parameter(syntax, "self", Collects::One);
            return None;
        }
        let name = match pattern.kind() {
            "identifier" => self.builder.text(pattern).to_owned(),
            _ => format!("<argument{}>", self.builder.function().parameters.len()),
        };
        let written = syntax.child_by_field_name("type");
        let generic = written.filter(|it| it.kind() == "generic_type");
        let mut annotations = Vec::from_iter(generic.map(|it| self.path(it)));
        let declared_type = self.type_name(written);
        // Rocket names its parameters in the route, `#[get("/<name>")]`, and parses every type but
        // text.
        let mention = format!("<{name}>");
        let mut routes = attributes.iter().take(8).map(|it| self.builder.text(*it));
        if declared_type.is_none() && routes.any(|it| it.contains(&mention)) {
            annotations.push(self.builder.global(syntax, "<route-parameter>"));
        }
        (self.builder.parameter(pattern, &name, Collects::One)).annotations = annotations;
        self.builder.declare(&name).declared_type = declared_type;
        (pattern.kind() != "identifier").then(|| {
            let whole = self.builder.name(pattern, &name);
            self.bind_pattern(pattern, Some(pattern), whole)
        })
    }

    pub(super) fn class(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        self.builder.declare(name);
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let outer = std::mem::replace(&mut self.own_type, name);
        let is_bare = |it: &Syntax| it.child_by_field_name("body").is_none();
        if syntax.kind() == "enum_item" && field_contents(syntax, "body").iter().all(is_bare) {
            let base = self.builder.global(syntax, "<scalar>");
            self.builder.function().decorators.push(base);
        }
        for member in field_contents(syntax, "body") {
            if member.kind() == "field_declaration" {
                let declared = self.type_name(member.child_by_field_name("type"));
                let name = self.builder.field_text(member, "name");
                self.builder.declare(name).declared_type = declared;
            } else if matches!(member.kind(), "function_item" | "function_signature_item") {
                self.nested(member, |this| {
                    this.function(member, &[], |it| it.private = false)
                });
            }
        }
        self.own_type = outer;
        let body = self.builder.nothing(syntax);
        let class = self.builder.end_function(syntax, Some(body));
        self.builder.bind(syntax, name, class)
    }

    pub(super) fn implementation(&mut self, syntax: Syntax) -> NodeId {
        let written = syntax.child_by_field_name("type");
        let name = written.and_then(|it| self.words(it).pop()).unwrap_or("");
        let class = self.builder.identifier(name);
        let is_trait = syntax.child_by_field_name("trait").is_some();
        let outer = std::mem::replace(&mut self.own_type, name);
        let members = syntax.child_by_field_name("body").map(children);
        let members = with_attributes(members.unwrap_or_default()).into_iter();
        let members = members.map(|(member, attributes)| match member.kind() {
            "function_item" => self.nested(member, |this| {
                this.function(member, &attributes, |method| {
                    method.method_of = Some(class);
                    method.private &= !is_trait;
                })
            }),
            _ => self.lower(member),
        });
        let members = members.collect();
        self.own_type = outer;
        self.builder.block(syntax, members)
    }
}
