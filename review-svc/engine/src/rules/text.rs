//! Rules on text: regular expressions that are searched for in any file, parsed or not.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

use glovebox_project::entropy;
use toml::Spanned;

use super::error::RuleError;
use super::examples::ExampleOutcome;
use super::file::RuleFile;
use super::format::Group;
use super::paths::Paths;
use super::text_regex::TextRegex;
use super::{examples, format};
use crate::{Confidence, Finding, Location, Span};

/// One more than a report holds for a file, so that the caller can tell that there were more.
const MAXIMUM_FINDINGS: usize = 1001;

#[derive(Debug)]
pub struct TextRule {
    /// The template for its findings. Only the location differs between them.
    finding: Finding,
    /// Each regular expression, with the number of the group to report.
    regexes: Vec<(TextRegex, usize)>,
    not: Vec<TextRegex>,
    inside: Vec<TextRegex>,
    not_inside: Vec<TextRegex>,
    entropy: f64,
    paths: Paths,
}

/// The findings of all the rules in one file, in the order of the text.
pub fn find(rules: &[TextRule], path: &str, text: &str) -> Vec<Finding> {
    let prepared = OnceCell::new();
    let mut found = Vec::new();
    for rule in rules.iter().filter(|rule| rule.paths.admit(path)) {
        let text = prepared.get_or_init(|| UnixText::new(text));
        let spans = rule.spans(&text.text).into_iter();
        found.extend(spans.map(|span| (text.original(span), &rule.finding)));
    }
    if !found.is_empty() {
        let own = definitions(rules, path, text);
        found.retain(|(span, _)| !own.iter().any(|it| it.contains(&span.range().start)));
    }
    found.sort_by_key(|(span, it)| (Reverse(it.severity), *span, &it.rule_id));
    found.truncate(MAXIMUM_FINDINGS);
    found.sort_by_key(|(span, it)| (*span, &it.rule_id));
    let place = |(span, finding): (Span, &Finding)| Finding {
        location: Location {
            path: path.to_owned(),
            span,
        },
        ..finding.clone()
    };
    found.into_iter().map(place).collect()
}

/// If the reviewed file is itself a rule file that defines one of the rules: the spans of its
/// regular expressions and examples, which must not be reported.
fn definitions(rules: &[TextRule], path: &str, text: &str) -> Vec<Range<usize>> {
    let may_define = path.to_ascii_lowercase().ends_with(".toml")
        && rules.iter().any(|rule| text.contains(rule.id()));
    let file = may_define.then(|| toml::from_str::<format::File>(text).ok());
    let defined = file.flatten().map_or(Vec::new(), |it| it.rule);
    let is_ours = |rule: &format::Rule| rules.iter().any(|it| it.id() == rule.id.get_ref());
    if !defined.iter().any(is_ours) {
        return Vec::new();
    }
    let lists = (defined.iter()).flat_map(|it| {
        [
            &it.regexes,
            &it.not,
            &it.inside,
            &it.not_inside,
            &it.bad,
            &it.good,
        ]
    });
    lists.flatten().map(Spanned::span).collect()
}

impl TextRule {
    pub(super) fn compile(file: &RuleFile, rule: &format::Rule) -> Result<Self, RuleError> {
        let regex = |spelling: &Spanned<String>| {
            TextRegex::new(spelling.get_ref()).map_err(|why| file.error(spelling, why))
        };
        let all = |list: &format::Patterns| list.iter().map(regex).collect::<Result<_, _>>();
        let group = match rule.group.as_ref().map(Spanned::get_ref) {
            None => "0".to_owned(),
            Some(Group::Number(number)) => number.to_string(),
            Some(Group::Name(name)) => name.clone(),
        };
        let sought = rule.regexes.iter().map(|spelling| {
            let regex = regex(spelling)?;
            if regex.can_be_empty() {
                return Err(file.error(spelling, "this regular expression matches empty text"));
            }
            let missing = || file.error(spelling, format!("there is no group `{group}` here"));
            let number = regex.group(&group).ok_or_else(missing)?;
            Ok((regex, number))
        });
        if let Some(entropy) = &rule.entropy
            && !(0.0..8.0).contains(entropy.get_ref())
        {
            return Err(file.error(entropy, "`entropy` is in bits, from 0 to under 8"));
        }
        Ok(Self {
            regexes: sought.collect::<Result<_, _>>()?,
            not: all(&rule.not)?,
            inside: all(&rule.inside)?,
            not_inside: all(&rule.not_inside)?,
            entropy: rule.entropy.as_ref().map_or(0.0, |it| *it.get_ref()),
            paths: Paths::compile(file, rule)?,
            finding: Finding {
                rule_id: rule.id.get_ref().clone(),
                category: rule.category,
                severity: rule.severity,
                confidence: Confidence::High,
                message: rule.message.as_ref().unwrap_or(&rule.summary).clone(),
                location: Location {
                    path: String::new(),
                    span: Span::default(),
                },
                cwes: rule.cwes.clone(),
                trace: Vec::new(),
                caller: None,
                provenance: Default::default(),
                fix: Vec::new(),
                decoded: None,
            },
        })
    }

    pub fn id(&self) -> &str {
        &self.finding.rule_id
    }

    fn spans(&self, text: &str) -> Vec<Range<usize>> {
        let (inside, not_inside) = (OnceCell::new(), OnceCell::new());
        let is_in = |cell: &OnceCell<_>, regexes: &[TextRegex], span: &Range<usize>| {
            let find = |regex: &TextRegex| regex.find_all(text).collect::<Vec<_>>();
            let regions: &Vec<_> = cell.get_or_init(|| regexes.iter().map(find).collect());
            regions.iter().any(|regions| {
                let before = regions.partition_point(|it| it.start <= span.start);
                before > 0 && span.end <= regions[before - 1].end
            })
        };
        let counts = |span: &Range<usize>| {
            let found = &text[span.clone()];
            !self.not.iter().any(|it| it.is_match(found))
                && (self.entropy == 0.0 || entropy(found) >= self.entropy)
                && (self.inside.is_empty() || is_in(&inside, &self.inside, span))
                && !is_in(&not_inside, &self.not_inside, span)
        };
        let mut spans = Vec::new();
        for (regex, group) in &self.regexes {
            let found = regex
                .find_all(text)
                .map(|it| regex.narrow(text, it, *group));
            spans.extend(found.filter(counts).take(MAXIMUM_FINDINGS));
        }
        spans.sort_by_key(|span| (span.start, span.end));
        spans.dedup();
        spans
    }

    /// An example that does not give its path is taken to be in a file that the rule applies to.
    pub fn test(&self, file: &RuleFile, rule: &format::Rule) -> ExampleOutcome {
        let is_found = |text: &str| !self.spans(text).is_empty();
        let is_reported = |example: &str| {
            let example = format!("\n{example}");
            let mut files = example.split("\n--- ");
            files
                .next()
                .is_some_and(|it| is_found(it.get(1..).unwrap_or_default()))
                || (files.filter_map(|it| it.split_once('\n')))
                    .any(|(path, text)| self.paths.admit(path.trim()) && is_found(text))
        };
        let id = self.id();
        let try_bad = |example: &str| match is_reported(example) {
            true => Ok(()),
            false => Err(format!(
                "missed finding: {id} is silent on this bad example"
            )),
        };
        let try_good = |example: &str| match is_reported(example) {
            true => Err(format!("false alarm: {id} reports this good example")),
            false => Ok(()),
        };
        examples::tally(file, rule, try_bad, try_good)
    }
}

/// A text with `\n` for each `\r\n`, so that a rule holds however a file was saved.
struct UnixText<'a> {
    text: std::borrow::Cow<'a, str>,
    /// The offsets in `text` of the line breaks that were shortened.
    shortened: Vec<usize>,
}

impl<'a> UnixText<'a> {
    fn new(text: &'a str) -> Self {
        let returns = text.match_indices('\r').map(|it| it.0);
        let breaks = returns.filter(|at| text[*at..].starts_with("\r\n"));
        let shortened: Vec<_> = breaks.enumerate().map(|(count, at)| at - count).collect();
        let text = match shortened.is_empty() {
            true => text.into(),
            false => text.replace("\r\n", "\n").into(),
        };
        Self { text, shortened }
    }

    fn original(&self, span: Range<usize>) -> Span {
        let restore = |offset| offset + self.shortened.partition_point(|at| *at < offset);
        Span::new(restore(span.start)..restore(span.end))
    }
}
