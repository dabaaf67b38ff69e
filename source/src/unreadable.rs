//! The reasons for which a file cannot be read as text.

/// Why a file has no text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("binary file")]
    Binary,
    #[error("declares the encoding `{0}`, which is not supported; save it as UTF-8")]
    UnknownEncoding(String),
    #[error("starts as UTF-16 or UTF-32 but goes on as single-byte text; save it as UTF-8")]
    MixedEncodings,
    #[error("not a valid Jupyter notebook: {0}")]
    Notebook(String),
}
