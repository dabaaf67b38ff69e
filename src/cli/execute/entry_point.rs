//! Chooses the file of a directory that a program starts from.

use std::path::Path;

use anyhow::{Result, bail};
use glovebox_client::pb;
use glovebox_executor::language::Catalogue;
use glovebox_source::detect::has_extension;

use super::detect::by_extension;

/// The names that make a file its directory's entry point, best first.
const ENTRY_STEMS: [&str; 4] = ["main", "__main__", "index", "app"];

/// `wanted` is the language that `--lang` names.
pub fn find_entry(
    files: &[pb::SourceFile],
    wanted: Option<&str>,
    catalogue: &Catalogue,
) -> Result<String> {
    let wanted = wanted.and_then(|name| catalogue.find(name));
    let language_of = |file: &pb::SourceFile| match wanted {
        // A language with no extensions starts from the file that is named like its snippet.
        Some(language) if language.extensions.is_empty() => {
            let is_entry = Path::new(&file.path).with_extension("") == Path::new(&language.snippet);
            is_entry.then_some(&**language)
        }
        Some(language) => has_extension(&file.path, &language.extensions).then_some(&**language),
        None => by_extension(&file.path, catalogue),
    };
    let mut sources: Vec<_> = files
        .iter()
        .filter_map(|file| Some((&file.path, language_of(file)?)))
        .collect();
    // A `schema.sql` beside a Python script is that script's data.
    if sources.iter().any(|(_, language)| !language.gives_way) {
        sources.retain(|(_, language)| !language.gives_way);
    }
    let rank = |path: &str| {
        let stem = Path::new(path).file_stem()?.to_str()?;
        Some((
            path.matches('/').count(),
            ENTRY_STEMS
                .iter()
                .position(|known| known.eq_ignore_ascii_case(stem))?,
        ))
    };
    let best = sources.iter().filter_map(|(path, _)| rank(path)).min();
    let named: Vec<_> = sources
        .iter()
        .filter(|(path, _)| best.is_some() && rank(path) == best)
        .collect();
    match (named.as_slice(), sources.as_slice()) {
        ([(path, _)], _) | ([], [(path, _)]) => Ok((*path).clone()),
        // A compiler that is given every source finds the main function by itself.
        ([], [(path, language), rest @ ..])
            if language.compiles_all_sources()
                && rest.iter().all(|(_, other)| other.name == language.name) =>
        {
            Ok((*path).clone())
        }
        (_, []) => bail!(
            "the directory has no source file that is known by its extension; give --lang and --entry"
        ),
        _ => bail!("cannot tell which file to start from; give --entry"),
    }
}
