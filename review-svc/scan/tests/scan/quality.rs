use std::process::Command;

use glovebox_engine::Language::{self, *};
use glovebox_scan::duplicates;
use glovebox_scan::outline::Outline;

use crate::outline;

/// One function in each language: a loop around an `if` with two `and`s and an `or`, an
/// `else if` and an `else`; then a switch with two cases and a default.
const SAMPLES: [(Language, &str); 13] = [
    (
        Python,
        "def sample(a, b):\n    for x in a:\n        if x and a and b or c:\n            f()\n        elif b:\n            g()\n        else:\n            h()\n    match a:\n        case 1: f()\n        case 2: g()\n        case _: h()\n",
    ),
    (
        JavaScript,
        "const sample = (a, b) => { for (const x of a) { if (x && a && b || c) { f() } else if (b) { g() } else { h() } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h() } }\n",
    ),
    (
        TypeScript,
        "function sample(a: A, b: B): void { for (const x of a) { if (x && a && b || c) { f() } else if (b) { g() } else { h() } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h() } }\n",
    ),
    (
        Java,
        "class A { void sample(A a, B b) { for (X x : a) { if (x && a && b || c) { f(); } else if (b) { g(); } else { h(); } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h(); } } }\n",
    ),
    (
        Go,
        "package a\nfunc sample(a A, b B) {\nfor x := range a {\nif x && a && b || c { f() } else if b { g() } else { h() }\n}\nswitch a {\ncase 1: f()\ncase 2: g()\ndefault: h()\n}\n}\n",
    ),
    (
        Ruby,
        "def sample(a, b)\n  while a\n    if x && a && b || c\n      f\n    elsif b\n      g\n    else\n      h\n    end\n  end\n  case a\n  when 1 then f\n  when 2 then g\n  else h\n  end\nend\n",
    ),
    (
        Php,
        "<?php\nfunction sample($a, $b) { foreach ($a as $x) { if ($x && $a && $b || $c) { f(); } elseif ($b) { g(); } else { h(); } }\nswitch ($a) { case 1: f(); break; case 2: g(); break; default: h(); } }\n",
    ),
    (
        Bash,
        "sample() {\nfor x in $a; do\nif x && a && b || c; then f; elif b; then g; else h; fi\ndone\ncase $a in\n1) f;;\n2) g;;\n*) h;;\nesac\n}\n",
    ),
    (
        C,
        "char *sample(int a, int b) { while (a) { if (x && a && b || c) { f(); } else if (b) { g(); } else { h(); } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h(); } }\n",
    ),
    (
        Cpp,
        "A &sample(A a, B b) { for (auto x : a) { if (x && a && b || c) { f(); } else if (b) { g(); } else { h(); } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h(); } }\n",
    ),
    (
        Rust,
        "fn sample(a: A, b: B) { for x in a { if x && a && b || c { f() } else if b { g() } else { h() } }\nmatch a { 1 => f(), 2 => g(), _ => h() } }\n",
    ),
    (
        CSharp,
        "class A { void sample(A a, B b) { while (a) { if (x && a && b || c) { f(); } else if (b) { g(); } else { h(); } }\nswitch (a) { case 1: f(); break; case 2: g(); break; default: h(); break; } } }\n",
    ),
    (
        Kotlin,
        "fun sample(a: A, b: B) {\nfor (x in a) { if (x && a && b || c) { f() } else if (b) { g() } else { h() } }\nwhen (a) {\n1 -> f()\n2 -> g()\nelse -> h()\n}\n}\n",
    ),
];

/// Each function's name, cyclomatic complexity, cognitive complexity and nesting.
fn measures(language: Language, text: &str) -> Vec<(&str, u32, u32, u32)> {
    let outline = outline(language, text);
    assert_eq!(outline.first_error, None, "{text}");
    let functions = outline.functions.iter();
    functions
        .map(|it| {
            (
                it.name.map_or("", |name| &text[name.range()]),
                it.cyclomatic,
                it.cognitive,
                it.nesting,
            )
        })
        .collect()
}

/// Runs a peer on the text. `scripts/test` installs them.
fn peer(program: &str, arguments: &[&str], language: Language, text: &str) -> String {
    let path = format!(
        "{}/{program}-sample.{}",
        env!("CARGO_TARGET_TMPDIR"),
        language.extension()
    );
    std::fs::write(&path, text).unwrap();
    let output = Command::new(program).args(arguments).arg(&path).output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}; run scripts/test"));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_same_function_measures_the_same_in_every_language() {
    for (language, text) in SAMPLES {
        assert_eq!(
            measures(language, text),
            [("sample", 9, 8, 2)],
            "{language:?}"
        );
    }
}

#[test]
fn cyclomatic_complexity_agrees_with_lizard() {
    // Lizard does not read Bash.
    for (language, text) in SAMPLES
        .into_iter()
        .filter(|(language, _)| *language != Bash)
    {
        let row = peer("lizard", &["--csv"], language, text);
        let theirs: u32 = row.split(',').nth(1).unwrap().parse().unwrap();
        let known_difference = match language {
            // It counts `case _` like any other case.
            Python => 1,
            _ => 0,
        };
        assert_eq!(
            measures(language, text)[0].1 + known_difference,
            theirs,
            "{language:?}"
        );
    }
}

#[test]
fn cyclomatic_complexity_agrees_with_radon() {
    let text = SAMPLES[0].1.to_owned()
        + "def comprehension(a):\n    return [x if x else 0 for x in a if x for y in x]\n"
        + "def handlers(a):\n    try:\n        with a: f()\n    except A: g()\n    except B: h()\n    finally: i()\n"
        + "def closures(a):\n    def inner():\n        while a: f()\n    return lambda x: x or a\n";
    let report: serde_json::Value =
        serde_json::from_str(&peer("radon", &["cc", "--json"], Python, &text)).unwrap();
    let theirs = report
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .as_array()
        .unwrap();
    let ours = measures(Python, &text);
    assert_eq!(theirs.len(), 4);
    for function in theirs {
        let (_, cyclomatic, ..) = ours.iter().find(|it| function["name"] == it.0).unwrap();
        assert_eq!(function["complexity"], *cyclomatic, "{}", function["name"]);
    }
}

#[test]
fn nesting_makes_a_branch_cost_more() {
    let text = "class A { int f() { out: for (;;) { for (;;) { if (a) { continue out; } } } try { g(); } catch (E e) { return a ? 1 : 2; } } }";
    assert_eq!(measures(Java, text), [("f", 6, 10, 3)]);
    let text = "function f() { if (a) { g(() => { if (b) h() }) } }";
    assert_eq!(measures(JavaScript, text), [("f", 2, 1, 1), ("", 2, 1, 1)]);
}

#[test]
fn accessors_and_initialisers_are_functions_and_lambdas_are_not() {
    let text = "abstract class A {
        int Stored { get; set; }
        int Short => a ?? b;
        int Long { get { return a switch { 1 or 2 => 1, B b when c => 2, _ => 3 }; } }
        abstract void Missing();
        void Outer() { f(x => x ? 1 : 2); void Inner() { while (a) f(); } }
    }";
    let expected = [
        ("Short", 2, 1, 0),
        ("get", 5, 3, 1),
        ("Outer", 2, 2, 2),
        ("Inner", 2, 1, 1),
    ];
    assert_eq!(measures(CSharp, text), expected);
    let text = "abstract class A {
        init { if (a) f() else { if (b) g() } }
        val short: Int
            get() = a ?: b
        abstract fun missing()
        fun B.outer() {
            all@ while (a) { list.map { if (it) return@map 1 }; continue@all }
        }
    }";
    let expected = [("init", 3, 4, 2), ("get", 2, 1, 0), ("outer", 3, 5, 3)];
    assert_eq!(measures(Kotlin, text), expected);
}

#[test]
fn comments_and_strings_are_told_from_code() {
    for (language, text) in [
        (
            CSharp,
            "/// one\nclass A { /* two */ string a = $\"3{b}\" + @\"4\" + \"\"\"5\"\"\"; }",
        ),
        (
            Kotlin,
            "// one\n/* two */\nval a = \"3${b}\" + \"4\" + \"\"\"5\"\"\"\n",
        ),
    ] {
        let outline = outline(language, text);
        let strings = outline.strings.iter().map(|it| &text[it.range()]);
        assert_eq!(strings.collect::<String>(), "345", "{language:?}");
        assert_eq!(outline.comments.len(), 2, "{language:?}");
    }
}

#[test]
fn unreachable_code_is_what_follows_a_jump() {
    let unreachable = |language, text: &'static str| {
        let spans = outline(language, text).unreachable;
        spans
            .iter()
            .map(|span| &text[span.range()][..4])
            .collect::<Vec<_>>()
    };
    for (language, text) in [
        (
            Python,
            "def f():\n    raise E\n    # why\n    dead()\n    more()\n",
        ),
        (
            JavaScript,
            "switch (a) { case 1: break; dead(); case 2: live() }",
        ),
        (TypeScript, "function f() { throw e; dead() }"),
        (Java, "class A { void f() { return; dead(); } }"),
        (Go, "package a\nfunc f() {\nreturn\ndead()\n}\n"),
        (Ruby, "def f\n  return 1\n  dead\nend\n"),
        (Php, "<?php function f() { throw $e; dead(); }"),
        (Bash, "f() {\nreturn 1\ndead\n}\n"),
        (C, "void f() { goto end; dead(); end: live(); }"),
        (Cpp, "void f() { while (a) { continue; dead(); } }"),
        (Rust, "fn f() { return; dead(); }"),
        (CSharp, "class A { void f() { throw e; dead(); } }"),
        (Kotlin, "fun f() {\nthrow e\ndead()\n}\n"),
    ] {
        assert_eq!(unreachable(language, text), ["dead"], "{text}");
    }
    for (language, text) in [
        (Python, "def f():\n    return\n    yield\n"),
        (
            JavaScript,
            "function f() { return g(); function g() {} var x }",
        ),
        (
            Java,
            "class A { int f() { switch (a) { case 1: return 1; default: return 2; } } }",
        ),
        (
            Ruby,
            "def f\n  return 1 if a\n  return 2\nrescue E\n  live\nensure\n  live\nend\n",
        ),
        (Bash, "f() {\na || return 1\nlive\n}\nexit\npayload\n"),
        (
            C,
            "int f() { switch (a) { case 1: return 1; break; }\n#if A\nreturn 1;\n#endif\nreturn 2; }",
        ),
        (
            Rust,
            "fn f() { #[cfg(unix)] return g(); live(); return; fn g() {} }",
        ),
        (
            CSharp,
            "class A { int f() {\n#if A\nreturn 1;\n#endif\nreturn g(); int g() => 2; } }",
        ),
        (
            Kotlin,
            "fun f() {\nval a = b ?: return\nif (a) return\nlive()\n}\n",
        ),
    ] {
        assert_eq!(unreachable(language, text), [""; 0], "{text}");
    }
}

#[test]
fn a_copy_is_found_whatever_its_spacing_and_comments() {
    let body = |line: fn(u32) -> String| (0..8).map(line).collect::<String>();
    let first = format!(
        "import a\ndef f():\n{}",
        body(|n| format!("    total += g({n})\n"))
    );
    let second = format!(
        "def g():\n  other = 1\n{}",
        body(|n| format!("  total+=g( {n} )  # again\n\n"))
    );
    let lines = |text: &str| duplicates::lines(text, &outline(Python, text));
    let ((count, first_lines), (_, second_lines)) = (lines(&first), lines(&second));
    assert_eq!(count, 10);

    let found = duplicates::find(&[&first_lines, &second_lines], 8);
    assert_eq!(
        (found.len(), found[0].lines, found[0].original.0),
        (1, 8, 0)
    );
    assert!(second[found[0].copy.1.range()].starts_with("total+=g( 0 )"));
    assert_eq!(duplicates::find(&[&first_lines, &second_lines], 9), []);
}

#[test]
fn a_tree_that_is_too_deep_is_refused() {
    let text = format!("x = {}1{}", "[".repeat(3000), "]".repeat(3000));
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(600);
    let tree = glovebox_engine::parse(Python, "a.py", &text, deadline).unwrap();
    assert!(Outline::of(Python, &text, &tree).is_err());
}
