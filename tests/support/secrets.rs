//! Secrets that are made when a test runs, so that the repository holds none.

use base64::Engine;

/// Random-looking letters and digits, the same for the same seed.
pub fn random_text(seed: u8, length: usize) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA512, &[seed]);
    let text = base64::engine::general_purpose::STANDARD.encode(digest);
    text.chars()
        .filter(char::is_ascii_alphanumeric)
        .take(length)
        .collect()
}

/// A token in GitLab's format.
pub fn token(seed: u8) -> String {
    format!("glpat-{}", random_text(seed, 20))
}
