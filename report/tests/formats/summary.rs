//! What was not read, and what else a summary says.

use glovebox_common::pb::{BaselineEntry, Coverage, FileReport, ReviewResponse};
use glovebox_report::Format;

use crate::sample::*;

fn review() -> ReviewResponse {
    let partial = |path: &str, language: &str, unanalysed: &str| FileReport {
        path: path.into(),
        language: language.into(),
        unanalysed_language: unanalysed.into(),
        coverage: Coverage::Partial.into(),
        ..FileReport::default()
    };
    let mut review = response(Vec::new());
    review.files = vec![
        partial("README.md", "", ""),
        partial("broken.py", "python", ""),
        partial("a.ex", "", "Elixir"),
        partial("a.cs", "", "C#"),
        partial("b.cs", "", "C#"),
        too_large("data/rows.csv"),
    ];
    review.gone_entries.push(BaselineEntry {
        rule_id: "php.xss".into(),
        path: "old.php".into(),
        ..BaselineEntry::default()
    });
    let summary = review.summary.as_mut().unwrap();
    summary.unanalysed_files = [("C#".into(), 2), ("Elixir".into(), 1)].into();
    summary.warnings.push("a rule names nothing".into());
    summary.accepted = 37;
    review
}

#[test]
fn every_format_says_what_was_not_read_and_what_the_baseline_did() {
    for (format, _) in Format::NAMED.into_iter().filter(|it| it.0 != "json") {
        let report = render(format, &review()).replace("37 findings", "37");
        for part in [
            "2 C# files were not analysed",
            "1 Elixir file was not analysed",
            "only searched for secrets",
            "data/rows.csv",
            "a rule names nothing",
            "37 accepted by the baseline",
            "php.xss",
            "old.php",
            "--write-baseline",
        ] {
            assert!(report.contains(part), "{format}: {part} in {report}");
        }
    }
    assert_eq!(
        parsed("json", &review())["summary"]["unanalysedFiles"]["C#"],
        2
    );
}

#[test]
fn text_unknown_code_and_broken_code_are_counted_apart() {
    for format in ["text", "markdown", "html"] {
        let counts = "6 files: 1 analysed in part, 1 read as plain text, \
                      3 in a language with no analysis, 1 only searched for secrets.";
        assert!(render(format, &review()).contains(counts), "{format}");
    }
}
