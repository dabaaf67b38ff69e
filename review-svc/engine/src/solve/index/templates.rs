//! Which of the project's templates a name means.

use super::keys::Table;
use crate::solve::domain::{Hash64, Routine, hash_text};
use crate::solve::models::vocabulary::WORDS;

/// A file's name without its extensions, or the underscore of a partial.
fn stem(name: &str) -> &str {
    let name = name.trim_start_matches('_');
    name.split('.').next().unwrap_or(name)
}

/// The folders and the stem, in lower case.
fn parts(path: &str) -> Vec<String> {
    let parts = path.split(['/', '\\', ':']);
    let parts = parts.filter(|it| !matches!(*it, "" | "." | ".." | "~") && !it.starts_with('@'));
    let mut parts: Vec<_> = parts.map(str::to_lowercase).collect();
    if let Some(last) = parts.last_mut() {
        *last = stem(last).to_owned();
    }
    parts
}

/// The key of the templates whose file is named like the end of `path`.
pub fn search_key(path: &str) -> Hash64 {
    Table::Templates.key(0, hash_text(parts(path).last().map_or("", String::as_str)))
}

/// The templates that `name` means. `candidates` lists the templates under a key, each with its
/// path. If several fit equally well, as with themes, all are returned.
pub fn find<'a>(
    name: &str,
    renderer: &str,
    candidates: impl Fn(Hash64) -> Vec<(Routine, &'a str)>,
) -> Vec<Routine> {
    let here = parts(renderer);
    // Some engines separate folders with dots. `users.show` is then more exact than `users`.
    let spellings = [name.replace('.', "/"), name.to_owned()];
    let found = spellings.iter().map(|spelling| {
        let wanted = parts(spelling);
        let ranked =
            candidates(search_key(spelling))
                .into_iter()
                .filter_map(|(routine, module)| {
                    let path = parts(module);
                    Some((rank(path.strip_suffix(&wanted[..])?, &here), routine))
                });
        let ranked: Vec<_> = ranked.collect();
        let best = ranked.iter().map(|it| it.0).max();
        let fitting = ranked.into_iter().filter(|it| Some(it.0) == best);
        fitting.map(|it| it.1).collect::<Vec<_>>()
    });
    found
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or_default()
}

/// How well `root`, the folders before a template's name, fits the renderer. Higher is better.
fn rank(root: &[String], renderer: &[String]) -> (bool, bool, usize) {
    let (file, folders) = match renderer.split_last() {
        Some((file, folders)) => (file.as_str(), folders),
        None => ("", renderer),
    };
    let last = root.last().map_or("", String::as_str);
    // A controller's views lie in a folder that is named after it.
    let owner = file.trim_end_matches("controller").trim_end_matches('_');
    let is_own = root == folders || (owner != file && owner == last);
    let shared = root.iter().zip(folders).take_while(|it| it.0 == it.1);
    (is_own, WORDS.template_roots.has(last), shared.count())
}
