//! The analysis does work in proportion to the code, and says when it stops short.

use glovebox_engine::{Budget, Confidence, RuleSet};

use crate::project::{Project, with_stack};

/// A view that reaches a sink through `length` functions, each of which calls the next twice.
fn doubling_chain(length: usize) -> Project {
    let mut code = "--- app.py\nimport os\ndef step0(text):\n    os.system(text)\n".to_owned();
    for step in 1..=length {
        let next = format!("step{}(text)", step - 1);
        code += &format!("def step{step}(text):\n    return {next} + {next}\n");
    }
    code += &format!("def view(request):\n    step{length}(request.GET['q'])");
    Project::new(&code)
}

#[test]
fn the_steps_for_each_node_do_not_grow_with_the_code() {
    let rules = RuleSet::builtin();
    for length in [30, 3000] {
        let solution = doubling_chain(length).review_with(&rules, Budget { steps_per_node: 10 });
        assert!(solution.exhausted.is_empty(), "{length} functions");
        let sure = |it: &&glovebox_engine::Finding| it.confidence == Confidence::High;
        assert_eq!(solution.findings.iter().filter(sure).count(), 1);
    }
}

#[test]
fn a_file_that_runs_out_of_budget_is_named_and_others_are_still_reviewed() {
    let mut project = doubling_chain(3000);
    let small = "def view(request):\n    eval(request.GET['q'])\n";
    project.files.push(("small.py".into(), small.into()));
    let solution = project.review_with(&RuleSet::builtin(), Budget { steps_per_node: 1 });
    assert_eq!(solution.exhausted, ["app.py"]);
    let mut paths = solution.findings.iter().map(|it| &it.location.path);
    assert!(paths.any(|path| path == "small.py"));
}

#[test]
fn code_nested_too_deeply_is_marked_incomplete() {
    let nested = |depth| {
        let (open, close) = ("[".repeat(depth), "]".repeat(depth));
        let project = Project::new(&format!("--- deep.py\nx = {open}1{close}"));
        with_stack(|| project.lower(&RuleSet::builtin()).remove(0).incomplete)
    };
    assert_eq!(nested(500), None);
    assert!(nested(5000).unwrap().contains("nested"));
}

#[test]
fn cycles_of_imports_classes_and_calls_end() {
    let project = Project::new(
        r#"
--- a.py
from b import *
class A(B):
    def go(self, text):
        return pong(text)
def ping(text):
    return pong(text)
def view(request):
    ping(request.GET["q"])
--- b.py
from a import *
class B(A):
    pass
def pong(text):
    eval(text)
    return ping(text)
"#,
    );
    let solution = project.review();
    assert!(solution.exhausted.is_empty());
    let found: Vec<_> = solution.findings.iter().map(|it| it.confidence).collect();
    assert_eq!(found, [Confidence::High]);
}
