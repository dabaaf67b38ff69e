//! Lists of well-known function, member and program names that the analysis uses. They are kept in
//! `vocabulary.toml`, which says what each list is for.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;
use serde::Deserialize;

pub static WORDS: LazyLock<Vocabulary> = LazyLock::new(|| {
    toml::from_str(include_str!("vocabulary.toml")).expect("the built-in vocabulary is valid")
});

#[derive(Deserialize)]
pub struct Words(FxHashSet<String>);

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    pub fn has_in_any_case(&self, word: &str) -> bool {
        self.0.iter().any(|it| it.eq_ignore_ascii_case(word))
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub host_parts: Words,
    pub host_selectors: Words,
    pub address_parts: Words,
    pub presence_tests: Words,
    pub private_ranges: Words,
    pub extension_parts: Words,
    pub check_stems: Words,
    pub escape_stems: Words,
    pub record_finders: Words,
    pub loose_finder_stems: Words,
    pub record_takers: Words,
    pub insisting_stems: Words,
    pub searchers: Words,
    pub negated_searchers: Words,
    pub last_finders: Words,
    pub trimmers: Words,
    pub replacers: Words,
    pub local_parts: Words,
    pub directory_parts: Words,
    pub ancestor_lists: Words,
    pub entry_names: Words,
    pub splitters: Words,
    pub set_types: Words,
    pub call_methods: Words,
    pub route_converters: Words,
    pub segment_converters: Words,
    pub literal_key_prefixes: Words,
    pub module_prefixes: Words,
    pub template_keys: Words,
    pub context_keys: Words,
    pub template_roots: Words,
    pub table_affixes: Words,
    pub row_keys: Words,
    pub row_parts: Words,
    pub cleaning_prefixes: Words,
    pub number_columns: Words,
    pub shells: Words,
    pub remote_shells: Words,
    pub interactive_options: Words,
    pub launchers: Words,
    pub code_options: Words,
    pub echoes: Words,
    pub includers: Words,
    pub downloaders: Words,
    pub network_clients: Words,
    pub header_options: Words,
    pub private_options: Words,
    pub environment_printers: Words,
    pub identity_printers: Words,
    pub file_printers: Words,
    pub savers: Vec<DownloadOptions>,
    pub home_variables: Words,
    pub package_directories: Words,
    pub install_files: Words,
    pub idle_calls: Words,
    pub loop_calls: Words,
    pub from_character_code: Words,
    pub to_character_code: Words,
}

impl Vocabulary {
    /// Whether a package manager runs the file, because of its name or because a manifest lists it.
    pub fn runs_at_install(&self, path: &str, named: &[&Arc<str>]) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.install_files.has_in_any_case(name) || named.iter().any(|it| ***it == *path)
    }
}

/// The options that tell a program such as `curl` where to save a download.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DownloadOptions {
    pub program: String,
    pub letter: char,
    pub option: String,
    /// The short and long option that make it use the remote file name. `None` if it always does.
    pub keeps_name: Option<(char, String)>,
}
