//! JavaScript: classes, and the older form of a constructor function with a prototype.

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use super::syntax::is_function;
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

impl<'a> JavaScript<'a> {
    pub(super) fn class(&mut self, syntax: Syntax, name: &str) -> NodeId {
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let outside = self.object_variable.take();
        // TypeScript's grammar has a clause between the heritage and the base.
        let base = child_of_kind(syntax, "class_heritage").and_then(first_child);
        let base = base.and_then(|it| match it.kind() {
            "extends_clause" => it.child_by_field_name("value"),
            kind => (kind != "implements_clause").then_some(it),
        });
        let bases = base.map(|it| self.lower(it)).into_iter().collect();
        self.builder.function().decorators = bases;
        let decorators = field_children(syntax, "decorator").into_iter();
        let mut body: Vec<_> = decorators.map(|it| self.lower(it)).collect();
        let mut decorators = Vec::new();
        for member in (syntax.child_by_field_name("body").map(children)).unwrap_or_default() {
            if member.kind() == "decorator" {
                decorators.push(member);
                continue;
            }
            decorators.extend(field_children(member, "decorator"));
            let key = member.child_by_field_name("name");
            let key = key.or_else(|| member.child_by_field_name("property"));
            let computed = key.filter(|it| it.kind() == "computed_property_name");
            body.extend(computed.map(|it| self.lower(it)));
            body.push(self.nested(member, |this| this.member(member, name, &decorators)));
            decorators.clear();
        }
        self.object_variable = outside;
        let body = self.builder.block(syntax, body);
        self.builder.end_function(syntax, Some(body))
    }

    fn member(&mut self, syntax: Syntax, class: &str, decorators: &[Syntax]) -> NodeId {
        let key = syntax.child_by_field_name("name");
        let key = key.or_else(|| syntax.child_by_field_name("property"));
        let name = key.map_or("", |it| self.builder.text(it).trim_matches(['"', '\'']));
        let value = syntax.child_by_field_name("value");
        let function = match syntax.kind() {
            "method_definition" | "abstract_method_signature" => syntax,
            "field_definition" | "public_field_definition" => match value {
                Some(function) if is_function(function) => function,
                _ => return self.class_field(syntax, name, decorators),
            },
            "method_signature" | "index_signature" => return self.builder.nothing(syntax),
            _ => return self.lower(syntax),
        };
        let has = |keyword| child_of_kind(syntax, keyword).is_some();
        let (kind, name) = match name {
            "constructor" => (FunctionKind::Constructor, name),
            _ if has("get") => (FunctionKind::Getter, name),
            _ if has("set") => (FunctionKind::Function, "<setter>"),
            _ => (FunctionKind::Function, name),
        };
        self.builder.begin_function(syntax, kind, name);
        let mut statements = Vec::new();
        if has("static") {
            let class = self.builder.name(syntax, class);
            statements.push(self.builder.bind(syntax, RECEIVER, class));
        } else {
            self.builder.receiver(syntax);
        }
        let access = child_of_kind(syntax, "accessibility_modifier");
        self.builder.function().private = name.starts_with(['#', '_'])
            || access.is_some_and(|it| self.builder.text(it) == "private");
        self.view = self.rendered_view(decorators).or(self.view.take());
        let decorators = decorators.iter().map(|it| self.lower(*it)).collect();
        self.builder.function().decorators = decorators;
        self.finish_function(function, statements)
    }

    fn class_field(&mut self, syntax: Syntax, name: &str, decorators: &[Syntax]) -> NodeId {
        let declared_type = self.field_type(syntax, decorators);
        let variable = self.builder.declare(name);
        variable.declared_type = declared_type;
        variable.fixed = child_of_kind(syntax, "readonly").is_some();
        let mut steps: Vec<_> = decorators.iter().map(|it| self.lower(*it)).collect();
        if let Some(value) = syntax.child_by_field_name("value") {
            let value = self.lower(value);
            steps.push(self.builder.bind(syntax, name, value));
        }
        self.builder.block(syntax, steps)
    }

    /// Pairs the prototype methods among these statements with a constructor declared before them.
    pub(super) fn find_prototype_methods(&mut self, statements: &[Syntax]) {
        let mut constructors = FxHashMap::default();
        for &statement in statements {
            let inner = first_child(statement);
            match statement.kind() {
                "function_declaration" => {
                    constructors.insert(self.builder.field_text(statement, "name"), statement);
                }
                "variable_declaration" | "lexical_declaration"
                    if let Some(declarator) = inner
                        && let Some(value) = declarator.child_by_field_name("value")
                        && value.kind() == "function_expression" =>
                {
                    constructors.insert(self.builder.field_text(declarator, "name"), value);
                }
                "expression_statement"
                    if !constructors.is_empty()
                        && let Some(assignment) = inner
                        && assignment.kind() == "assignment_expression"
                        && let target = self.builder.field_text(assignment, "left")
                        && let Some((class, name)) = target.split_once(".prototype.")
                        && let Some(constructor) = constructors.get(class)
                        && let Some(function) = assignment.child_by_field_name("right")
                        && function.kind() == "function_expression"
                        && let Some(function) = self.prototypes.keep(function) =>
                {
                    let methods = self.prototypes.methods.entry(constructor.id());
                    methods.or_default().push((statement.id(), name, function));
                }
                _ => {}
            }
        }
    }

    /// Whether a function has prototype methods, or is capitalised and assigns to `this`.
    pub(super) fn is_constructor(&self, function: Syntax, name: &str) -> bool {
        let assigns_field = |statement: &Syntax| {
            let expression = first_child(*statement);
            expression.is_some_and(|it| self.builder.field_text(it, "left").starts_with("this."))
        };
        self.prototypes.methods.contains_key(&function.id())
            || (name.starts_with(char::is_uppercase)
                && function.kind() != "arrow_function"
                && (function.child_by_field_name("body"))
                    .is_some_and(|body| children(body).iter().any(assigns_field)))
    }

    pub(super) fn prototype_class(&mut self, constructor: Syntax, name: &str) -> NodeId {
        self.builder
            .begin_function(constructor, FunctionKind::Class, name);
        let mut members = vec![(FunctionKind::Constructor, name, constructor)];
        let methods = self.prototypes.methods.remove(&constructor.id());
        for (statement, name, function) in methods.unwrap_or_default() {
            self.prototypes.taken.insert(statement);
            members.push((FunctionKind::Function, name, function));
        }
        let body = members.into_iter().map(|(kind, name, function)| {
            self.nested(function, |this| {
                this.builder.begin_function(function, kind, name);
                this.builder.receiver(function);
                this.finish_function(function, Vec::new())
            })
        });
        let body = Op::Block(body.collect());
        let body = self.builder.add(constructor, body);
        self.builder.end_function(constructor, Some(body))
    }
}
