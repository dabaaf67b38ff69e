//! Fills in a language's command lines. Each word stays one argument; no shell is involved.

use std::sync::LazyLock;

use glovebox_common::path::RelativePath;
use glovebox_supervisor::BUILD_DIR;
use regex::{Captures, Regex};

use crate::limits::Limits;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$?\{([a-z_]+)\}").expect("the pattern is valid"));
const WORDS: [&str; 9] = [
    "entry",
    "entry_dir",
    "build",
    "cores",
    "heap_mib",
    "max_heap_mib",
    "young_heap_mib",
    "stack_kib",
    "stack_bytes",
];
/// What a JVM needs beside its heap, apart from tables that grow with the heap.
const RUNTIME_MIB: u64 = 32;
/// The most that a JVM accepts.
const MAX_STACK_KIB: u64 = 1 << 20;
const LISTS: [&str; 3] = ["{sources}", "{compile_args}", "{stack_args}"];

pub struct Placeholders<'a> {
    /// Relative to the working directory, or absolute.
    pub entry: &'a str,
    pub build_dir: &'a str,
    pub sources: &'a [&'a RelativePath],
    pub compile_args: &'a [String],
    pub limits: &'a Limits,
}

impl<'a> Placeholders<'a> {
    /// For a command that names no source.
    pub fn new(limits: &'a Limits) -> Self {
        Self {
            entry: "",
            build_dir: BUILD_DIR,
            sources: &[],
            compile_args: &[],
            limits,
        }
    }

    /// `stack_args` are the language's.
    pub fn command(&self, template: &[String], stack_args: &[String]) -> Vec<String> {
        let mut argv = Vec::new();
        for word in template {
            match word.as_str() {
                "{sources}" => {
                    argv.extend(self.sources.iter().map(|path| as_argument(path.as_str())))
                }
                "{compile_args}" => argv.extend_from_slice(self.compile_args),
                "{stack_args}" if self.limits.stack_bytes.is_none() => {}
                "{stack_args}" => argv.extend(stack_args.iter().map(|word| self.word(word))),
                word => argv.push(self.word(word)),
            }
        }
        argv
    }

    pub fn word(&self, template: &str) -> String {
        let memory = self.limits.memory_bytes >> 20;
        // The rest is for the runtime itself, its stacks and its compiled code.
        let heap = memory * 3 / 4;
        let max_heap = heap.max((memory - memory / 64).saturating_sub(RUNTIME_MIB));
        // A runtime must find its stack full before the kernel does.
        let stack = self.limits.stack_bytes.unwrap_or_default() >> 10;
        let stack = (stack - stack / 16).min(MAX_STACK_KIB);
        let fill = |found: &Captures<'_>| match &found[0] {
            "{entry}" => as_argument(self.entry),
            "{entry_dir}" => format!(
                "./{}",
                self.entry.rsplit_once('/').map_or("", |(dir, _)| dir)
            ),
            "{build}" => self.build_dir.into(),
            "{cores}" => self.limits.cores().to_string(),
            "{heap_mib}" => heap.to_string(),
            "{max_heap_mib}" => max_heap.to_string(),
            "{young_heap_mib}" => max_heap.div_ceil(10).to_string(),
            "{stack_kib}" => stack.to_string(),
            "{stack_bytes}" => (stack << 10).to_string(),
            other => other.into(),
        };
        PLACEHOLDER.replace_all(template, fill).into()
    }
}

/// Refuses a misspelt placeholder. `${name}` is a shell's, and is left alone.
pub fn check(word: &str) -> Result<(), String> {
    let known = |found: &Captures<'_>| found[0].starts_with('$') || WORDS.contains(&&found[1]);
    match PLACEHOLDER
        .captures_iter(word)
        .find(|found| !known(found) && !LISTS.contains(&word))
    {
        Some(found) => Err(format!("`{}` is not a placeholder here", &found[0])),
        None => Ok(()),
    }
}

/// A path that a tool cannot take for an option, a response file or one of its own commands.
fn as_argument(path: &str) -> String {
    let plain = path.starts_with(|c: char| c.is_alphanumeric() || c == '/') && path.contains('.');
    if plain || path.starts_with('/') {
        path.into()
    } else {
        format!("./{path}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callers_text_stays_a_file_name() {
        let source = RelativePath::new("@flags.c").unwrap();
        let placeholders = Placeholders {
            entry: "-o {cores}/$(x).c",
            sources: &[&source],
            compile_args: &["{build}".into()],
            ..Placeholders::new(&Limits::RUN)
        };
        let template =
            ["{entry}", "{sources}", "{compile_args}", "-Xmx{heap_mib}m"].map(String::from);
        assert_eq!(
            placeholders.command(&template, &[]),
            ["./-o {cores}/$(x).c", "./@flags.c", "{build}", "-Xmx192m"]
        );
    }
}
