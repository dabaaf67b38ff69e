//! Works out which of the executor's languages a file is in.

use anyhow::Result;
use glovebox_client::pb;
use glovebox_common::text;
use glovebox_executor::language::{Catalogue, Language};
use glovebox_source::{detect::has_extension, shebang};

use super::connection;

/// The name of the language, from the extension or else the `#!` line.
pub async fn detect(file: &pb::SourceFile, catalogue: &Catalogue) -> Result<Option<String>> {
    let local =
        by_extension(&file.path, catalogue).or_else(|| by_shebang(&file.content, catalogue));
    let local_name = local.map(|language| language.name.clone());
    if local.is_some_and(|language| !language.gives_way) {
        return Ok(local_name);
    }
    // A server may have languages of its own.
    let Some(mut executor) = connection::remote()? else {
        return Ok(local_name);
    };
    let languages = executor
        .list_languages(pb::ListLanguagesRequest {})
        .await?
        .into_inner()
        .languages;
    let gives_way = |name: &str| catalogue.find(name).is_some_and(|it| it.gives_way);
    Ok(languages
        .into_iter()
        .filter(|language| has_extension(&file.path, &language.extensions))
        .map(|language| language.name)
        .min_by_key(|name| gives_way(name))
        .or(local_name))
}

/// Of several languages with this extension, one that does not give way is preferred, and then one
/// that extends no other.
pub fn by_extension<'a>(path: &str, catalogue: &'a Catalogue) -> Option<&'a Language> {
    let matching = catalogue
        .all()
        .filter(|language| has_extension(path, &language.extensions));
    matching
        .min_by_key(|language| (language.gives_way, language.extends.is_some()))
        .map(|language| &**language)
}

pub fn by_shebang<'a>(content: &[u8], catalogue: &'a Catalogue) -> Option<&'a Language> {
    let decoded = text::decode(content).unwrap_or_else(|_| String::from_utf8_lossy(content));
    let program = shebang::program(&decoded)?;
    let names = [program, shebang::unversioned(program)];
    let languages = catalogue.all().map(|language| &**language);
    languages
        .filter(|language| language.shebangs.iter().any(|it| names.contains(&&**it)))
        .min_by_key(|language| language.gives_way)
}
