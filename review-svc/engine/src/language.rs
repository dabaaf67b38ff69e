//! The languages that the engine reads, and their grammars.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Java,
    Go,
    Ruby,
    Php,
    Bash,
    C,
    Cpp,
    Rust,
    CSharp,
    Kotlin,
}

impl Language {
    pub const ALL: [Self; 13] = [
        Self::Python,
        Self::JavaScript,
        Self::TypeScript,
        Self::Java,
        Self::Go,
        Self::Ruby,
        Self::Php,
        Self::Bash,
        Self::C,
        Self::Cpp,
        Self::Rust,
        Self::CSharp,
        Self::Kotlin,
    ];

    /// The name used in rule files, rule ids and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
            Self::TypeScript => "typescript",
            Self::Java => "java",
            Self::Go => "go",
            Self::Ruby => "ruby",
            Self::Php => "php",
            Self::Bash => "bash",
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Rust => "rust",
            Self::CSharp => "csharp",
            Self::Kotlin => "kotlin",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// The usual file extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Python => "py",
            Self::JavaScript => "js",
            Self::TypeScript => "ts",
            Self::Ruby => "rb",
            Self::Bash => "sh",
            Self::Rust => "rs",
            Self::CSharp => "cs",
            Self::Kotlin => "kt",
            Self::Java | Self::Go | Self::Php | Self::C | Self::Cpp => self.name(),
        }
    }

    /// The language whose rules and modules this one shares.
    pub(crate) fn family(self) -> Self {
        match self {
            Self::TypeScript => Self::JavaScript,
            Self::Cpp => Self::C,
            Self::Kotlin => Self::Java,
            other => other,
        }
    }

    /// The grammar for a file. The path matters to TypeScript alone, where `<T>x` is a cast in
    /// `.ts` and an element in `.tsx`.
    pub fn grammar(self, path: &str) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript if is_tsx(path) => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Java => tree_sitter_java_orchard::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::Bash => tree_sitter_bash::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Kotlin => tree_sitter_kotlin_sg::LANGUAGE,
        }
        .into()
    }
}

pub(crate) fn is_tsx(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("tsx"))
}
