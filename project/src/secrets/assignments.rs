//! Random-looking values that are assigned to a name such as `api_key` or `password`.

use std::ops::Range;

use super::plausible;
use super::rules::{AWS_SECRET_ACCESS_KEY, HARDCODED_CREDENTIAL};
use super::runs::{run_length, run_length_back};
use super::secret::Secret;

/// A name is examined if it contains one of these.
pub(super) const WORDS: [&str; 7] = [
    "secret",
    "token",
    "pass",
    "pwd",
    "key",
    "credential",
    "auth",
];

/// A name that ends in one of these words names a credential.
const CREDENTIAL_WORDS: [&str; 7] = [
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "authorization",
];
/// What must come before `key`, which alone mostly indexes a map.
const KINDS_OF_KEY: [&str; 18] = [
    "api",
    "secret",
    "private",
    "access",
    "auth",
    "signing",
    "encryption",
    "master",
    "client",
    "app",
    "account",
    "license",
    "service",
    "hmac",
    "jwt",
    "aes",
    "subscription",
    "admin",
];
/// Words that make a token or key harmless.
const HARMLESS: [&str; 16] = [
    "public",
    "publishable",
    "page",
    "next",
    "continuation",
    "idempotency",
    "csrf",
    "xsrf",
    "sync",
    "fake",
    "dummy",
    "example",
    "hashed",
    "cancel",
    "changetoken",
    "output",
];

/// The secret assigned to the name that contains `word`.
pub(super) fn at(text: &str, word: Range<usize>) -> Option<Secret> {
    let bytes = text.as_bytes();
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    let name_end = word.end + run_length(&bytes[word.end..], 24, in_name);
    let value = value_after(bytes, name_end)?;
    let in_path = |byte| in_name(byte) || byte == b'.';
    let name_start = word.start - run_length_back(&bytes[..word.start], 48, in_path);
    let name = &text[name_start..name_end];
    let secret = &text[value.clone()];
    // One field of many, as in `arn:aws:secretsmanager:region:account:secret:name`.
    let is_field = bytes[..name_start].ends_with(b":") && bytes[name_end..value.start] == *b":";
    if is_field
        || !names_credential(name)
        || !plausible::is_random(secret)
        || plausible::is_placeholder(secret)
        || plausible::is_template(secret)
        || is_not_a_credential(secret)
    {
        return None;
    }
    let lower = name.to_ascii_lowercase();
    let is_aws = lower.contains("secret") && (lower.contains("aws") || lower.contains("access"));
    let alert = if is_aws && secret.len() == 40 {
        AWS_SECRET_ACCESS_KEY.alert(value.clone(), "An AWS secret access key is written here.")
    } else {
        let message = format!("`{name}` is given a value that looks like a real credential.");
        HARDCODED_CREDENTIAL.alert(value.clone(), message)
    };
    Some(Secret::new(alert, value))
}

fn names_credential(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let mut stem = lower.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    for suffix in ["base", "value", "prod", "production", "live"] {
        stem = stem.strip_suffix(suffix).unwrap_or(stem);
    }
    let stem = stem.trim_end_matches(['_', '-', '.']);
    let last_word = stem.rsplit(['_', '-', '.']).next().unwrap_or(stem);
    let is_key = stem.strip_suffix("key").is_some_and(|kind| {
        // `STRIPE_KEY`: a constant or variable of the environment, named after its service.
        let is_constant = name.ends_with("_KEY") && !name.contains(char::is_lowercase);
        let kind = kind.trim_end_matches(['_', '-', '.']);
        is_constant || KINDS_OF_KEY.iter().any(|known| kind.ends_with(known))
    });
    (is_key
        || matches!(last_word, "pass" | "pwd" | "auth")
        || CREDENTIAL_WORDS.iter().any(|word| stem.ends_with(word)))
        && !HARMLESS.iter().any(|word| lower.contains(word))
}

/// Paths, addresses, patterns and hashes, none of which lets anyone in.
fn is_not_a_credential(value: &str) -> bool {
    let prefixes = [
        "./", "../", "~/", "sha1", "sha256", "sha512", "md5", "pbkdf2", "argon2", "bcrypt", "$1$",
        "$2", "$5$", "$6$", "$argon", "ENC[", "ENC(", "arn:", "pk_", "data:", "^", "[", "(",
    ];
    let is_address = value.len() == 42 && value.starts_with("0x");
    is_address
        || is_sealed(value)
        || value.ends_with("aws4_request")
        || value.contains("://")
        || value.contains('\\')
        || prefixes.iter().any(|prefix| value.starts_with(prefix))
}

/// Whether it is the ciphertext of a Kubernetes SealedSecret. In base64, that starts with the
/// length of an RSA block, 256 or 512 bytes, which follows.
fn is_sealed(value: &str) -> bool {
    match value.as_bytes() {
        [b'A', b'Q', b'A'..=b'D', ..] => value.len() > 256 * 4 / 3,
        [b'A', b'g', b'A'..=b'D', ..] => value.len() > 512 * 4 / 3,
        _ => false,
    }
}

/// The value in `name = "value"` and its relatives in code, JSON, YAML, XML, env files,
/// connection strings, command lines and calls such as `set("name", "value")`.
fn value_after(bytes: &[u8], name_end: usize) -> Option<Range<usize>> {
    let is_quote = |byte: u8| b"\"'`".contains(&byte);
    let skip =
        |at: usize, limit, set: &[u8]| at + run_length(&bytes[at..], limit, |it| set.contains(&it));
    let after_name = skip(name_end, 3, b"\\\"'`]");
    let mut at = skip(after_name, 40, b" \t");
    // A type between the name and `=`: `key: str = `, `Key string = `, `key[] = `.
    let in_type = |byte: u8| byte.is_ascii_alphabetic() || b": &'[]".contains(&byte);
    let annotation = run_length(&bytes[at..], 20, in_type);
    if annotation > 1 && bytes[at + annotation - 1..].starts_with(b" = ") {
        at += annotation;
    }
    let mut may_be_bare = true;
    at += match &bytes[at..] {
        [b'=', b'=', b'=', ..] => 3,
        [b'=', b'>' | b'=', ..] | [b':', b'=', ..] => 2,
        [b'=' | b':' | b'>', ..] => 1,
        [b',', ..] if after_name > name_end => {
            may_be_bare = false;
            1
        }
        [b'(', ..] => {
            may_be_bare = false;
            1
        }
        [b'"', ..] if at > after_name && is_macro(&bytes[..name_end]) => 0,
        _ => return None,
    };
    at = skip(at, 40, b" \t");
    if matches!(&bytes[at..], [b'b' | b'r' | b'u' | b'\\', quote, ..] if is_quote(*quote)) {
        at += 1;
    }
    let quote = bytes.get(at).copied().filter(|byte| is_quote(*byte));
    at += usize::from(quote.is_some());
    for scheme in ["Bearer ", "Basic ", "Token ", "token "] {
        if bytes[at..].starts_with(scheme.as_bytes()) {
            at += scheme.len();
        }
    }
    let length = run_length(&bytes[at..], 2048, |byte| match quote {
        Some(quote) => byte.is_ascii_graphic() && byte != quote && byte != b'\\',
        None => byte.is_ascii_graphic() && !b"\"'`;,&<>()[]{}\\".contains(&byte),
    });
    let (value, rest) = bytes[at..].split_at(length);
    let is_whole = match quote {
        Some(quote) => rest.starts_with(&[quote]) || rest.starts_with(&[b'\\', quote]),
        None => may_be_bare && is_bare_value(value, rest),
    };
    (is_whole && length >= 10).then_some(at..at + length)
}

/// Whether the text ends with `#define NAME`, or a Dockerfile's `ENV NAME`.
fn is_macro(text: &[u8]) -> bool {
    let name = run_length_back(text, 80, |byte| byte.is_ascii_graphic());
    let before = text[..text.len() - name].trim_ascii_end();
    before.ends_with(b"define") || before.ends_with(b"ENV")
}

/// Without quotes, the value might be an expression: `key = self.x509_v3`.
fn is_bare_value(value: &[u8], rest: &[u8]) -> bool {
    let count = |wanted: fn(&u8) -> bool| value.iter().filter(|byte| wanted(byte)).count();
    let is_expression = value.len() < 40 && count(|byte| b".:_=?|".contains(byte)) >= 1 && {
        let mut words = value.split(|byte| b".:_=?|!+".contains(byte));
        words.all(|word| word.len() < 16) && !value.ends_with(b"=")
    };
    // Or a type: `key: Ed25519PrivateKey`.
    let is_type = ["Key", "Token", "Secret"]
        .iter()
        .any(|it| value.ends_with(it.as_bytes()));
    count(u8::is_ascii_digit) >= 2
        && !is_type
        && !is_expression
        && !matches!(
            rest,
            [b'(' | b'[' | b'{', ..] | [b'<', b'\'' | b'A'..=b'Z', ..]
        )
}
