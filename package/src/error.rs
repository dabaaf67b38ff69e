//! What is wrong with a package.

use std::fmt::Display;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    /// Relative to the package, unless it is the package itself or a file that the user named.
    file: String,
    cause: String,
}

impl Error {
    pub(crate) fn new(file: impl Display, cause: impl Display) -> Self {
        Self {
            file: file.to_string(),
            cause: cause.to_string(),
        }
    }
}
