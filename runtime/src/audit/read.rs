//! Finds trails, and reads their lines in order.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use super::record::timestamp;
use super::{checkpoint, record::Record};

/// Far above any record that a service writes.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// The files of one service's trail, oldest first.
#[derive(Debug)]
pub struct Trail {
    pub dir: PathBuf,
    pub files: Vec<PathBuf>,
}

/// One line, with its line feed if it has one.
#[derive(Debug)]
pub struct Line {
    pub file: Arc<Path>,
    /// From 1.
    pub number: u64,
    pub bytes: Vec<u8>,
}

impl Trail {
    /// Every trail in `root` or beneath it. Links to directories are not followed.
    pub fn find_all(root: &Path) -> io::Result<Vec<Self>> {
        let (mut trails, mut unvisited) = (Vec::new(), vec![root.to_owned()]);
        while let Some(dir) = unvisited.pop() {
            for entry in fs::read_dir(&dir).map_err(|cause| in_file(&dir, &cause))? {
                let entry = entry?;
                if entry.file_type()?.is_dir() && entry.file_name() != "lost+found" {
                    unvisited.push(entry.path());
                }
            }
            let trail = Self::at(&dir)?;
            if !trail.files.is_empty() || dir.join(checkpoint::FILE).is_file() {
                trails.push(trail);
            }
        }
        trails.sort_by(|a, b| a.dir.cmp(&b.dir));
        Ok(trails)
    }

    pub(super) fn at(dir: &Path) -> io::Result<Self> {
        let mut files = Vec::new();
        for entry in fs::read_dir(dir)? {
            let name = entry?.file_name();
            let number = name
                .to_str()
                .and_then(|name| name.strip_prefix("audit-")?.strip_suffix(".jsonl"));
            if number.is_some_and(|number| number.parse::<u64>().is_ok()) {
                files.push(dir.join(name));
            }
        }
        files.sort();
        Ok(Self {
            dir: dir.to_owned(),
            files,
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = io::Result<Line>> + '_ {
        self.files.iter().flat_map(|path| lines(path))
    }
}

impl Line {
    pub fn is_whole(&self) -> bool {
        self.bytes.ends_with(b"\n")
    }

    pub fn record(&self) -> serde_json::Result<Record> {
        serde_json::from_slice(&self.bytes)
    }

    /// `FILE:LINE`.
    pub fn location(&self) -> String {
        format!("{}:{}", self.file.display(), self.number)
    }
}

/// The name of the file whose first record has this number.
pub(super) fn file_name(sequence: u64) -> String {
    format!("audit-{sequence:016}.jsonl")
}

/// The lines of one file. An error ends them.
pub(super) fn lines(path: &Path) -> impl Iterator<Item = io::Result<Line>> + use<> {
    let file: Arc<Path> = path.into();
    let mut reader = Some(File::open(path).map(BufReader::new));
    (1..).map_while(move |number| {
        let mut bytes = Vec::new();
        let read = reader.take()?.and_then(|mut open| {
            let length = (&mut open)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)?;
            reader = Some(Ok(open));
            Ok(length)
        });
        match read {
            Ok(0) => None,
            Ok(_) => Some(Ok(Line {
                file: file.clone(),
                number,
                bytes,
            })),
            Err(cause) => Some(Err(in_file(&file, &cause))),
        }
    })
}

pub(super) fn in_file(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(
        cause.kind(),
        format!("cannot read {}: {cause}", path.display()),
    )
}
