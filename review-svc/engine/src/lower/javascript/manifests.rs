//! JavaScript: the names that `tsconfig.json` and `package.json` give to a project's directories.

use serde_json::Value as Json;

use super::modules::{joined, module_key};
use crate::ir::Function;
use crate::{Language, LoweredFile};

/// A manifest with more aliases is reported as incomplete.
const MAXIMUM_ALIASES: usize = 1000;

pub fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name == "package.json"
        || ((name.starts_with("tsconfig") || name.starts_with("jsconfig"))
            && name.ends_with(".json"))
}

/// Adds an embedded file with no code for each import alias that a manifest declares.
pub fn add_aliases(mut file: LoweredFile, text: &str) -> LoweredFile {
    let Ok(manifest) = serde_json::from_str::<Json>(&strict_json(text)) else {
        return file;
    };
    let directory = file.path.rsplit_once('/').map_or("", |it| it.0);
    let options = &manifest["compilerOptions"];
    let base = joined(directory, options["baseUrl"].as_str().unwrap_or_default());
    let paths = options["paths"].as_object().into_iter().flatten();
    let paths = paths.filter_map(|(alias, targets)| {
        let target = targets[0].as_str()?.trim_end_matches('*');
        let alias = alias.trim_end_matches('*').trim_end_matches('/');
        Some((alias, module_key(&joined(&base, target)).to_owned()))
    });
    // Only a scoped name becomes an alias. An unscoped one may also be a library that has rules.
    let package = manifest["name"].as_str().filter(|it| it.starts_with('@'));
    let aliases = paths.chain(package.map(|it| (it, directory.to_owned())));
    let mut units: Vec<_> = (aliases.take(MAXIMUM_ALIASES + 1))
        .map(|(alias, module)| LoweredFile {
            path: file.path.clone(),
            language: Some(Language::JavaScript),
            module,
            imported_as: Some(alias.to_owned()),
            functions: vec![Function::default()],
            identifiers: vec!["".into()],
            ..LoweredFile::default()
        })
        .collect();
    if units.len() > MAXIMUM_ALIASES {
        units.truncate(MAXIMUM_ALIASES);
        file.incomplete = Some(format!("it has more than {MAXIMUM_ALIASES} import aliases"));
    }
    file.embedded.extend(units);
    file
}

/// The text without the comments and trailing commas that TypeScript allows.
fn strict_json(text: &str) -> String {
    let (mut strict, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['"', '/', '}', ']']) {
        strict.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |it| it.1);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |it| it.1);
        } else {
            if rest.starts_with(['}', ']']) {
                strict.truncate(strict.trim_end().trim_end_matches(',').len());
            }
            let token;
            (token, rest) = rest.split_at(token_length(rest));
            strict.push_str(token);
        }
    }
    strict + rest
}

/// The length of the string at the start of `text`, or 1 if there is no string.
fn token_length(text: &str) -> usize {
    if !text.starts_with('"') {
        return 1;
    }
    let mut is_escaped = true;
    let end = text.bytes().position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or(text.len(), |it| it + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn comments_and_trailing_commas_go_and_strings_stay() {
        let text = "{ // one\n \"a/*\": [\"\\\"//,]\", /* two */ ], }";
        assert_eq!(strict_json(text), "{  \"a/*\": [\"\\\"//,]\"]}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn any_text_only_gets_shorter(text in r#"[\[\]{}",/*\\ \né]{0,40}"#) {
            prop_assert!(strict_json(&text).len() <= text.len());
        }
    }
}
