//! Finds the framework that a directory's tests are for, and the language that has it.

use anyhow::{Context, Result, bail};
use glovebox_client::pb;
use glovebox_common::text::quote;
use glovebox_executor::language::Catalogue;

pub fn detect(files: &[pb::SourceFile]) -> Result<&'static str> {
    let mut found: Vec<_> = files.iter().filter_map(framework_of).collect();
    found.sort_unstable();
    found.dedup();
    match found[..] {
        [only] => Ok(only),
        [] => bail!("found no test file of pytest, JUnit, Go or Jest; give --framework"),
        _ => bail!("found tests for {}; give --framework", found.join(" and ")),
    }
}

/// Of the languages that have `framework`, one that extends no other is preferred.
pub fn language(framework: &str, catalogue: &Catalogue) -> Result<String> {
    let language = catalogue
        .all()
        .filter(|language| language.test_frameworks.contains_key(framework))
        .min_by_key(|language| language.extends.is_some())
        .with_context(|| {
            let name = quote(framework);
            format!("no language has the framework {name}; give pytest, junit, go or jest, or give --lang too")
        })?;
    Ok(language.name.clone())
}

/// The framework that would take `file` for a test file, by its own default rules.
fn framework_of(file: &pb::SourceFile) -> Option<&'static str> {
    let (directories, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
    let is_within = |directory| directories.split('/').any(|it| it == directory);
    let (stem, extension) = name.rsplit_once('.')?;
    match extension {
        _ if is_within("node_modules") || is_within("site-packages") => None,
        "py" => (stem.starts_with("test_") || stem.ends_with("_test")).then_some("pytest"),
        "go" => stem.ends_with("_test").then_some("go"),
        "java" => {
            let source = String::from_utf8_lossy(&file.content);
            (source.contains("org.junit") || source.contains("junit.framework")).then_some("junit")
        }
        "js" | "jsx" | "ts" | "tsx" => {
            let is_named = matches!(stem.rsplit('.').next(), Some("test" | "spec"));
            (is_named || is_within("__tests__")).then_some("jest")
        }
        _ => None,
    }
}
