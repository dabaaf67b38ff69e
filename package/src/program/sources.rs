//! Reads the files of a program, which is one file or a directory.

use std::{cell::Cell, collections::BTreeSet, sync::LazyLock};

use glovebox_client::pb;
use glovebox_common::units::ByteSize;
use regex::bytes::Regex;

use super::languages::HEADER_EXTENSIONS;
use crate::{
    constants::Constants,
    error::{Error, Result},
    tree::{Stored, Tree, join, split, stem_and_extension},
};

/// Of all of a package's programs together, since they are held in memory.
const MAX_TOTAL_SIZE: ByteSize = ByteSize::mebibytes(256);

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<]([\w.+-]+)[">]"#)
        .expect("the pattern is valid")
});

pub struct Sources<'a> {
    constants: &'a Constants,
    bytes_read: Cell<u64>,
}

impl<'a> Sources<'a> {
    pub fn new(constants: &'a Constants) -> Self {
        Self {
            constants,
            bytes_read: Cell::new(0),
        }
    }

    /// A single file comes with the headers beside it that it includes.
    pub fn read(&self, tree: &Tree, path: &str) -> Result<Vec<pb::SourceFile>> {
        let Some(stored) = tree.file(path)? else {
            let file = |(name, stored): (String, Stored)| self.file(path, &name, &stored);
            return tree.walk(path)?.into_iter().map(file).collect();
        };
        let (directory, name) = split(path);
        let mut files = vec![self.file(directory, name, &stored)?];
        let (mut seen, mut next) = (BTreeSet::from([name.to_owned()]), 0);
        while let Some(file) = files.get(next) {
            for header in included_headers(file) {
                if seen.insert(header.clone())
                    && let Some(stored) = tree.file(&join(directory, &header))?
                {
                    files.push(self.file(directory, &header, &stored)?);
                }
            }
            next += 1;
        }
        Ok(files)
    }

    fn file(&self, directory: &str, name: &str, stored: &Stored) -> Result<pb::SourceFile> {
        let path = join(directory, name);
        if self.bytes_read.get().saturating_add(stored.size) > MAX_TOTAL_SIZE.0 {
            let cause = format!("with it, the programs are larger than {MAX_TOTAL_SIZE}");
            return Err(Error::new(path, cause));
        }
        let content = stored.read().map_err(|cause| Error::new(&path, cause))?;
        let content = self.constants.substitute(&path, content)?;
        self.bytes_read.update(|it| it + content.len() as u64);
        Ok(pb::SourceFile {
            path: name.into(),
            content: content.into(),
            executable: stored.executable,
        })
    }
}

/// The headers that `file` includes by a name with no directory.
pub fn included_headers(file: &pb::SourceFile) -> Vec<String> {
    INCLUDE
        .captures_iter(&file.content)
        .map(|found| String::from_utf8_lossy(&found[1]).into_owned())
        .filter(|name| HEADER_EXTENSIONS.contains(&stem_and_extension(name).1))
        .collect()
}
