//! Renders a [`ReviewResponse`] in each report format.
//!
//! Paths, messages and source all come from code that nobody trusts, so each format passes them
//! through the escaping of its medium. Spans come from a server, and are clamped before use.

mod coverage;
mod escape;
mod excerpt;
mod finding;
mod formats;
mod item;
mod listing;
mod outline;
mod source;
mod words;

use std::str::FromStr;

pub use escape::visible;
pub use finding::{by_importance, is_quality};
use formats::sarif::LineHash;
pub use formats::{comment, markdown::Markdown, text::TextOptions};
use glovebox_common::pb::{ReportFormat, ReviewResponse, Rule};
pub use item::{Item, items};
use outline::Outline;
pub use source::{NoSources, Sources};

/// Renders `response`. Rules that are not in `rules` are described from their findings.
pub fn render(
    format: Format,
    response: &ReviewResponse,
    rules: &[Rule],
    sources: &dyn Sources,
) -> String {
    let outline = Outline::new(response, rules, sources);
    match format {
        Format::Text(options) => formats::text::render(&outline, options),
        Format::Json => formats::json::render(response),
        Format::Sarif => formats::sarif::render(&outline, LineHash::Github),
        Format::SarifLegacy => formats::sarif::render(&outline, LineHash::Fingerprint),
        Format::Github => formats::github::render(&outline),
        Format::Gitlab => formats::gitlab::render(&outline),
        Format::Rdjson => formats::rdjson::render(&outline),
        Format::Markdown => formats::markdown::render(&outline),
        Format::Html => formats::html::render(&outline),
    }
}

/// A report format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For a terminal, with the source underlined.
    Text(TextOptions),
    /// The response in protobuf's JSON mapping.
    Json,
    /// SARIF 2.1.0.
    Sarif,
    /// The same, with the finding's fingerprint in place of GitHub's hash of its line.
    SarifLegacy,
    /// GitHub Actions workflow commands.
    Github,
    /// GitLab Code Quality.
    Gitlab,
    /// reviewdog's diagnostic format.
    Rdjson,
    /// Markdown that fits in one comment on a code host.
    Markdown,
    /// One self-contained page.
    Html,
}

impl Format {
    /// Each format under the name that `--format` takes.
    pub const NAMED: [(&str, Self); 9] = [
        ("text", Self::Text(TextOptions::PLAIN)),
        ("json", Self::Json),
        ("sarif", Self::Sarif),
        ("sarif-legacy", Self::SarifLegacy),
        ("github", Self::Github),
        ("gitlab", Self::Gitlab),
        ("rdjson", Self::Rdjson),
        ("markdown", Self::Markdown),
        ("html", Self::Html),
    ];

    /// The format that a request asks for, if any.
    pub fn from_request(format: ReportFormat) -> Option<Self> {
        match format {
            ReportFormat::Unspecified => None,
            ReportFormat::Sarif => Some(Self::Sarif),
            ReportFormat::Markdown => Some(Self::Markdown),
            ReportFormat::Html => Some(Self::Html),
            ReportFormat::GitlabCodeQuality => Some(Self::Gitlab),
            ReportFormat::Rdjson => Some(Self::Rdjson),
        }
    }
}

/// A name that is not in [`Format::NAMED`].
#[derive(Debug, thiserror::Error)]
#[error("the formats are {}", Format::NAMED.map(|(name, _)| name).join(", "))]
pub struct UnknownFormat;

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(wanted: &str) -> Result<Self, UnknownFormat> {
        Self::NAMED
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, format)| format)
            .ok_or(UnknownFormat)
    }
}
