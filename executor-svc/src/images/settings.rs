//! What the images are built on, and how they are tagged.

use serde::Deserialize;

/// The `[images]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSettings {
    /// What the images are built on.
    pub base: String,
    /// The Debian release that is bootstrapped in place of `base` if no registry answers.
    suite: Option<String>,
    /// Whether an update pulls `base`, and a language's own `image`, again.
    pub pull_on_update: bool,
    /// Whether a server builds a missing image when a call needs it.
    pub build_on_demand: bool,
    /// Images are tagged `PREFIX/LANGUAGE`.
    pub prefix: String,
}

impl Default for ImageSettings {
    fn default() -> Self {
        Self {
            base: "debian:trixie-slim".into(),
            suite: None,
            pull_on_update: true,
            build_on_demand: false,
            prefix: "glovebox".into(),
        }
    }
}

impl ImageSettings {
    /// The Debian release to bootstrap when `base` cannot be pulled. Unless the operator names one,
    /// there is one only if `base` is Debian's own image.
    pub(crate) fn suite(&self) -> Option<&str> {
        let tag = self
            .base
            .trim_start_matches("docker.io/")
            .trim_start_matches("library/")
            .strip_prefix("debian:");
        let release = tag
            .map(|tag| tag.trim_end_matches("-slim"))
            .filter(|name| *name != "latest" && name.bytes().all(|byte| byte.is_ascii_lowercase()));
        self.suite.as_deref().or(release)
    }
}
