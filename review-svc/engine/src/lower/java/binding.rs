//! How frameworks bind a handler's parameters, for Java and Kotlin.
//!
//! A parameter that the request fills without an annotation is annotated `<bound>`. A controller's
//! method whose route is declared by an interface is annotated `<inherited-route>`, since the
//! interface is often generated and not among the reviewed files.

use tree_sitter::Node as Syntax;

use super::handlers::{Parameter, Signature};
use crate::ir::NodeId;
use crate::lower::builder::Builder;

const TEXT_TYPES: [&str; 5] = [
    "String",
    "String?",
    "String[]",
    "List<String>",
    "Set<String>",
];
const WITH_ENTITY: [&str; 3] = ["POST", "PUT", "PATCH"];
const VALIDATING: [&str; 2] = ["Valid", "Validated"];
/// These check or document a parameter, and do not say where it comes from.
const DESCRIBING: [&str; 9] = [
    "NotNull",
    "NotBlank",
    "NotEmpty",
    "Nullable",
    "NonNull",
    "Size",
    "Parameter",
    "ApiParam",
    "Pattern",
];

impl Signature<'_, '_> {
    pub fn is_route(&self) -> bool {
        self.annotations
            .iter()
            .any(|it| it.0.ends_with("Mapping") && it.0 != "Mapping")
    }

    pub(super) fn mark_bound_parameters(&self, builder: &mut Builder) {
        let is_inherited = self.is_in_controller && self.overrides && !self.is_route();
        let has_entity = self
            .annotations
            .iter()
            .any(|it| WITH_ENTITY.contains(&it.0));
        if is_inherited {
            let mark = builder.global(self.at, "<inherited-route>");
            builder.function().decorators.push(mark);
        }
        let receivers = (builder.function().parameters.len()).saturating_sub(self.parameters.len());
        for (position, parameter) in (receivers..).zip(&self.parameters) {
            let is_bound = has_entity
                || ((self.is_route() || is_inherited) && parameter.is_text())
                || (self.is_route() && parameter.has_any(&VALIDATING));
            if is_bound && parameter.is_unclaimed() {
                let mark = builder.global(self.at, "<bound>");
                builder.function().parameters[position]
                    .annotations
                    .push(mark);
            }
        }
    }
}

impl Parameter<'_> {
    fn is_text(&self) -> bool {
        TEXT_TYPES.contains(&self.type_name)
    }

    fn has_any(&self, names: &[&str]) -> bool {
        self.annotations.iter().any(|it| names.contains(&it.0))
    }

    /// Whether it has no annotation that could make the framework fill it from somewhere else.
    fn is_unclaimed(&self) -> bool {
        (self.annotations.iter()).all(|it| VALIDATING.contains(&it.0) || DESCRIBING.contains(&it.0))
    }
}

/// Gives the type `Number` to text whose `@Pattern` allows only word characters, since both are
/// harmless.
pub fn validated_type(builder: &mut Builder, annotations: &[(&str, Syntax)]) -> Option<NodeId> {
    let mut patterns = annotations.iter().filter(|it| it.0 == "Pattern");
    let found = patterns.find(|it| admits_only_words(builder.text(it.1)))?;
    Some(builder.global(found.1, "Number"))
}

/// Whether the `regexp` in an annotation's text admits only letters, digits, `_` and `-`.
fn admits_only_words(text: &str) -> bool {
    let expression = (text.split_once("regexp"))
        .and_then(|it| {
            it.1.trim_start()
                .strip_prefix('=')?
                .trim_start()
                .strip_prefix('"')
        })
        .and_then(|it| it.split_once('"'))
        .filter(|it| it.1.trim_start().starts_with([',', ')']));
    let Some((expression, _)) = expression else {
        return false;
    };
    let plain = ["\\\\w", "\\\\d", "\\\\-"].iter();
    let plain = plain.fold(expression.to_owned(), |all, it| all.replace(it, "a"));
    let mut is_in_class = false;
    let plain = plain.trim_start_matches('^').trim_end_matches('$');
    plain.chars().all(|character| {
        is_in_class = character == '[' || (is_in_class && character != ']');
        let signs = if is_in_class { "[_-" } else { "]_-+*?{},()|" };
        character.is_alphanumeric() || signs.contains(character)
    })
}
