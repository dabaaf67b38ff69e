//! A package that is a directory of the host.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::node::{Node, Stored};

pub struct Folder {
    root: PathBuf,
    /// Where else a link may lead.
    allowed: Vec<PathBuf>,
}

impl Folder {
    /// The `allowed` paths must be canonical.
    pub fn open(root: &Path, allowed: Vec<PathBuf>) -> io::Result<Self> {
        let root = root.canonicalize()?;
        Ok(Self { root, allowed })
    }

    pub fn find(&self, path: &str) -> io::Result<Option<Node>> {
        let named = self.root.join(path);
        let path = match named.canonicalize() {
            Ok(path) => path,
            Err(error) if is_missing(&error) => {
                return match fs::read_link(&named) {
                    Ok(target) => Err(io::Error::other(format!(
                        "it is a link to {}, which does not exist",
                        target.display()
                    ))),
                    Err(_) => Ok(None),
                };
            }
            Err(error) => return Err(error),
        };
        let mut roots = self.allowed.iter().chain([&self.root]);
        if !roots.any(|root| path.starts_with(root)) {
            return Err(io::Error::other(format!(
                "it is a link to {}, outside the package; if you trust it, give \
                 --allow-links-to with a directory that holds that",
                path.display()
            )));
        }
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Ok(Some(Node::Directory));
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Some(Node::File(Stored {
            path,
            zipped: None,
            size: metadata.len(),
            executable: metadata.permissions().mode() & 0o100 != 0,
        })))
    }

    pub fn list(&self, directory: &str) -> io::Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| {
            let name = entry?.file_name().into_string();
            name.map_err(|name| io::Error::other(format!("the name {name:?} is not UTF-8")))
        };
        fs::read_dir(self.root.join(directory))?.map(name).collect()
    }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}
