//! The files of a project, each with its analysis.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::finding::Finding;
use crate::worker::{Analysed, Digest};

/// Which state of the project a file belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Current,
    Earlier,
}

#[derive(Clone)]
pub struct File {
    /// The file's cache key. For a file that is too large to analyse, a digest of its content
    /// alone.
    pub(super) key: Digest,
    /// Empty if the file can have no finding, to save memory.
    pub content: Bytes,
    pub(super) analysed: Arc<Analysed>,
    /// The findings of a file that came as excerpts, whose text is gone.
    pub(super) located: Arc<[Finding]>,
}

impl File {
    pub(super) fn new(key: Digest, content: Bytes, analysed: Arc<Analysed>) -> Self {
        Self {
            key,
            content,
            analysed,
            located: Arc::default(),
        }
    }
}

/// The files of a project at one moment, by path.
pub type Tree = BTreeMap<String, File>;
