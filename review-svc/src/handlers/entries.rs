//! Checking a request's baseline entries.

use glovebox_common::path::RelativePath;
use glovebox_common::pb;
use glovebox_common::text::quote;
use glovebox_engine::{Confidence, Severity};
use glovebox_runtime::status;
use tonic::Status;

use crate::review::Entry;

/// The limit on the number of entries and their sources together.
const MAX_HASHES: usize = 1_000_000;
/// The limit on one entry's sources, so that the entry fits in one part of a response.
const MAX_SOURCES: usize = 20_000;
const MAX_RULE_ID_BYTES: usize = 200;

#[derive(Default)]
pub struct Entries {
    checked: Vec<Entry>,
    hashes: usize,
}

impl Entries {
    pub fn add(&mut self, given: Vec<pb::BaselineEntry>) -> Result<(), Status> {
        for entry in given {
            self.hashes += 1 + entry.sources.len();
            if self.hashes > MAX_HASHES {
                let cause = format!("more than {MAX_HASHES} entries and sources in one review");
                return Err(status::invalid("baseline_entries", cause));
            }
            let checked = check(&entry).map_err(|cause| {
                let field = format!("baseline_entries[{}]", self.checked.len());
                status::invalid(
                    field,
                    format!("the entry for {}: {cause}", quote(&entry.path)),
                )
            });
            self.checked.push(checked?);
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<Entry> {
        self.checked
    }
}

fn check(entry: &pb::BaselineEntry) -> Result<Entry, String> {
    if entry.rule_id.len() > MAX_RULE_ID_BYTES {
        return Err(format!(
            "its rule's id is longer than {MAX_RULE_ID_BYTES} bytes"
        ));
    } else if entry.sources.len() > MAX_SOURCES {
        return Err(format!("it has more than {MAX_SOURCES} sources"));
    }
    let hashes = |text: &String| {
        text.parse()
            .map_err(|cause| format!("{}: {cause}", quote(text)))
    };
    Ok(Entry {
        path: (RelativePath::new(&entry.path).map_err(|cause| cause.to_string())?).to_string(),
        rule_id: entry.rule_id.clone(),
        sink: hashes(&entry.identity)?,
        sources: entry.sources.iter().map(hashes).collect::<Result<_, _>>()?,
        severity: match entry.severity() {
            pb::Severity::Unspecified => return Err("it has no severity".into()),
            pb::Severity::Low => Severity::Low,
            pb::Severity::Medium => Severity::Medium,
            pb::Severity::High => Severity::High,
            pb::Severity::Critical => Severity::Critical,
        },
        confidence: match entry.confidence() {
            pb::Confidence::Unspecified => return Err("it has no confidence".into()),
            pb::Confidence::Low => Confidence::Low,
            pb::Confidence::Medium => Confidence::Medium,
            pb::Confidence::High => Confidence::High,
        },
        only_in_history: entry.only_in_history,
    })
}
