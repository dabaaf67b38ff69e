//! The grammar of each language.

pub use glovebox_source::Language;

/// The grammar for a file. The path matters to TypeScript alone, where `<T>x` is a cast in
/// `.ts` and an element in `.tsx`.
pub fn grammar(language: Language, path: &str) -> tree_sitter::Language {
    match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript if is_tsx(path) => tree_sitter_typescript::LANGUAGE_TSX,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Java => tree_sitter_java_orchard::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::Ruby => tree_sitter_ruby::LANGUAGE,
        Language::Php => tree_sitter_php::LANGUAGE_PHP,
        Language::Bash => tree_sitter_bash::LANGUAGE,
        Language::C => tree_sitter_c::LANGUAGE,
        Language::Cpp => tree_sitter_cpp::LANGUAGE,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::CSharp => tree_sitter_c_sharp::LANGUAGE,
        Language::Kotlin => tree_sitter_kotlin_sg::LANGUAGE,
    }
    .into()
}

pub(crate) fn is_tsx(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("tsx"))
}
