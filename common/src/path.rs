//! Paths that a caller chose, checked so that they stay beneath a root.

use std::{borrow::Borrow, collections::BTreeSet, fmt};

use crate::text::quote;

/// The longest path, in bytes.
pub const MAX_PATH_BYTES: usize = 1024;
/// The longest file name, in bytes: Linux's own limit.
pub const MAX_NAME_BYTES: usize = 255;

/// Why a path was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("the path is empty")]
    Empty,
    #[error("the path is absolute")]
    Absolute,
    #[error("the path has a `..` component")]
    ParentComponent,
    #[error("the path contains a NUL byte")]
    Nul,
    #[error("the path names a directory, not a file")]
    Directory,
    #[error("the path is longer than {MAX_PATH_BYTES} bytes")]
    TooLong,
    #[error("a name in the path is longer than {MAX_NAME_BYTES} bytes")]
    NameTooLong,
    #[error("duplicate path {}", quote(.0))]
    Duplicate(String),
    #[error("{} is both a file and a directory", quote(.0))]
    FileAndDirectory(String),
}

/// A slash-separated file path with no empty, `.` or `..` component.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelativePath(String);

impl RelativePath {
    /// Checks `text` and normalises it: `./a//b` becomes `a/b`.
    pub fn new(text: &str) -> Result<Self, PathError> {
        if text.is_empty() {
            return Err(PathError::Empty);
        }
        if text.len() > MAX_PATH_BYTES {
            return Err(PathError::TooLong);
        }
        if text.contains('\0') {
            return Err(PathError::Nul);
        }
        if text.starts_with('/') {
            return Err(PathError::Absolute);
        }
        let mut names = Vec::new();
        for name in text.split('/') {
            match name {
                "" | "." => {}
                ".." => return Err(PathError::ParentComponent),
                _ if name.len() > MAX_NAME_BYTES => return Err(PathError::NameTooLong),
                _ => names.push(name),
            }
        }
        if matches!(text.rsplit('/').next(), Some("" | ".")) {
            return Err(PathError::Directory);
        }
        Ok(Self(names.join("/")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last component.
    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }

    /// What follows the last dot of the file name, as written.
    pub fn extension(&self) -> Option<&str> {
        let (stem, extension) = self.file_name().rsplit_once('.')?;
        (!stem.is_empty()).then_some(extension)
    }
}

impl fmt::Display for RelativePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Borrow<str> for RelativePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// File paths that can all exist in one tree.
#[derive(Debug, Clone, Default)]
pub struct PathSet(BTreeSet<String>);

impl PathSet {
    /// Adds `path`, if [`Self::check`] allows.
    pub fn insert(&mut self, path: &RelativePath) -> Result<(), PathError> {
        self.check(path)?;
        self.0.insert(path.to_string());
        Ok(())
    }

    /// Fails if `path` is there already, or would make a file also a directory.
    pub fn check(&self, path: &RelativePath) -> Result<(), PathError> {
        let text = path.as_str();
        if self.0.contains(text) {
            return Err(PathError::Duplicate(text.to_owned()));
        }
        let mut parents = text.match_indices('/').map(|(end, _)| &text[..end]);
        if let Some(parent) = parents.find(|parent| self.0.contains(*parent)) {
            return Err(PathError::FileAndDirectory(parent.to_owned()));
        }
        let prefix = format!("{text}/");
        let next = self.0.range(prefix.clone()..).next();
        if next.is_some_and(|other| other.starts_with(&prefix)) {
            return Err(PathError::FileAndDirectory(text.to_owned()));
        }
        Ok(())
    }

    pub fn contains(&self, path: &RelativePath) -> bool {
        self.0.contains(path.as_str())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn refuses_what_could_leave_the_root() {
        for (text, error) in [
            ("", PathError::Empty),
            ("/etc/passwd", PathError::Absolute),
            ("a/../../b", PathError::ParentComponent),
            ("..", PathError::ParentComponent),
            ("a\0b", PathError::Nul),
            ("a/", PathError::Directory),
            (".", PathError::Directory),
            (&"n".repeat(256), PathError::NameTooLong),
            (&"n/".repeat(600), PathError::TooLong),
        ] {
            assert_eq!(RelativePath::new(text), Err(error), "{text:?}");
        }
    }

    #[test]
    fn a_set_holds_only_one_tree() {
        let insert_after = |first: &[&str], second: &str| {
            let mut set = PathSet::default();
            for path in first {
                set.insert(&RelativePath::new(path).unwrap()).unwrap();
            }
            set.insert(&RelativePath::new(second).unwrap())
        };
        let clash = Err(PathError::FileAndDirectory("a".into()));
        assert_eq!(insert_after(&["a"], "a/b/c"), clash);
        assert_eq!(insert_after(&["a.py", "a/b/c"], "a"), clash);
        let duplicate = Err(PathError::Duplicate("a/b".into()));
        assert_eq!(insert_after(&["a/b"], "./a//b"), duplicate);
        assert_eq!(insert_after(&["ab/c", "a.py"], "a"), Ok(()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_accepted_path_has_only_plain_components(text in "[a./\\x00]{0,12}") {
            let is_bad = text.starts_with('/')
                || text.contains('\0')
                || text.split('/').any(|name| name == "..")
                || matches!(text.rsplit('/').next(), Some("" | "."));
            prop_assert_eq!(RelativePath::new(&text).is_err(), is_bad);
            if let Ok(path) = RelativePath::new(&text) {
                prop_assert!(path.as_str().split('/').all(|name| !matches!(name, "" | "." | "..")));
                prop_assert_eq!(RelativePath::new(path.as_str()), Ok(path));
            }
        }
    }
}
