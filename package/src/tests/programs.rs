//! Languages, entry points and validators.

use glovebox_client::pb;

use super::{CURRENT, batch, expect_error, options, read, write};
use crate::{Options, Package, Program};

fn paths(program: Option<pb::Program>) -> Vec<String> {
    program
        .unwrap()
        .files
        .into_iter()
        .map(|it| it.path)
        .collect()
}

#[test]
fn a_language_is_known_by_the_extension_and_the_source() {
    for (name, source, expected) in [
        ("0.C", "", "cpp"),
        ("0.c", "", "c"),
        (
            "0.py",
            "# print x\n'''\nprint y'''\nprint ('raw_input')",
            "pypy",
        ),
        ("0.py", "xrange = range\nxrange(3)", "pypy"),
        ("0.py", "import numpy as np", "python-data"),
        ("0.py", "#!/usr/bin/env python2\nprint(1)", "no python2"),
        ("0.py", "if 1: print 'a'", "no python2"),
        ("0.py", "print(raw_input())", "no python2"),
        ("0.pl", "print 1;", "perl"),
        ("0.pl", "main :- write(1).", "no prolog"),
        ("0.kt", "", "no kotlin"),
        ("0.scala", "", "no .scala"),
    ] {
        let package = read(&[(&format!("submissions/accepted/{name}"), source)]);
        let found = match &package.submissions[0].program {
            Program::Runnable(program) => program.language().into(),
            Program::Absent(language) => format!("no {language}"),
        };
        assert_eq!(found, expected, "{name}: {source}");
    }
}

#[test]
fn what_is_not_judged_is_named() {
    let package = read(&[
        ("submissions/accepted/README.md", ""),
        ("submissions/slow/b.py", ""),
        (
            "submissions/wrong_answer/c.py",
            "# @EXPECTED_RESULTS@: CHECK-MANUALLY",
        ),
    ]);
    assert_eq!(package.submissions.len(), 1);
    assert_eq!(
        package.warnings,
        [
            "submissions/accepted/README.md: it has no source file, and is not judged",
            "submissions: these have no label, and are not judged: slow/b.py, wrong_answer/c.py"
        ]
    );
}

#[test]
fn the_entry_point_is_the_one_named_or_a_driver_or_the_one_with_main() {
    let entry = |more: &[(&str, &str)]| {
        let own = [
            ("submissions/accepted/0/a.py", ""),
            ("submissions/accepted/0/b.py", "main()"),
        ];
        batch(&read(&[&own, more].concat()))
            .program
            .unwrap()
            .entrypoint
    };
    assert_eq!(entry(&[]), "b.py");
    assert_eq!(
        entry(&[
            ("include/python3/__main__.py", ""),
            ("include/default/main.py", "")
        ]),
        "__main__.py"
    );
    assert_eq!(
        entry(&[(
            "submissions/submissions.yaml",
            "accepted/0: {entrypoint: a.py}"
        )]),
        "a.py"
    );
    assert_eq!(
        entry(&[(
            "submissions.json",
            r#"{"submissions/accepted/0/": {"entry_point": "a.py"}}"#
        )]),
        "a.py"
    );
}

#[test]
fn a_source_comes_with_the_headers_that_it_includes() {
    let package = read(&[
        (
            "submissions/accepted/0.cpp",
            "#include \"a.h\"\n#include <stdio.h>",
        ),
        ("submissions/accepted/a.h", "#include \"b.h\""),
        ("submissions/accepted/b.h", "#include \"a.h\""),
        ("submissions/accepted/c.h", ""),
    ]);
    assert_eq!(paths(batch(&package).program), ["0.cpp", "a.h", "b.h"]);
}

#[test]
fn constants_are_replaced_in_programs() {
    let package = read(&[
        (
            "problem.yaml",
            "constants: {n: 5, e: {value: 0.5, tex: half}}",
        ),
        (
            "submissions/accepted/a.py",
            "{{n}} {{n.value}} {{e}} {{e.tex}} {{{n}}} {{other}}",
        ),
    ]);
    assert_eq!(
        batch(&package).program.unwrap().files[0].content,
        "5 5 0.5 half {5} {{other}}"
    );
}

#[test]
fn a_validator_is_found_wherever_tools_put_it() {
    let custom = ("problem.yaml", "validation: custom");
    for (problem, directory) in [
        (custom, "output_validators"),
        (custom, "output_validators/v"),
        (custom, "output_validator"),
        (CURRENT, "output_validator"),
        (CURRENT, "output_validator/v"),
        (CURRENT, "output_validators/v"),
    ] {
        let (source, header) = (format!("{directory}/v.cc"), format!("{directory}/v.h"));
        let package = read(&[problem, (&source, ""), (&header, "")]);
        assert_eq!(
            paths(batch(&package).checker),
            ["v.cc", "v.h"],
            "{directory}"
        );
    }
    let unused = read(&[("output_validators/v/v.cc", "")]);
    assert!(batch(&unused).checker.is_none() && unused.warnings[0].contains("is not used"));
    expect_error(&[custom], "output_validators: there is no program here");
    expect_error(
        &[custom, ("output_validators/v/v.ml", "")],
        "output_validators/v: it needs .ml",
    );
    expect_error(
        &[("data/testdata.yaml", "grading: custom")],
        "graders: it must hold one program",
    );
}

#[test]
fn flags_choose_among_validators_and_supply_testlib() {
    let files = [
        ("problem.yaml", "validation: custom"),
        ("output_validators/b/b.cpp", "#include \"testlib.h\""),
        ("testlib.h", ""),
        ("output_validators/a.py", ""),
    ];
    expect_error(
        &files,
        "output_validators: it has several validators (a.py, b)",
    );
    expect_error(&files[..3], "output_validators/b: it includes testlib.h");
    let directory = write(&files);
    let options = Options {
        validator: Some("b".into()),
        testlib: Some(directory.path().join("testlib.h")),
        ..options()
    };
    let package = Package::read(directory.path(), &options).unwrap();
    assert_eq!(paths(batch(&package).checker), ["b.cpp", "testlib.h"]);
}
