//! Kotlin: classes, objects and constructors. A companion's members become members of its class.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::functions::initialiser;
use super::properties::{Accessors, with_accessors};
use super::state::{Kotlin, Receiver};
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::java::handlers::returns_bodies;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

#[derive(Clone, Copy)]
struct Member<'tree> {
    syntax: Syntax<'tree>,
    accessors: Accessors<'tree>,
    is_static: bool,
}

fn declarations(owner: Syntax) -> Vec<(Syntax, Accessors)> {
    let mut parts = children(owner).into_iter();
    let body = parts.find(|it| it.kind().ends_with("class_body"));
    with_accessors(&body.map(children).unwrap_or_default())
}

fn members_of(class: Syntax) -> Vec<Member> {
    let mut members = Vec::new();
    for (syntax, accessors) in declarations(class) {
        let is_companion = syntax.kind() == "companion_object";
        let listed = match is_companion {
            true => declarations(syntax),
            false => vec![(syntax, accessors)],
        };
        members.extend(listed.into_iter().map(|(syntax, accessors)| Member {
            syntax,
            accessors,
            is_static: is_companion || class.kind() == "object_declaration",
        }));
    }
    members
}

/// The parameters of a primary constructor that are properties too.
fn stored_parameters(constructor: Option<Syntax>) -> Vec<Syntax> {
    let mut parameters = constructor.map(children).unwrap_or_default();
    parameters.retain(|it| child_of_kind(*it, "binding_pattern_kind").is_some());
    parameters
}

fn bases(class: Syntax) -> Vec<Syntax> {
    let specifiers = children(class).into_iter();
    let specifiers = specifiers.filter(|it| it.kind() == "delegation_specifier");
    specifiers.filter_map(first_child).collect()
}

impl<'a> Kotlin<'a> {
    pub(super) fn named_class(&mut self, syntax: Syntax) -> NodeId {
        let name = self.name_in(syntax);
        self.builder.declare(name).fixed = true;
        let class = self.class(syntax, name);
        self.builder.bind(syntax, name, class)
    }

    pub(super) fn class(&mut self, syntax: Syntax, name: &str) -> NodeId {
        (self.builder).begin_function(syntax, FunctionKind::Class, name);
        let bases = bases(syntax).into_iter();
        let mut bases: Vec<_> = bases.filter_map(|it| self.type_name(it)).collect();
        if child_of_kind(syntax, "enum").is_some() {
            bases.push(self.builder.global(syntax, "java.lang.Enum"));
        }
        self.builder.function().decorators = bases;
        let members = members_of(syntax);
        let (mut methods, mut extensions) = (FxHashSet::default(), FxHashSet::default());
        for Member { syntax, .. } in &members {
            if syntax.kind() == "function_declaration" {
                methods.insert(self.name_in(*syntax));
            }
            if child_of_kind(*syntax, "receiver_type").is_some() {
                extensions.insert(self.property_name(*syntax));
            }
        }
        let is_controller = returns_bodies(&self.annotated_with(syntax));
        let outer = std::mem::replace(&mut self.is_controller, is_controller);
        let receiver = Receiver::Class {
            methods,
            extensions,
        };
        let body = self.with_receiver(Some(receiver), |this| {
            this.in_new_function(|this| this.class_body(syntax, name, &members))
        });
        self.is_controller = outer;
        self.builder.end_function(syntax, Some(body))
    }

    fn class_body(&mut self, class: Syntax, name: &str, members: &[Member]) -> NodeId {
        let constructor = child_of_kind(class, "primary_constructor");
        let is_data = self.has_modifier(class, "data");
        for (position, parameter) in stored_parameters(constructor).into_iter().enumerate() {
            self.declare_property(parameter, Accessors::default(), false);
            self.accessors(parameter, Accessors::default());
            // `val (a, b) = row` reads them by position.
            if is_data {
                let (position, field) = (position.to_string(), self.name_in(parameter));
                (self.builder).getter(parameter, FunctionKind::Getter, &position, field);
            }
        }
        let properties = members
            .iter()
            .filter(|it| it.syntax.kind() == "property_declaration");
        for member in properties {
            self.declare_property(member.syntax, member.accessors, member.is_static);
        }
        // Initialisers that may read the constructor's parameters are moved into the constructor.
        let (mut constructing, mut steps) = (Vec::new(), Vec::new());
        let has_parameters = constructor.and_then(first_child).is_some();
        for member in members {
            let syntax = member.syntax;
            let is_deferred = has_parameters && !member.is_static && !is_constant(syntax);
            match syntax.kind() {
                "property_declaration" | "anonymous_initializer" => {
                    if syntax.kind() == "property_declaration" {
                        self.accessors(syntax, member.accessors);
                    }
                    match is_deferred {
                        true => constructing.push(syntax),
                        false => steps.push(self.initialise(syntax)),
                    }
                }
                "secondary_constructor" => self.secondary_constructor(syntax),
                "enum_entry" => steps.push(self.nested(syntax, |this| this.enum_entry(syntax))),
                _ => steps.push(self.lower(syntax)),
            }
        }
        self.primary_constructor(class, constructor, &constructing);
        if members.iter().any(|it| it.is_static) {
            steps.push(self.singleton(class, name));
        }
        self.builder.block(class, steps)
    }

    /// The field through which Java reaches an object's or a companion's members.
    fn singleton(&mut self, class: Syntax, name: &str) -> NodeId {
        let field = match class.kind() {
            "object_declaration" => "INSTANCE",
            _ => "Companion",
        };
        let own = self.builder.name(class, name);
        self.builder.declare(field).fixed = true;
        self.builder.bind(class, field, own)
    }

    /// Runs an `init` block, or gives a property its first value.
    fn initialise(&mut self, member: Syntax) -> NodeId {
        if member.kind() != "property_declaration" {
            return self.lower(member);
        }
        let Some(value) = initialiser(member).map(|it| self.lower(it)) else {
            return self.builder.nothing(member);
        };
        let at = child_of_kind(member, "variable_declaration").unwrap_or(member);
        let target = match self.is_in_class() {
            true => self.builder.name(at, self.name_in(at)),
            false => self.builder.own_field(at, self.name_in(at)),
        };
        self.builder.assign(member, target, value)
    }

    fn primary_constructor(&mut self, class: Syntax, listed: Option<Syntax>, members: &[Syntax]) {
        let bases = bases(class);
        let mut given = bases
            .iter()
            .filter_map(|it| child_of_kind(*it, "value_arguments"));
        let given = given.find(|it| first_child(*it).is_some());
        let delegates = bases.iter().filter(|it| it.kind() == "explicit_delegation");
        let delegates: Vec<_> = delegates.filter_map(|it| children(*it).pop()).collect();
        let Some(at) = listed.or(given).or(delegates.first().copied()) else {
            return;
        };
        self.begin_function(at, FunctionKind::Constructor, "", "");
        self.parameters(listed);
        let mut steps = Vec::from_iter(given.map(|it| self.delegate(it, true)));
        steps.extend(delegates.into_iter().map(|it| self.lower(it)));
        for parameter in stored_parameters(listed) {
            steps.push((self.builder).store_parameter(parameter, self.name_in(parameter)));
        }
        steps.extend(members.iter().map(|it| self.initialise(*it)));
        let body = self.builder.block(at, steps);
        self.builder.end_function(at, Some(body));
    }

    fn secondary_constructor(&mut self, syntax: Syntax) {
        self.begin_function(syntax, FunctionKind::Constructor, "", "");
        self.parameters(child_of_kind(syntax, "function_value_parameters"));
        let mut steps = Vec::new();
        if let Some(call) = child_of_kind(syntax, "constructor_delegation_call")
            && let Some(arguments) = first_child(call)
        {
            steps.push(self.delegate(arguments, child_of_kind(call, "super").is_some()));
        }
        steps.extend(child_of_kind(syntax, "statements").map(|it| self.lower(it)));
        let body = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(body));
    }

    /// Calls another constructor of the class, or its base's.
    fn delegate(&mut self, arguments: Syntax, to_base: bool) -> NodeId {
        let mut receiver = self.builder.name(arguments, RECEIVER);
        if to_base {
            receiver = self.builder.add(arguments, Op::Super(receiver));
        }
        let constructor = self.builder.field(arguments, receiver, "()");
        let op = Op::Call(constructor, self.arguments(&children(arguments)).into());
        self.builder.add(arguments, op)
    }

    fn enum_entry(&mut self, syntax: Syntax) -> NodeId {
        let listed = child_of_kind(syntax, "value_arguments").map(children);
        let arguments = self.arguments(&listed.unwrap_or_default()).into_iter();
        let mut steps: Vec<_> = arguments.map(|it| it.value).collect();
        steps.extend(child_of_kind(syntax, "class_body").map(|_| self.class(syntax, "")));
        let (name, nothing) = (self.name_in(syntax), self.builder.nothing(syntax));
        self.builder.declare(name).fixed = true;
        steps.push(self.builder.bind(syntax, name, nothing));
        self.builder.block(syntax, steps)
    }
}

/// Whether a property's value is a literal with no code in it.
fn is_constant(property: Syntax) -> bool {
    initialiser(property).is_some_and(|value| {
        let mut parts = children(value).into_iter();
        value.kind().ends_with("_literal") && parts.all(|it| it.kind() == "string_content")
    })
}
