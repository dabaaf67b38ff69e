//! Unpacks `additional_files`, in memory and within limits.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
};

use glovebox_common::{
    path::{PathSet, RelativePath},
    text::quote,
    units::ByteSize,
};
use zip::ZipArchive;

use crate::run::File;

/// With the source, this is as many as the executor takes by default.
const MAX_FILES: usize = 999;
/// Counts directories too.
const MAX_ENTRIES: usize = 10_000;
/// macOS keeps each file's attributes here, under a name with the same extension.
const MACOS_ATTRIBUTES: &str = "__MACOSX/";

#[derive(Clone, Copy)]
pub struct ArchiveLimits {
    pub file: ByteSize,
    pub total: ByteSize,
}

pub fn unpack(zip: &[u8], limits: ArchiveLimits) -> Result<Vec<File>, String> {
    let mut archive = ZipArchive::new(Cursor::new(zip))
        .map_err(|cause| format!("is not a zip archive: {cause}"))?;
    if archive.len() > MAX_ENTRIES {
        return Err(format!("has more than {MAX_ENTRIES} entries"));
    }
    let (mut files, mut total) = (BTreeMap::new(), 0);
    for index in 0..archive.len() {
        let entry = archive
            .by_index(index)
            .map_err(|cause| format!("cannot be unpacked: {cause}"))?;
        // Some Windows tools write backslashes.
        let name = entry
            .name()
            .map_err(|cause| format!("cannot be unpacked: {cause}"))?
            .replace('\\', "/");
        let at = |cause: &dyn std::fmt::Display| format!("{}: {cause}", quote(&name));
        if name.ends_with('/') || name.starts_with(MACOS_ATTRIBUTES) {
            continue;
        }
        if entry.is_symlink() {
            return Err(at(&"a symbolic link cannot be sent"));
        }
        let path = RelativePath::new(&name).map_err(|cause| at(&cause))?;
        let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
        // The size that the archive states may be false.
        let mut content = Vec::new();
        let read = entry.take(limits.file.0 + 1).read_to_end(&mut content);
        let size = read.map_err(|cause| at(&cause))? as u64;
        total += size;
        if size > limits.file.0 {
            return Err(at(&format!("it unpacks to more than {}", limits.file)));
        }
        if total > limits.total.0 {
            return Err(format!("unpacks to more than {}", limits.total));
        }
        files.insert(
            path.clone(),
            File {
                executable,
                ..File::new(path, content)
            },
        );
        if files.len() > MAX_FILES {
            return Err(format!("has more than {MAX_FILES} files"));
        }
    }
    let mut paths = PathSet::default();
    for path in files.keys() {
        paths
            .insert(path)
            .map_err(|cause| format!("{}: {cause}", quote(path.as_str())))?;
    }
    Ok(files.into_values().collect())
}
