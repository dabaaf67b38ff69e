//! What a Python source needs, beyond what its extension says.

use std::sync::LazyLock;

use regex::bytes::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?m-u){text}")).expect("the pattern is valid")
}

static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A#!.*(?:python|pypy)([23])"));
static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"#.*|(?s:""".*?"""|'''.*?''')|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#)
});
static PRINT_STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[:;])[ \t]*print(?:[ \t]+[\w\[]|[ \t]*[">])"#));
static OLD_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:raw_input|xrange)\b"));
static SUITS_BOTH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:raw_input|xrange)[ \t]*=|def (?:raw_input|xrange)\b|NameError|version_info")
});
static NUMPY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:import|from)[ \t]+(?:numpy|scipy)\b"));

/// The major version that the `#!` line names.
pub fn declared_version(source: &[u8]) -> Option<u8> {
    Some(VERSION.captures(source)?[1][0] - b'0')
}

/// Whether `source` uses something that Python 3 has dropped. The legacy format once took a source
/// with no `#!` line for Python 2, so old contests do not always say.
pub fn looks_like_version_2(source: &[u8]) -> bool {
    let code = COMMENT_OR_STRING.replace_all(source, |found: &regex::bytes::Captures| {
        if found[0].starts_with(b"#") {
            ""
        } else {
            "\"\""
        }
    });
    PRINT_STATEMENT.is_match(&code) || (OLD_NAME.is_match(&code) && !SUITS_BOTH.is_match(&code))
}

pub fn imports_numpy(source: &[u8]) -> bool {
    NUMPY.is_match(source)
}
