//! What the names in custom rules match, and the warnings for those that match nothing.

use glovebox_engine::{Budget, Memory, RuleSet, Solution};

use crate::project::{Project, with_stack};

fn load(language: &str, tables: &str) -> RuleSet {
    let text = format!("languages = ['{language}']\n{tables}");
    RuleSet::with_custom(&[("mine.toml", &text)]).unwrap()
}

fn review(language: &str, tables: &str, files: &str) -> Solution {
    Project::new(files).review_with(&load(language, tables), Budget::default())
}

fn banned(name: &str) -> String {
    format!(
        "[[rule]]\nid = 'a'\nseverity = 'low'\nsummary = 'A'\n[[rule.sink]]\ncalls = ['{name}']"
    )
}

const PHP: &str = r"--- Url.php
<?php class Minz_Url { static function display($a) { return $a . '/'; } }
class Sub extends Minz_Url {}
function showPage($a) { return 1; }
--- User.php
<?php namespace App\Models; class User { function load($a) { return 1; } }
--- page.php
<?php echo Minz_Url::display($_GET['a']);
Sub::display(1);
showPage(1);
(new App\Models\User)->load(1);";

const PYTHON: &str = "--- src/shop/__init__.py
--- src/shop/db.py
def raw(text): return 1
class Store:
    def run(self, text): return 1
    def again(self): self.run(raw(1))
--- src/shop/views.py
import subprocess as sp, sqlite3
from .db import raw, Store
def view(request, cart):
    raw(1)
    Store().run(1)
    sp.check_output(cart.total)
    sqlite3.connect('a').cursor().execute('b')
    cart.owner.notify()";

#[test]
fn a_name_means_the_projects_own_definition_however_that_is_reached() {
    let java = "--- com/acme/Db.java\npackage com.acme; class Db { void raw(int a) { } void b() { raw(1); } }
--- com/acme/B.java\npackage com.acme; class B { void f(Db db) { db.raw(1); } }";
    let go = "--- db/a.go\npackage db\ntype Store struct{}\nfunc (s *Store) Run() {}\nfunc Raw() {}
--- db/b.go\npackage db\nfunc f(s *Store) { Raw(); s.Run() }";
    let ruby = "--- a.rb\nmodule Billing\nclass Card\ndef self.charge(a) = 1\nend\nend
--- b.rb\nBilling::Card.charge(1)";
    let javascript = "--- lib/db.js\nexport function raw(a) { return 1; }
--- b.js\nimport { raw as r } from './lib/db.js';\nr(1);";
    let c = "--- a.c\nint my_exec(int a) { return 1; }\n--- b.c\nvoid f() { my_exec(1); }";
    let cases = [
        ("php", PHP, "Minz_Url.display", 2),
        ("php", PHP, "Minz_Url::display", 2),
        ("php", PHP, "showPage", 1),
        ("php", PHP, r"App\Models\User.load", 1),
        ("php", PHP, "App.Models.User.load", 1),
        ("php", PHP, "User.load", 1),
        ("python", PYTHON, "shop.db.raw", 2),
        ("python", PYTHON, "shop.db.Store.run", 2),
        ("python", PYTHON, "Store.run", 2),
        ("python", PYTHON, "other.db.raw", 0),
        ("python", PYTHON, "run", 0),
        ("java", java, "com.acme.Db.raw", 2),
        ("go", go, "db.Raw", 1),
        ("go", go, "db.Store.Run", 1),
        ("ruby", ruby, "Billing::Card.charge", 1),
        ("javascript", javascript, "lib/db.raw", 1),
        ("c", c, "my_exec", 1),
    ];
    let outcome = |(language, files, name, _): (_, _, &'static str, _)| {
        let solution = review(language, &banned(name), files);
        let found = solution.findings.iter().filter(|it| it.rule_id == "a");
        (name, found.count(), solution.warnings.len())
    };
    let expected = cases.map(|it| (it.2, it.3, usize::from(it.3 == 0)));
    assert_eq!(cases.map(outcome), expected);
}

#[test]
fn a_static_method_is_a_sanitiser_by_its_plain_name() {
    let findings = |name: &str| {
        let tables = format!("[[sanitizer]]\nnames = ['{name}']\ncontexts = ['html']");
        review("php", &tables, PHP).findings.len()
    };
    assert_eq!(
        (findings("Minz_Url.display"), findings("Minz_Url.show")),
        (0, 1)
    );
}

#[test]
fn a_field_and_a_decorator_of_the_project_are_sources_by_their_names() {
    let files = "--- bus.py\nimport os\nclass Message:\n    pass\ndef handler(f): return f
@handler\ndef a(text): os.system(text)\ndef b(it: Message): os.system(it.body)";
    let tables = "[[source]]\nnames = ['bus.Message.body']\nparameters_of = ['bus.handler']";
    let solution = review("python", tables, files);
    assert_eq!((solution.findings.len(), solution.warnings), (2, vec![]));
}

#[test]
fn the_nearest_name_is_one_that_matches() {
    let cases = [
        ("php", PHP, "Minz_Url.dispaly", "Minz_Url.display"),
        ("php", PHP, "MinzUrl.display", "Minz_Url.display"),
        ("php", PHP, "Minz_Url.render", "Minz_Url.display"),
        // A `*.` pattern is a guess, so it does not apply to a function of the project.
        ("php", PHP, "*.Minz_Url.display", "Minz_Url.display"),
        (
            "python",
            PYTHON,
            "sp.check_output",
            "subprocess.check_output",
        ),
        (
            "python",
            PYTHON,
            "sqlite3.connect.cursor.execute",
            "sqlite3.connect().cursor().execute",
        ),
        ("python", PYTHON, "owner.notify", "*.owner.notify"),
        ("python", PYTHON, "shop.db.row", "shop.db.raw"),
    ];
    for (language, files, written, nearest) in cases {
        let expected = format!(
            "mine.toml:7: the name `{written}` matches nothing in the reviewed code. \
             The nearest name that matches is `{nearest}`."
        );
        assert_eq!(
            review(language, &banned(written), files).warnings,
            [expected]
        );
        let mended = review(language, &banned(nearest), files);
        assert!(mended.warnings.is_empty() && mended.findings.iter().any(|it| it.rule_id == "a"));
    }
}

#[test]
fn every_key_that_holds_names_is_checked() {
    let files = "--- a.py\nimport lib\n@lib.route\ndef f(a: lib.Body, skipped):
    lib.conf.debug = lib.call(lib.value, g)\nclass A(lib.View):\n    def get(self, a): return a";
    let sink = "[[sink]]\nrule = 'python.xss'\nargument = '0'";
    let tables = [
        ("[[source]]\nnames = [%]", "lib.value"),
        ("[[source]]\nparameters_of = [%]", "lib.route"),
        ("[[source]]\nparameters_of = [%]", "lib.View.get"),
        ("[[source]]\nannotated = [%]", "lib.Body"),
        ("[[source]]\npassed_to = [%]", "lib.call"),
        (
            "[[source]]\nparameters_of = ['lib.route']\nexcept = [%]",
            "*.skipped",
        ),
        (&format!("{sink}\nassigns = [%]"), "lib.conf.debug"),
        (&format!("{sink}\nreturned_from = [%]"), "lib.route"),
        (
            &format!("{sink}\ncalls = ['lib.call']\nwhen = [{{ argument = '0', named = [%] }}]"),
            "lib.value",
        ),
        ("[[sanitizer]]\nnames = [%]\ncontexts = ['sql']", "lib.Body"),
        (
            "[[guard]]\nnames = [%]\nsubject = '0'\nsafe_when = 'true'\ncontexts = ['*']",
            "lib.call",
        ),
        (
            "[[function]]\nnames = [%]\neffect = 'fresh'",
            "lib.{call,other}",
        ),
        ("[[callback]]\ncalls = [%]\nparameters = ['a']", "lib.call"),
        (
            "[[replacement]]\nnames = [%]\ntext = '0'\nold = '1'",
            "lib.call",
        ),
        (
            "[[storage]]\ndoes = 'save'\nnames = [%]\nstore = 'a'",
            "lib.call",
        ),
        ("[aliases]\n'os.system' = [%]", "lib.call"),
        ("[constants]\n'/' = [%]", "lib.value"),
    ];
    for (table, name) in tables {
        let warnings = |name: &str| {
            review("python", &table.replace('%', &format!("'{name}'")), files).warnings
        };
        assert_eq!(warnings(name), [""; 0], "{table}");
        assert_eq!(warnings(&format!("{name}zz")).len(), 1, "{table}");
    }
}

#[test]
fn a_name_needs_to_match_in_one_language_that_the_project_holds() {
    assert_eq!(review("go", &banned("a.b"), PYTHON).warnings, [""; 0]);
    let both = format!("{PHP}\n{PYTHON}");
    let warnings = |name| review("php', 'python", &banned(name), &both).warnings;
    assert_eq!(warnings("shop.db.raw"), [""; 0]);
    let expected = "mine.toml:7: the name `qq.zzz` matches nothing in the reviewed code.";
    assert_eq!(warnings("qq.zzz"), [expected]);
}

#[test]
fn a_file_can_turn_the_warnings_off_for_itself() {
    let tables = format!("check_names = false\n{}", banned("Store.run', 'qq.zzz"));
    let solution = review("python", &tables, PYTHON);
    assert_eq!((solution.findings.len(), solution.warnings), (2, vec![]));
}

#[test]
fn a_function_that_nothing_calls_is_not_taken_for_a_misspelling() {
    let expected = "mine.toml:7: the name `Store.again` is defined in the reviewed code, \
                    but nothing there is known to use it.";
    let warnings = review("python", &banned("Store.again"), PYTHON).warnings;
    assert_eq!(warnings, [expected]);
}

#[test]
fn a_name_in_a_file_whose_analysis_gave_up_gets_no_warning() {
    let rules = load("python", &banned("lib.late', 'lib.never"));
    let code = format!(
        "--- a.py\nimport lib\n{}lib.late()",
        "a = b(c)\n".repeat(50)
    );
    let solution = Project::new(&code).review_with(&rules, Budget { steps_per_node: 0 });
    assert_eq!(solution.exhausted, ["a.py"]);
    assert!(matches!(&solution.warnings[..], [only] if only.contains("`lib.never`")));
}

#[test]
fn naming_a_function_does_not_hide_its_code_from_other_rules() {
    let files = "--- tools.py\nimport os\ndef run(text): os.system(text)
--- app.py\nimport flask, tools\ntools.run(flask.request.args['a'])";
    let sanitizer = "[[sanitizer]]\nnames = ['tools.run']\ncontexts = ['html']";
    let sink = "[[sink]]\nrule = 'python.xss'\ncalls = ['tools.run']\nargument = '0'";
    for tables in [&banned("tools.run"), sanitizer, sink] {
        let findings = review("python", tables, files).findings;
        let is_found = findings.iter().any(|it| it.location.path == "tools.py");
        assert!(is_found, "{tables}");
    }
}

#[test]
fn warnings_are_counted_beyond_fifty() {
    let names: Vec<_> = (0..53).map(|it| format!("a.b{it}")).collect();
    let warnings = review("python", &banned(&names.join("', '")), PYTHON).warnings;
    assert_eq!(
        warnings[50..],
        ["More names in the custom rules match nothing: 3."]
    );
}

#[test]
fn warnings_do_not_depend_on_memory_threads_or_order() {
    let rules = load("python", &banned("lib.used', 'lib.late', 'lib.call_x"));
    let mut files: String = (0..200)
        .map(|it| format!("--- m{it}.py\nimport lib\ndef f(): lib.used(lib.call_{it}())\n"))
        .collect();
    let four = |work: &(dyn Fn() + Sync)| {
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| with_stack(work)))));
    };
    let mut memory = Memory::default();
    for (added, count) in [("", 2), ("", 2), ("--- z.py\nimport lib\nlib.late()", 1)] {
        files += added;
        let project = Project::new(&files);
        let fresh = project.review_with(&rules, Budget::default()).warnings;
        let remembered = with_stack(|| {
            let lowered = project.lower(&rules);
            let numbered = (0..=u8::MAX)
                .zip(&lowered)
                .map(|(at, file)| (file, [at; 32]));
            let mut numbered: Vec<_> = numbered.collect();
            numbered.reverse();
            glovebox_engine::solve_with(&numbered, &rules, Budget::default(), &mut memory, &four)
        });
        memory = Memory::from_bytes(&memory.to_bytes()).unwrap();
        assert_eq!((fresh.len(), &fresh), (count, &remembered.warnings));
    }
}
