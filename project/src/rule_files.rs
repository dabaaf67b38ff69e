//! Which of a project's files hold custom rules.

use std::path::Path;

use glovebox_source::detect::has_extension;

/// The rule files among `files` at `location`: that file, or the TOML files under that directory.
///
/// If there are none, its YAML files are taken, so that the reviewer's error can say which other
/// tool they were written for.
pub fn rule_files<P: AsRef<Path>>(location: &Path, files: impl IntoIterator<Item = P>) -> Vec<P> {
    let (mut toml, mut yaml) = (Vec::new(), Vec::new());
    for file in files {
        match file.as_ref() {
            path if !path.starts_with(location) => {}
            path if path == location || has_extension(path, &["toml"]) => toml.push(file),
            path if is_yaml(path) => yaml.push(file),
            _ => {}
        }
    }
    if toml.is_empty() { yaml } else { toml }
}

pub fn is_yaml(path: &Path) -> bool {
    has_extension(path, &["yml", "yaml"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_is_taken_only_where_there_is_no_toml() {
        let files = ["a/1.TOML", "a/2.yml", "a/3.md", "ab/4.toml", "b/5.yaml"];
        let at = |location| rule_files(Path::new(location), files);
        assert_eq!(at("a"), ["a/1.TOML"]);
        assert_eq!(at("b"), ["b/5.yaml"]);
        assert_eq!(at("a/3.md"), ["a/3.md"]);
    }
}
