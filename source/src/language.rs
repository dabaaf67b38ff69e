//! The built-in languages, and every name that they go by.

use serde::{Deserialize, Serialize};

use crate::shebang;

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

    /// Other names by which a request may ask for the language.
    pub fn aliases(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["py", "python3"],
            Self::JavaScript => &["js", "node", "nodejs"],
            Self::TypeScript => &["ts"],
            Self::Go => &["golang"],
            Self::Ruby => &["rb"],
            Self::Bash => &["sh", "shell"],
            Self::Cpp => &["c++", "cxx"],
            Self::Rust => &["rs"],
            Self::CSharp => &["c#", "cs"],
            Self::Kotlin => &["kt"],
            Self::Java | Self::Php | Self::C => &[],
        }
    }

    /// The language that a request means by `name`, in lower case, on an executor with the
    /// built-in languages.
    pub fn from_request_name(name: &str) -> Option<Self> {
        // These are the same language with more libraries, or with another runtime.
        match name {
            "python-data" | "python-full" | "pypy" | "pypy3" => return Some(Self::Python),
            "dotnet" => return Some(Self::CSharp),
            _ => {}
        }
        let is_called = |it: &Self| it.name() == name || it.aliases().contains(&name);
        Self::ALL.into_iter().find(is_called)
    }

    /// The names of the language's standard interpreter in a `#!` line. The executor runs these.
    pub fn interpreters(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["python", "python3"],
            Self::JavaScript => &["node", "nodejs"],
            Self::Ruby => &["ruby"],
            Self::Php => &["php"],
            Self::Bash => &["bash", "sh"],
            _ => &[],
        }
    }

    /// Other interpreters and notebook kernels, whose code the reviewer reads as this language.
    fn other_interpreters(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["ipython", "pypy", "uv"],
            Self::JavaScript => &["js", "zx"],
            Self::TypeScript => &["deno", "bun", "ts-node", "tsx"],
            Self::Ruby => &["jruby"],
            Self::Bash => &["dash", "ash", "ksh", "zsh", "bats"],
            Self::Cpp => &["c++"],
            Self::Rust => &["rust-script"],
            _ => &[],
        }
    }

    /// The language of an interpreter or a notebook kernel, such as `python3.13` or `zsh`.
    pub fn from_interpreter(name: &str) -> Option<Self> {
        let name = &*shebang::unversioned(name).to_ascii_lowercase();
        Self::ALL.into_iter().find(|it| {
            it.name() == name
                || it.interpreters().contains(&name)
                || it.other_interpreters().contains(&name)
        })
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
    #[inline]
    pub fn family(self) -> Self {
        match self {
            Self::TypeScript => Self::JavaScript,
            Self::Cpp => Self::C,
            Self::Kotlin => Self::Java,
            other => other,
        }
    }
}
