//! Maps the executor's name for a language to the language that the reviewer analyses.

use glovebox_common::text::quote;
use glovebox_engine::Language;
use glovebox_runtime::status;
use tonic::Status;

use crate::config::clearance::Settings;

pub(super) fn resolve_language(settings: &Settings, name: &str) -> Result<Language, Status> {
    let lower = name.to_ascii_lowercase();
    let own = settings.languages.get(&lower).copied();
    own.or_else(|| Language::from_request_name(&lower))
        .ok_or_else(|| {
            let cause = format!(
                "{} is not a language that this reviewer can clear",
                quote(name)
            );
            status::invalid("program.language", cause)
        })
}
