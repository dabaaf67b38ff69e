use glovebox_common::pb::{Finding, Location};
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
    assert_eq!(
        flow["partialFingerprints"]["primaryLocationLineHash"],
        "aa11"
    );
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
