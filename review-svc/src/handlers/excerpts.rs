//! Checking a request's excerpts, and making excerpts of its large files.

use bytes::Bytes;
use glovebox_common::pb;
use glovebox_runtime::status;
use glovebox_source::MAX_FILE_BYTES;
use glovebox_source::{Excerpts, Position, is_binary};
use tonic::Status;

use crate::review::{Excerpt, Side};

const MAX_EXCERPT_BYTES: usize = 8 << 20;
/// The length of a SHA-256 commit id, in hexadecimal digits.
const MAX_COMMIT_BYTES: usize = 64;
/// The first release's client sends this much of any larger file, and nothing of the rest.
const CUT_OFF_BYTES: usize = MAX_FILE_BYTES + 1;

/// `path` is the excerpt's own, normalised.
pub fn check(path: String, given: pb::Excerpt) -> Result<Excerpt, Status> {
    if given.text.len() > MAX_EXCERPT_BYTES {
        let cause = format!("more than {} MiB in one excerpt", MAX_EXCERPT_BYTES >> 20);
        return Err(status::invalid("excerpts.text", cause));
    }
    let commit = given.commit;
    if commit.len() > MAX_COMMIT_BYTES || !commit.bytes().all(|it| it.is_ascii_hexdigit()) {
        let cause = format!("it must be at most {MAX_COMMIT_BYTES} hexadecimal digits");
        return Err(status::invalid("excerpts.commit", cause));
    }
    Ok(Excerpt {
        path,
        text: given.text.into(),
        start: Position {
            cell: None,
            line: given.start_line.max(1),
            column: given.start_column.max(1),
        },
        commit,
        side: if given.earlier {
            Side::Earlier
        } else {
            Side::Current
        },
    })
}

/// Takes out the text files that are too large to analyse.
pub fn of_large_files(side: Side, files: &mut Vec<(String, Bytes)>) -> Vec<Excerpt> {
    let large = files.extract_if(.., |(path, content)| {
        content.len() > CUT_OFF_BYTES && !is_binary(path, content)
    });
    let mut excerpts = Vec::new();
    for (path, content) in large {
        // Reading from memory cannot fail.
        excerpts.extend(Excerpts::of_text(&content[..]).flatten().map(|it| Excerpt {
            path: path.clone(),
            text: it.text.into(),
            start: it.start,
            commit: String::new(),
            side,
        }));
    }
    excerpts
}
