//! Malicious code. The samples are inert text with reserved names, and are never run.
//!
//! `malicious/EXTENSION.txt` holds cases. Each starts with `## RULE, RULE: TEXT`: exactly those
//! rules must report it, and one finding must show the text as decoded. `## quiet` expects none.
//! A line `--- PATH` starts a file.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use glovebox_engine::{Budget, Category, Language, RuleSet, STACK_BYTES, Severity, Solution};
use miniz_oxide::deflate::compress_to_vec_zlib;

static RULES: LazyLock<RuleSet> = LazyLock::new(RuleSet::builtin);

fn review(files: &[(&str, &str)]) -> Solution {
    let lower = |(path, text): &(&str, &str)| {
        let deadline = Instant::now() + Duration::from_secs(300);
        let is_its = |it: &Language| path.ends_with(&format!(".{}", it.extension()));
        let Some(language) = Language::ALL.into_iter().find(is_its) else {
            return glovebox_engine::lower_auxiliary(path, text, &RULES, deadline);
        };
        let tree = glovebox_engine::parse(language, path, text, deadline).unwrap();
        glovebox_engine::lower(language, path, text, &tree, &RULES)
    };
    let work = || {
        let lowered: Vec<_> = files.iter().map(lower).collect();
        let mut solution =
            glovebox_engine::solve(&Vec::from_iter(&lowered), &RULES, Budget::default());
        solution
            .findings
            .retain(|it| it.category == Category::Malicious);
        let incomplete = lowered
            .into_iter()
            .filter_map(|it| Some((it.path, it.incomplete?)));
        solution.failed.extend(incomplete);
        solution
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

/// Each case's header, and its text with a line that names its first file.
fn cases() -> Vec<(String, String)> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/malicious");
    let mut cases = Vec::new();
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let extension = path.file_stem().unwrap().to_str().unwrap();
        let text = format!("\n{}", std::fs::read_to_string(&path).unwrap());
        for case in text.split("\n## ").skip(1) {
            let (header, body) = case.split_once('\n').unwrap();
            cases.push((header.into(), format!("sample.{extension}\n\n{body}\n")));
        }
    }
    assert!(cases.len() > 250);
    cases.sort();
    cases
}

fn files_of(case: &str) -> Vec<(&str, &str)> {
    case.split("\n--- ")
        .filter_map(|it| it.split_once('\n'))
        .collect()
}

#[test]
fn each_sample_gets_exactly_its_rules() {
    let mut failures = Vec::new();
    for (header, case) in cases() {
        let (rules, shown) = header.split_once(": ").unwrap_or((&header, ""));
        let solution = review(&files_of(&case));
        let expected: BTreeSet<_> = rules.split(", ").filter(|it| *it != "quiet").collect();
        let findings = solution.findings.iter();
        let found: BTreeSet<_> = findings
            .clone()
            .map(|it| &it.rule_id["malicious.".len()..])
            .collect();
        let decoded: Vec<_> = findings.flat_map(|it| &it.decoded).collect();
        let is_shown = shown.is_empty() || decoded.iter().any(|it| it.contains(shown));
        let unfinished = solution.failed.len() + solution.exhausted.len();
        if found != expected || !is_shown || unfinished > 0 {
            failures.push(format!(
                "## {header}\n{case}=> {found:?} {decoded:?} {:?}\n",
                solution.failed
            ));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn a_damaged_sample_is_reported_only_at_places_in_it() {
    const PIECES: [&str; 10] = [
        "", "é", "\u{fffc}", "'", "\"", "\\1", "${{", "\n", "-1", "[]",
    ];
    let mut state = 5_usize;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % bound
    };
    let mut checked = 0;
    for (_, case) in cases() {
        let (path, text) = *files_of(&case).last().unwrap();
        for _ in 0..6 {
            let start = text.floor_char_boundary(below(text.len()));
            let end = text.floor_char_boundary(start + below(6));
            let text = [&text[..start], PIECES[below(PIECES.len())], &text[end..]].concat();
            for finding in review(&[(path, &text)]).findings {
                assert!(text.get(finding.location.span.range()).is_some(), "{text}");
                checked += 1;
            }
        }
    }
    assert!(
        checked > 100,
        "only {checked} findings outlasted the damage"
    );
}

fn packed(code: &[u8]) -> String {
    let blob = STANDARD.encode(compress_to_vec_zlib(code, 1));
    format!("import base64, zlib\nexec(zlib.decompress(base64.b64decode('{blob}')))\n")
}

fn layered(layers: usize) -> String {
    (0..layers).fold("print('core')".into(), |code, _| packed(code.as_bytes()))
}

#[test]
fn many_layers_give_one_finding_that_shows_the_innermost() {
    let solution = review(&[("a.py", &layered(16))]);
    let decoded: Vec<_> = solution
        .findings
        .iter()
        .map(|it| it.decoded.as_deref())
        .collect();
    assert_eq!(decoded, [Some("print('core')")]);
    assert_eq!(solution.failed, []);
}

#[test]
fn a_file_that_hides_too_much_fails_alone_and_is_still_reported() {
    let many = "zlib.decompress(blob)\n".repeat(9);
    let blob = STANDARD.encode(compress_to_vec_zlib(&vec![0; 15 << 20], 1));
    let many = format!(
        "import base64, zlib\nblob = base64.b64decode('{blob}')\n{many}{}",
        layered(1)
    );
    for (text, reason) in [
        (
            packed(&vec![b'#'; 17 << 20]),
            "a constant decodes to more than 16 MiB",
        ),
        (
            packed(&vec![b'#'; 9 << 20]),
            "it runs more than 8 MiB of code from strings",
        ),
        (
            layered(17),
            "it runs code from strings more than 16 layers deep",
        ),
        (many, "its constants decode to more than 128 MiB"),
    ] {
        let solution = review(&[("bomb.py", &text), ("other.py", &layered(1))]);
        assert_eq!(solution.failed, [("bomb.py".into(), reason.into())]);
        let paths: Vec<_> = solution
            .findings
            .iter()
            .map(|it| &it.location.path)
            .collect();
        assert_eq!(paths, ["bomb.py", "other.py"], "{reason}");
    }
}

#[test]
fn a_long_list_of_character_codes_is_decoded() {
    let code = format!("{}print('end')", "x = 1\n".repeat(200));
    let codes = format!("{:?}", code.as_bytes());
    for (path, text) in [
        ("a.py", format!("exec(''.join([chr(c) for c in {codes}]))")),
        ("a.js", format!("eval(String.fromCharCode(...{codes}))")),
    ] {
        assert_eq!(
            review(&[(path, &text)]).findings[0].decoded.as_ref(),
            Some(&code)
        );
    }
}

#[test]
fn what_runs_at_install_time_is_critical() {
    let python = layered(1);
    let script = "eval(atob('MQ=='))";
    let solution = review(&[
        ("lib.py", &python),
        ("setup.py", &python),
        ("web/hook.js", script),
        ("web/lib.js", script),
        (
            "web/package.json",
            r#"{"scripts": {"postinstall": "node hook"}}"#,
        ),
    ]);
    let findings = solution.findings.iter();
    let seen: Vec<_> = findings
        .map(|it| (it.severity, it.message.contains("is installed")))
        .collect();
    let (plain, installed) = ((Severity::High, false), (Severity::Critical, true));
    assert_eq!(seen, [plain, installed, installed, plain]);
}

#[test]
fn a_finding_is_where_a_reader_should_look() {
    for (path, text, underlined) in [
        (
            "a.py",
            "import os\ndef sh(c): os.system(c)\nsh('ls')\nsh('rm -rf /')\n",
            "sh('rm -rf /')",
        ),
        (
            "package.json",
            r#"{"name": "install", "scripts": {"install": "rm -rf ~"}}"#,
            r#""install""#,
        ),
        (
            ".github/workflows/a.yml",
            "name: 日本\nsteps:\n- run: |\n    é ${{ github.sha }}\n    é ${{ github.head_ref }}\n",
            "${{ github.head_ref }}",
        ),
    ] {
        let findings = review(&[(path, text)]).findings;
        let spans: Vec<_> = findings.iter().map(|it| it.location.span.range()).collect();
        let start = text.rfind(underlined).unwrap();
        let expected = start..start + underlined.len();
        assert_eq!(spans, [expected], "{text}");
    }
}

#[test]
fn an_unreadable_manifest_or_workflow_is_no_pass() {
    let deep = format!(
        r#"{{"a": {}{}, "scripts": {{"install": "x"}}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    );
    for file in [
        ("package.json", &*deep),
        (".github/workflows/a.yml", "a: [\n- run: x"),
    ] {
        assert_eq!(review(&[file]).failed.len(), 1, "{}", file.0);
    }
    assert_eq!(review(&[("package.json", "{ broken")]).failed, []);
}
