//! Works out which of the executor's languages a file is in.

use anyhow::Result;
use glovebox_client::pb;
use glovebox_common::text;
use glovebox_executor::language::{Catalogue, Language};
use glovebox_source::{detect::has_extension, shebang};

use super::connection;

/// The name of the language, from the extension or else the `#!` line.
pub async fn detect(file: &pb::SourceFile, catalogue: &Catalogue) -> Result<Option<String>> {
    if let Some(language) =
        by_extension(&file.path, catalogue).or_else(|| by_shebang(&file.content, catalogue))
    {
        return Ok(Some(language.name.clone()));
    }
    // A server may have languages of its own.
    let Some(mut executor) = connection::remote()? else {
        return Ok(None);
    };
    let languages = executor
        .list_languages(pb::ListLanguagesRequest {})
        .await?
        .into_inner()
        .languages;
    Ok(languages
        .into_iter()
        .find(|language| has_extension(&file.path, &language.extensions))
        .map(|language| language.name))
}

/// Of several languages with this extension, one that extends no other is preferred.
pub fn by_extension<'a>(path: &str, catalogue: &'a Catalogue) -> Option<&'a Language> {
    let matching = catalogue
        .all()
        .filter(|language| has_extension(path, &language.extensions));
    matching
        .min_by_key(|language| language.extends.is_some())
        .map(|language| &**language)
}

pub fn by_shebang<'a>(content: &[u8], catalogue: &'a Catalogue) -> Option<&'a Language> {
    let decoded = text::decode(content).unwrap_or_else(|_| String::from_utf8_lossy(content));
    let program = shebang::program(&decoded)?;
    let names = [program, shebang::unversioned(program)];
    let mut languages = catalogue.all().map(|language| &**language);
    languages.find(|language| language.shebangs.iter().any(|it| names.contains(&&**it)))
}
