//! The `#!` line that names a script's interpreter.

/// The reviewer looks for an interpreter among this many words.
const MAX_CANDIDATES: usize = 8;

/// The program that the line starts: `python3.13` in `#!/usr/bin/env -S python3.13 -u`.
pub fn program(text: &str) -> Option<&str> {
    words(text).find(|word| *word != "env" && !word.starts_with('-') && !word.contains('='))
}

/// The words that may name the interpreter. It need not be the [`program`], which may be a
/// wrapper, as in `uv run python` and `busybox sh`.
pub fn candidates(text: &str) -> impl Iterator<Item = &str> {
    words(text).take(MAX_CANDIDATES)
}

/// An interpreter's name without its version number: `python` for `python3.13`.
pub fn unversioned(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The words of the line, each without its directory.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let line = text
        .strip_prefix("#!")
        .and_then(|it| it.split(['\n', '\r']).next());
    let words = line.unwrap_or_default().split_whitespace();
    words.filter_map(|word| word.rsplit('/').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_comes_after_env_and_its_options() {
        let script = "#!/usr/bin/env -S A=b python3.13 -u\r\nsh";
        assert_eq!(program(script).map(unversioned), Some("python"));
        assert_eq!(program("#! /bin/sh"), Some("sh"));
        assert_eq!(program("#!/usr/bin/env\nsh"), None);
        assert_eq!(program("# /bin/sh"), None);
    }
}
