//! Converts a worker's untrusted output into reportable findings. Each offset is checked against
//! the file's text, and each message is redacted and cut to length.

use foldhash::HashMap;
use glovebox_engine::{Category, Location, Span};
use glovebox_project::secrets::Redactor;
use glovebox_scan::source::Source;
use glovebox_source::Positions;

use super::finding::{Finding, Region, Suppression};
use super::gather::RawFinding;
use super::identity;
use super::identity::{CodeHashes, Identity};
use super::outcome::FunctionReport;
use super::tree::Tree;
use crate::worker::{Analysis, MAX_ALERTS};

pub(super) const MAX_MESSAGE_BYTES: usize = 1_000;
const MAX_DECODED_BYTES: usize = 600;
const MAX_NAME_BYTES: usize = 200;
const MAX_STEPS: usize = 64;
const MAX_EDITS: usize = 16;
const MAX_REPLACEMENT_BYTES: usize = 8 << 10;
const MAX_CWES: usize = 16;
const MAX_WARNINGS: usize = 100;

struct Document<'a> {
    source: &'a Source<'a>,
    positions: Positions<'a>,
    analysis: &'a Analysis,
}

pub(super) struct Locator<'a> {
    documents: HashMap<&'a str, Document<'a>>,
    redactor: &'a Redactor,
}

/// The text of the files that are needed, for a [`Locator`].
pub(super) fn decode(
    tree: &Tree,
    is_needed: impl Fn(&str, &Analysis) -> bool,
) -> Vec<(&str, Source<'_>)> {
    tree.iter()
        .filter(|(path, file)| is_needed(path, &file.analysed.analysis))
        .filter_map(|(path, file)| {
            Some((
                path.as_str(),
                file.analysed.analysis.source(path, &file.content)?,
            ))
        })
        .collect()
}

impl<'a> Locator<'a> {
    pub fn new(
        tree: &'a Tree,
        sources: &'a [(&'a str, Source<'a>)],
        redactor: &'a Redactor,
    ) -> Self {
        let documents = sources.iter().map(|(path, source)| {
            let analysis = &tree[*path].analysed.analysis;
            let positions = source.positions();
            (
                *path,
                Document {
                    source,
                    positions,
                    analysis,
                },
            )
        });
        Self {
            documents: documents.collect(),
            redactor,
        }
    }

    /// `None` if the finding, or a step of its trace, is not inside a reviewed file.
    pub fn finding(&self, raw: &RawFinding) -> Option<Finding> {
        let finding = &raw.finding;
        let Location { path, span } = &finding.location;
        let region = self.region(path, *span)?;
        let document = self.documents.get(&**path)?;
        let text = document.source.text();
        if finding.rule_id.len() > MAX_NAME_BYTES || finding.cwes.len() > MAX_CWES {
            return None;
        }

        let mut identity = Identity {
            sink: CodeHashes::of(text, span.range(), &document.analysis.secrets),
            secret: (finding.category == Category::Secret)
                .then(|| identity::hash_secret(text, span.range())),
            ..Identity::default()
        };
        let mut trace = Vec::new();
        // Of a very long trace, the start and the end.
        let skipped = MAX_STEPS / 2..finding.trace.len().saturating_sub(MAX_STEPS / 2);
        for (_, step) in finding
            .trace
            .iter()
            .enumerate()
            .filter(|(at, _)| !skipped.contains(at))
        {
            let Location { path, span } = &step.location;
            trace.push((
                self.region(path, *span)?,
                self.clean(&step.message, MAX_MESSAGE_BYTES),
            ));
            let Document {
                source, analysis, ..
            } = self.documents.get(&**path)?;
            let text = source.text();
            if finding.category != Category::Quality {
                identity
                    .source
                    .get_or_insert_with(|| CodeHashes::of(text, span.range(), &analysis.secrets));
                identity
                    .steps
                    .push(identity::hash_line(text, span.start as usize));
            }
        }

        let mut message = self.clean(&finding.message, MAX_MESSAGE_BYTES);
        if let Some(decoded) = &finding.decoded {
            message += &format!(" It decodes to: {}", self.clean(decoded, MAX_DECODED_BYTES));
        }
        Some(Finding {
            rule_id: finding.rule_id.clone(),
            category: finding.category,
            severity: finding.severity,
            confidence: finding.confidence,
            message,
            region,
            cwes: finding.cwes.clone(),
            trace,
            fix: self.fix(&finding.fix).unwrap_or_default(),
            fingerprint: identity::fingerprint(
                &finding.rule_id,
                path,
                text,
                span.range(),
                &document.analysis.secrets,
            ),
            suppression: None,
            cause: String::new(),
            other_flows: Vec::new(),
            unlisted_flows: 0,
            commit: String::new(),
            only_in_history: false,
            caller: (finding.caller.as_ref()).and_then(|it| self.region(&it.path, it.span)),
            provenance: finding.provenance,
            is_over_gate: raw.is_over_gate,
            is_further_flow: raw.is_further_flow,
            identity,
        })
    }

    /// A fix is offered whole or not at all. A fix that contains a secret is dropped, because it
    /// cannot be shown, and would be wrong once masked.
    fn fix(&self, edits: &[glovebox_engine::Edit]) -> Option<Vec<(Region, String)>> {
        let edit = |edit: &glovebox_engine::Edit| {
            let region = self.region(&edit.location.path, edit.location.span)?;
            let is_usable = edits.len() <= MAX_EDITS
                && region.start.cell.is_none()
                && edit.replacement.len() <= MAX_REPLACEMENT_BYTES
                && self.redactor.redact(&edit.replacement) == edit.replacement;
            is_usable.then(|| (region, edit.replacement.clone()))
        };
        edits.iter().map(edit).collect()
    }

    pub fn suppression(&self, path: &str, reason: Span) -> Option<Suppression> {
        let text = self.documents.get(path)?.source.text();
        Some(Suppression {
            reason: self.clean(text.get(reason.range())?, MAX_MESSAGE_BYTES),
            is_honoured: true,
        })
    }

    pub fn warnings(&self, warnings: &[String]) -> Vec<String> {
        let (listed, rest) = warnings.split_at(warnings.len().min(MAX_WARNINGS));
        let listed = listed.iter().map(|it| self.clean(it, MAX_MESSAGE_BYTES));
        let more = (!rest.is_empty()).then(|| format!("There are {} more warnings.", rest.len()));
        listed.chain(more).collect()
    }

    /// The secrets that a client cannot find by scanning this file itself: matches of custom rules,
    /// and repeats of secrets from other files.
    pub fn secrets_to_mask(
        &self,
        path: &str,
        find_repeats: Option<impl Fn(&str) -> Vec<Span>>,
    ) -> Vec<Region> {
        let Some(Document {
            source, analysis, ..
        }) = self.documents.get(path)
        else {
            return Vec::new();
        };
        let repeats = find_repeats.map_or(Vec::new(), |find| find(source.text()));
        let repeats = repeats
            .iter()
            .filter(|it| analysis.secrets.binary_search(it).is_err());
        let spans = analysis
            .custom_secrets
            .iter()
            .chain(repeats)
            .take(MAX_ALERTS);
        spans.filter_map(|it| self.region(path, *it)).collect()
    }

    pub fn functions(&self, path: &str) -> Option<Vec<FunctionReport>> {
        let document = self.documents.get(path)?;
        let functions = document.analysis.functions.iter().map(|function| {
            let name = match function.name {
                Some(span) => self.clean(document.source.text().get(span.range())?, MAX_NAME_BYTES),
                None => "(anonymous)".into(),
            };
            Some(FunctionReport {
                name,
                region: self.region(path, function.span)?,
                cyclomatic: function.cyclomatic,
                cognitive: function.cognitive,
                nesting: function.nesting,
            })
        });
        functions.collect()
    }

    pub fn region(&self, path: &str, span: Span) -> Option<Region> {
        let document = self.documents.get(path)?;
        let code = document.source.text().get(span.range())?;
        // Some nodes end after their line's ending, which would be the next line or cell.
        let end = span.start as usize + code.trim_end_matches('\n').len();
        let start = document.positions.at(span.start as usize)?;
        let end = document
            .positions
            .at(end)
            .filter(|end| end.cell == start.cell);
        Some(Region {
            path: path.to_owned(),
            start,
            end: end.unwrap_or(start),
        })
    }

    /// Redacts `text` and then cuts it to `limit`. In the other order, a secret cut in half might
    /// not be recognised.
    pub fn clean(&self, text: &str, limit: usize) -> String {
        let mut text = self
            .redactor
            .redact(&text[..text.floor_char_boundary(limit + 4096)]);
        if text.len() > limit {
            text.truncate(text.floor_char_boundary(limit));
            text.push_str("...");
        }
        text
    }
}
