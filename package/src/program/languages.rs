//! Which of the format's languages a program is in, and which of the executor's runs it.

use std::{cmp::Reverse, collections::BTreeMap};

use glovebox_client::pb;

use super::python;
use crate::{metadata::Version, tree::stem_and_extension};

/// The format's code for a language, the executor's languages for it with the best first, and its
/// extensions. Of two languages with as many files in a program, the earlier one wins.
const KNOWN: [(&str, &[&str], &[&str]); 22] = [
    ("cpp", &["cpp"], &["cpp", "cc", "cxx", "c++", "C"]),
    ("c", &["c"], &["c"]),
    ("java", &["java"], &["java"]),
    ("kotlin", &["kotlin"], &["kt"]),
    ("python2", &["python2"], &["py2"]),
    ("python3", &["pypy", "python"], &["py", "py3"]),
    ("cpython3", &["python"], &["cpy"]),
    ("python3numpy", &["python-data"], &[]),
    ("csharp", &["csharp", "dotnet"], &["cs"]),
    ("go", &["go"], &["go"]),
    ("haskell", &["haskell"], &["hs", "lhs"]),
    ("javascript", &["javascript"], &["js", "mjs", "cjs"]),
    ("typescript", &["typescript"], &["ts"]),
    ("rust", &["rust"], &["rs"]),
    ("ruby", &["ruby"], &["rb"]),
    ("php", &["php"], &["php"]),
    ("pascal", &["pascal"], &["pas", "pp", "p"]),
    ("lua", &["lua"], &["lua"]),
    ("r", &["r"], &["r", "R"]),
    ("perl", &["perl"], &["pl", "pm"]),
    ("prolog", &["prolog"], &["plg"]),
    ("bash", &["bash"], &["sh", "bash"]),
];
pub const HEADER_EXTENSIONS: [&str; 4] = ["h", "hpp", "hh", "hxx"];
/// Files that lie among programs, and are no language's source.
const OTHER_EXTENSIONS: &str = "ans bak class desc disabled exe in json log md o orig out pdf pyc \
    swp template tex txt yaml yml";

/// The languages that the executor has.
#[derive(Default)]
pub struct Languages {
    /// Of each, only the name, the aliases and the extensions are used.
    pub available: Vec<pb::Language>,
    /// The user's choice of language for an extension. `None` leaves such programs out.
    pub chosen: BTreeMap<String, Option<String>>,
}

/// What a program is for. Submissions in Python get PyPy, as in contests.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Submission,
    Validator,
}

/// Whether a file with this name could be a program, in any language.
pub fn may_be_source(path: &str) -> bool {
    let extension = stem_and_extension(path).1;
    !extension.is_empty()
        && !extension.ends_with('~')
        && !HEADER_EXTENSIONS.contains(&extension)
        && !OTHER_EXTENSIONS
            .split(' ')
            .any(|it| it.eq_ignore_ascii_case(extension))
}

impl Languages {
    pub fn find(&self, name: &str) -> Option<&str> {
        let is_called = |language: &&pb::Language| {
            let mut names = language.aliases.iter().chain([&language.name]);
            names.any(|it| it.eq_ignore_ascii_case(name))
        };
        Some(&self.available.iter().find(is_called)?.name)
    }

    /// The code of the language that most of `files` are in. For a language that is not known at
    /// all, it is the extension with its dot.
    pub(super) fn detect(&self, files: &[pb::SourceFile], version: Version) -> Option<String> {
        let sources = || files.iter().filter(|file| may_be_source(&file.path));
        let mut counts = BTreeMap::<String, usize>::new();
        for file in sources() {
            *counts.entry(self.code_of(&file.path)).or_default() += 1;
        }
        let (code, _) = counts.into_iter().max_by_key(|(code, count)| {
            let position = KNOWN.iter().position(|(known, ..)| known == code);
            (
                !code.starts_with('.'),
                position.is_some(),
                *count,
                Reverse(position),
            )
        })?;
        let any = |test: &dyn Fn(&[u8]) -> bool| {
            sources().any(|file| self.code_of(&file.path) == code && test(&file.content))
        };
        let is_python_2 = |source: &[u8]| match python::declared_version(source) {
            Some(declared) => declared == 2,
            None => version == Version::Legacy && python::looks_like_version_2(source),
        };
        // The format gives `.pl` to Prolog, and DOMjudge gives it to Perl.
        let is_prolog = |source: &[u8]| {
            !source.starts_with(b"#!") && source.windows(2).any(|pair| pair == b":-")
        };
        Some(match code.as_str() {
            "python3" if any(&is_python_2) => "python2".into(),
            "python3" if any(&python::imports_numpy) => "python3numpy".into(),
            "perl" if any(&is_prolog) => "prolog".into(),
            _ => code,
        })
    }

    /// Whether `path` is one of the sources of a program in the language `code`.
    pub(super) fn is_source(&self, code: &str, path: &str) -> bool {
        let family = |code: &str| match code {
            "perl" | "prolog" => "pl".into(),
            _ if code.contains("python") => "py".into(),
            _ => code
                .trim_end_matches("gmp")
                .trim_end_matches("algs4")
                .to_owned(),
        };
        family(&self.code_of(path)) == family(code)
    }

    /// The executor's language for a program in `code`, whose entry point is `entry`.
    pub(super) fn choose(&self, code: &str, entry: &str, role: Role) -> Option<&str> {
        let extension = match code {
            "python2" => "py2",
            _ => stem_and_extension(entry).1,
        };
        // What is chosen for submissions must not take away or change their validator.
        let chosen = self
            .chosen
            .get(extension)
            .map(|name| self.find(name.as_ref()?));
        let usual = match KNOWN.iter().find(|(known, ..)| *known == code) {
            Some(("python3", ..)) if role == Role::Validator => self.find("python"),
            Some((_, names, _)) => names.iter().find_map(|name| self.find(name)),
            None => self.find(code),
        };
        match role {
            Role::Submission => chosen.unwrap_or(usual),
            Role::Validator => usual.or(chosen.flatten()),
        }
    }

    fn code_of(&self, path: &str) -> String {
        let extension = stem_and_extension(path).1;
        let known = |extension: &str| KNOWN.iter().find(|(.., all)| all.contains(&extension));
        if let Some((code, ..)) = known(extension).or_else(|| known(&extension.to_lowercase())) {
            return (*code).into();
        }
        let has_extension =
            |language: &&pb::Language| language.extensions.iter().any(|it| it == extension);
        match self.available.iter().find(has_extension) {
            Some(language) => language.name.clone(),
            None => format!(".{extension}"),
        }
    }
}
