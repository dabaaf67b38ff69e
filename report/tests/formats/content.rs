use glovebox_common::pb::{self, Finding, ReviewResponse};
use glovebox_report::{Format, Markdown, comment::RepairStyle, items};
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};
use serde_json::json;

use crate::sample::*;

#[test]
fn text_underlines_the_span_and_shows_the_trace() {
    let expected = "\
high[python.sql-injection]: Request data reaches `execute` as SQL.
 --> app.py:3:17
  |
3 | db['é'].execute(query)
  |                 ^^^^^
  = trace: 1. app.py:1:8: comes from the request
              | name = request.args['имя']
           2. app.py:3:17: is run as SQL
              | db['é'].execute(query)
  = kind: vulnerability, CWE-89, high confidence

Not analysed:
  - deep.js: nested too deeply

1 file: 1 not analysed.
Review failed: 1 security finding (1 high).
  - 1 finding is high or worse
";
    assert_eq!(render("text", &response(vec![injection()])), expected);
}

#[test]
fn json_is_what_reflection_on_the_contract_gives() {
    let mut in_cell = quality(1);
    in_cell.location.as_mut().unwrap().cell = Some(0);
    let mut full = response(vec![injection(), fixable(), in_cell, Finding::default()]);
    full.suppressed_findings.push(injection());
    (full.report, full.clearance) = (vec![0xfb, 0xff].into(), "signed".into());
    full.files.push(pb::FileReport {
        coverage: 99,
        code_lines: 7,
        functions: vec![pb::FunctionMetrics {
            name: "f".into(),
            location: at("a.py", 1, 2..3),
            cyclomatic_complexity: 4,
            cognitive_complexity: 5,
            nesting_depth: 6,
        }],
        ..Default::default()
    });
    let pool = DescriptorPool::decode(pb::DESCRIPTORS).unwrap();
    let descriptor = pool.get_message_by_name("glovebox.v1.ReviewResponse");
    for response in [full, ReviewResponse::default()] {
        let mut message = DynamicMessage::new(descriptor.clone().unwrap());
        message.transcode_from(&response).unwrap();
        let mut json = serde_json::Serializer::pretty(Vec::new());
        let options = SerializeOptions::new().skip_default_fields(false);
        message.serialize_with_options(&mut json, &options).unwrap();
        let expected = String::from_utf8(json.into_inner()).unwrap();
        assert_eq!(render("json", &response), expected + "\n");
    }
}

#[test]
fn json_writes_defaults_and_unknown_enum_values() {
    let newer = Finding {
        severity: 9,
        ..injection()
    };
    let report = parsed("json", &response(vec![newer]));
    assert_eq!(report["summary"]["passed"], false);
    assert_eq!(report["suppressedFindings"], json!([]));
    let finding = &report["findings"][0];
    assert_eq!(finding["severity"], 9);
    assert_eq!(finding["category"], "CATEGORY_VULNERABILITY");
    assert_eq!(finding["suppressionReason"], "");
    assert_eq!(finding["location"]["startColumn"], 17);
}

#[test]
fn workflow_commands_escape_their_properties() {
    let finding = Finding {
        location: at("a,b:c%.py", 3, 17..22),
        message: "100% wrong".into(),
        trace: Vec::new(),
        ..injection()
    };
    assert_eq!(
        render("github", &response(vec![finding])).lines().next(),
        Some(
            "::error file=a%2Cb%3Ac%25.py,line=3,endLine=3,col=17,endColumn=22,\
             title=python.sql-injection (high)::100%25 wrong"
        )
    );
}

#[test]
fn code_quality_has_what_gitlab_needs() {
    assert_eq!(
        parsed("gitlab", &response(vec![injection()]))[0],
        json!({
            "description": "Request data reaches `execute` as SQL.",
            "check_name": "python.sql-injection",
            "fingerprint": "aa11",
            "severity": "critical",
            "location": {"path": "app.py", "lines": {"begin": 3, "end": 3}},
        })
    );
}

#[test]
fn rdjson_counts_columns_in_bytes_and_suggests_the_fix() {
    let report = parsed("rdjson", &response(vec![injection(), fixable()]));
    let [first, second] = [0, 1].map(|index| &report["diagnostics"][index]);
    assert_eq!(first["location"]["range"]["start"]["column"], 18);
    assert_eq!(second["suggestions"][0]["text"], "yaml.safe_load(data)");
}

#[test]
fn every_format_names_a_file_that_was_not_analysed() {
    for (format, _) in Format::NAMED {
        let report = render(format, &response(Vec::new()));
        assert!(report.contains("deep.js"), "{format}: {report}");
        assert!(report.contains("nested too deeply"), "{format}: {report}");
    }
}

#[test]
fn a_response_without_a_summary_has_not_passed() {
    for format in ["text", "github", "markdown", "html"] {
        assert!(render(format, &ReviewResponse::default()).contains("eview failed"));
    }
}

#[test]
fn quality_never_comes_before_security() {
    let response = response((1..=2_000).map(quality).chain([fixable()]).collect());
    for (format, _) in Format::NAMED.into_iter().filter(|it| it.0 != "json") {
        let report = render(format, &response);
        let security = report.find("This loader builds").unwrap();
        assert!(
            security < report.find("hard to follow").unwrap(),
            "{format}"
        );
    }
    assert!(render("text", &response).lines().count() < 40);
    assert_eq!(render("github", &response).matches("::warning").count(), 1);
}

#[test]
fn markdown_fits_in_a_comment_however_much_was_found() {
    let mut response = response(
        (1..2_000)
            .flat_map(|it| [injection(), quality(it)])
            .collect(),
    );
    response.suppressed_findings = response.findings.clone();
    response.files = vec![response.files[0].clone(); 2_000];
    response.files.extend(vec![too_large("data.csv"); 2_000]);
    response.gone_entries = vec![pb::BaselineEntry::default(); 2_000];
    response.summary.as_mut().unwrap().warnings = vec!["a rule names nothing".into(); 2_000];
    let report = render("markdown", &response);
    assert!(report.len() < 60_000, "{}", report.len());
    assert!(report.contains("1999 security findings") && report.contains(" more\n"));
}

#[test]
fn a_minified_line_is_cut_around_the_span() {
    let padding = "x;".repeat(500_000);
    let finding = Finding {
        location: at("app.js", 1, 1_000_001..1_000_008),
        ..injection()
    };
    let response = response(vec![finding]);
    for format in ["text", "markdown", "html"] {
        let report = render_with(format, &response, &format!("{padding}eval(a){padding}"));
        assert!(
            report.contains("eval(a)") && report.len() < 10_000,
            "{format}"
        );
    }
}

#[test]
fn a_repair_is_offered_only_where_it_can_stand_unescaped() {
    let response = response(vec![fixable()]);
    let comment = |line: &str| {
        let sources = |_: &str, _: Option<u32>| Some(format!("\n\n\n{line}\n"));
        let markdown = Markdown::new(&response, &[], &sources);
        let repair = markdown.repair(&fixable())?;
        let item = &items(&response.findings)[0];
        Some(markdown.comment(item, Some((&repair, RepairStyle::Suggestion))))
    };
    let offered = comment("yaml.load(é) # x").unwrap();
    assert!(offered.contains("```suggestion\nyaml.safe_load(é) # x\n```"));
    for line in [
        "yaml.load(a) # ```",
        "yaml.load(a) # \u{202e}",
        "yaml.load(a, key='********')",
        "/abc.load(a)",
    ] {
        assert_eq!(comment(line), None, "{line}");
    }
}
