//! Imports and the names of classes, which Java and Kotlin spell alike.

use tree_sitter::Node as Syntax;

use crate::ir::{Lookup, NodeId, Op};
use crate::lower::builder::Builder;

/// The most parts of a qualified name that are read.
pub const MAXIMUM_NAME_PARTS: usize = 24;

pub fn wildcard(builder: &mut Builder, at: Syntax, package: &[&str]) {
    let key = package.join("/");
    let module = builder.import(at, &key, &key, Lookup::Exact);
    builder.file.wildcard_imports.push(module);
}

/// The value that an import names. The package is assumed to end before the first capitalised word.
pub fn member(builder: &mut Builder, at: Syntax, words: &[&str]) -> NodeId {
    let words = &words[..words.len().min(MAXIMUM_NAME_PARTS)];
    let class = words
        .iter()
        .position(|it| it.starts_with(char::is_uppercase));
    let (package, members) = words.split_at(class.unwrap_or(words.len().saturating_sub(1)));
    let key = package.join("/");
    let module = builder.import(at, &key, &key, Lookup::Exact);
    (members.iter()).fold(module, |object, word| builder.field(at, object, word))
}

/// A class, by its simple or its qualified name.
pub fn class_name<'w>(
    builder: &mut Builder,
    at: Syntax,
    words: impl IntoIterator<Item = &'w str>,
) -> Option<NodeId> {
    let mut words = words.into_iter().take(MAXIMUM_NAME_PARTS);
    let first = words.next()?;
    // A lower-case first word is a package, even if a variable has the same name.
    let start = match first.starts_with(char::is_uppercase) {
        true => builder.name(at, first),
        false => unscoped_name(builder, at, first),
    };
    Some(words.fold(start, |object, word| builder.field(at, object, word)))
}

/// A name that is looked up without regard to local variables.
pub fn unscoped_name(builder: &mut Builder, at: Syntax, name: &str) -> NodeId {
    let identifier = builder.identifier(name);
    builder.add(at, Op::Free(identifier))
}
