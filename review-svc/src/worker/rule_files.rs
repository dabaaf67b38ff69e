//! Custom rule files, as the service hands them to a worker.

use std::sync::Arc;

use glovebox_engine::RuleError;

use super::{Digest, digest};

/// The text of custom rule files. Only workers ever interpret it.
#[derive(Clone, Debug, Default)]
pub struct RuleFiles {
    pub(crate) files: Arc<[(String, String)]>,
    /// `None` if there are no files.
    pub(crate) digest: Option<Digest>,
}

impl RuleFiles {
    /// Decodes `(path, content)` pairs, however an editor saved them.
    pub fn decode<'a>(
        files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Self, RuleError> {
        let decode = |(path, bytes): (&str, &[u8])| match glovebox_source::decode_text(bytes) {
            Ok(text) => Ok((path.to_owned(), text)),
            Err(cause) => Err(RuleError {
                file: path.to_owned(),
                line: 1,
                message: cause.to_string(),
            }),
        };
        let files: Arc<[_]> = files.into_iter().map(decode).collect::<Result<_, _>>()?;
        let parts = files
            .iter()
            .flat_map(|(path, text)| [path.as_bytes(), text.as_bytes()]);
        let digest = (!files.is_empty()).then(|| digest(parts));
        Ok(Self { files, digest })
    }
}
