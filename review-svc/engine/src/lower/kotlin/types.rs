//! Kotlin: types, modifiers and annotations.

use tree_sitter::Node as Syntax;

use super::state::Kotlin;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::java::annotations::IGNORED_ANNOTATIONS;
use crate::lower::java::{binding, imports};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

const NUMBERS: [&str; 8] = [
    "Int", "Long", "Short", "Float", "Double", "Boolean", "UInt", "ULong",
];
const COLLECTIONS: [&str; 5] = ["List", "MutableList", "Set", "Collection", "Array"];
/// These say nothing about which methods run, or whether the value holds text.
const PLAIN_TYPES: [&str; 6] = ["String", "Any", "Unit", "Char", "ByteArray", "Array"];

pub(super) fn is_type(syntax: &Syntax) -> bool {
    syntax.kind().ends_with("_type") && syntax.kind() != "receiver_type"
}

/// The type that a declaration gives its variable or its result.
pub(super) fn type_in(declaration: Syntax) -> Option<Syntax> {
    children(declaration).into_iter().find(is_type)
}

/// The only type between a call's or a type's angle brackets.
pub(super) fn type_argument(syntax: Syntax) -> Option<Syntax> {
    match children(child_of_kind(syntax, "type_arguments")?)[..] {
        [only] => type_in(only),
        _ => None,
    }
}

fn modifiers(declaration: Syntax) -> Vec<Syntax> {
    match declaration.kind() {
        "parameter_modifiers" => children(declaration),
        _ => first_child(declaration)
            .filter(|it| it.kind() == "modifiers")
            .map(children)
            .unwrap_or_default(),
    }
}

impl<'a> Kotlin<'a> {
    /// The class that a type names.
    pub(super) fn type_name(&mut self, syntax: Syntax) -> Option<NodeId> {
        let named = match syntax.kind() {
            "user_type" => syntax,
            _ => child_of_kind(syntax, "user_type").filter(|_| syntax.kind() != "function_type")?,
        };
        let parts = children(named).into_iter();
        let parts = parts.filter(|it| it.kind() == "type_identifier");
        let words: Vec<_> = parts.map(|it| self.word(it)).collect();
        let element = type_argument(named).map(|it| self.builder.text(it));
        let holds_numbers = element.is_some_and(|it| it == "UUID" || NUMBERS.contains(&it));
        match words[..] {
            [only] if NUMBERS.contains(&only) || (holds_numbers && COLLECTIONS.contains(&only)) => {
                Some(self.builder.global(syntax, "Number"))
            }
            [only] if PLAIN_TYPES.contains(&only) => None,
            _ => imports::class_name(&mut self.builder, syntax, words),
        }
    }

    pub(super) fn declared_type(&mut self, declaration: Syntax) -> Option<NodeId> {
        self.type_name(type_in(declaration)?)
    }

    /// The declared type, or else one that the annotations among `modifiers` give.
    pub(super) fn validated_type(
        &mut self,
        declaration: Syntax,
        modifiers: Syntax,
    ) -> Option<NodeId> {
        let annotations = self.annotated_with(modifiers);
        (self.declared_type(declaration))
            .or_else(|| binding::validated_type(&mut self.builder, &annotations))
    }

    pub(super) fn cast(&mut self, at: Syntax, value: NodeId, to: Option<Syntax>) -> NodeId {
        let declared = to.and_then(|it| self.type_name(it));
        declared.map_or(value, |it| self.builder.add(at, Op::Typed(value, it)))
    }

    pub(super) fn type_alias(&mut self, syntax: Syntax) -> NodeId {
        match self.declared_type(syntax) {
            Some(aliased) => self.builder.bind(syntax, self.name_in(syntax), aliased),
            None => self.builder.nothing(syntax),
        }
    }

    pub(super) fn has_modifier(&self, declaration: Syntax, keyword: &str) -> bool {
        (modifiers(declaration).iter()).any(|it| self.builder.text(*it) == keyword)
    }

    /// Each annotation with its unqualified name.
    pub(super) fn annotated_with<'tree>(
        &self,
        declaration: Syntax<'tree>,
    ) -> Vec<(&'a str, Syntax<'tree>)> {
        let annotations = modifiers(declaration).into_iter();
        let annotations = annotations.filter(|it| it.kind() == "annotation");
        let named = annotations.flat_map(children).filter_map(|annotation| {
            let name = match annotation.kind() {
                "user_type" => annotation,
                _ => child_of_kind(annotation, "user_type")?,
            };
            Some((self.builder.text(name).rsplit('.').next()?, annotation))
        });
        named.collect()
    }

    /// Lowers a declaration's annotations, except those that no rule needs.
    pub(super) fn annotations(&mut self, declaration: Syntax) -> Vec<NodeId> {
        let mut all = self.annotated_with(declaration);
        all.retain(|it| !IGNORED_ANNOTATIONS.contains(&it.0) && !it.0.starts_with("Jvm"));
        all.into_iter()
            .filter_map(|it| self.annotation(it.1))
            .collect()
    }

    fn annotation(&mut self, syntax: Syntax) -> Option<NodeId> {
        let name = self.type_name(syntax)?;
        let Some(listed) = child_of_kind(syntax, "value_arguments") else {
            return Some(name);
        };
        let arguments = children(listed).into_iter().map(|argument| {
            let (keyword, written) = self.argument_parts(argument);
            // As in Java, an array of strings is read as their concatenation.
            let value = match written.kind() {
                "collection_literal" => match self.lower_children(written)[..] {
                    [only] => only,
                    ref parts => self.builder.template(written, parts.to_vec()),
                },
                _ => self.lower(written),
            };
            match keyword {
                None | Some("value") => Argument::positional(value),
                Some(keyword) => self.builder.keyword_argument(keyword, value),
            }
        });
        let op = Op::Call(name, arguments.collect());
        Some(self.builder.add(syntax, op))
    }
}
