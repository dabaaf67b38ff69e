//! A team's own rules.

use std::process::Output;

use crate::Review;
use crate::cache::using;
use crate::project::Project;
use crate::support::{glovebox, stderr, stdout};

const OURS: &str = ".glovebox/rules/ours.toml";

const ON_TEXT: &str = r#"
[[rule]]
id = "shop.courier-token"
category = "secret"
severity = "high"
summary = "A token for the courier"
regexes = ['\bcourier_[0-9a-f]{24}\b']
not = ['_0+$']
bad = ["courier_0123456789abcdef01234567"]

[[rule]]
id = "shop.open-admin"
severity = "high"
summary = "The admin pages need no login"
paths = '^deploy/.*\.ya?ml$'
regexes = ['admin_login: *false']
not_inside = ['#.*']
good = ["admin_login: true"]
"#;

const EXCLUDING: &str = r#"
languages = ["python"]
[[rule]]
id = "shop.unlocked-stock"
severity = "high"
summary = "Stock is changed without its lock"
patterns = ["$ITEM.adjust(...)"]
not = ["$ITEM.adjust(..., dry_run=True)"]
inside = ["class Shelf: ..."]
not_inside = ["with $ITEM.lock: ..."]
not_paths = '^old/'
"#;

const SHELF: &str = "class Shelf:
    def sell(self, pear, plum):
        pear.adjust(1, dry_run=True)
        with pear.lock:
            pear.adjust(2)
            plum.adjust(3)
def count(pear):
    pear.adjust(4)
";

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

/// The findings of the team's rules, each as `RULE PATH:LINE`.
fn own_findings(project: &Project) -> Vec<String> {
    let report = project.review(&[]).report;
    let findings = report["findings"].as_array().unwrap().iter();
    let own = findings.filter_map(|finding| {
        let rule = finding["ruleId"].as_str().unwrap().strip_prefix("shop.")?;
        let place = &finding["location"];
        let path = place["path"].as_str().unwrap();
        Some(format!("{rule} {path}:{}", place["startLine"]))
    });
    own.collect()
}

fn rules(project: &Project, arguments: &[&str]) -> Output {
    let mut command = glovebox();
    let command = command.current_dir(project.dir()).arg("rules");
    command.args(arguments).output().unwrap()
}

#[test]
fn an_in_house_token_is_found_in_any_file_and_shown_in_no_format() {
    let digits = "3fa91c07be52".repeat(2);
    let notes = format!("courier_{}\nuse courier_{digits}\n", "0".repeat(24));
    let code = format!("import os, flask\nos.system('courier_{digits}' + flask.request.data)\n");
    let project = project(&[(OURS, ON_TEXT), ("NOTES", &notes), ("send.py", &code)]);
    assert_eq!(
        own_findings(&project),
        ["courier-token NOTES:2", "courier-token send.py:2"]
    );
    for format in ["text", "json", "sarif", "markdown", "html"] {
        let output = project.run(&["--format", format]);
        let shown = stdout(&output) + &stderr(&output);
        assert_eq!(output.status.code(), Some(1), "{shown}");
        assert!(shown.contains("shop.courier-token"), "{shown}");
        assert!(!shown.contains(&digits[..12]), "{shown}");
    }
    let tested = rules(&project, &["test"]);
    assert_eq!(stdout(&tested), "2 passed, 0 failed\n");
}

#[test]
fn a_yaml_setting_is_found_in_the_files_that_the_rule_names() {
    let open = "# admin_login: false\r\nshop:\r\n  admin_login: false\r\n";
    let project = project(&[
        (OURS, ON_TEXT),
        ("deploy/live.yaml", open),
        ("deploy/test.yaml", "admin_login: true\n"),
        ("laptop.yaml", open),
    ]);
    assert_eq!(own_findings(&project), ["open-admin deploy/live.yaml:3"]);
}

#[test]
fn patterns_exclude() {
    let project = project(&[(OURS, EXCLUDING), ("a.py", SHELF), ("old/a.py", SHELF)]);
    assert_eq!(own_findings(&project), ["unlocked-stock a.py:6"]);
}

#[test]
fn a_name_that_matches_nothing_is_reported_with_one_that_works() {
    let class = "<?php class Minz_Url { static function display($to) { return '/' . $to; } }";
    let page = "<?php echo Minz_Url::display($_GET['to']);";
    let project = project(&[("Url.php", class), ("page.php", page)]);
    let cache = tempfile::tempdir().unwrap();
    let review = |name: &str| {
        let tables = format!("[[sanitizer]]\nnames = ['{name}']\ncontexts = ['html']");
        project.write(OURS, format!("languages = ['php']\n{tables}"));
        let review = Review::from(using(cache.path(), &project, glovebox()).output().unwrap());
        let warnings = review.report["summary"]["warnings"].as_array().cloned();
        (review.code, warnings.unwrap_or_default())
    };
    let warning = format!(
        "{OURS}:3: the name `Minz_Url.dispaly` matches nothing in the reviewed code. \
         The nearest name that matches is `Minz_Url.display`."
    );
    // The later rounds take all of their work from the cache, and then a part.
    for other in ["<?php f();", "<?php f();", "<?php g();"] {
        project.write("other.php", other);
        assert_eq!(review("Minz_Url.dispaly"), (1, vec![(&*warning).into()]));
        assert_eq!(review("Minz_Url.display"), (0, vec![]));
    }
    assert_ne!(cache.path().read_dir().unwrap().count(), 0);
    review("Minz_Url.dispaly");
    assert!(stdout(&project.run(&[])).contains("The nearest name that matches"));
}

#[test]
fn another_tools_rules_are_named_however_they_are_given() {
    let semgrep = "rules:\n  - id: a\n    message: A\n    languages: [python]\n    pattern: f()\n";
    let gitleaks = "title = 'Ours'\n[[rules]]\nid = 'a'\nregex = 'a+'\n";
    for (file, text, what) in [
        ("theirs/a.yml", semgrep, "a Semgrep rule file"),
        ("theirs/a.toml", gitleaks, "a gitleaks configuration"),
    ] {
        let project = project(&[(file, text), ("a.py", "f()\n")]);
        let expect = |output: Output| {
            let message = stderr(&output);
            assert_eq!(output.status.code(), Some(2), "{message}");
            let names_it = message.contains(&format!(":1: this is {what}"));
            assert!(names_it && message.contains("docs/semgrep.md"), "{message}");
        };
        for place in [file, "theirs"] {
            project.write("glovebox.toml", "");
            expect(project.run(&["--rules", place]));
            expect(rules(&project, &["list", "--rules", place]));
            expect(rules(&project, &["test", place]));
            project.write("glovebox.toml", format!("[review]\nrules = ['{place}']"));
            expect(project.run(&[]));
            expect(rules(&project, &["test"]));
        }
    }
}

#[test]
fn a_yaml_file_that_is_left_beside_the_rules_gets_a_warning() {
    let project = Project::new();
    project.write(".glovebox/rules/ported.toml", ON_TEXT);
    project.write(".glovebox/rules/left.yml", "rules: []\n");
    let warnings = project.review(&[]).summary("warnings").to_string();
    assert!(warnings.contains("left.yml"), "{warnings}");
}
