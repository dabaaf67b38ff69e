//! A package that is a zip. Its entries are read where they lie, and never unpacked.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use glovebox_common::path::MAX_PATH_BYTES;
use zip::{CompressionMethod, ZipArchive};

use super::node::{Node, Stored, Zipped};

/// Linux's own limit on the links in one path.
const MAX_LINKS: usize = 40;

pub struct Archive {
    /// The names that lead from the top of the zip to the package.
    root: Vec<String>,
    entries: BTreeMap<String, Entry>,
}

enum Entry {
    Directory,
    File(Stored),
    Link(Stored),
    Unreadable(&'static str),
}

impl Archive {
    /// The package is the highest directory that holds one of the `markers`.
    pub fn open(path: &Path, markers: &[&str], max_entries: usize) -> io::Result<Self> {
        let mut zip = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|cause| {
            io::Error::other(format!("it is neither a directory nor a zip: {cause}"))
        })?;
        let too_many = || io::Error::other(format!("it has more than {max_entries} entries"));
        let mut entries = BTreeMap::from([(String::new(), Entry::Directory)]);
        for index in 0..zip.len() {
            let file = zip.by_index_raw(index)?;
            // Some Windows tools write backslashes.
            let written = file.name()?.replace('\\', "/");
            let names: Vec<&str> = written
                .split('/')
                .filter(|name| !matches!(*name, "" | "."))
                .collect();
            if names.contains(&"..") || written.len() > MAX_PATH_BYTES {
                let cause = format!("has `..` or is longer than {MAX_PATH_BYTES} bytes");
                return Err(io::Error::other(format!("the entry {written} {cause}")));
            }
            let stored = Stored {
                path: path.into(),
                zipped: Some(Zipped {
                    offset: file.data_start().unwrap_or_default(),
                    compressed_size: file.compressed_size(),
                    deflated: file.compression() == CompressionMethod::DEFLATE,
                    checksum: file.crc32(),
                }),
                size: file.size(),
                executable: file.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
            };
            let methods = [CompressionMethod::STORE, CompressionMethod::DEFLATE];
            let entry = if written.ends_with('/') {
                Entry::Directory
            } else if file.encrypted() {
                Entry::Unreadable("it is encrypted; unpack the zip first")
            } else if !methods.contains(&file.compression()) {
                Entry::Unreadable("it is not compressed with Deflate; unpack the zip first")
            } else if file.is_symlink() {
                Entry::Link(stored)
            } else {
                Entry::File(stored)
            };
            for depth in 1..names.len() {
                let parent = names[..depth].join("/");
                entries.entry(parent).or_insert(Entry::Directory);
            }
            entries.insert(names.join("/"), entry);
            if entries.len() > max_entries {
                return Err(too_many());
            }
        }
        let root = find_root(&entries, markers)?;
        Ok(Self { root, entries })
    }

    pub fn find(&self, path: &str) -> io::Result<Option<Node>> {
        let entry = self.resolve(path)?.and_then(|path| self.entries.get(&path));
        match entry {
            Some(Entry::File(stored)) => Ok(Some(Node::File(stored.clone()))),
            Some(Entry::Directory) => Ok(Some(Node::Directory)),
            Some(Entry::Unreadable(cause)) => Err(io::Error::other(*cause)),
            Some(Entry::Link(_)) | None => Ok(None),
        }
    }

    pub fn list(&self, directory: &str) -> io::Result<Vec<String>> {
        let mut prefix = self.resolve(directory)?.unwrap_or_default();
        if !prefix.is_empty() {
            prefix.push('/');
        }
        let below = self.entries.range(prefix.clone()..);
        Ok(below
            .map_while(|(path, _)| path.strip_prefix(&prefix))
            .filter(|name| !name.is_empty() && !name.contains('/'))
            .map(String::from)
            .collect())
    }

    /// The name of the entry that `path` leads to. A link may lead anywhere in the zip.
    fn resolve(&self, path: &str) -> io::Result<Option<String>> {
        let outside = || io::Error::other("it is a link that leaves the zip");
        let reversed = |path: &str| path.rsplit('/').map(String::from).collect::<Vec<_>>();
        let (mut reached, mut left, mut links) = (self.root.clone(), reversed(path), 0);
        // How many of the names that are left were in `path` itself, and not in a link.
        let mut own = left.len();
        while let Some(name) = left.pop() {
            let is_linked = left.len() >= own;
            own = own.min(left.len());
            match name.as_str() {
                "" | "." => {}
                ".." => drop(reached.pop().ok_or_else(outside)?),
                _ => reached.push(name),
            }
            match self.entries.get(&reached.join("/")) {
                None if is_linked => {
                    let cause = format!("it is a link to {}, which", reached.join("/"));
                    return Err(io::Error::other(format!("{cause} is not in the zip")));
                }
                None => return Ok(None),
                Some(Entry::Link(link)) => {
                    links += 1;
                    if links > MAX_LINKS || link.size > MAX_PATH_BYTES as u64 {
                        return Err(io::Error::other("it is a link that never ends"));
                    }
                    let target = String::from_utf8_lossy(&link.read()?).into_owned();
                    if target.starts_with('/') {
                        return Err(outside());
                    }
                    reached.pop();
                    left.extend(reversed(&target));
                }
                Some(_) => {}
            }
        }
        Ok(Some(reached.join("/")))
    }
}

fn find_root(entries: &BTreeMap<String, Entry>, markers: &[&str]) -> io::Result<Vec<String>> {
    let parent = |path: &String| {
        let mut names: Vec<String> = path.split('/').map(String::from).collect();
        markers.contains(&names.pop()?.as_str()).then_some(names)
    };
    let mut roots: BTreeSet<_> = entries.keys().filter_map(parent).collect();
    let highest = roots.iter().map(Vec::len).min();
    roots.retain(|root| Some(root.len()) == highest);
    if roots.len() > 1 {
        let roots: Vec<_> = roots.iter().map(|root| root.join("/")).collect();
        return Err(io::Error::other(format!(
            "it holds several packages ({}); unpack it, and judge one at a time",
            roots.join(", ")
        )));
    }
    Ok(roots.pop_first().unwrap_or_default())
}
