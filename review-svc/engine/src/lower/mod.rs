//! From syntax trees to the intermediate form.
//!
//! A language is one implementation of [`walk::Lowering`], which turns each kind of syntax node
//! into [`crate::ir::Op`]s through a [`builder::Builder`]. Kinds that it does not know become
//! `Op::Other`, so that nothing inside them is lost.

mod auxiliary;
mod bash;
mod builder;
mod c;
mod escapes;
mod go;
mod hooks;
mod idioms;
mod java;
mod javascript;
mod literal;
mod marks;
mod php;
mod python;
mod ruby;
mod rust;
mod scopes;
mod switches;
mod walk;
mod workflow;

pub use auxiliary::{is_auxiliary, lower_auxiliary};
use builder::Builder;
pub(crate) use walk::MAXIMUM_DEPTH;

use crate::{Language, LoweredFile, RuleSet};

/// Lowers one parsed file, and matches the rules' code patterns against its tree.
pub fn lower(
    language: Language,
    path: &str,
    text: &str,
    tree: &tree_sitter::Tree,
    rules: &RuleSet,
) -> LoweredFile {
    let builder = Builder::new(language, path, text);
    let root = tree.root_node();
    let mut file = match language {
        Language::Bash => bash::lower(builder, root),
        Language::Python => python::lower(builder, root),
        Language::JavaScript | Language::TypeScript => javascript::lower(builder, root),
        Language::Java => java::lower(builder, root),
        Language::Go => go::lower(builder, root),
        Language::Ruby => ruby::lower(builder, root),
        Language::Php => php::lower(builder, root),
        Language::C | Language::Cpp => c::lower(builder, root),
        Language::Rust => rust::lower(builder, root),
    };
    marks::apply(&mut file, language, text, tree, rules);
    escapes::expose(&mut file, text);
    file
}
