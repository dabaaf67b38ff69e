//! Why a file could not be parsed.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("parsing took longer than the time limit")]
    Deadline,
    #[error("the file is larger than 4 GiB")]
    TooLarge,
    #[error("the grammar does not fit the parser: {0}")]
    Grammar(String),
}
