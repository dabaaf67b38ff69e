use glovebox_engine::Language::{self, *};
use glovebox_project::secrets::display;
use glovebox_scan::source::Source;
use glovebox_source::{Edit, EditError, Position, Unreadable, apply_edits};
use serde_json::json;

use crate::utf16;

fn text(path: &str, bytes: &[u8]) -> String {
    Source::read(path, bytes).unwrap().text().into()
}

fn language(path: &str, content: &[u8]) -> Option<Language> {
    let source = Source::read(path, content).unwrap();
    source.units().first().map(|unit| unit.languages[0])
}

#[test]
fn every_way_of_saving_gives_the_same_text() {
    let clean = "# café\nx = 1\n";
    let marked = format!("\u{FEFF}{clean}");
    let saved = [
        marked.clone().into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        utf16(&marked, false),
        utf16(&marked.replace('\n', "\r\n"), true),
        utf16(clean, false),
        utf16(clean, true),
        marked
            .chars()
            .flat_map(|c| u32::from(c).to_le_bytes())
            .collect(),
        marked
            .chars()
            .flat_map(|c| u32::from(c).to_be_bytes())
            .collect(),
        b"# caf\xE9\nx = 1\n".to_vec(),
    ];
    for bytes in saved {
        assert_eq!(text("a.py", &bytes), clean, "{bytes:?}");
        assert_eq!(text("a.txt", &bytes), clean, "{bytes:?}");
    }
}

#[test]
fn a_coding_line_is_obeyed_or_fails_the_file() {
    assert!(text("a.py", b"# -*- coding: cp1251 -*-\n# \xE4\xE0\n").ends_with("# да\n"));
    assert!(text("a", b"#!/usr/bin/python\n# coding=shift_jis\n'\x95\x5C'\n").ends_with("'表'\n"));
    for codec in ["utf-7", "unicode_escape", "rot13"] {
        let file = format!("# coding: {codec}\n");
        let refusal = Source::read("a.py", file.as_bytes()).unwrap_err();
        assert_eq!(refusal, Unreadable::UnknownEncoding(codec.into()));
        assert_eq!(text("a.md", file.as_bytes()), file);
    }
    // Python does not look past code, or past the second line.
    assert!(Source::read("a.py", b"x = 1\n# coding: utf-7\n").is_ok());
    assert!(Source::read("a.py", b"#\n#\n# coding: utf-7\n").is_ok());
}

#[test]
fn a_byte_order_mark_cannot_disguise_single_byte_code() {
    let refusal =
        Source::read("a.sh", b"\xFF\xFE\necho this line runs all the same\n").unwrap_err();
    assert_eq!(refusal, Unreadable::MixedEncodings);
    let japanese =
        "\u{FEFF}# これはとてもながいひらがなのこめんとです、（ほんとうに）。日本語の文字列\n";
    assert_eq!(text("a.py", &utf16(japanese, false)), japanese[3..]);
}

#[test]
fn a_lone_return_ends_a_line_where_the_language_says_so() {
    assert_eq!(text("a.py", b"# note\rrun()\n"), "# note\nrun()\n");
    assert_eq!(text("a.sh", b"# note\rrun\n"), "# note\rrun\n");
}

#[test]
fn languages_come_from_the_name_the_shebang_or_the_content() {
    assert_eq!(language("Straße/ÜBER.PY", b"x"), Some(Python));
    assert_eq!(
        language("tool", b"#!/usr/bin/env -S python3.12 -u\r\n"),
        Some(Python)
    );
    assert_eq!(language("tool", b"\xEF\xBB\xBF#!/bin/sh\n"), Some(Bash));
    assert_eq!(
        language("notes.txt", b"#!/usr/bin/env node\n"),
        Some(JavaScript)
    );
    assert_eq!(language("logo.png", b"import os\n"), Some(Python));
    assert_eq!(language("logo.jpg", b"GIF89a<?php system($x);"), Some(Php));
    assert_eq!(
        language("page.html", b"<script>run()</script>"),
        Some(JavaScript)
    );
    assert_eq!(
        language("page.html", b"<script type=\"text/template\">a</script>"),
        None
    );
    assert_eq!(language("README.md", b"import os\n"), None);
}

#[test]
fn only_real_binary_data_is_binary() {
    let noise: Vec<u8> = (0..4096u32)
        .map(|n| n.wrapping_mul(2_654_435_761).to_be_bytes()[0])
        .collect();
    assert_eq!(
        Source::read("a.png", &noise).unwrap_err(),
        Unreadable::Binary
    );
    assert_eq!(
        language("a.js", &[b"run() //", &noise[..]].concat()),
        Some(JavaScript)
    );
    assert_eq!(
        language("a.png", &[b"#!/bin/sh\nrun\n", &noise[..]].concat()),
        Some(Bash)
    );
    assert_eq!(
        language("a.gif", &[&noise[..], b"<?php run();"].concat()),
        Some(Php)
    );
    assert_eq!(text("a.txt", b"one\0two"), "one two");
    assert_eq!(text("a.sh", b"cu\0rl"), "curl");

    let library = [
        &b"\x7FELF"[..],
        &[0; 20],
        &b"a_long_name_of_an_exported_function_\0".repeat(2000),
    ]
    .concat();
    assert_eq!(
        Source::read("a.so", &library).unwrap_err(),
        Unreadable::Binary
    );
    let lock = [b"#!/usr/bin/env bun\nbun-lockfile-format-v0\n", &noise[..]].concat();
    assert_eq!(
        Source::read("bun.lockb", &lock).unwrap_err(),
        Unreadable::Binary
    );
    let mut packet = [0; 188];
    packet[..3].copy_from_slice(b"\x47\x40\x11");
    assert_eq!(
        Source::read("clip.ts", &packet.repeat(4)).unwrap_err(),
        Unreadable::Binary
    );
}

#[test]
fn a_notebook_counts_lines_within_cells_and_separates_shell_escapes() {
    let notebook = json!({"cells": [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": []},
        {"cell_type": "code", "source": ["%matplotlib inline\n", "if é:\n", "    !ls -l\n", "files = !find\n", "%time go()"],
         "outputs": [{"data": {"image/png": "AAAA", "text/plain": ["<Figure>"]}}]},
        {"cell_type": "code", "source": "%%bash\nuname\n"},
        {"cell_type": "code", "source": "%%html\n<b>\n"},
    ]});
    let bytes = notebook.to_string().into_bytes();
    let source = Source::read("a.ipynb", &bytes).unwrap();
    let units = source.units();
    let words = |index: usize| {
        units[index]
            .text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(words(0), "0 if é: 0 files = 0 0; go()");
    assert_eq!(words(1), "ls -l find uname");
    assert_eq!(crate::outline(Python, &units[0].text).first_error, None);

    let position = source.positions().at(units[1].text.find("ls").unwrap());
    assert_eq!(
        position,
        Some(Position {
            cell: Some(3),
            line: 3,
            column: 6
        })
    );
    let sections = display("a.ipynb", &bytes).unwrap();
    assert_eq!(sections.len(), 5);
    assert!(sections[2].text.ends_with("%time go()\n<Figure>\n"));
    assert!(matches!(
        Source::read("a.ipynb", b"{"),
        Err(Unreadable::Notebook(_))
    ));
}

/// The language and the words of each unit.
fn units(path: &str, text: &str) -> Vec<(Language, String)> {
    let source = Source::read(path, text.as_bytes()).unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let units = source.units().into_iter();
    units.map(|it| (it.languages[0], words(&it.text))).collect()
}

#[test]
fn a_cell_in_another_language_is_read_as_that() {
    let cells = [
        "%%javascript\na()",
        "%%writefile -a lib/b.js\nb()",
        "%%script --bg /usr/bin/ruby -w\nc",
        "%%writefile d.py\nd()",
        "%%writefile notes.txt\ne",
        "%%!\nf",
    ];
    let cells = cells.map(|source| json!({"cell_type": "code", "source": source}));
    let expected = [
        (Python, "d()"),
        (JavaScript, "a() b()"),
        (Ruby, "c"),
        (Bash, "f"),
    ];
    assert_eq!(
        units("a.ipynb", &json!({ "cells": cells }).to_string()),
        expected.map(|(language, code)| (language, code.to_owned()))
    );
}

#[test]
fn a_notebook_may_hold_what_only_python_takes_for_json() {
    let notebook = r#"{"metadata": {"range": [NaN, -Infinity, Infinity]},
        "cells": [{"cell_type": "code", "source": "NaN = '\ud83d \ud83d\ude00 \\ud83d'"}]}"#;
    let code = "NaN = '\u{FFFD} \u{1F600} \\ud83d'";
    assert_eq!(units("a.ipynb", notebook), [(Python, code.to_owned())]);
}

#[test]
fn a_script_is_read_unless_its_own_type_says_that_it_is_data() {
    let page = r#"<script data-type="json">a</script> <script title=" type=x">b</script>
        <script generic="T extends Set<U>" type = ''>c</script> <SCRIPT TYPE=text/JScript>d</SCRIPT>
        <script type="application/json" src="module.js">e</script>"#;
    assert_eq!(
        units("a.html", page),
        [(JavaScript, ";a ;b ;c ;d".to_owned())]
    );
}

#[test]
fn an_edit_changes_only_its_span() {
    let edit = |start, end, replacement: &str| Edit {
        start,
        end,
        replacement: replacement.into(),
    };
    let fix = [edit((2, 5), (2, 9), "safe_load")];
    let (before, after) = ("# é\r\né = load(x)\r\n", "# é\r\né = safe_load(x)\r\n");
    let latin1 = |text: &str| {
        text.chars()
            .map(|c| u8::try_from(c).unwrap())
            .collect::<Vec<u8>>()
    };
    let marked = |text: &str| utf16(&format!("\u{FEFF}{text}"), true);
    let savers: [fn(&str) -> Vec<u8>; 3] = [|text| text.into(), latin1, marked];
    for save in savers {
        assert_eq!(
            apply_edits("a.py", &save(before), &fix).unwrap(),
            save(after)
        );
    }
    let apply = |edits: &[Edit]| apply_edits("a.py", b"ab\r\ncd", edits);
    assert_eq!(
        apply(&[edit((1, 3), (1, 3), "\nx")]).unwrap(),
        b"ab\r\nx\r\ncd"
    );
    assert_eq!(
        apply(&[edit((1, 4), (1, 4), "")]),
        Err(EditError::Outside(1, 4))
    );
    assert_eq!(
        apply(&[edit((1, 1), (1, 3), ""), edit((1, 2), (1, 3), "")]),
        Err(EditError::Overlap(1))
    );
}
