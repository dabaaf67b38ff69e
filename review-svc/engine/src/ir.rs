//! The intermediate form.

use serde::{Deserialize, Serialize};

/// One file in the intermediate form. It depends on the file's path and text and on the rule
/// set, and on nothing else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoweredFile {
    pub path: String,
    /// Why part of the file was not lowered. Such a file must not count as a pass.
    pub incomplete: Option<String>,
}
