//! The coverage of each file, and the notes that a report has besides its findings. All text here
//! has been escaped with [`visible`].

use glovebox_common::pb::{BaselineEntry, Coverage, FileReport};

use crate::{escape::visible, outline::Outline, words};

/// Where formats that need a path put a note about the whole project.
const SETTINGS_FILE: &str = "glovebox.toml";

pub const TOO_LARGE_HEADING: &str = "Too large to analyse, and only searched for secrets";
pub const GONE_HEADING: &str =
    "Baseline entries whose findings are gone (--write-baseline drops them)";

/// A file's coverage, with the several meanings of [`Coverage::Partial`] told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileCoverage {
    Full,
    /// Code with a syntax error, or on which the analysis reached a bound.
    InPart,
    PlainText,
    /// Source code in a language that has no analysis.
    OtherLanguage,
    TooLarge,
    Skipped,
    Failed,
}

impl FileCoverage {
    fn of(file: &FileReport) -> Option<Self> {
        Some(match file.coverage() {
            Coverage::Failed => Self::Failed,
            _ if file.too_large => Self::TooLarge,
            Coverage::Full => Self::Full,
            Coverage::Skipped => Self::Skipped,
            Coverage::Partial if !file.unanalysed_language.is_empty() => Self::OtherLanguage,
            Coverage::Partial if file.language.is_empty() => Self::PlainText,
            Coverage::Partial => Self::InPart,
            Coverage::Unspecified => return None,
        })
    }
}

/// A statement from the summary, in a form that a findings-only format can list as a finding.
pub struct Note<'a> {
    /// The rule id under which it is listed.
    pub id: &'static str,
    /// Distinguishes it from other notes with that id. It does not change when a count in the text
    /// does.
    pub key: String,
    pub path: &'a str,
    pub text: String,
    /// Whether it reports code that was not analysed, or something that the project should fix.
    pub is_warning: bool,
}

impl<'a> Outline<'a> {
    pub fn files(&self, coverage: FileCoverage) -> impl Iterator<Item = &'a FileReport> + use<'a> {
        let files = self.response.files.iter();
        files.filter(move |file| FileCoverage::of(file) == Some(coverage))
    }

    /// As in `12 files: 9 analysed in full, 2 analysed in part, 1 skipped`.
    pub fn coverage(&self) -> String {
        let kinds = [
            (FileCoverage::Full, "analysed in full"),
            (FileCoverage::InPart, "analysed in part"),
            (FileCoverage::PlainText, "read as plain text"),
            (
                FileCoverage::OtherLanguage,
                "in a language with no analysis",
            ),
            (FileCoverage::TooLarge, "only searched for secrets"),
            (FileCoverage::Skipped, "skipped"),
            (FileCoverage::Failed, "not analysed"),
        ];
        let parts: Vec<String> = kinds
            .into_iter()
            .map(|(coverage, words)| (self.files(coverage).count(), words))
            .filter(|(number, _)| *number > 0)
            .map(|(number, words)| format!("{number} {words}"))
            .collect();
        let total = words::count(self.response.files.len(), "file");
        if parts.is_empty() {
            total
        } else {
            format!("{total}: {}", parts.join(", "))
        }
    }

    /// The languages that were not analysed, the commonest first, and then the reviewer's warnings.
    pub fn cautions(&self) -> Vec<Note<'a>> {
        let mut languages = Vec::from_iter(&self.summary().unanalysed_files);
        languages.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
        let languages = languages.into_iter().map(|(language, number)| {
            let mut files = self.response.files.iter();
            let first = files.find(|file| file.unanalysed_language == *language);
            let noun = format!("{} file", words::sentence(language));
            let verb = if *number == 1 { "was" } else { "were" };
            let counted = words::count(*number as usize, &noun);
            Note {
                id: "glovebox.language-not-analysed",
                key: language.clone(),
                path: first.map_or(SETTINGS_FILE, |file| &file.path),
                text: format!("{counted} {verb} not analysed."),
                is_warning: true,
            }
        });
        let warnings = self.summary().warnings.iter().map(|warning| Note {
            id: "glovebox.warning",
            key: warning.clone(),
            path: SETTINGS_FILE,
            text: format!("Warning: {}", words::sentence(warning)),
            is_warning: true,
        });
        languages.chain(warnings).collect()
    }

    /// The cautions, followed by large files, the count of accepted findings and stale baseline
    /// entries.
    pub fn notes(&self) -> Vec<Note<'a>> {
        let mut notes = self.cautions();
        notes.extend(self.files(FileCoverage::TooLarge).map(|file| Note {
            id: "glovebox.too-large",
            key: file.path.clone(),
            path: &file.path,
            text: format!("{TOO_LARGE_HEADING}: {}", visible(&file.path)),
            is_warning: false,
        }));
        let accepted = self.summary().accepted as usize;
        notes.extend((accepted > 0).then(|| Note {
            id: "glovebox.accepted",
            key: String::new(),
            path: SETTINGS_FILE,
            text: format!(
                "{} accepted by the baseline.",
                words::count(accepted, "finding")
            ),
            is_warning: false,
        }));
        notes.extend(self.response.gone_entries.iter().map(|entry| Note {
            id: "glovebox.gone-from-baseline",
            key: format!("{}:{}:{}", entry.rule_id, entry.path, entry.identity),
            path: SETTINGS_FILE,
            text: format!(
                "The finding of this baseline entry is gone (--write-baseline drops it): {}",
                gone_entry(entry)
            ),
            is_warning: false,
        }));
        notes
    }
}

/// As in `python.sql-injection in app.py`.
pub fn gone_entry(entry: &BaselineEntry) -> String {
    format!("{} in {}", visible(&entry.rule_id), visible(&entry.path))
}
