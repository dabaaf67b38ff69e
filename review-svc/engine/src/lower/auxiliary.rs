//! Files that are not source code but matter to the analysis.

use std::time::Instant;

use super::{go, install_hooks, java, javascript, workflow};
use crate::{LoweredFile, RuleSet};

/// Whether a file that is not source code still matters to the analysis.
pub fn is_auxiliary(path: &str) -> bool {
    is_properties(path)
        || go::is_manifest(path)
        || install_hooks::has_hooks(path)
        || java::is_mapper(path)
        || javascript::is_manifest(path)
        || workflow::is_workflow(path)
}

/// Lowers a file for which [`is_auxiliary`] holds. It may parse scripts embedded in the file.
pub fn lower_auxiliary(
    path: &str,
    text: &str,
    _rules: &RuleSet,
    _deadline: Instant,
) -> LoweredFile {
    if go::is_manifest(path) {
        return go::lower_manifest(path, text);
    } else if install_hooks::has_hooks(path) {
        return javascript::add_aliases(install_hooks::lower(path, text), text);
    } else if workflow::is_workflow(path) {
        return workflow::lower(path, text);
    } else if java::is_mapper(path) {
        return java::lower_mapper(path, text);
    }
    let mut file = LoweredFile {
        path: path.to_owned(),
        ..LoweredFile::default()
    };
    if javascript::is_manifest(path) {
        return javascript::add_aliases(file, text);
    } else if is_properties(path) {
        file.settings = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(['#', '!']))
            .filter_map(|line| line.split_once(['=', ':']))
            .map(|(key, value)| (key.trim().into(), value.trim().into()))
            .collect();
    }
    file
}

fn is_properties(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".properties")
}
