use glovebox_common::pb::{Confidence, FileReport, Finding, Location};
use serde_json::{Value, json};

use crate::{injection::hostile_review, sample::*};

/// Where `scripts/test` puts the OASIS schema.
fn schema() -> String {
    let tools = std::env::var("GLOVEBOX_TOOLS")
        .unwrap_or_else(|_| concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools").into());
    format!("{tools}/share/sarif-schema-2.1.0.json")
}

fn validate(report: &Value) -> Result<String, String> {
    let schema = schema();
    let arguments = ["--regex-variant", "python", "--schemafile", &schema, "-"];
    pipe("check-jsonschema", &arguments, &report.to_string())
}

#[test]
fn reports_satisfy_the_schema() {
    let in_notebook = Finding {
        location: at("plot.ipynb", 7, 1..2).map(|it| Location {
            cell: Some(2),
            ..it
        }),
        ..fixable()
    };
    let findings = vec![injection(), fixable(), quality(1), in_notebook];
    let mut full = hostile_review();
    full.findings.extend(findings);
    full.findings.push(Finding::default());
    validate(&parsed("sarif", &Default::default())).unwrap();
    let mut report = parsed("sarif", &full);
    validate(&report).unwrap();

    report["runs"][0]["results"][0]["level"] = json!("fatal");
    assert!(validate(&report).unwrap_err().contains("fatal"));
}

#[test]
fn it_has_what_github_requires_with_the_exact_cwe_first() {
    let report = parsed("sarif", &response(vec![fixable(), injection()]));
    let run = &report["runs"][0];
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert_eq!(
        rules[0]["properties"]["tags"],
        json!([
            "external/cwe/cwe-89",
            "external/cwe/cwe-943",
            "security",
            "vulnerability"
        ])
    );
    // The second rule is not in the catalogue, as a custom rule would not be.
    for rule in rules {
        for text in ["shortDescription", "fullDescription", "help"] {
            assert!(!rule[text]["text"].as_str().unwrap().is_empty());
        }
        assert!(rule["properties"]["security-severity"].is_string());
    }

    let [flow, fixed] = [0, 1].map(|index| &run["results"][index]);
    assert_eq!(flow["partialFingerprints"]["glovebox/v1"], "aa11");
    assert_eq!(
        flow["locations"][0]["physicalLocation"]["region"],
        json!({"startLine": 3, "startColumn": 17, "endLine": 3, "endColumn": 22})
    );
    let source = &flow["codeFlows"][0]["threadFlows"][0]["locations"][0]["location"];
    assert_eq!(source["message"]["text"], "comes from the request");
    let replacement = &fixed["fixes"][0]["artifactChanges"][0]["replacements"][0];
    assert_eq!(replacement["insertedContent"]["text"], "safe_load");
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn paths_are_encoded_and_messages_hold_no_links() {
    let finding = Finding {
        location: at("javascript:a b/é#.py", 1, 1..2),
        message: "[here](https://example.invalid) {0}".into(),
        ..injection()
    };
    let result = &parsed("sarif", &response(vec![finding]))["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "javascript%3Aa%20b/%C3%A9%23.py"
    );
    assert_eq!(
        result["message"]["text"],
        r"\[here\](https://example.invalid) {{0}}"
    );
}

/// The `primaryLocationLineHash` of a finding on each of the first lines of `source`.
fn line_hashes(format: &str, source: &str, lines: u32, secrets: &[Option<Location>]) -> Value {
    let mut review = response((1..=lines).map(|line| sink("a.py", line)).collect());
    review.files.push(FileReport {
        path: "a.py".into(),
        custom_secrets: secrets.iter().flatten().cloned().collect(),
        ..FileReport::default()
    });
    let report: Value = serde_json::from_str(&render_with(format, &review, source)).unwrap();
    let results = report["runs"][0]["results"].as_array().unwrap().iter();
    Value::from_iter(results.map(|it| it["partialFingerprints"]["primaryLocationLineHash"].clone()))
}

/// The expected values are those that github/codeql-action's own tests have for these texts.
#[test]
fn the_line_hash_is_the_one_that_upload_sarif_works_out() {
    let hashes = |source: &str, lines| line_hashes("sarif", source, lines, &[]);
    assert_eq!(hashes("", 1), json!(["c129715d7a2bc9a3:1"]));
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(
            hashes(&[" a", "b", "  \t\tc", " d"].join(end), 2),
            json!(["271789c17abda88f:1", "54703d4cd895b18:1"])
        );
    }
    let repeated = hashes(&"Lorem ipsum dolor sit amet.\n".repeat(10), 7);
    assert_eq!(repeated[5], "a7f2ff13bc495cf2:6");
    assert_eq!(repeated[6], "a7f2ff1481e87703:1");
}

#[test]
fn no_line_hash_covers_a_secret() {
    let source = format!("{}\nconnect()\npin = 4711\nclose()\n", "x".repeat(100));
    let plain = line_hashes("sarif", &source, 4, &[]);
    assert!(plain.as_array().unwrap().iter().all(Value::is_string));
    assert_eq!(
        line_hashes("sarif", &source, 4, &[at("a.py", 3, 7..11)]),
        json!([plain[0], null, null, plain[3]])
    );
}

#[test]
fn the_legacy_form_has_the_fingerprint_where_the_first_release_had_it() {
    assert_eq!(
        line_hashes("sarif-legacy", APP, 2, &[]),
        json!(["a.py1", "a.py2"])
    );
}

#[test]
fn results_name_their_cause_and_carry_their_flows_within_githubs_limits() {
    let low = (2..900).map(|line| flow("low.py", line, Confidence::Low));
    let first = Finding {
        other_flows: low.chain([flow("form.py", 7, Confidence::High)]).collect(),
        unlisted_flows: 50,
        ..sink("a.py", 1)
    };
    let others = (2..=200).map(|line| sink("a.py", line));
    let report = parsed(
        "sarif",
        &response([first].into_iter().chain(others).collect()),
    );
    let results = report["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), 200);
    assert!(results.iter().all(|it| it["properties"]["cause"] == "aa11"));
    assert_eq!(results[0]["relatedLocations"].as_array().unwrap().len(), 99);
    assert_eq!(
        results[199]["relatedLocations"][0]["physicalLocation"],
        results[0]["locations"][0]["physicalLocation"]
    );

    let flows = results[0]["codeFlows"].as_array().unwrap();
    let steps = |flow: &Value| {
        flow["threadFlows"][0]["locations"]
            .as_array()
            .unwrap()
            .clone()
    };
    let lines = steps(&flows[1]).into_iter();
    let lines = lines.map(|it| it["location"]["physicalLocation"]["region"]["startLine"].clone());
    assert_eq!(Value::from_iter(lines), json!([1, 7, 1]));
    assert_eq!(flows.iter().flat_map(steps).count(), 998);
    assert_eq!(
        results[0]["properties"]["unlistedFlows"],
        899 + 50 + 1 - flows.len()
    );
}
