//! Whatever the reviewed code says stays text.

use glovebox_common::pb::*;
use glovebox_report::Format;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::sample::*;

const HOSTILE: [&str; 16] = [
    "<script>alert(1)</script>",
    "\"><img src=x onerror=alert(1)>",
    "</pre></style><!--",
    "\x1b[2J\x1b]8;;https://example.invalid\x07\u{9b}31m\u{202e}",
    "a\n::add-mask::a\r::stop-commands::a",
    "::warning::a ##[error]a ##vso[task.complete]",
    "[a](https://example.invalid) ![a](https://example.invalid)",
    "https://example.invalid www.example.invalid a@example.invalid",
    "@victim (@victim) `@victim `a` @victim`",
    "a` @victim `` @victim ``` @victim",
    "```\n@victim\n/merge\n```",
    "/merge",
    "a\\` @victim \\`",
    "&#64;victim &commat;victim",
    "closes #4242 GH-4242",
    "</details> # a | b\n\n<h1>a</h1>",
];

/// A review with each hostile text in every field that the reviewed code can influence.
pub fn hostile_review() -> ReviewResponse {
    let mut review = response(Vec::new());
    let mut later = Vec::new();
    for (line, text) in (1..).zip(HOSTILE) {
        let location = at(text, line, 3..9);
        let finding = Finding {
            rule_id: text.into(),
            message: text.into(),
            suppression_reason: text.into(),
            fingerprint: format!("{line}"),
            location: location.clone(),
            trace: vec![Step {
                location: location.clone(),
                message: text.into(),
            }],
            fix: vec![Edit {
                location,
                replacement: text.into(),
            }],
            ..injection()
        };
        review.suppressed_findings.push(finding.clone());
        let step = finding.trace.clone();
        review.findings.push(Finding {
            cause: text.into(),
            other_flows: vec![Flow {
                trace: step,
                ..flow(text, 99, Confidence::High)
            }],
            ..finding.clone()
        });
        later.push(Finding {
            cause: text.into(),
            commit: text.into(),
            only_in_history: true,
            fingerprint: format!("old{line}"),
            ..finding.clone()
        });
        review.findings.push(Finding {
            category: Category::Quality.into(),
            ..finding
        });
        review.files.push(FileReport {
            path: text.into(),
            reason: text.into(),
            ..review.files[0].clone()
        });
        review.files.push(too_large(&format!("{text}.csv")));
        review.gone_entries.push(BaselineEntry {
            rule_id: text.into(),
            path: text.into(),
            ..BaselineEntry::default()
        });
        let summary = review.summary.as_mut().unwrap();
        summary.failures.push(text.into());
        summary.warnings.push(text.into());
        summary.unanalysed_files.insert(text.into(), 2);
    }
    review.findings.extend(later);
    review
}

fn hostile(format: &str) -> String {
    let lines = HOSTILE.map(|text| text.replace('\n', " "));
    render_with(format, &hostile_review(), &lines.join("\n"))
}

/// Prints the tags of a page, then its text outside `code`, `pre` and `style`.
const SURVEY: &str = r#"
import html.parser, sys
page = sys.stdin.read()
if sys.argv[1] == "markdown":
    import cmarkgfm
    page = cmarkgfm.github_flavored_markdown_to_html(page, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)
class Survey(html.parser.HTMLParser):
    names, text, depth = set(), "", 0
    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}
        self.depth += tag in ("code", "pre", "style")
    def handle_endtag(self, tag):
        self.depth -= tag in ("code", "pre", "style")
    def handle_comment(self, data):
        self.names.add("comment")
    def handle_data(self, data):
        self.text += "" if self.depth else data
survey = Survey()
survey.feed(page)
print(" ".join(sorted(survey.names)))
print(survey.text)
"#;

fn survey(kind: &str, page: &str) -> (String, String) {
    let output = pipe("python3", &["-c", SURVEY, kind], page).unwrap();
    let (names, text) = output.split_once('\n').unwrap();
    (names.to_owned(), text.to_owned())
}

#[test]
fn no_format_can_drive_a_terminal_or_a_ci_runner() {
    for (format, _) in Format::NAMED {
        let report = hostile(format);
        let driving = |it: char| (it.is_control() && it != '\n') || it == '\u{202e}';
        assert!(!report.contains(driving), "{format}");
        assert!(
            !report.contains("##[") && !report.contains("##vso["),
            "{format}"
        );
        for line in report.lines().map(str::trim_start) {
            let ours = [
                "::error file=",
                "::notice file=",
                "::warning title=glovebox.",
            ];
            let ours = ours.iter().any(|start| line.starts_with(start));
            assert!(
                !line.starts_with("::") || (format == "github" && ours),
                "{format}: {line}"
            );
        }
    }
}

#[test]
fn json_keeps_hostile_text_exactly() {
    let report: serde_json::Value = serde_json::from_str(&hostile("json")).unwrap();
    for (index, text) in HOSTILE.into_iter().enumerate() {
        assert_eq!(report["findings"][2 * index]["message"], text);
    }
}

#[test]
fn markdown_gains_no_link_mention_markup_or_quick_action() {
    let mut markdown = hostile("markdown");
    let rdjson: serde_json::Value = serde_json::from_str(&hostile("rdjson")).unwrap();
    for diagnostic in rdjson["diagnostics"].as_array().unwrap() {
        markdown += &format!("\n\n{}", diagnostic["message"].as_str().unwrap());
    }
    assert!(!markdown.lines().any(|it| it.trim_start().starts_with('/')));
    let (names, text) = survey("markdown", &markdown);
    assert_eq!(
        names,
        "code details h2 h3 lang li ol p pre strong summary ul"
    );
    for live in ["@", "#", "4242", "example.invalid"] {
        assert!(!text.contains(live), "{live} is outside code in {text}");
    }
}

#[test]
fn html_gains_no_element_or_attribute() {
    let page = hostile("html");
    assert!(page.contains("&lt;script&gt;alert(1)"));
    assert_eq!(page.matches("<script").count(), 1);
    assert_eq!(
        survey("html", &page).0,
        "aria-label article body charset checked class code content data-kinds data-path data-step details \
         fieldset for h1 h2 head header hidden html http-equiv id input label lang legend li main \
         mark meta name nav ol open output p placeholder pre script search section small span \
         spellcheck style summary title type ul"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_span_in_any_text_renders(
        source in "[a é世\\t\\r\\n`#\\[\u{1b}\u{301}]{0,60}",
        numbers in prop::array::uniform4(prop_oneof![9 => 0..7_u32, 1 => Just(u32::MAX)]),
        is_secret: bool,
    ) {
        let [start_line, start_column, end_line, end_column] = numbers;
        let location = at("app.py", 0, 0..0)
            .map(|it| Location { start_line, start_column, end_line, end_column, ..it });
        let fix = vec![Edit { location: location.clone(), replacement: "b".into() }];
        let custom_secrets = Vec::from_iter(location.clone());
        let mut review = response(vec![Finding { location, fix, message: source.clone(), ..injection() }]);
        if is_secret {
            review.files.push(FileReport { path: "app.py".into(), custom_secrets, ..FileReport::default() });
        }
        for (format, _) in Format::NAMED {
            let report = render_with(format, &review, &source);
            let driven = report.contains('\x1b') || report.contains("##[");
            prop_assert!(!driven, "{}: {}", format, report);
        }
    }
}
