//! The rule keys that test an argument's form, and those that limit a source.

use glovebox_engine::{Budget, RuleSet, Severity};

use crate::project::{Project, with_stack};

#[test]
fn conditions_and_selectors_tell_bad_examples_from_good() {
    let rules = RuleSet::with_custom(&[("keys.toml", include_str!("rule_keys.toml"))]).unwrap();
    let catalogue = rules.catalogue();
    let own: Vec<_> = catalogue.iter().filter(|it| it.custom).collect();
    assert!(!own.is_empty());
    let outcomes = own
        .iter()
        .map(|it| with_stack(|| rules.test(&it.id)).unwrap());
    assert_eq!(outcomes.flat_map(|it| it.failures).collect::<Vec<_>>(), []);
}

const LIMITED_SOURCES: &str = r#"
languages = ["python"]
[[source]]
names = ["web.{header,headers}"]
unlikely_in = ["shell"]
harmless_in = ["path"]
[[source]]
names = ["web.headers.referer", "web.header"]
[[source]]
parameters_of = ["web.serve"]
segments = true
[[guard]]
names = ["web.approves"]
subject = "0"
safe_when = "true"
contexts = ["tested"]
when = [{ argument = "strict", equals = true }]
"#;

/// The severity of what is found in the code, if anything is.
fn severity(code: &str) -> Option<Severity> {
    let rules = RuleSet::with_custom(&[("limits.toml", LIMITED_SOURCES)]).unwrap();
    let project = Project::new(&format!("--- app.py\nimport os, web\n{code}"));
    let findings = project.review_with(&rules, Budget::default()).findings;
    findings.iter().map(|it| it.severity).max()
}

fn fails_the_gate(code: &str) -> bool {
    severity(code).expect(code) >= Severity::High
}

#[test]
fn a_source_is_limited_in_the_contexts_that_it_names() {
    assert_eq!(severity("open(web.header('a'))"), None);
    assert!(!fails_the_gate("os.system(web.header('a'))"));
    assert!(fails_the_gate("eval(web.header('a'))"));
    assert!(!fails_the_gate("os.system(web.headers.host)"));
    assert!(fails_the_gate("os.system(web.headers.referer)"));
}

#[test]
fn a_segment_of_a_route_holds_no_slash_unless_the_route_says_so() {
    let opened =
        |route: &str| format!("@web.serve(r'{route}')\ndef view(name):\n    open('/srv/' + name)");
    for route in ["/<name>", "/<string:name>", "/a/{name}", "/(?P<name>[^/]+)"] {
        assert!(!fails_the_gate(&opened(route)), "{route}");
    }
    for route in [
        "/",
        "/<path:name>",
        "/{name:path}",
        "/{*name}",
        "/{name:.+}",
        "/(?P<name>.*)",
    ] {
        assert!(fails_the_gate(&opened(route)), "{route}");
    }
    assert_eq!(severity(&opened("/{name:[0-9]+}")), None);
    assert!(fails_the_gate(
        &opened("/<name>").replace("+ name", "+ name.replace('~', '/')")
    ));
    assert!(fails_the_gate(
        &opened("/<name>").replace("open", "os.system")
    ));
}

#[test]
fn a_partial_sanitizer_takes_a_finding_below_the_gate() {
    let guarded = |strict: &str| {
        format!("a = web.header('a')\nif web.approves(a, strict={strict}):\n    eval(a)")
    };
    assert!(!fails_the_gate(&guarded("True")));
    assert!(fails_the_gate(&guarded("False")));
}
