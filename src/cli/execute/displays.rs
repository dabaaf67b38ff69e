//! What becomes of a snippet's displays: text is printed, and pictures are saved.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use glovebox_client::pb;
use glovebox_common::text::printable;

use super::output::OutputDir;

const TEXT: &str = "text/plain";
/// Media types, with the extensions of their files.
const PICTURES: [(&str, &str); 4] = [
    ("image/png", "png"),
    ("image/svg+xml", "svg"),
    ("image/jpeg", "jpg"),
    ("image/gif", "gif"),
];
/// These usually repeat the text that came before them, so they are saved only on request.
const DOCUMENTS: [(&str, &str); 6] = [
    ("text/html", "html"),
    ("text/markdown", "md"),
    ("text/latex", "tex"),
    ("application/json", "json"),
    ("application/javascript", "js"),
    ("application/pdf", "pdf"),
];

pub struct Displays {
    directory: PathBuf,
    save_all: bool,
    /// The parts of the display that is arriving.
    pending: Vec<u8>,
    /// For each extension, the number of the last file that was saved.
    numbers: HashMap<&'static str, u64>,
}

impl Displays {
    pub fn new(directory: &Path, save_all: bool) -> Self {
        Self {
            directory: directory.to_owned(),
            save_all,
            pending: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    /// Gives the text to print, if `part` completes one.
    pub fn add(&mut self, part: &pb::Display) -> Result<Option<Vec<u8>>> {
        self.pending.extend_from_slice(&part.data);
        if !part.last {
            return Ok(None);
        }
        let mut data = std::mem::take(&mut self.pending);
        if part.media_type == TEXT {
            data.push(b'\n');
            return Ok(Some(data));
        }
        let extension_in = |table: &[(&str, &'static str)]| {
            let row = table.iter().find(|(name, _)| *name == part.media_type);
            row.map(|(_, extension)| *extension)
        };
        let document = || extension_in(&DOCUMENTS).unwrap_or("bin");
        if let Some(extension) = extension_in(&PICTURES).or(self.save_all.then(document)) {
            self.save(extension, data)?;
        }
        Ok(None)
    }

    /// Takes the next name that is free, so that an earlier run's files stay.
    fn save(&mut self, extension: &'static str, data: Vec<u8>) -> Result<()> {
        let last = self.numbers.entry(extension).or_default();
        let name = |number| format!("display-{number}.{extension}");
        *last = (*last + 1..)
            .find(|number| !self.directory.join(name(*number)).exists())
            .context("no name is free")?;
        let chunk = pb::FileChunk {
            path: name(*last),
            data: data.into(),
            last: true,
            executable: false,
        };
        OutputDir::new(&self.directory).write(&chunk)?;
        let path = self.directory.join(chunk.path);
        eprintln!("glovebox: wrote {}", printable(&path.to_string_lossy()));
        Ok(())
    }
}
