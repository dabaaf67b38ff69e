use glovebox_engine::Language::{self, *};
use glovebox_scan::suppress::find;

const MARK: &str = "glovebox:ignore a.rule it is checked";

/// Which of the words `one`, `two` and `three` the sample's suppression covers.
fn covered(language: Option<Language>, sample: &str) -> String {
    let text = sample.replace("MARK", MARK);
    let outline = language.map(|language| crate::outline(language, &text));
    let (suppressions, _) = find(&text, outline.as_ref());
    let is_covered = |word: &&str| {
        text.find(word).is_some_and(|at| {
            suppressions
                .iter()
                .any(|it| it.covers.range().contains(&at))
        })
    };
    let words: Vec<_> = ["one", "two", "three"]
        .into_iter()
        .filter(is_covered)
        .collect();
    words.join(" ")
}

#[test]
fn a_suppression_covers_its_whole_statement_and_no_other() {
    for (language, sample) in [
        (
            Python,
            "def f():\n    g(  # MARK\n        one,\n        two)\n    three()\n",
        ),
        (Python, "g(one,\n  two,\n)  # MARK\nthree()\n"),
        (
            Python,
            "def f():\n    # MARK\n    # more\n\n    g(one,\n      two)\n    three()\n",
        ),
        (Python, "g(one,\n  # MARK\n  two)\nthree()\n"),
        (JavaScript, "/* MARK */\nconst x = g(one,\n two);\nthree();"),
        (TypeScript, "g(one, // MARK\n two);\nthree();"),
        (
            Java,
            "class A { void f() {\n// MARK\nString s = g(one,\n two);\nthree(); } }",
        ),
        (
            Go,
            "package a\nfunc f() {\n// MARK\ng(one,\ntwo)\nthree()\n}\n",
        ),
        (Ruby, "def f\n  g(one, # MARK\n    two)\n  three\nend\n"),
        (Php, "<?php\n# MARK\ng(one,\n two);\nthree();"),
        (Bash, "# MARK\ng one \\\n two\nthree\n"),
        (C, "void f() {\ng(one,\n two); /* MARK */\nthree(); }"),
        (
            Cpp,
            "void f() {\n// MARK\nauto x = g(one,\n two);\nthree(); }",
        ),
        (
            Rust,
            "fn f() {\n// MARK\nlet x = g(one,\n two);\nthree(); }",
        ),
    ] {
        assert_eq!(covered(Some(language), sample), "one two", "{sample}");
    }
}

#[test]
fn at_the_end_of_a_block_it_does_not_cover_the_next() {
    let sample = "def f():\n    one()\n    # MARK\n\ndef g():\n    two()\n";
    assert_eq!(covered(Some(Python), sample), "");
    assert_eq!(
        covered(Some(Python), &sample.replace("    # ", "# ")),
        "two"
    );
}

#[test]
fn in_plain_text_it_covers_a_line() {
    assert_eq!(covered(None, "one\ntwo # MARK\nthree"), "two");
    assert_eq!(covered(None, "one\n<!-- MARK -->\ntwo\nthree"), "two");
}

#[test]
fn only_a_comment_with_a_rule_and_a_reason_counts() {
    assert_eq!(covered(Some(Python), "one('# MARK')\ntwo()\n"), "");
    let parse = |text: &str| find(text, Some(&crate::outline(C, text)));
    let (suppressions, alerts) = parse("int x; /* glovebox:ignore a.rule */");
    assert_eq!(
        (suppressions.len(), &*alerts[0].rule_id),
        (0, "quality.invalid-suppression")
    );

    let text = "int x; /* glovebox:ignore a.one,a.two -- a fixed name */";
    let (suppressions, _) = parse(text);
    assert_eq!(suppressions[0].rule_ids, ["a.one", "a.two"]);
    assert_eq!(&text[suppressions[0].reason.range()], "a fixed name");
}
