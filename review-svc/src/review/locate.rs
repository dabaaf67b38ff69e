//! Builds the report for one state of a project: its findings, with their regions and suppressions,
//! and the coverage of each file.

use foldhash::{HashMap, HashSet};
use glovebox_project::secrets::Redactor;
use glovebox_scan::rules::UNUSED_SUPPRESSION;

use super::context::Context;
use super::finding::Finding;
use super::gather::RawFinding;
use super::locator::{Locator, MAX_MESSAGE_BYTES, decode};
use super::outcome::FileReport;
use super::solve::Gaps;
use super::suppressions::Explainer;
use super::tree::Tree;
use super::{gather, suppressions};
use crate::worker::{Analysis, Coverage};

const MISPLACED: &str = "the analysis gave a result that does not fit the file";

pub(super) struct TreeReport {
    /// Sorted by path, position and rule.
    pub findings: Vec<Finding>,
    pub files: Vec<FileReport>,
    /// Why the project was solved in pieces, if it was.
    pub divided: Option<String>,
    pub warnings: Vec<String>,
}

impl TreeReport {
    /// The files in which a finding could not have been seen.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        let unseen = self
            .files
            .iter()
            .filter(|it| it.coverage >= Coverage::Skipped || it.hides_code);
        unseen.map(|file| &*file.path)
    }
}

/// The findings that have been located so far.
pub(super) struct Located {
    redactor: Redactor,
    findings: Vec<Finding>,
    /// The paths of findings whose offsets are not valid in their files.
    misplaced: Vec<String>,
    /// The comments that silence something, by their file and the offset of their marker.
    used_comments: HashSet<(String, u32)>,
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

    pub fn add(&mut self, context: &Context, tree: &Tree, findings: Vec<RawFinding>) {
        let mut mentioned = HashSet::default();
        for RawFinding { finding, .. } in &findings {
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

    /// The findings, for a tree that gets no data-flow analysis.
    pub fn into_findings(self) -> Result<Vec<Finding>, &'static str> {
        (self.misplaced.is_empty().then_some(self.findings)).ok_or(MISPLACED)
    }

    /// Reports each Glovebox suppression comment that silences nothing, in files that were analysed
    /// completely.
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
            sources.binary_search_by_key(&path, |it| it.0).is_ok()
        });
        let mut alerts = Vec::new();
        for (path, source) in &sources {
            let analysis = &tree[*path].analysed.analysis;
            for comment in unused(path, analysis)
                .into_iter()
                .map(|it| &analysis.suppressions[it])
            {
                let covered = locator.region(path, comment.covers);
                // In plain text, a marker with no finding nearby is probably documentation about
                // suppressions.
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
pub(super) fn finish(
    context: &Context,
    tree: &Tree,
    mut located: Located,
    gaps: Gaps,
) -> TreeReport {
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
    findings.sort_by(|a, b| (&a.region, &a.rule_id).cmp(&(&b.region, &b.rule_id)));
    number_duplicates(&mut findings);
    let find_repeats = redactor.repeat_finder();
    let quoted = findings.iter().filter(|_| find_repeats.is_some());
    let quoted = quoted.flat_map(|it| it.trace.iter().map(|step| &step.0).chain([&it.region]));
    let quoted: HashSet<&str> = quoted.map(|region| &*region.path).collect();
    let measured = decode(tree, |path, analysis| {
        (context.include_metrics && !analysis.functions.is_empty())
            || !analysis.custom_secrets.is_empty()
            || quoted.contains(path)
    });
    let locator = Locator::new(tree, &measured, &redactor);

    // A failure whose path is not in this review cannot be attributed to one file, so it fails them
    // all.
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
            custom_secrets: locator.secrets_to_mask(path, find_repeats.as_ref()),
        }
    });
    TreeReport {
        findings,
        files: files.collect(),
        divided,
        warnings: locator.warnings(&warnings),
    }
}

/// Makes fingerprints unique: the second finding on identical lines gets `-2`, and so on. The
/// flows into one sink share theirs.
pub(super) fn number_duplicates(findings: &mut [Finding]) {
    let mut seen: HashMap<String, u32> = HashMap::default();
    for finding in findings {
        let count = seen.entry(finding.fingerprint.clone()).or_default();
        *count += u32::from(!finding.is_further_flow);
        if *count > 1 {
            finding.fingerprint += &format!("-{count}");
        }
    }
}
