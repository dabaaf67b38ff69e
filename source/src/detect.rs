//! Which language a file is in.

use std::path::Path;

use crate::language::Language::{self, *};
use crate::shebang;

/// Extensions of binary formats. A text file with such a name may be code in disguise.
const BINARY_EXTENSIONS: [&str; 32] = [
    "bin", "bmp", "class", "dat", "db", "dll", "dylib", "eot", "exe", "gif", "gz", "ico", "jar",
    "jpeg", "jpg", "mo", "mp3", "mp4", "node", "o", "otf", "pdf", "png", "pyc", "so", "tar", "ttf",
    "wasm", "webp", "woff", "woff2", "zip",
];

/// What the file may be written in, the likeliest first. Where its name and its shebang
/// disagree, the parser settles it.
pub fn languages(path: &str, text: &str) -> Vec<Language> {
    let mut languages = by_name(path).to_vec();
    languages.extend(by_shebang(text).filter(|language| !languages.contains(language)));
    let claims_binary = || BINARY_EXTENSIONS.contains(&extension(path).as_str());
    if languages.is_empty()
        && (text.trim_start().starts_with("<?php") || claims_binary() && text.contains("<?php"))
    {
        languages.push(Php);
    }
    languages
}

/// Whether the file's name or first bytes say that it is code. Such a file never counts as binary.
pub(crate) fn is_named_as_code(path: &str, bytes: &[u8]) -> bool {
    // Bun's binary lock file has a shebang, so that running it prints it.
    let is_bun_lock = bytes.starts_with(b"#!/usr/bin/env bun\nbun-lockfile-format-v0\n");
    if bytes.starts_with(b"#!") && !is_bun_lock {
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
        if by_shebang(&head).is_some() {
            return true;
        }
    }
    let extension = extension(path);
    // PHP runs code from anywhere in a file that it includes, so a valid image can be a program.
    let is_image = matches!(
        extension.as_str(),
        "png" | "jpg" | "jpeg" | "gif" | "ico" | "bmp"
    );
    bytes.starts_with(b"<?php")
        || (is_image && memchr::memmem::find(bytes, b"<?php").is_some())
        || is_notebook(path)
        || !(by_name(path).is_empty()
            || is_apple_metadata(bytes)
            || (matches!(extension.as_str(), "ts" | "mts") && is_video(bytes)))
}

/// macOS writes `._name.py` beside `name.py` in archives.
fn is_apple_metadata(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x00\x05\x16\x07\x00\x02\x00\x00")
}

/// An MPEG transport stream shares `.ts` with TypeScript. Its first packet's header holds a
/// control byte, with which no program can start.
fn is_video(bytes: &[u8]) -> bool {
    bytes.len() >= 376
        && bytes.iter().step_by(188).all(|byte| *byte == 0x47)
        && matches!(bytes[1], 0x00..=0x08 | 0x40..=0x41)
        && (bytes[2] < 0x09 || bytes[2] == 0x11)
}

/// Whether the path names a Jupyter notebook.
pub fn is_notebook(path: &str) -> bool {
    extension(path) == "ipynb"
}

/// Whether the file's extension is one of `wanted`, in any case. A name such as `.py` has none.
pub fn has_extension(path: impl AsRef<Path>, wanted: &[impl AsRef<str>]) -> bool {
    let own = path.as_ref().extension();
    own.is_some_and(|own| {
        wanted
            .iter()
            .any(|it| own.eq_ignore_ascii_case(it.as_ref()))
    })
}

/// The extension in lower case, without its dot.
pub fn extension(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    extension.to_ascii_lowercase()
}

fn by_name(path: &str) -> &'static [Language] {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name {
        "Gemfile" | "Rakefile" | "Vagrantfile" | "Guardfile" | "Podfile" => return &[Ruby],
        "SConstruct" | "SConscript" | "wscript" => return &[Python],
        ".bashrc" | ".bash_profile" | ".bash_login" | ".bash_logout" | ".profile" | ".envrc"
        | "PKGBUILD" | "APKBUILD" => return &[Bash],
        _ => {}
    }
    match extension(path).as_str() {
        "py" | "pyw" | "pyi" | "wsgi" => &[Python],
        // Type annotations in `.js` files (Flow) mostly parse as TypeScript.
        "js" | "mjs" | "cjs" | "jsx" => &[JavaScript, TypeScript],
        "ts" | "mts" | "cts" | "tsx" => &[TypeScript],
        "java" => &[Java],
        "go" => &[Go],
        "rb" | "rake" | "gemspec" | "ru" => &[Ruby],
        "php" | "phtml" | "php3" | "php4" | "php5" | "php7" | "php8" => &[Php],
        "sh" | "bash" | "ksh" | "zsh" | "bats" => &[Bash],
        "c" if name.ends_with(".C") => &[C, Cpp],
        "c" => &[C],
        "h" => &[C, Cpp],
        "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "ino" => &[Cpp],
        "rs" => &[Rust],
        "cs" | "csx" => &[CSharp],
        "kt" | "kts" => &[Kotlin],
        _ => &[],
    }
}

fn by_shebang(text: &str) -> Option<Language> {
    shebang::candidates(text).find_map(Language::from_interpreter)
}

/// For text with the extension of a binary format: the languages whose typical words it has.
pub fn guesses(extension: &str, text: &str) -> Vec<Language> {
    if !BINARY_EXTENSIONS.contains(&extension) || text.starts_with("%PDF-") {
        return Vec::new();
    }
    const SIGNS: [(Language, &[&str]); 3] = [
        (Python, &["import ", "def ", "exec(", "eval(", "__import__"]),
        (
            JavaScript,
            &["require(", "function", "const ", "var ", "=>"],
        ),
        (
            Bash,
            &["curl ", "wget ", "rm -", "/dev/tcp/", "| sh", "| bash"],
        ),
    ];
    SIGNS
        .iter()
        .filter(|(_, signs)| signs.iter().any(|sign| text.contains(sign)))
        .map(|(language, _)| *language)
        .collect()
}
