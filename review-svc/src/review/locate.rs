//! From what workers said to what may be reported: each offset is checked against the file's
//! real text, each text is bounded and redacted, and suppressions are matched.

use foldhash::{HashMap, HashSet};
use glovebox_engine::{Category, Location, Span};
use glovebox_scan::rules::UNUSED_SUPPRESSION;
use glovebox_scan::secrets::Redactor;
use glovebox_scan::source::{Positions, Source};

use super::gather::Raw;
use super::identity::{self, Identity, Mark};
use super::outcome::{FileReport, Finding, FunctionReport, Place, Suppression};
use super::solve::Gaps;
use super::suppressions::{self, Explainer};
use super::{Context, Tree, gather};
use crate::worker::{Analysis, Coverage, MAX_ALERTS};

const MAX_MESSAGE_BYTES: usize = 1_000;
const MAX_DECODED_BYTES: usize = 600;
const MAX_NAME_BYTES: usize = 200;
const MAX_STEPS: usize = 64;
const MAX_EDITS: usize = 16;
const MAX_REPLACEMENT_BYTES: usize = 8 << 10;
const MAX_CWES: usize = 16;
const MAX_WARNINGS: usize = 100;
const MISPLACED: &str = "the analysis gave a result that does not fit the file";

pub(super) struct Found {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    pub files: Vec<FileReport>,
    /// Why the project was solved in pieces, if it was.
    pub divided: Option<String>,
    pub warnings: Vec<String>,
}

impl Found {
    /// The files in which a finding could not have been seen.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        let unseen = self
            .files
            .iter()
            .filter(|it| it.coverage >= Coverage::Skipped || it.hides_code);
        unseen.map(|file| &*file.path)
    }
}

/// The findings that have their places so far.
pub(super) struct Located {
    redactor: Redactor,
    findings: Vec<Finding>,
    /// The paths of findings that do not fit their files.
    misplaced: Vec<String>,
    /// The comments that silence something, by their file and the offset of their marker.
    used_comments: HashSet<(String, u32)>,
}

struct Document<'a> {
    source: &'a Source<'a>,
    positions: Positions<'a>,
    analysis: &'a Analysis,
}

struct Locator<'a> {
    documents: HashMap<&'a str, Document<'a>>,
    redactor: &'a Redactor,
}

impl Located {
    /// Learns the tree's secrets, which any message could quote.
    pub fn new(tree: &Tree) -> Self {
        let mut redactor = Redactor::default();
        let with_secrets = decode(tree, |_, analysis| !analysis.secrets.is_empty());
        for (path, source) in &with_secrets {
            let spans = tree[*path].analysed.analysis.secrets.iter();
            let secrets = spans.filter_map(|span| source.text().get(span.range()));
            secrets.for_each(|secret| redactor.remember(secret));
        }
        Self {
            redactor,
            findings: tree
                .values()
                .flat_map(|it| it.located.iter().cloned())
                .collect(),
            misplaced: Vec::new(),
            used_comments: HashSet::default(),
        }
    }

    pub fn add(&mut self, context: &Context, tree: &Tree, findings: Vec<Raw>) {
        let mut mentioned = HashSet::default();
        for Raw { finding, .. } in &findings {
            mentioned.insert(&*finding.location.path);
            mentioned.extend(finding.trace.iter().map(|step| &*step.location.path));
            mentioned.extend(finding.caller.iter().map(|caller| &*caller.path));
            mentioned.extend(finding.fix.iter().map(|edit| &*edit.location.path));
        }
        let sources = decode(tree, |path, _| mentioned.contains(path));
        let locator = Locator::new(tree, &sources, &self.redactor);
        for raw in findings {
            let Some(mut finding) = locator.finding(&raw) else {
                self.misplaced.push(raw.finding.location.path);
                continue;
            };
            for (path, comment) in suppressions::silencing(&context.settings, tree, &raw.finding) {
                self.used_comments
                    .insert((path.to_owned(), comment.marker.start));
                finding.suppression = finding
                    .suppression
                    .or_else(|| locator.suppression(path, comment.reason));
            }
            self.findings.push(finding);
        }
    }

    /// For a tree that has nothing more to come.
    pub fn into_findings(self) -> Result<Vec<Finding>, &'static str> {
        (self.misplaced.is_empty().then_some(self.findings)).ok_or(MISPLACED)
    }

    /// Reports each of our own comments that silences nothing, where all findings are known.
    fn add_unused_comments(&mut self, context: &Context, tree: &Tree, gaps: &Gaps) {
        let unused = |path: &str, analysis: &'_ Analysis| -> Vec<usize> {
            let is_known = analysis.coverage != Coverage::Failed
                && !analysis.is_too_large
                && !gaps.failed.contains_key(path);
            let comments = analysis.suppressions.iter().enumerate();
            let unused = comments.filter(|(_, it)| {
                is_known
                    && !it.is_foreign()
                    && !self
                        .used_comments
                        .contains(&(path.to_owned(), it.marker.start))
            });
            unused.map(|it| it.0).collect()
        };
        let sources = decode(tree, |path, analysis| !unused(path, analysis).is_empty());
        let locator = Locator::new(tree, &sources, &self.redactor);
        let explainer = Explainer::new(context, &self.findings, |path| {
            locator.documents.contains_key(path)
        });
        let mut alerts = Vec::new();
        for (path, source) in &sources {
            let analysis = &tree[*path].analysed.analysis;
            for comment in unused(path, analysis)
                .into_iter()
                .map(|it| &analysis.suppressions[it])
            {
                let covered = locator.place(path, comment.covers);
                // In plain text, a marker far from any finding is being written about.
                let covered = covered.filter(|it| source.is_code() || explainer.has_finding_in(it));
                if let Some((covered, rule_id)) = covered.zip(comment.rule_ids.first()) {
                    let message = format!(
                        "This silences nothing: {}.",
                        explainer.explain(rule_id, &covered)
                    );
                    alerts.push((
                        *path,
                        UNUSED_SUPPRESSION.alert(comment.marker.range(), message),
                    ));
                }
            }
        }
        self.add(context, tree, gather::late(context, alerts));
    }
}

/// Puts the findings in order, and reports on each file.
pub(super) fn finish(context: &Context, tree: &Tree, mut located: Located, gaps: Gaps) -> Found {
    located.add_unused_comments(context, tree, &gaps);
    let Gaps {
        mut failed,
        partial,
        divided,
        warnings,
    } = gaps;
    let Located {
        redactor,
        mut findings,
        misplaced,
        ..
    } = located;
    failed.extend(misplaced.into_iter().map(|path| (path, MISPLACED.into())));
    findings.sort_by(|a, b| (&a.place, &a.rule_id).cmp(&(&b.place, &b.rule_id)));
    number_twins(&mut findings);
    let measured = decode(tree, |_, analysis| {
        (context.include_metrics && !analysis.functions.is_empty())
            || !analysis.custom_secrets.is_empty()
    });
    let locator = Locator::new(tree, &measured, &redactor);

    // A fault that names no file of this review cannot be pinned on one, so it fails them all.
    let is_lost = failed
        .keys()
        .chain(partial.keys())
        .any(|path| !tree.contains_key(path));
    let files = tree.iter().map(|(path, file)| {
        let analysis = &file.analysed.analysis;
        let failure = failed
            .get(path)
            .map(String::as_str)
            .or(is_lost.then_some(MISPLACED));
        let clean = |reason: &str| locator.clean(reason, MAX_MESSAGE_BYTES);
        let (coverage, reason) = match (analysis.coverage, failure, partial.get(path)) {
            (Coverage::Failed, ..) => (Coverage::Failed, clean(&analysis.reason)),
            (_, Some(reason), _) => (Coverage::Failed, clean(reason)),
            (Coverage::Full, _, Some(bounds)) => (Coverage::Partial, clean(&bounds.join("; "))),
            (coverage, _, Some(bounds)) => {
                let reason = format!("{}; {}", analysis.reason, bounds.join("; "));
                (coverage, clean(&reason))
            }
            (coverage, None, None) => (coverage, analysis.reason.clone()),
        };
        FileReport {
            path: path.clone(),
            language: analysis.language,
            coverage,
            reason,
            code_lines: analysis.code_lines,
            functions: (context
                .include_metrics
                .then(|| locator.functions(path))
                .flatten())
            .unwrap_or_default(),
            unanalysed_language: analysis.unanalysed_language.clone(),
            is_too_large: analysis.is_too_large,
            hides_code: analysis.hides_code,
            custom_secrets: (analysis.custom_secrets.iter().take(MAX_ALERTS))
                .filter_map(|it| locator.place(path, *it))
                .collect(),
        }
    });
    Found {
        findings,
        files: files.collect(),
        divided,
        warnings: locator.warnings(&warnings),
    }
}

fn decode(tree: &Tree, is_needed: impl Fn(&str, &Analysis) -> bool) -> Vec<(&str, Source<'_>)> {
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

/// Makes fingerprints unique: the second finding on identical lines gets `-2`, and so on. The
/// flows into one sink share theirs.
pub(super) fn number_twins(findings: &mut [Finding]) {
    let mut seen: HashMap<String, u32> = HashMap::default();
    for finding in findings {
        let count = seen.entry(finding.fingerprint.clone()).or_default();
        *count += u32::from(!finding.is_further_flow);
        if *count > 1 {
            finding.fingerprint += &format!("-{count}");
        }
    }
}

impl<'a> Locator<'a> {
    fn new(tree: &'a Tree, sources: &'a [(&'a str, Source<'a>)], redactor: &'a Redactor) -> Self {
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

    /// `None` if any of its places is not in the reviewed files.
    fn finding(&self, raw: &Raw) -> Option<Finding> {
        let finding = &raw.finding;
        let Location { path, span } = &finding.location;
        let place = self.place(path, *span)?;
        let document = self.documents.get(&**path)?;
        let text = document.source.text();
        if finding.rule_id.len() > MAX_NAME_BYTES || finding.cwes.len() > MAX_CWES {
            return None;
        }

        let mut identity = Identity {
            sink: Mark::of(text, span.range(), &document.analysis.secrets),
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
                self.place(path, *span)?,
                self.clean(&step.message, MAX_MESSAGE_BYTES),
            ));
            let Document {
                source, analysis, ..
            } = self.documents.get(&**path)?;
            let text = source.text();
            if finding.category != Category::Quality {
                identity
                    .source
                    .get_or_insert_with(|| Mark::of(text, span.range(), &analysis.secrets));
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
            place,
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
            caller: (finding.caller.as_ref()).and_then(|it| self.place(&it.path, it.span)),
            provenance: finding.provenance,
            is_over_gate: raw.is_over_gate,
            is_further_flow: raw.is_further_flow,
            identity,
        })
    }

    /// A fix is offered whole or not at all. One that repeats a secret can be neither shown nor,
    /// once masked, applied.
    fn fix(&self, edits: &[glovebox_engine::Edit]) -> Option<Vec<(Place, String)>> {
        let edit = |edit: &glovebox_engine::Edit| {
            let place = self.place(&edit.location.path, edit.location.span)?;
            let is_usable = edits.len() <= MAX_EDITS
                && place.start.cell.is_none()
                && edit.replacement.len() <= MAX_REPLACEMENT_BYTES
                && self.redactor.redact(&edit.replacement) == edit.replacement;
            is_usable.then(|| (place, edit.replacement.clone()))
        };
        edits.iter().map(edit).collect()
    }

    fn suppression(&self, path: &str, reason: Span) -> Option<Suppression> {
        let text = self.documents.get(path)?.source.text();
        Some(Suppression {
            reason: self.clean(text.get(reason.range())?, MAX_MESSAGE_BYTES),
            is_honoured: true,
        })
    }

    fn warnings(&self, warnings: &[String]) -> Vec<String> {
        let (listed, rest) = warnings.split_at(warnings.len().min(MAX_WARNINGS));
        let listed = listed.iter().map(|it| self.clean(it, MAX_MESSAGE_BYTES));
        let more = (!rest.is_empty()).then(|| format!("There are {} more warnings.", rest.len()));
        listed.chain(more).collect()
    }

    fn functions(&self, path: &str) -> Option<Vec<FunctionReport>> {
        let document = self.documents.get(path)?;
        let functions = document.analysis.functions.iter().map(|function| {
            let name = match function.name {
                Some(span) => self.clean(document.source.text().get(span.range())?, MAX_NAME_BYTES),
                None => "(anonymous)".into(),
            };
            Some(FunctionReport {
                name,
                place: self.place(path, function.span)?,
                cyclomatic: function.cyclomatic,
                cognitive: function.cognitive,
                nesting: function.nesting,
            })
        });
        functions.collect()
    }

    fn place(&self, path: &str, span: Span) -> Option<Place> {
        let document = self.documents.get(path)?;
        let code = document.source.text().get(span.range())?;
        // Some nodes end after their line's ending, which would be the next line or cell.
        let end = span.start as usize + code.trim_end_matches('\n').len();
        let start = document.positions.at(span.start as usize)?;
        let end = document
            .positions
            .at(end)
            .filter(|end| end.cell == start.cell);
        Some(Place {
            path: path.to_owned(),
            start,
            end: end.unwrap_or(start),
        })
    }

    /// Redacts before it cuts, since the stump of a secret might not be recognised.
    fn clean(&self, text: &str, limit: usize) -> String {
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
