//! C#: classes, records and their constructors.

use tree_sitter::Node as Syntax;

use super::fields::Field;
use super::state::{CSharp, Class};
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children};

impl CSharp<'_> {
    pub(super) fn class(&mut self, syntax: Syntax) -> NodeId {
        let at = syntax.child_by_field_name("name").unwrap_or(syntax);
        let name = self.word(at);
        self.builder.declare(name).fixed = true;
        let members = field_contents(syntax, "body");
        let listed = child_of_kind(syntax, "base_list").map(children);
        let mut bases = listed.unwrap_or_default();
        bases.retain(|it| it.kind() != "argument_list");
        let is_partial = self.has_modifier(syntax, "partial");
        let class = Class {
            name,
            role: self.role(syntax, name, &bases),
            inherits: is_partial || !bases.is_empty(),
            handles_messages: (bases.iter().map(|it| self.builder.text(*it)))
                .any(|it| it.contains("Handler<")),
            binds_properties: self.attribute(syntax, "BindProperties").is_some(),
            checks_each_action: self.checks_each_action(syntax, &members),
        };
        let outer = (
            std::mem::replace(&mut self.class, class),
            std::mem::take(&mut self.method),
        );
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        self.builder.function().decorators = match syntax.kind() {
            "enum_declaration" => vec![self.builder.global(at, "Enum")],
            _ => (bases.iter())
                .map(|it| self.class_named(*it, self.builder.text(*it)))
                .collect(),
        };
        if is_partial {
            let whole = self.full_name(name, outer.0.name);
            self.builder.function().part_of = Some(self.builder.identifier(&whole));
        }
        let body = self.members(syntax, &members);
        let defined = self.builder.end_function(syntax, Some(body));
        (self.class, self.method) = outer;
        self.builder.bind(syntax, name, defined)
    }

    /// The name that joins the parts of a partial class. A Razor component's markup has no
    /// namespace, so it is joined to its code by path.
    fn full_name(&self, name: &str, outer: &str) -> String {
        match self.builder.file.path.trim_end_matches(".cs") {
            path if outer.is_empty() && (path.ends_with(".razor") || name == "__Page") => {
                path.into()
            }
            _ => [self.names.namespace, outer, name].join("."),
        }
    }

    fn members(&mut self, class: Syntax, members: &[Syntax]) -> NodeId {
        self.note_members(members);
        let fields: Vec<_> = members.iter().flat_map(|it| self.fields(*it)).collect();
        fields.iter().for_each(|it| self.declare_field(it));
        let mut steps = self.attributes(class);
        // Initialisers read the parameters of a primary constructor, so they run inside it.
        let primary = child_of_kind(class, "parameter_list");
        let (inside, outside): (Vec<_>, Vec<_>) =
            (fields.iter()).partition(|it| primary.is_some() && !it.is_static);
        steps.extend(primary.map(|it| self.primary_constructor(class, it, &inside)));
        steps.extend(outside.into_iter().filter_map(|it| self.initialise(it)));
        steps.extend(members.iter().map(|it| self.lower(*it)));
        self.builder.block(class, steps)
    }

    fn note_members(&mut self, members: &[Syntax]) {
        for member in members {
            let name = member.child_by_field_name("name").map(|it| self.word(it));
            match member.kind() {
                "method_declaration" => self.names.methods.extend(name),
                "class_declaration"
                | "struct_declaration"
                | "interface_declaration"
                | "record_declaration"
                | "enum_declaration" => {
                    let name = name.unwrap_or_default();
                    self.builder.declare(name);
                    self.names
                        .inner_types
                        .extend(self.builder.find(name).map(|it| (name, it)));
                }
                _ => {}
            }
        }
    }

    /// Each parameter is kept in a field of its name.
    fn primary_constructor(&mut self, class: Syntax, list: Syntax, fields: &[&Field]) -> NodeId {
        let mut parameters = children(list);
        parameters.retain(|it| it.kind() == "parameter");
        let mut names = Vec::new();
        for parameter in parameters {
            let name = parameter.child_by_field_name("name").unwrap_or(parameter);
            if class.kind() == "record_declaration" && self.needs_getter(parameter) {
                self.generated_getter(parameter);
            } else {
                let declared = self.builder.field_text(parameter, "type");
                self.declare(name, declared);
                self.note_service(name, declared);
            }
            names.push(name);
        }
        self.builder
            .begin_function(list, FunctionKind::Constructor, self.class.name);
        self.builder.receiver(list);
        let mut steps = self.parameters(list);
        let arguments = child_of_kind(class, "base_list").and_then(|bases| {
            let base = child_of_kind(bases, "primary_constructor_base_type");
            child_of_kind(base.unwrap_or(bases), "argument_list")
        });
        steps.extend(arguments.map(|it| self.chained_constructor(it, true)));
        for name in names {
            let word = self.word(name);
            let (field, value) = (self.own_field(name, word), self.builder.name(name, word));
            steps.push(self.builder.assign(name, field, value));
        }
        steps.extend(fields.iter().filter_map(|it| self.initialise(it)));
        let body = self.builder.block(list, steps);
        self.builder.end_function(list, Some(body))
    }

    /// `base(...)` or `this(...)` before a constructor's body.
    pub(super) fn chained_constructor(&mut self, arguments: Syntax, of_base: bool) -> NodeId {
        let mut receiver = self.builder.name(arguments, RECEIVER);
        if of_base {
            receiver = self.builder.add(arguments, Op::Super(receiver));
        }
        let constructor = self.builder.field(arguments, receiver, "()");
        self.call(arguments, constructor, Some(arguments))
    }

    pub(super) fn own_field(&mut self, at: Syntax, name: &str) -> NodeId {
        let receiver = self.builder.name(at, RECEIVER);
        self.builder.field(at, receiver, name)
    }

    pub(super) fn has_modifier(&self, declaration: Syntax, modifier: &str) -> bool {
        let mut all = children(declaration).into_iter();
        all.any(|it| it.kind() == "modifier" && self.builder.text(it) == modifier)
    }
}
