//! The languages that submissions can be judged in.

use anyhow::{Result, ensure};
use glovebox_client::pb;
use glovebox_common::text::quote;
use glovebox_executor::language::Catalogue;
use glovebox_package::Languages;

use crate::cli::execute::connection;

/// A server's languages, or every one that an embedded executor can build an image for. `chosen`
/// has the pairs of `--language`.
pub async fn available(catalogue: &Catalogue, chosen: &[(String, String)]) -> Result<Languages> {
    let mut languages = Languages::default();
    if let Some(mut executor) = connection::remote()? {
        let listed = executor.list_languages(pb::ListLanguagesRequest {}).await?;
        languages.available = listed.into_inner().languages;
    } else {
        languages
            .available
            .extend(catalogue.all().map(|language| pb::Language {
                name: language.name.clone(),
                aliases: language.aliases.clone(),
                extensions: language.extensions.clone(),
                ..Default::default()
            }));
    }
    for (extension, name) in chosen {
        let language = languages.find(name).map(String::from);
        ensure!(
            language.is_some() || name == "none",
            "--language: the executor has no language {}",
            quote(name)
        );
        languages
            .chosen
            .insert(extension.trim_start_matches('.').into(), language);
    }
    Ok(languages)
}
