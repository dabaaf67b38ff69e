//! The views that Spring and servlets render, for Java and Kotlin.
//!
//! A method that may render one gets two hidden variables: the view's name, and a map of what the
//! method adds to its model or its request. A `return` or a `forward` hands both to `<render>`.

use tree_sitter::Node as Syntax;

use super::accessors::with_first;
use crate::ir::{NodeId, Op};
use crate::lower::builder::Builder;

const VIEW: &str = "<view>";
const ATTRIBUTES: &str = "<attributes>";
const MODEL_TYPES: [&str; 4] = ["Model", "ModelMap", "Map", "MutableMap"];

/// A method's declaration, as far as frameworks read it.
pub struct Signature<'a, 'tree> {
    pub at: Syntax<'tree>,
    pub name: &'a str,
    /// Each annotation with its unqualified name.
    pub annotations: Vec<(&'a str, Syntax<'tree>)>,
    pub parameters: Vec<Parameter<'a>>,
    pub returns: &'a str,
    /// Whether its class is a `@RestController` or has `@ResponseBody`.
    pub is_in_controller: bool,
    pub overrides: bool,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub type_name: &'a str,
    /// The name and the source text of each annotation.
    pub annotations: Vec<(&'a str, &'a str)>,
}

impl<'a> Parameter<'a> {
    /// The string in the parameter's annotation: `Some(Some("id"))` for `@Param("id")`. `None` if
    /// it does not have the annotation.
    pub fn named_by(&self, annotation: &str) -> Option<Option<&'a str>> {
        let found = self.annotations.iter().find(|it| it.0 == annotation)?;
        Some(found.1.split('"').nth(1))
    }

    fn class(&self) -> &'a str {
        let plain = self.type_name.split(['<', '?']).next().unwrap_or_default();
        plain.rsplit('.').next().unwrap_or_default()
    }
}

pub fn returns_bodies(annotations: &[(&str, Syntax)]) -> bool {
    (annotations.iter()).any(|it| matches!(it.0, "RestController" | "ResponseBody"))
}

/// What the method that is being lowered does with views.
#[derive(Default)]
pub struct Handler {
    role: Role,
    /// The parameters that hold a model.
    models: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    #[default]
    None,
    /// It has a request, which it may forward.
    Forwards,
    ReturnsName,
    ReturnsModelAndView,
}

impl Handler {
    /// Starts a method, and returns the statements to put before its body. A handler whose returned
    /// string is the response's body is marked `<text-body>`.
    pub fn begin(builder: &mut Builder, signature: &Signature) -> (Self, Vec<NodeId>) {
        let (at, parameters) = (signature.at, &signature.parameters);
        signature.mark_bound_parameters(builder);
        let is_route = signature.is_route();
        let is_body = signature.is_in_controller || returns_bodies(&signature.annotations);
        if is_route && is_body && signature.returns == "String" {
            let mark = builder.global(at, "<text-body>");
            builder.function().decorators.push(mark);
        }
        let role = match signature.returns {
            "ModelAndView" => Role::ReturnsModelAndView,
            "String" if is_route && !is_body => Role::ReturnsName,
            _ if (parameters.iter()).any(|it| it.class().ends_with("ServletRequest")) => {
                Role::Forwards
            }
            _ => return Default::default(),
        };
        let bound = parameters.iter().filter_map(|parameter| {
            let given = parameter.named_by("ModelAttribute")?;
            let key = given.map_or(with_first(parameter.class(), str::to_lowercase), Into::into);
            let key = builder.string(at, &key);
            Some((Some(key), builder.name(at, parameter.name)))
        });
        let attributes = Op::Map(bound.collect());
        let [attributes, view] = [attributes, Op::Null].map(|it| builder.add(at, it));
        let start = vec![
            builder.bind(at, ATTRIBUTES, attributes),
            builder.bind(at, VIEW, view),
        ];
        let is_model =
            |it: &&Parameter| MODEL_TYPES.contains(&it.class()) && it.annotations.is_empty();
        let models = parameters.iter().filter(is_model);
        let models = models.map(|it| it.name.to_owned()).collect();
        (Self { role, models }, start)
    }

    /// Lowers `return value`, and renders the view if the handler has one.
    pub fn leave(&self, builder: &mut Builder, at: Syntax, mut value: NodeId) -> NodeId {
        if matches!(self.role, Role::ReturnsName | Role::ReturnsModelAndView) {
            let span = builder.file.node(value).span;
            let (held, result) = builder.temporary(at, value);
            let render = match self.role {
                Role::ReturnsName => self.render(builder, at, &[&result]),
                _ => self.render(builder, at, &[VIEW, &result]),
            };
            let steps = vec![held, render, builder.name(at, &result)];
            value = builder.block(at, steps);
            builder.file.nodes[value.index()].span = span;
        }
        builder.add(at, Op::Return(value))
    }

    /// Records a call that sets the view or adds to the model. Returns the node to use for the
    /// call.
    pub fn after_call(&self, builder: &mut Builder, at: Syntax, call: NodeId) -> NodeId {
        let file = &builder.file;
        let (Op::Call(callee, arguments), true) = (&file.node(call).op, self.role != Role::None)
        else {
            return call;
        };
        let (object, name) = match file.node(*callee).op {
            Op::Field(object, name) => (Some(&file.node(object).op), file.identifier(name)),
            Op::Free(name) => (None, file.identifier(name)),
            _ => return call,
        };
        let is_request = matches!(object, Some(Op::Free(it))
            if file.identifier(*it).to_lowercase().contains("req"));
        match (name, arguments.len()) {
            ("setAttribute", 2) if is_request => note_attribute(builder, at, call, 0),
            ("addAttribute" | "addObject", 2) => note_attribute(builder, at, call, 0),
            ("getRequestDispatcher" | "setViewName", 1) => note_in(builder, at, call, 0, VIEW),
            ("ModelAndView", count @ 1..) => {
                note_in(builder, at, call, 0, VIEW);
                match count {
                    2 => note_in(builder, at, call, 1, ATTRIBUTES),
                    3 => note_attribute(builder, at, call, 1),
                    _ => {}
                }
            }
            ("forward" | "include", 2) => {
                let render = self.render(builder, at, &[VIEW]);
                return builder.block(at, vec![call, render]);
            }
            _ => {}
        }
        call
    }

    /// Renders the view. The first of `variables` holds the view's name, and any others hold
    /// models.
    fn render(&self, builder: &mut Builder, at: Syntax, variables: &[&str]) -> NodeId {
        let models = self.models.iter().map(String::as_str).chain([ATTRIBUTES]);
        let all = variables.iter().copied().chain(models);
        let arguments: Vec<_> = all.map(|it| builder.name(at, it)).collect();
        builder.call_global(at, "<render>", &arguments)
    }
}

/// Adds a model attribute. The argument at `position` is its key, and the next is its value.
fn note_attribute(builder: &mut Builder, at: Syntax, call: NodeId, position: usize) {
    let Op::Call(_, arguments) = &builder.file.node(call).op else {
        return;
    };
    let key = arguments[position].value;
    // The key is evaluated twice, so it must be a plain one.
    let is_plain = |it| matches!(builder.file.node(it).op, Op::Text(_) | Op::Free(_));
    if is_plain(key) || matches!(builder.file.node(key).op, Op::Field(it, _) if is_plain(it)) {
        let attributes = builder.name(at, ATTRIBUTES);
        let entry = builder.add(at, Op::Index(attributes, key));
        also_assign(builder, at, call, position + 1, entry);
    }
}

fn note_in(builder: &mut Builder, at: Syntax, call: NodeId, position: usize, variable: &str) {
    let target = builder.name(at, variable);
    also_assign(builder, at, call, position, target);
}

/// Turns `f(value)` into `f(target = value)`.
fn also_assign(builder: &mut Builder, at: Syntax, call: NodeId, position: usize, target: NodeId) {
    let Op::Call(callee, mut arguments) = builder.file.node(call).op.clone() else {
        return;
    };
    let value = arguments[position].value;
    let assignment = builder.assign(at, target, value);
    builder.file.nodes[assignment.index()].span = builder.file.node(value).span;
    arguments[position].value = assignment;
    builder.file.nodes[call.index()].op = Op::Call(callee, arguments);
}
