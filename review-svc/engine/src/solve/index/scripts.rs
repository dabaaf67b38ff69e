//! Which of the project's files an `include` means. They are found as templates are.

use super::keys::Table;
use crate::solve::domain::Hash64;

/// The key of the files that can be included, given that of the templates of the same name.
pub fn key(of_templates: Hash64) -> Hash64 {
    Table::Scripts.key(0, of_templates)
}

/// The includer's path, with one directory removed for each `../` at the start of `name`.
pub fn seen_from(name: &str, includer: &str) -> String {
    let steps = name.split('/').filter(|it| !matches!(*it, "" | "."));
    let mut parts: Vec<_> = includer.split('/').collect();
    let file = parts.pop();
    parts.truncate(
        parts
            .len()
            .saturating_sub(steps.take_while(|it| *it == "..").count()),
    );
    parts.extend(file);
    parts.join("/")
}
