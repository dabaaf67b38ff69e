//! Recognises another tool's rule file, such as Semgrep's, to give a helpful error.

/// Called only after the file has failed to load, so it cannot reject a valid file.
pub fn describe(path: &str, text: &str) -> Option<String> {
    let what = match text.parse::<toml::Table>() {
        Ok(table) => is_gitleaks(&table).then_some("a gitleaks configuration")?,
        Err(_) if is_semgrep(text) => "a Semgrep rule file",
        Err(_) => {
            let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
            matches!(&*extension, "yml" | "yaml").then_some("YAML")?
        }
    };
    Some(format!(
        "this is {what}, which Glovebox does not read; docs/semgrep.md in Glovebox's repository \
         shows how to write such rules in its own TOML format"
    ))
}

/// Our own file with `[[rules]]` mistyped for `[[rule]]` differs in the keys of its rules.
fn is_gitleaks(table: &toml::Table) -> bool {
    let has_any =
        |table: &toml::Table, keys: &[&str]| keys.iter().any(|it| table.contains_key(*it));
    let rules = table.get("rules").and_then(toml::Value::as_array);
    let mut rules = rules
        .into_iter()
        .flatten()
        .filter_map(toml::Value::as_table);
    !has_any(table, &["rule", "languages"])
        && (has_any(table, &["extend", "allowlist", "allowlists"])
            || rules.any(|it| has_any(it, &["regex", "path"]) && !has_any(it, &["summary"])))
}

/// Semgrep reads JSON as well as YAML.
fn is_semgrep(text: &str) -> bool {
    let has_key = |key: &str| {
        let (bare, quoted) = (format!("{key}:"), format!("\"{key}\":"));
        let starts = |line: &str| line.trim_start_matches([' ', '\t', '-']).starts_with(&bare);
        text.lines().any(starts) || text.contains(&quoted)
    };
    has_key("rules") && has_key("id") && (has_key("languages") || has_key("message"))
}
