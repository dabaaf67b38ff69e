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

fn sure_findings(code: &str) -> usize {
    let solution = Project::new(code).review();
    assert_eq!(
        (&solution.exhausted[..], &solution.bounded[..]),
        (&[][..], &[][..])
    );
    let findings = solution.findings.iter();
    findings
        .filter(|it| it.confidence == Confidence::High)
        .count()
}

const VIEW: &str = "--- app.py\nimport os\nfrom flask import request\n";

#[test]
fn a_chain_or_a_ring_of_calls_is_followed_however_long() {
    for last in ["pass", "step0(text)"] {
        let mut code = format!("{VIEW}def view():\n    step0(request.args['q'])\n");
        for step in 0..1500 {
            code += &format!("def step{step}(text):\n    step{}(text)\n", step + 1);
        }
        code += &format!("def step1500(text):\n    os.system(text)\n    {last}\n");
        assert_eq!(sure_findings(&code), 1, "{last}");
    }
}

#[test]
fn a_method_is_found_in_any_ancestor() {
    let mut code = format!("{VIEW}class C0:\n    def run(self, text):\n        os.system(text)\n");
    for class in 1..=100 {
        code += &format!("class C{class}(C{}):\n    pass\n", class - 1);
    }
    code += "def view():\n    C100().run(request.args['q'])\n";
    assert_eq!(sure_findings(&code), 1);
}

#[test]
fn every_implementation_of_a_method_is_followed() {
    let mut code = "--- App.java\nimport javax.servlet.http.HttpServletRequest;\n".to_owned();
    code += "interface Step { String apply(String text) throws Exception; }\n";
    for class in 0..40 {
        let body = match class {
            20 => "Runtime.getRuntime().exec(text); return \"\";",
            30 => "return text;",
            39 => "return App.current.getHeader(\"x\");",
            _ => "return \"\";",
        };
        code += &format!(
            "class S{class} implements Step {{ public String apply(String text) {{ {body} }} }}\n"
        );
    }
    code += "class App {
        static HttpServletRequest current;
        void plain(Step step) { Runtime.getRuntime().exec(step.apply(\"\")); }
        String pass(Step step, String text) { return step.apply(text); }
        void view(HttpServletRequest request, Step step) {
            Runtime.getRuntime().exec(pass(step, request.getParameter(\"q\")));
        }
    }";
    assert_eq!(sure_findings(&code), 3);
}

#[test]
fn a_bound_that_is_reached_is_named_with_its_file() {
    let names: Vec<_> = (0..50).map(|it| format!("v{it}")).collect();
    let shifted = format!(
        "{} = {}, request.args['q']",
        names.join(", "),
        names[1..].join(", ")
    );
    let in_a_loop = format!(
        "{VIEW}def view():\n    {} = ''\n    while more():\n        {shifted}\n    os.system(v0)\n",
        names.join(" = ")
    );
    let mut handed_on = format!("{VIEW}def f0():\n    global v0\n    v0 = request.args['q']\n");
    for at in 1..50 {
        handed_on += &format!(
            "v{} = ''\ndef f{at}():\n    global v{at}\n    v{at} = v{}\n",
            at - 1,
            at - 1
        );
    }
    for (code, reason) in [
        (in_a_loop, "round a loop 32 times"),
        (handed_on, "32 shared variables in a row"),
    ] {
        let solution = Project::new(&format!("{code}--- other.py\nx = 1")).review();
        let [(path, given)] = &solution.bounded[..] else {
            panic!("{:?}", solution.bounded);
        };
        assert_eq!(path, "app.py");
        assert!(given.contains(reason), "{given}");
    }
}

#[test]
fn a_change_follows_each_of_many_aliases_once() {
    let mut code = "--- app.py\nimport os\ndef view(request):\n    first = {}\n".to_owned();
    for number in 0..30 {
        code += &format!("    same{number} = first\n    part{number} = first['{number}']\n");
    }
    code += "    same0['job'] = request.GET['job']\n    os.system(same29['job'])\n";
    let solution = Project::new(&code).review();
    assert!(solution.exhausted.is_empty());
    assert_eq!(solution.findings[0].confidence, Confidence::High);
}
