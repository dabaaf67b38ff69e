use glovebox_project::settings::Settings;
use glovebox_project::{Category, Severity};
use glovebox_text::Unicode;

const FILE: &str = r#"
# Réglages
[review]
exclude = ["vendor/", "*.min.js", "./build", "!keep.min.js"]
rules = ["./checks/"]
disable = ["quality.*"]

[[review.overrides]]
paths = ["tests"]
disable = ["secret.private-key"]

[review.gates]
severity = "medium"
secret = "off"
"#;

#[test]
fn the_file_means_the_same_however_it_is_saved_or_sent() {
    let from_file = |bytes: &[u8]| Settings::from_file(bytes).unwrap();
    let latin1: Vec<u8> = FILE.chars().map(|c| u8::try_from(c).unwrap()).collect();
    for settings in [
        from_file(FILE.as_bytes()),
        from_file(format!("\u{FEFF}{}", FILE.replace('\n', "\r\n")).as_bytes()),
        from_file(&Unicode::Utf16Le.encode(&format!("\u{FEFF}{FILE}"))),
        from_file(&latin1),
        Settings::from_request(FILE).unwrap(),
        Settings::from_request(from_file(FILE.as_bytes()).request_config()).unwrap(),
    ] {
        for path in ["vendor/a.py", "lib/vendor/b/c.py", "js/a.min.js", "build/a"] {
            assert!(settings.is_excluded(path), "{path}");
        }
        for path in ["vendored.py", "src/build/a", "keep.min.js"] {
            assert!(!settings.is_excluded(path), "{path}");
        }
        assert!(settings.rule_paths().eq(["checks"]));
        assert!(settings.is_disabled("quality.deep-nesting", "a.py"));
        assert!(settings.is_disabled("secret.private-key", "tests/a.pem"));
        assert!(!settings.is_disabled("secret.private-key", "a.pem"));
        assert_eq!(
            settings.gates.failing_severity(Category::Malicious),
            Some(Severity::Medium)
        );
        assert_eq!(settings.gates.failing_severity(Category::Secret), None);
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (file, expected) in [
        ("[review]\nexlude = []", "line 2: unknown field `exlude`"),
        ("exclude = []", "line 1: unknown field `exclude`"),
        (
            "[review.gates]\n\nseverity = 'grave'",
            "line 3: unknown variant `grave`",
        ),
        (
            "[review]\nexclude = [\n'a[',\n]",
            "line 3: error parsing glob",
        ),
        ("[review]\nrules = ['../x']", "line 2: `rules` takes"),
        (
            "[review.quality]\nduplicate_lines = 0",
            "line 2: invalid value",
        ),
    ] {
        let message = Settings::from_file(file.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
