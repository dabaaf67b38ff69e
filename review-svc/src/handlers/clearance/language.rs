//! Maps the executor's name for a language to the language that the reviewer analyses.

use glovebox_common::text::quote;
use glovebox_engine::Language;
use glovebox_runtime::status;
use tonic::Status;

use crate::config::clearance::Settings;

/// The executor's built-in names for a language, other than the reviewer's own.
const ALIASES: [(Language, &[&str]); 8] = [
    (Language::Python, &["py", "python3", "python-data"]),
    (Language::JavaScript, &["js", "node", "nodejs"]),
    (Language::TypeScript, &["ts"]),
    (Language::Bash, &["sh", "shell"]),
    (Language::Cpp, &["c++", "cxx"]),
    (Language::Go, &["golang"]),
    (Language::Rust, &["rs"]),
    (Language::Ruby, &["rb"]),
];

pub(super) fn resolve_language(settings: &Settings, name: &str) -> Result<Language, Status> {
    let lower = name.to_ascii_lowercase();
    let alias = || {
        ALIASES
            .iter()
            .find(|(_, aliases)| aliases.contains(&&*lower))
            .map(|(it, _)| *it)
    };
    let own = settings.languages.get(&lower).copied();
    own.or_else(|| Language::from_name(&lower))
        .or_else(alias)
        .ok_or_else(|| {
            let cause = format!(
                "{} is not a language that this reviewer can clear",
                quote(name)
            );
            status::invalid("program.language", cause)
        })
}
