//! What a finding says: its trace, its confidence and its fix.

use glovebox_engine::{Confidence, Severity};

use crate::project::Project;

const ACROSS_FILES: &str = r#"
--- views.py
from flask import request
from tools import ping
def view():
    host = request.args["host"]
    ping(host)
--- tools.py
import os
def ping(target):
    command = "ping " + target
    os.system(command)
"#;

#[test]
fn a_trace_leads_from_the_source_to_the_sink() {
    let project = Project::new(ACROSS_FILES);
    let findings = project.review().findings;
    assert_eq!(findings.len(), 1, "{findings:#?}");
    let steps: Vec<_> = (findings[0].trace.iter())
        .map(|it| (&*it.location.path, project.code(&it.location), &*it.message))
        .collect();
    let expected = [
        ("views.py", "request.args", "request data enters here"),
        ("views.py", "host", "assigned to `host`"),
        ("views.py", "host", "passed to `ping`"),
        ("tools.py", "target", "arrives as the parameter `target`"),
        ("tools.py", "command", "assigned to `command`"),
        ("tools.py", "command", "reaches `os.system`"),
    ];
    assert_eq!(steps, expected);
    assert_eq!(findings[0].cwes[0], 78);
}

#[test]
fn the_same_sink_is_less_sure_and_less_severe_with_no_source_in_sight() {
    let mut project = Project::new(ACROSS_FILES);
    let grade = |project: &Project| {
        let finding = project.review().findings.remove(0);
        (finding.confidence, finding.severity)
    };
    assert_eq!(grade(&project), (Confidence::High, Severity::Critical));
    project.files.remove(0);
    assert_eq!(grade(&project), (Confidence::Low, Severity::Medium));
}

#[test]
fn the_order_of_files_changes_nothing() {
    let mut project = Project::new(ACROSS_FILES);
    let forwards = project.review();
    assert_eq!(forwards.findings.len(), 1);
    project.files.reverse();
    assert_eq!(project.review(), forwards);
}

#[test]
fn a_fix_replaces_only_what_is_wrong_and_only_where_it_is_spelled_out() {
    let project = Project::new(
        r#"
--- lib.py
import requests, yaml
from yaml import load
CHECK = False
def read(stream):
    yaml.load(stream)
    requests.get("https://example.invalid", verify=False)
    load(stream)
    requests.get("https://example.invalid", verify=CHECK)
"#,
    );
    let findings = project.review().findings;
    let fixes: Vec<Vec<_>> = (findings.iter().map(|finding| finding.fix.iter()))
        .map(|edits| edits.map(|it| (project.code(&it.location), &*it.replacement)))
        .map(Iterator::collect)
        .collect();
    let expected = [
        vec![("load", "safe_load")],
        vec![("False", "True")],
        vec![],
        vec![],
    ];
    assert_eq!(fixes, expected);
}

#[test]
fn broken_source_is_still_reviewed() {
    let project = Project::new(
        "--- app.py\nimport os\ndef broken(:\n    pass\ndef view(request):\n    os.system(request.GET['q'])",
    );
    let findings = project.review().findings;
    let found: Vec<_> = findings.iter().map(|it| &it.rule_id).collect();
    assert_eq!(found, ["python.command-injection"]);
}

#[test]
fn a_flow_that_rests_on_a_guess_says_so_and_is_not_severe() {
    let deep = "{'a': {'b': {'c': {'d': {'e': {'f': request.args['q'], 'g': 'ls'}}}}}}";
    for (code, assumed) in [
        ("def view():\n    os.system(vendor.tidy(request.args['q']))".to_owned(), "`tidy`, which no rule describes"),
        (
            "class Job:\n    def launch(self, line):\n        os.system(line)\ndef view(job):\n    job.launch(request.args['q'])".to_owned(),
            "the project's only method of that name",
        ),
        (
            "class Job:\n    def load(self):\n        self.line = request.args['q']\n    def run(self):\n        os.system(self.line)".to_owned(),
            "the same object",
        ),
        (format!("def view():\n    os.system({deep}['a']['b']['c']['d']['e']['g'])"), "not told apart"),
        ("def view(form):\n    os.system(form.cleaned_data['q'])".to_owned(), "from its name"),
    ] {
        let project = Project::new(&format!("--- app.py\nimport os, vendor\nfrom flask import request\n{code}"));
        let [finding] = &project.review().findings[..] else {
            panic!("not one finding in {code}");
        };
        assert_eq!((finding.confidence, finding.severity), (Confidence::Medium, Severity::Medium), "{code}");
        let mut said = finding.trace.iter().map(|it| &it.message);
        assert!(said.any(|it| it.starts_with("assumed") && it.contains(assumed)), "{:#?}", finding.trace);
    }
}
