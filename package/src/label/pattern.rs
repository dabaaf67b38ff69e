//! The globs of `submissions.yaml`.

use globset::{GlobBuilder, GlobMatcher};

#[derive(Clone)]
pub struct Pattern {
    pub text: String,
    matcher: GlobMatcher,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, globset::Error> {
        // BAPCtools allows spaces around the alternatives in braces.
        let parts: Vec<_> = text
            .split_inclusive(['{', ','])
            .map(str::trim_start)
            .collect();
        let glob = parts.concat().replace(" }", "}").replace(" ,", ",");
        let glob = GlobBuilder::new(glob.trim_end_matches('/'))
            .literal_separator(true)
            .empty_alternates(true)
            .build()?;
        Ok(Self {
            text: text.into(),
            matcher: glob.compile_matcher(),
        })
    }

    pub fn matches_exactly(&self, path: &str) -> bool {
        self.matcher.is_match(path)
    }

    /// Whether it matches `path`, or a directory around it.
    pub fn matches(&self, path: &str) -> bool {
        let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]);
        self.matches_exactly(path) || parents.any(|it| self.matches_exactly(it))
    }
}
