//! Files as people save them.

use serde_json::json;

use crate::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[tokio::test]
async fn every_saved_form_gives_the_clean_files_finding() {
    let clean = format!(
        "#!/usr/bin/python3\n{}",
        INJECTION.replace("    os.", "    é = 'ü'; os.")
    );
    let latin1: Vec<u8> = clean.chars().map(|c| u8::try_from(c).unwrap()).collect();
    let files: [(&str, Vec<u8>); 11] = [
        ("clean.py", clean.clone().into()),
        ("bom.py", format!("\u{FEFF}{clean}").into()),
        ("crlf.py", clean.replace('\n', "\r\n").into()),
        ("utf16.py", utf16(&clean.replace('\n', "\r\n"))),
        ("latin1.py", latin1),
        ("tabs.py", clean.replace("    ", "\t\t\t\t").into()),
        ("données/ÜBER 脚本.PY", clean.clone().into()),
        ("no-extension", clean.clone().into()),
        (
            "misleading.png",
            clean.replace("#!/usr/bin/python3", "").into(),
        ),
        ("nul.py", format!("{clean}# \0\n").into()),
        ("broken.py", format!("{clean}\ndef oops(:\n").into()),
    ];
    let response = Reviewer::start().review(&files).await;
    let spans = |path: &str| {
        let here = response
            .findings
            .iter()
            .map(location)
            .filter(|at| at.path == path);
        here.map(|at| (at.start_line, at.start_column, at.end_column))
            .collect::<Vec<_>>()
    };
    let [(7, start, end)] = spans("clean.py")[..] else {
        panic!("{response:?}")
    };
    let line = clean.lines().nth(6).unwrap().chars();
    let underlined: String = line
        .take(end as usize - 1)
        .skip(start as usize - 1)
        .collect();
    assert!(
        ["'ping ' + host", "os.system('ping ' + host)"].contains(&&*underlined),
        "{underlined}"
    );
    for (path, _) in &files {
        assert_eq!(spans(path), spans("clean.py"), "{path}");
    }
    assert_eq!(
        coverage(&response, "broken.py"),
        (Coverage::Partial, "syntax error at line 9")
    );
}

#[tokio::test]
async fn a_notebook_is_reported_by_cell_and_line() {
    let (imports, view) = INJECTION.split_once("\n\n").unwrap();
    let image = format!("{0}/{1}/{0}", random_text(1, 80), token(2));
    let notebook = json!({"nbformat": 4, "cells": [
        {"cell_type": "code", "source": format!("%load_ext autoreload\n{imports}")},
        {"cell_type": "markdown", "source": ["Notes\n", token(3)]},
        {"cell_type": "code", "source": view, "outputs": [{"data": {"image/png": image}}]},
    ]});
    let response = Reviewer::start()
        .review(&[("a.ipynb", notebook.to_string())])
        .await;
    let cells: Vec<_> = response
        .findings
        .iter()
        .map(location)
        .map(|at| (at.cell, at.start_line))
        .collect();
    assert_eq!(cells, [(Some(2), 2), (Some(3), 3)]);
    assert_eq!(coverage(&response, "a.ipynb"), (Coverage::Full, ""));
}

#[tokio::test]
async fn a_binary_file_of_any_size_is_skipped_and_passes() {
    let image = |size: usize| [&b"\x89PNG"[..], &vec![0; size]].concat();
    let files = [
        ("small.png", image(100)),
        ("huge.png", image(glovebox_source::MAX_FILE_BYTES)),
    ];
    let response = Reviewer::start().review(&files).await;
    for (path, _) in files {
        assert_eq!(
            coverage(&response, path),
            (Coverage::Skipped, "binary file")
        );
    }
    assert!(summary(&response).passed);
}
