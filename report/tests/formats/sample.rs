//! A small review, and the outside programs that judge its reports.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use glovebox_common::pb::*;

pub const APP: &str = "\
name = request.args['имя']
query = 'SELECT ' + name
db['é'].execute(query)
yaml.load(data)
";

pub fn at(path: &str, line: u32, columns: std::ops::Range<u32>) -> Option<Location> {
    Some(Location {
        path: path.into(),
        start_line: line,
        start_column: columns.start,
        end_line: line,
        end_column: columns.end,
        cell: None,
    })
}

pub fn injection() -> Finding {
    Finding {
        rule_id: "python.sql-injection".into(),
        category: Category::Vulnerability.into(),
        severity: Severity::High.into(),
        confidence: Confidence::High.into(),
        message: "Request data reaches `execute` as SQL.".into(),
        location: at("app.py", 3, 17..22),
        cwes: vec![89],
        trace: vec![
            Step {
                location: at("app.py", 1, 8..27),
                message: "comes from the request".into(),
            },
            Step {
                location: at("app.py", 3, 17..22),
                message: "is run as SQL".into(),
            },
        ],
        fingerprint: "aa11".into(),
        ..Finding::default()
    }
}

pub fn fixable() -> Finding {
    Finding {
        rule_id: "python.unsafe-yaml".into(),
        severity: Severity::Medium.into(),
        message: "This loader builds any object.".into(),
        location: at("app.py", 4, 1..16),
        cwes: vec![502],
        trace: Vec::new(),
        fix: vec![Edit {
            location: at("app.py", 4, 6..10),
            replacement: "safe_load".into(),
        }],
        fingerprint: "bb22".into(),
        ..injection()
    }
}

pub fn quality(line: u32) -> Finding {
    Finding {
        rule_id: "quality.complexity".into(),
        category: Category::Quality.into(),
        severity: Severity::High.into(),
        message: "This function is hard to follow.".into(),
        location: at("a.py", line, 1..2),
        fingerprint: format!("cc{line}"),
        ..Finding::default()
    }
}

/// One of the findings that the request in `app.py` causes.
pub fn sink(path: &str, line: u32) -> Finding {
    Finding {
        location: at(path, line, 1..2),
        fingerprint: format!("{path}{line}"),
        cause: injection().fingerprint,
        ..injection()
    }
}

/// Data from line 1 of `path`, which a call on `line` hands on.
pub fn flow(path: &str, line: u32, confidence: Confidence) -> Flow {
    Flow {
        location: at(path, line, 1..2),
        confidence: confidence.into(),
        trace: vec![Step {
            location: at(path, 1, 1..2),
            message: "comes from a form".into(),
        }],
    }
}

pub fn too_large(path: &str) -> FileReport {
    FileReport {
        path: path.into(),
        coverage: Coverage::Partial.into(),
        too_large: true,
        ..FileReport::default()
    }
}

pub fn response(findings: Vec<Finding>) -> ReviewResponse {
    ReviewResponse {
        summary: Some(Summary {
            failures: vec!["1 finding is high or worse".into()],
            findings: findings.len().try_into().unwrap(),
            ..Summary::default()
        }),
        findings,
        files: vec![FileReport {
            path: "deep.js".into(),
            coverage: Coverage::Failed.into(),
            reason: "nested too deeply".into(),
            ..FileReport::default()
        }],
        ..ReviewResponse::default()
    }
}

struct EveryFile<'a>(&'a str);

impl glovebox_report::Sources for EveryFile<'_> {
    fn text(&self, _: &str, _: Option<u32>) -> Option<String> {
        Some(self.0.trim_start_matches('\u{feff}').to_owned())
    }

    fn bytes(&self, _: &str) -> Option<Vec<u8>> {
        Some(self.0.into())
    }
}

pub fn render(format: &str, response: &ReviewResponse) -> String {
    render_with(format, response, APP)
}

pub fn render_with(format: &str, response: &ReviewResponse, source: &str) -> String {
    let rules = [Rule {
        id: "python.sql-injection".into(),
        cwes: vec![943, 89],
        summary: "SQL built from untrusted data".into(),
        help: "Bind it.\n\n```python\nexecute('SELECT ?', [name])\n```".into(),
        ..Rule::default()
    }];
    glovebox_report::render(
        format.parse().unwrap(),
        response,
        &rules,
        &EveryFile(source),
    )
}

pub fn parsed(format: &str, response: &ReviewResponse) -> serde_json::Value {
    serde_json::from_str(&render(format, response)).unwrap()
}

/// Runs `program` on `input`, and returns its output or its complaint.
pub fn pipe(program: &str, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut child = Command::new(program)
        .args(arguments)
        .env("PYTHONUTF8", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("{program}: {error}; scripts/test installs it"));
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}
