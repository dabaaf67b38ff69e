//! From syntax trees to the intermediate form.

use crate::{Language, LoweredFile, RuleSet};

/// Lowers one parsed file, and matches the rules' code patterns against its tree.
pub fn lower(
    _language: Language,
    path: &str,
    _text: &str,
    _tree: &tree_sitter::Tree,
    _rules: &RuleSet,
) -> LoweredFile {
    LoweredFile {
        path: path.to_owned(),
        incomplete: None,
    }
}

/// Whether a file that is not source code still matters to the analysis.
pub fn is_auxiliary(path: &str) -> bool {
    path.ends_with(".properties")
}

/// Lowers a file for which [`is_auxiliary`] holds. It may parse scripts embedded in the file.
pub fn lower_auxiliary(
    path: &str,
    _text: &str,
    _rules: &RuleSet,
    _deadline: std::time::Instant,
) -> LoweredFile {
    LoweredFile {
        path: path.to_owned(),
        incomplete: None,
    }
}
