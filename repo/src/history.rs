//! The versions of files that commits added, for the search for secrets.

use std::{
    collections::{HashMap, HashSet},
    io,
};

use glovebox_common::{pb::Excerpt, text::quote};
use glovebox_source::Excerpts;

use crate::{Error, Git, Tree, blobs::Blobs};

/// How many commits one git process lists.
const COMMITS_AT_ONCE: usize = 2_000;
const MAX_VERSIONS: usize = 5_000_000;

/// Each blob once, in the order in which commits first used it.
pub(crate) struct History {
    git: Git,
    commits: Vec<String>,
    blobs: Vec<Blob>,
}

struct Blob {
    id: String,
    /// Its distinct paths, since a path decides which rules apply.
    uses: Vec<Use>,
}

struct Use {
    path: String,
    /// An index into the commits.
    commit: usize,
    /// Whether the blob is that of the commit's parent, and not one that the commit added.
    is_earlier: bool,
}

impl History {
    /// With a `base`, the commits of `head` that it lacks. Without one, those of `head` and of
    /// every branch and tag.
    pub fn list(
        git: &Git,
        head: &str,
        base: Option<&str>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let range = match base {
            Some(base) => vec![head, "--not", base],
            None => vec![head, "--branches", "--tags", "--remotes"],
        };
        let revisions = |option| {
            git.lines(&[&["rev-list", "--topo-order", option], &range[..], &["--"]].concat())
        };
        // Where a shallow clone is cut off, a commit seems to have no parent.
        if git.lines(&["rev-parse", "--is-shallow-repository"])? == ["true"]
            && !revisions("--max-parents=0")?.is_empty()
        {
            return Err(Error::Shallow);
        }
        let commits = revisions("--reverse")?;
        let numbers: HashMap<&str, usize> = commits.iter().map(String::as_str).zip(0..).collect();
        let mut lister = Lister::default();
        for some in commits.chunks(COMMITS_AT_ONCE) {
            // `-c` lists a merge's files that differ from every parent's.
            let arguments = [
                "diff-tree",
                "--stdin",
                "-r",
                "-c",
                "--root",
                "--raw",
                "-z",
                "--no-renames",
                "--no-abbrev",
            ];
            let changes = git.filter(&arguments, some.join("\n") + "\n")?;
            let mut fields = changes.split(|byte| *byte == 0);
            let mut commit = 0;
            while let Some(field) = fields.next() {
                let field = String::from_utf8_lossy(field);
                if !field.starts_with(':') {
                    commit = numbers.get(&*field).copied().unwrap_or(commit);
                    continue;
                }
                let path = Tree::path_for(fields.next().unwrap_or_default());
                if is_wanted(&path) {
                    lister.add_change(&field, &path, commit, base.is_some())?;
                }
            }
        }
        Ok(Self {
            git: git.clone(),
            blobs: lister.blobs,
            commits,
        })
    }

    pub fn len(&self) -> usize {
        self.blobs.len()
    }

    pub fn commit_count(&self) -> usize {
        self.commits.len()
    }

    /// Reads each blob and gives its text to `send`, for as long as that returns true.
    pub fn read(
        &self,
        progress: &dyn Fn(),
        mut send: impl FnMut(Excerpt) -> bool,
    ) -> Result<(), Error> {
        let mut reader = Blobs::new(&self.git);
        for Blob { id, uses } in &self.blobs {
            let send_all = |content: &mut dyn io::Read| {
                for excerpt in Excerpts::unless_binary(&uses[0].path, content) {
                    let excerpt = excerpt?;
                    let for_use = |it: &Use| Excerpt {
                        commit: self.commits[it.commit].clone(),
                        ..crate::request::excerpt(&it.path, &excerpt, it.is_earlier)
                    };
                    if !uses.iter().map(for_use).all(&mut send) {
                        return Ok(false);
                    }
                }
                Ok(true)
            };
            let unread = |cause| Error::History {
                path: quote(&uses[0].path),
                commit: self.commits[uses[0].commit].clone(),
                cause: Box::new(cause),
            };
            if !reader.stream(id, send_all).map_err(unread)? {
                break;
            }
            progress();
        }
        Ok(())
    }
}

#[derive(Default)]
struct Lister {
    blobs: Vec<Blob>,
    numbers: HashMap<String, usize>,
    seen: HashSet<(usize, String)>,
}

impl Lister {
    /// A change is `:MODE MODE ID ID STATUS`, with a further colon, mode and id for each further
    /// parent. The last mode and id are the new ones.
    fn add_change(
        &mut self,
        change: &str,
        path: &str,
        commit: usize,
        wants_earlier: bool,
    ) -> Result<(), Error> {
        let words: Vec<&str> = change.trim_start_matches(':').split(' ').collect();
        let (modes, ids) = words.split_at(words.len() / 2);
        for (index, (mode, id)) in modes.iter().zip(ids).enumerate() {
            let is_earlier = index + 1 < modes.len();
            if mode.starts_with("100") && (wants_earlier || !is_earlier) {
                self.add(id, path, commit, is_earlier);
            }
        }
        match self.seen.len() > MAX_VERSIONS {
            true => Err(Error::TooManyVersions(MAX_VERSIONS)),
            false => Ok(()),
        }
    }

    fn add(&mut self, id: &str, path: &str, commit: usize, is_earlier: bool) {
        let number = *self
            .numbers
            .entry(id.to_owned())
            .or_insert(self.blobs.len());
        if number == self.blobs.len() {
            let (id, uses) = (id.to_owned(), Vec::new());
            self.blobs.push(Blob { id, uses });
        }
        if self.seen.insert((number, path.to_owned())) {
            let path = path.to_owned();
            self.blobs[number].uses.push(Use {
                path,
                commit,
                is_earlier,
            });
        }
    }
}
