//! Applying fixes to a file as it was saved.

use crate::unreadable::Unreadable;
use crate::{detect, encoding, newlines};

/// A replacement between two `(line, column)` positions; the end is exclusive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub start: (u32, u32),
    pub end: (u32, u32),
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("notebooks are not edited")]
    Notebook,
    #[error("the file has no line {0}, column {1}")]
    Outside(u32, u32),
    #[error("two edits overlap on line {0}")]
    Overlap(u32),
    #[error("the edit on line {0} cannot be written in the file's encoding")]
    Encoding(u32),
}

/// The file with the edits made and every other byte as it was. An edit given twice is made once.
pub fn apply_edits(path: &str, bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, EditError> {
    if detect::is_notebook(path) {
        return Err(EditError::Notebook);
    }
    let (saved, encoding) = encoding::decode(path, bytes)?;
    let language = detect::languages(path, &saved).first().copied();
    let usual_ending = match (saved.contains("\r\n"), saved.contains('\n')) {
        (true, _) => "\r\n",
        (false, false) if saved.contains('\r') => "\r",
        _ => "\n",
    };
    let mut edits: Vec<&Edit> = edits.iter().collect();
    edits.sort();
    edits.dedup();

    let mut characters = newlines::characters(&saved, language).peekable();
    let mut here = (1, 1);
    let mut advance_to = |target: (u32, u32)| {
        if target < here {
            return Err(EditError::Overlap(target.0));
        }
        while here != target {
            here = match characters.next() {
                Some((_, '\n')) if here.0 < target.0 => (here.0 + 1, 1),
                Some((_, '\n')) | None => return Err(EditError::Outside(target.0, target.1)),
                Some(_) => (here.0, here.1 + 1),
            };
        }
        let offset = characters.peek().map_or(saved.len(), |(offset, _)| *offset);
        let length = encoding.length_of(&saved[..offset], bytes);
        Ok((offset, length.ok_or(EditError::Encoding(target.0))?))
    };

    let mut edited = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for edit in edits {
        let (offset, start) = advance_to(edit.start)?;
        edited.extend(&bytes[copied..start]);
        // A file may mix line ends, so new lines end as the edited one does.
        let line_ending = match saved[offset..].split_once('\n') {
            Some((rest, _)) if rest.ends_with('\r') => "\r\n",
            Some(_) => "\n",
            None => usual_ending,
        };
        let replacement = edit.replacement.replace('\n', line_ending);
        let encoded = encoding.encode(&replacement, bytes);
        edited.extend(encoded.ok_or(EditError::Encoding(edit.start.0))?);
        copied = advance_to(edit.end)?.1;
    }
    edited.extend(&bytes[copied..]);
    Ok(edited)
}
