//! Writes certificates and keys with the right permissions.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};

pub(super) const PUBLIC: u32 = 0o644;

pub const PRIVATE: u32 = 0o600;

/// Replaces `path` atomically. A key is never readable by others, even while it is being written.
pub fn write(path: &Path, contents: &str, mode: u32) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents.as_bytes())?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
