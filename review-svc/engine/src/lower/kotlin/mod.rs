//! Kotlin: the entry point.

use tree_sitter::Node as Syntax;

use super::builder::Builder;
use crate::LoweredFile;

pub fn lower(mut builder: Builder, root: Syntax) -> LoweredFile {
    builder.file.incomplete = Some("data is not followed in Kotlin".to_owned());
    builder.finish(root, Vec::new())
}
