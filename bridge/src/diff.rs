//! Which lines a pull request's diff shows, since hosts take comments only on those.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use glovebox_repo::{Error, Git, Tree};

/// The files that a pull request changes, paired as git pairs them, because the host uses git.
pub struct Change {
    git: Git,
    files: HashMap<String, ChangedFile>,
}

struct ChangedFile {
    old_path: String,
    /// `None` for an added file.
    old_blob: Option<String>,
    new_blob: String,
}

pub struct FileDiff {
    pub old_path: String,
    pub hunks: Hunks,
    pub is_utf8: bool,
}

impl Change {
    pub fn between(git: Git, base: &str, head: &str) -> Result<Self, Error> {
        let earlier = git.merge_base(base, head)?;
        let listing = git.output(&[
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--find-renames",
            &earlier,
            head,
        ])?;
        let mut fields = listing.split(|byte| *byte == 0).map(Tree::path_for);
        let mut files = HashMap::new();
        while let Some((record, old_path)) = fields.next().zip(fields.next()) {
            let [old_mode, _, old_blob, new_blob, status] =
                record.split(' ').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let path = status.starts_with('R').then(|| fields.next()).flatten();
            let path = path.unwrap_or_else(|| old_path.clone());
            let old_blob = old_mode.starts_with(":100").then(|| old_blob.to_owned());
            files.insert(
                path,
                ChangedFile {
                    old_path,
                    old_blob,
                    new_blob: new_blob.to_owned(),
                },
            );
        }
        Ok(Self { git, files })
    }

    /// The diff of `path`, unless it is unchanged or the host numbers its lines in another way than
    /// the reviewer does: git takes UTF-16 for binary, and does not end a line at a lone CR.
    pub fn diff(&self, path: &str, head: &Tree) -> Result<Option<FileDiff>, Error> {
        let Some(file) = self.files.get(path) else {
            return Ok(None);
        };
        let content = head.read(path)?.content;
        if content.contains(&0)
            || content
                .windows(2)
                .any(|pair| pair[0] == b'\r' && pair[1] != b'\n')
        {
            return Ok(None);
        }
        let patch = match &file.old_blob {
            Some(old_blob) => {
                let arguments = [
                    "diff",
                    "--no-ext-diff",
                    "--no-textconv",
                    "--no-color",
                    "--unified=3",
                ];
                let patch = self
                    .git
                    .output(&[&arguments[..], &[old_blob, &file.new_blob]].concat())?;
                String::from_utf8_lossy(&patch).into_owned()
            }
            None => {
                let lines = content.split_inclusive(|byte| *byte == b'\n').count();
                format!("@@ -0,0 +1,{lines} @@\n{}", "+\n".repeat(lines))
            }
        };
        let (old_path, is_utf8) = (file.old_path.clone(), str::from_utf8(&content).is_ok());
        Ok(Some(FileDiff {
            old_path,
            hunks: Hunks::parse(&patch),
            is_utf8,
        }))
    }
}

/// The lines of the new file that a unified diff shows, each with its old number if it had one.
pub struct Hunks(BTreeMap<u32, Option<u32>>);

impl Hunks {
    pub fn parse(patch: &str) -> Self {
        let mut shown = BTreeMap::new();
        let mut position = None;
        for line in patch.split('\n') {
            position = match (line.bytes().next(), position) {
                (Some(b'@'), _) => hunk_start(line),
                (Some(b' '), Some((old, new))) => {
                    shown.insert(new, Some(old));
                    Some((old.saturating_add(1), new.saturating_add(1)))
                }
                (Some(b'+'), Some((old, new))) => {
                    shown.insert(new, None);
                    Some((old, new.saturating_add(1)))
                }
                (Some(b'-'), Some((old, new))) => Some((old.saturating_add(1), new)),
                _ => position,
            };
        }
        Self(shown)
    }

    /// The first added line among `lines`, or else the first that is shown.
    pub fn best_line(&self, lines: RangeInclusive<u32>) -> Option<u32> {
        let best = self.0.range(lines).min_by_key(|(_, old)| old.is_some());
        best.map(|(line, _)| *line)
    }

    /// Whether one hunk shows all of `lines`. Between two hunks a line is always hidden.
    pub fn shows(&self, lines: &RangeInclusive<u32>) -> bool {
        lines.clone().all(|line| self.0.contains_key(&line))
    }

    pub fn old_line(&self, line: u32) -> Option<u32> {
        *self.0.get(&line)?
    }
}

/// The first old and new line of a header such as `@@ -3,7 +3,8 @@`.
fn hunk_start(header: &str) -> Option<(u32, u32)> {
    let mut starts = header
        .split(' ')
        .skip(1)
        .map(|range| range.get(1..)?.split(',').next()?.parse().ok());
    Some((starts.next()??, starts.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_are_still_content() {
        let patch = "--- a\n+++ b\n@@ -4,3 +4,3 @@ f\n a\n--- b\n+++ c\n @@ d\n\\ No newline\n@@ -20 +20 @@\n-e\n+f\n";
        let hunks = Hunks::parse(patch);
        assert_eq!(
            Vec::from_iter(hunks.0.clone()),
            [(4, Some(4)), (5, None), (6, Some(6)), (20, None)]
        );
        assert_eq!(
            [1..=9, 6..=9, 7..=9].map(|it| hunks.best_line(it)),
            [Some(5), Some(6), None]
        );
        assert!(hunks.shows(&(4..=6)) && !hunks.shows(&(6..=20)));
    }
}
