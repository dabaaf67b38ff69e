//! A directory's entries, as far as they fit in a reply.

use anyhow::{Result, ensure};
use glovebox_client::pb::{self, FileKind};
use glovebox_common::text::printable;
use rmcp::model::ContentBlock;

use super::transfer;

#[derive(Default)]
pub struct Listing {
    entries: Vec<String>,
    failures: Vec<String>,
    bytes: usize,
    left_out: usize,
}

impl Listing {
    /// Lines past the first `limit` bytes are only counted.
    pub fn add(&mut self, part: &pb::ListFilesResponse, limit: usize) {
        for line in part.files.iter().map(describe) {
            let kept = self.keep(line, limit);
            self.entries.extend(kept);
        }
        for line in part.failures.iter().map(transfer::describe) {
            let kept = self.keep(line, limit);
            self.failures.extend(kept);
        }
    }

    pub fn finish(self) -> Result<Vec<ContentBlock>> {
        let (entries, failures) = (self.entries.join("\n"), self.failures.join("\n"));
        ensure!(!entries.is_empty() || failures.is_empty(), failures);
        let mut texts = vec![match self.bytes {
            0 => "no files".into(),
            _ => format!("files:\n{entries}"),
        }];
        if !failures.is_empty() {
            texts.push(format!("not listed:\n{failures}"));
        }
        if self.left_out > 0 {
            texts.push(format!(
                "[glovebox: {} more not shown; list one directory, or fewer levels]",
                self.left_out
            ));
        }
        Ok(texts.into_iter().map(ContentBlock::text).collect())
    }

    fn keep(&mut self, line: String, limit: usize) -> Option<String> {
        self.bytes += line.len() + 1;
        self.left_out += usize::from(self.bytes > limit);
        (self.bytes <= limit).then_some(line)
    }
}

fn describe(file: &pb::FileInfo) -> String {
    let path = &file.path;
    printable(&match file.kind() {
        FileKind::File if file.mode & 0o100 != 0 => {
            format!("{path} ({} bytes, executable)", file.size_bytes)
        }
        FileKind::File => format!("{path} ({} bytes)", file.size_bytes),
        FileKind::Directory => format!("{path}/"),
        FileKind::Link => format!("{path} -> {}", file.link_target),
        FileKind::Other | FileKind::Unspecified => format!("{path} (a pipe or a socket)"),
    })
}
