//! Jupyter notebooks.
//!
//! A notebook's text is its cells in order, each followed by what it printed. Images and other
//! rich outputs are left out.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::language::Language;
use crate::unit::{Unit, UnitBuilder};
use crate::unreadable::Unreadable;
use crate::{detect, newlines};

/// Cell magics whose body is still the kernel's language.
const TRANSPARENT_MAGICS: [&str; 6] = ["time", "timeit", "capture", "prun", "debug", "px"];

pub(crate) struct Notebook {
    pub text: String,
    pub cells: Vec<Cell>,
    /// `None` for a kernel whose language is not parsed.
    pub language: Option<Language>,
}

#[derive(Debug)]
pub(crate) struct Cell {
    /// The source and the printed output.
    pub whole: Range<usize>,
    /// Empty unless it is a code cell.
    code: Range<usize>,
}

pub(crate) fn read(json: &str) -> Result<Notebook, Unreadable> {
    let root: Value = match json.trim() {
        // Editors create an empty file first.
        "" => serde_json::json!({ "cells": [] }),
        _ => serde_json::from_str(json)
            .or_else(|_| serde_json::from_str(&standardise(json)))
            .map_err(|error| Unreadable::Notebook(error.to_string()))?,
    };
    let saved_cells: Vec<&Value> = match (root["cells"].as_array(), root["worksheets"].as_array()) {
        (Some(cells), _) => cells.iter().collect(),
        // Format 3.
        (None, Some(sheets)) => sheets.iter().flat_map(|it| items(&it["cells"])).collect(),
        (None, None) => return Err(Unreadable::Notebook("it has no list of cells".into())),
    };
    let metadata = &root["metadata"];
    let kernel = (metadata["kernelspec"]["language"].as_str())
        .or(metadata["language_info"]["name"].as_str());
    // The kernel's name picks the interpreter; the language fields only describe it.
    let language = (metadata["kernelspec"]["name"].as_str())
        .and_then(Language::from_interpreter)
        .or(kernel.map_or(Some(Language::Python), Language::from_interpreter));

    let mut text = String::new();
    let mut cells = Vec::with_capacity(saved_cells.len());
    for cell in saved_cells {
        let start = text.len();
        append(&mut text, cell.get("source").unwrap_or(&cell["input"]));
        if text.len() == start {
            text.push('\n');
        }
        let is_code = cell["cell_type"] == "code";
        let code = start..if is_code { text.len() } else { start };
        for output in items(&cell["outputs"]) {
            append(&mut text, &output["text"]);
            append(&mut text, &output["data"]["text/plain"]);
            append(&mut text, &output["evalue"]);
        }
        let whole = start..text.len();
        cells.push(Cell { whole, code });
    }
    Ok(Notebook {
        text,
        cells,
        language,
    })
}

/// Python writes and reads two things that JSON lacks: numbers that are not finite, and halves of
/// surrogate pairs. Each is replaced by valid JSON of the same length, so an error keeps its column.
fn standardise(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\ud[89ab][[:xdigit:]]{2}\\ud[c-f][[:xdigit:]]{2}";
        let half = r"\\ud[89a-f][[:xdigit:]]{2}";
        Regex::new(&format!(r"(?i-u){pair}|{half}|\\\\")).expect("a valid pattern")
    });
    let replace_half = |escape: &Captures| match &escape[0] {
        half if half.len() == 6 => r"\ufffd".to_owned(),
        whole => whole.to_owned(),
    };
    TOKEN.replace_all(json, |token: &Captures| match &token[0] {
        string if string.starts_with('"') => ESCAPE.replace_all(string, replace_half).into_owned(),
        number => format!("{:1$}", 0, number.len()),
    })
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends a string or a list of strings as whole lines.
fn append(text: &mut String, value: &Value) {
    let joined = match value {
        Value::String(whole) => whole.clone(),
        parts => items(parts).iter().filter_map(Value::as_str).collect(),
    };
    text.push_str(&newlines::normalise(joined.into(), Some(Language::Python)));
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// The kernel's code as one program, and what IPython hands to each other language as another.
pub(crate) fn units(text: &str, cells: &[Cell], language: Option<Language>) -> Vec<Unit<'static>> {
    let Some(language) = language else {
        return Vec::new();
    };
    let mut code = UnitBuilder::new(text);
    let mut others = OtherLanguages {
        text,
        builders: BTreeMap::new(),
    };
    for cell in cells {
        match language {
            Language::Python => split_ipython(text, cell.code.clone(), &mut code, &mut others),
            _ => code.keep(cell.code.clone()),
        }
    }
    let builders = [(language, code)].into_iter().chain(others.builders);
    builders
        .filter_map(|(language, builder)| builder.into_unit(vec![language]))
        .collect()
}

/// The code in languages other than the kernel's.
struct OtherLanguages<'a> {
    text: &'a str,
    builders: BTreeMap<Language, UnitBuilder<'a>>,
}

impl OtherLanguages<'_> {
    fn keep(&mut self, language: Language, range: Range<usize>) {
        let builder = self.builders.entry(language);
        builder
            .or_insert_with(|| UnitBuilder::new(self.text))
            .keep(range);
    }
}

fn split_ipython(
    text: &str,
    cell: Range<usize>,
    python: &mut UnitBuilder,
    others: &mut OtherLanguages,
) {
    let mut start = cell.start;
    let mut continues_shell = false;
    for line in text[cell.clone()].split_inclusive('\n') {
        let end = start + line.len();
        let code = line.trim_start_matches([' ', '\t']);
        let at = end - code.len();
        if continues_shell {
            others.keep(Language::Bash, start..end);
            continues_shell = line.ends_with("\\\n");
        } else if let Some(magic) = code.strip_prefix("%%") {
            match language_of_cell(magic) {
                Some(Language::Python) => {}
                Some(other) => return others.keep(other, end..cell.end),
                None => return,
            }
        } else if let Some(escape) = find_escape(code) {
            python.keep(start..at + escape);
            let rest = &code[escape..];
            let after = |prefixes: &[&str]| {
                let tail = prefixes.iter().find_map(|it| rest.strip_prefix(it))?;
                Some(end - tail.len())
            };
            if let Some(statement) = after(&["%time ", "%timeit ", "%prun "]) {
                python.put(at + escape, b'0');
                python.put(at + escape + 1, if escape == 0 { b';' } else { b',' });
                python.keep(statement..end);
            } else {
                // A constant takes its place, so that an enclosing block or assignment stays whole.
                python.put(at + escape, b'0');
                if let Some(command) = after(&["!!", "!", "%sx ", "%system "]) {
                    others.keep(Language::Bash, command..end);
                    continues_shell = line.ends_with("\\\n");
                }
            }
        } else {
            python.keep(start..end);
        }
        start = end;
    }
}

/// The language of the lines after a cell magic.
fn language_of_cell(magic: &str) -> Option<Language> {
    let mut words = magic.split_whitespace();
    match words.next()? {
        "script" => words.find_map(|word| Language::from_interpreter(word.rsplit('/').next()?)),
        "writefile" | "file" => detect::languages(words.last()?, "").first().copied(),
        "!" | "sx" | "system" => Some(Language::Bash),
        name if TRANSPARENT_MAGICS.contains(&name) => Some(Language::Python),
        name => Language::from_interpreter(name),
    }
}

/// Where `!command` or `%magic` starts: first on the line, or right after `name =`.
fn find_escape(code: &str) -> Option<usize> {
    let is_escape = |rest: &str| match rest.as_bytes() {
        [b'!', b'=', ..] => false,
        [b'!' | b'?', ..] => true,
        [b'%', next, ..] => next.is_ascii_alphabetic(),
        _ => false,
    };
    if is_escape(code) {
        return Some(0);
    }
    let (name, value) = code.split_once('=')?;
    let value = value.trim_start_matches(' ');
    let is_name = name.trim().chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_name && is_escape(value)).then(|| code.len() - value.len())
}
