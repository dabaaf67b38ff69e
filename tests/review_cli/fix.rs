//! `--fix`.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::project::{FIXABLE, FIXED, Project, view};
use crate::support::{stderr, succeed};

type Save = fn(&str) -> Vec<u8>;

const WAYS_TO_SAVE: [(&str, Save); 6] = [
    ("plain.py", |text| text.into()),
    ("crlf.py", |text| text.replace('\n', "\r\n").into()),
    ("mixed.py", |text| {
        text.replacen('\n', "\r\n", 2).trim_end().into()
    }),
    ("bom.py", |text| format!("\u{feff}{text}").into()),
    ("latin1.py", |text| {
        text.chars().map(|it| u8::try_from(it).unwrap()).collect()
    }),
    ("utf16.py", |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    }),
];

#[test]
fn only_the_span_changes_however_the_file_was_saved() {
    let project = Project::new();
    for (name, save) in WAYS_TO_SAVE {
        project.write(name, save(FIXABLE));
    }
    let plain = project.dir().join("plain.py");
    fs::set_permissions(&plain, fs::Permissions::from_mode(0o750)).unwrap();
    assert_eq!(project.review(&[]).flagged().len(), WAYS_TO_SAVE.len());

    let review = project.review(&["--fix"]);
    assert_eq!((review.code, review.flagged()), (0, vec![]));
    for (name, save) in WAYS_TO_SAVE {
        assert_eq!(
            fs::read(project.dir().join(name)).unwrap(),
            save(FIXED),
            "{name}"
        );
    }
    assert_eq!(
        fs::metadata(plain).unwrap().permissions().mode() & 0o777,
        0o750
    );
    assert_eq!(
        fs::read_dir(project.dir()).unwrap().count(),
        WAYS_TO_SAVE.len()
    );
}

#[test]
fn what_cannot_be_fixed_is_left_alone_and_still_fails() {
    let project = Project::new();
    project.write("no_fix.py", view("sudo", "host"));
    project.write("read_only.py", FIXABLE);
    let read_only = project.dir().join("read_only.py");
    fs::set_permissions(&read_only, fs::Permissions::from_mode(0o444)).unwrap();
    let review = project.review(&["--fix"]);
    assert_eq!(
        (review.code, review.flagged()),
        (1, vec!["no_fix.py", "read_only.py"])
    );
    assert_eq!(fs::read_to_string(read_only).unwrap(), FIXABLE);
}

impl Project {
    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.dir().join(path)).unwrap()
    }
}

/// Two fixes share an import, one spans lines, and two lie on one line after wide characters.
const SEVERAL: &str = "\
import os, sqlite3
def view(request):
    name = request.GET['é']
    query = ('SELECT * FROM café '
             f\"WHERE name = '{name}'\")
    sqlite3.connect('é').execute(query)
    'é', os.system('ls é/' + name), 'é', os.system('du é/' + name)
";
const SEVERAL_FIXED: &str = "\
import shlex
import os, sqlite3
def view(request):
    name = request.GET['é']
    query = ('SELECT * FROM café ' +
             'WHERE name = ?')
    sqlite3.connect('é').execute(query, [str(name)])
    'é', os.system('ls é/' + shlex.quote(name)), 'é', os.system('du é/' + shlex.quote(name))
";

#[test]
fn fixes_of_several_edits_and_lines_keep_the_line_ends_and_the_encoding() {
    let project = Project::new();
    let astral: Save = |text| text.replace('é', "😀漢").replace("caf😀", "caf").into();
    let mixed: Save = |text| text.replace("request):\n", "request):\r\n").into();
    let uniform = WAYS_TO_SAVE.into_iter().filter(|it| it.0 != "mixed.py");
    let ways: Vec<_> = uniform
        .chain([("astral.py", astral), ("mixed.py", mixed)])
        .collect();
    for (name, save) in &ways {
        project.write(name, save(SEVERAL));
    }
    let review = project.review(&["--fix"]);
    for (name, save) in ways {
        let fixed = fs::read(project.dir().join(name)).unwrap();
        assert!(
            fixed == save(SEVERAL_FIXED),
            "{name}: {}",
            fixed.escape_ascii()
        );
    }
    assert_eq!((review.code, review.flagged()), (0, vec![]));
}

#[test]
fn of_two_fixes_that_overlap_one_is_applied_and_the_next_run_applies_the_other() {
    let code = |command: &str| {
        format!("import subprocess, yaml\ndef view(request):\n    subprocess.run({command})\n")
    };
    let project = Project::new();
    project.write(
        "app.py",
        code("'du \"' + yaml.load(request.GET['q']) + request.GET['r'] + '\"', shell=True"),
    );

    let first = project.run(&["--fix"]);
    assert_eq!(
        (first.status.code(), &*stderr(&first)),
        (Some(1), "Fixed 1 finding in app.py\n")
    );
    assert_eq!(project.review(&["--fix"]).code, 0);
    assert_eq!(
        project.text("app.py"),
        code("['du', yaml.safe_load(request.GET['q']) + request.GET['r']]")
    );
}

#[test]
fn a_line_that_a_fix_removes_leaves_no_blank_one() {
    let code = |import: &str, query: &str| {
        let imports = format!("\t\"database/sql\"\n{import}\t_ \"github.com/lib/pq\"\n");
        let find = format!("func Find(db *sql.DB, name string) {{ db.Query({query}) }}");
        format!("package shop\nimport (\n{imports})\n{find}\n").replace('\n', "\r\n")
    };
    let project = Project::new();
    let query = "fmt.Sprintf(\"SELECT id FROM t WHERE name = '%s'\", name)";
    project.write("shop.go", code("\t\"fmt\"\n", query));
    project.review(&["--fix"]);
    let bound = "\"SELECT id FROM t WHERE name = $1\", name";
    assert_eq!(project.text("shop.go"), code("", bound));
}

#[test]
fn suppressed_and_accepted_findings_are_not_fixed() {
    let project = Project::new();
    let comment = "data)  # glovebox:ignore python.unsafe-deserialization our own data";
    let suppressed = FIXABLE.replace("data)", comment);
    project.write("accepted.py", FIXABLE);
    project.run(&["--write-baseline", "accepted.json"]);
    project.write("suppressed.py", &suppressed);
    project.write("new.py", FIXABLE.replace("read", "parse"));

    assert_eq!(
        project
            .review(&["--fix", "--baseline", "accepted.json"])
            .code,
        0
    );
    assert_eq!(project.text("suppressed.py"), suppressed);
    assert_eq!(project.text("accepted.py"), FIXABLE);
    assert_eq!(project.text("new.py"), FIXED.replace("read", "parse"));
}

/// Prints what each view gives for the text in its first argument.
const VIEWS: &str = r#"
import os, sqlite3, subprocess, sys, types

db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE users (id INTEGER, name TEXT)")
db.execute("INSERT INTO users VALUES (1, 'ann'), (2, 'zoë'), (3, '2')")

def equal(request):
    return db.execute("SELECT id FROM users WHERE name = '" + request.GET["q"] + "'").fetchall()

def like(request):
    query = f"SELECT id FROM users WHERE name LIKE '%{request.GET['q']}%' ORDER BY id"
    return db.execute(query).fetchall()

def number(request):
    return db.execute("SELECT name FROM users WHERE id = %s" % request.GET["q"]).fetchall()

def listed(request):
    return subprocess.check_output("basename /home/" + request.GET["q"], shell=True, text=True)

def piped(request):
    return os.popen(f"echo {request.GET['q']} | tr a-z A-Z").read()

for name in sys.argv[2:]:
    print(repr(globals()[name](types.SimpleNamespace(GET={"q": sys.argv[1]}))))
"#;

#[test]
fn fixed_code_does_the_same_for_harmless_input_and_takes_other_input_as_data() {
    let project = Project::new();
    project.write("views.py", VIEWS);
    let run = |text: &str, views: &[&str]| {
        let mut python = Command::new("python3");
        succeed(
            python
                .arg(project.dir().join("views.py"))
                .arg(text)
                .args(views),
        )
    };
    let harmless = || {
        let texts =
            ["ann", "zoë", "n", "2"].map(|it| run(it, &["equal", "like", "listed", "piped"]));
        (texts, ["1", "2", "9"].map(|it| run(it, &["number"])))
    };
    let syntax = || {
        [
            run("x' OR name <> '", &["equal", "like"]),
            run("0 OR id = 1", &["number"]),
            run("x; echo y", &["listed", "piped"]),
        ]
    };
    let before = harmless();
    let everyone = "[(1,), (2,), (3,)]\n".repeat(2);
    assert_eq!(
        syntax(),
        [&everyone, "[('ann',)]\n", "'x\\ny\\n'\n'x\\nY\\n'\n"]
    );

    let review = project.review(&["--fix"]);
    assert_eq!((review.code, review.flagged()), (0, vec![]));
    assert_eq!(harmless(), before);
    assert_eq!(
        syntax(),
        ["[]\n[]\n", "[]\n", "'x; echo y\\n'\n'X; ECHO Y\\n'\n"]
    );
}
