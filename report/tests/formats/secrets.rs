//! Source that must not be quoted.

use glovebox_common::pb::{FileReport, Finding, Location};
use glovebox_report::Format;
use serde_json::json;

use crate::sample::*;

#[test]
fn a_secret_of_an_old_commit_is_on_no_line_of_todays_file() {
    let old = Finding {
        only_in_history: true,
        commit: "0123456789abcdef".into(),
        ..fixable()
    };
    let review = response(vec![old]);
    for (format, _) in Format::NAMED.into_iter().filter(|it| it.0 != "json") {
        let report = render(format, &review);
        assert!(
            report.contains("0123456789ab") && report.contains("app.py:4:1"),
            "{format}: {report}"
        );
        assert!(!report.contains("load(data)"), "{format}: {report}");
    }
    assert!(render("github", &review).starts_with("::warning title="));
    assert_eq!(
        parsed("gitlab", &review)[0]["location"]["lines"],
        json!({"begin": 0})
    );
    assert_eq!(
        parsed("rdjson", &review)["diagnostics"][0]["location"],
        json!({"path": "app.py"})
    );
    let result = &parsed("sarif", &review)["runs"][0]["results"][0];
    assert!(result["locations"][0]["physicalLocation"]["region"].is_null());
    assert_eq!(
        result["partialFingerprints"]["primaryLocationLineHash"],
        "bb22"
    );
}

#[test]
fn what_a_custom_rule_found_is_masked_with_its_repeats() {
    let source = "é = 'corp-Zq81xK'\r\nkey = '''Wv\r\nYy''' + 'corp-Zq81xK'\r\nyaml.load(Jj)\r\n";
    let two_lines = at("app.py", 2, 10..11).map(|it| Location {
        end_line: 3,
        end_column: 3,
        ..it
    });
    let secrets = [at("app.py", 4, 11..13), at("app.py", 1, 6..17), two_lines];
    let mut review = response(vec![injection(), fixable()]);
    review.files.push(FileReport {
        path: "app.py".into(),
        custom_secrets: secrets.into_iter().flatten().collect(),
        ..FileReport::default()
    });
    for (format, _) in Format::NAMED {
        let report = render_with(format, &review, source);
        for secret in ["Zq81xK", "'Wv", "Yy'", "(Jj", "safe_load(**"] {
            assert!(!report.contains(secret), "{format}: {secret} in {report}");
        }
    }
    let text = render_with("text", &review, source);
    for line in [
        "é = '***********'\n",
        "**''' + '***********'\n",
        "yaml.load(**)\n",
    ] {
        assert!(text.contains(line), "{line} in {text}");
    }
}

#[test]
fn a_file_that_is_too_large_is_not_quoted() {
    let mut review = response(vec![injection(), fixable()]);
    review.files.push(too_large("app.py"));
    for (format, _) in Format::NAMED {
        let report = render(format, &review);
        assert!(
            !report.contains("load(data)") && !report.contains("имя"),
            "{format}"
        );
    }
}
