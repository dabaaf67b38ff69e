//! Programming languages that are recognised, so that a report can say that it did not read them.

use std::collections::HashMap;
use std::sync::LazyLock;

use glovebox_source::{detect, shebang};

static TABLE: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let table: HashMap<String, String> =
        toml::from_str(include_str!("unanalysed.toml")).expect("a table of strings");
    let signs = table.iter().flat_map(|(language, signs)| {
        (signs.split(' ')).map(move |sign| (sign.to_owned(), language.clone()))
    });
    signs.collect()
});

/// The language of a file that no parser reads, if its name or its shebang gives one.
pub fn language(path: &str, text: &str) -> Option<&'static str> {
    let extension = format!(".{}", detect::extension(path));
    let name = path.rsplit('/').next().unwrap_or(path).to_owned();
    let interpreters = shebang::candidates(text)
        .map(|word| format!("!{}", shebang::unversioned(word).to_ascii_lowercase()));
    let mut signs = [extension, name].into_iter().chain(interpreters);
    signs.find_map(|sign| TABLE.get(&sign)).map(String::as_str)
}
