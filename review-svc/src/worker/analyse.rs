//! The analysis of a single file, without data flow between files. It runs in a worker.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use glovebox_engine::tree_sitter::Tree;
use glovebox_engine::{Category, Language, LoweredFile, ParseError, RuleSet, Severity, Template};
use glovebox_project::Alert;
use glovebox_project::secrets;
use glovebox_scan::outline::Outline;
use glovebox_scan::source::{self, Source};
use glovebox_scan::{duplicates, hidden, rules, suppress};
use glovebox_source::{Unit, Unreadable};

use super::protocol::{Analysis, Coverage, Depth, MAX_ALERTS};

/// The syntax tree of a larger file would not fit a worker's memory.
const MAX_CODE_BYTES: usize = 16 << 20;
/// The largest minified bundles in use are a few megabytes on one line.
const MAX_LINE_BYTES: usize = 8 << 20;

pub(super) fn file(path: &str, bytes: &[u8], rules: &RuleSet) -> (Analysis, Vec<LoweredFile>) {
    let mut analysis = Analysis::default();
    let mut lowered = Vec::new();
    match Source::read(path, bytes) {
        Ok(source) => {
            read_as_text(path, &source, rules, &mut analysis);
            let units = source.units();
            let template = source.is_template().then(|| source.text());
            match (units.iter().map(|unit| &*unit.text).chain(template)).find_map(excess) {
                Some(size) => {
                    analysis.language = units.first().and_then(|it| it.languages.first().copied());
                    analysis.hides_code = true;
                    analysis.suppressions = suppress::find(source.text(), None).0;
                    analysis.leave_unparsed(size);
                }
                None => lowered = parse_all(path, &source, &units, rules, &mut analysis),
            }
        }
        Err(Unreadable::Binary) => analysis.degrade(Coverage::Skipped, Unreadable::Binary),
        Err(cause) => analysis.degrade(Coverage::Failed, cause),
    }
    if let Some(reason) = lowered.iter().find_map(|file| file.incomplete.as_ref()) {
        analysis.degrade(Coverage::Failed, reason);
    }
    limit_alerts(&mut analysis);
    (analysis, lowered)
}

/// Searches decoded text for secrets.
pub(super) fn excerpt(path: &str, bytes: &[u8], depth: Depth, rules: &RuleSet) -> Analysis {
    let source = Source::plain(bytes);
    let text = source.text();
    let mut analysis = Analysis {
        is_plain: true,
        hides_code: depth == Depth::Excerpt && source::may_hold_code(path, text),
        ..Analysis::default()
    };
    search(path, text, rules, &mut analysis);
    (analysis.alerts).retain(|alert| alert.category == Category::Secret);
    if !analysis.alerts.is_empty() {
        analysis.suppressions = suppress::find(text, None).0;
    }
    limit_alerts(&mut analysis);
    analysis
}

fn parse_all(
    path: &str,
    source: &Source,
    units: &[Unit],
    rules: &RuleSet,
    analysis: &mut Analysis,
) -> Vec<LoweredFile> {
    let mut lowered = Vec::new();
    match read_as_template(path, source, rules, analysis) {
        Ok(files) => lowered.extend(files),
        Err(reason) => analysis.degrade(Coverage::Failed, reason),
    }
    for unit in units {
        match read_as_code(path, source, unit, rules, analysis) {
            Ok(file) => lowered.extend(file),
            Err(reason) => analysis.degrade(Coverage::Failed, reason),
        }
    }
    if !source.is_code() && glovebox_engine::is_auxiliary(path) {
        let text = source.text();
        lowered.push(glovebox_engine::lower_auxiliary(
            path,
            text,
            rules,
            no_deadline(),
        ));
    }
    lowered
}

/// Finds secrets, and what the custom rules on text match.
fn search(path: &str, text: &str, rules: &RuleSet, analysis: &mut Analysis) {
    for secret in secrets::find(path, text) {
        analysis.secrets.push(secret.value);
        analysis.alerts.push(secret.alert);
    }
    for found in rules.match_text(path, text) {
        let span = found.location.span;
        (analysis.custom_secrets).extend((found.category == Category::Secret).then_some(span));
        analysis.alerts.push(Alert {
            rule_id: found.rule_id,
            category: found.category,
            severity: found.severity,
            confidence: found.confidence,
            span,
            message: found.message,
        });
    }
    if !analysis.custom_secrets.is_empty() {
        analysis.secrets =
            secrets::join([&analysis.secrets[..], &analysis.custom_secrets].concat());
    }
}

fn read_as_text(path: &str, source: &Source, rules: &RuleSet, analysis: &mut Analysis) {
    let text = source.text();
    search(path, text, rules, analysis);
    analysis.alerts.extend(hidden::in_text(text));
    analysis.is_generated = is_generated(path, text);
    if source.is_code() {
        return;
    }
    analysis.suppressions = suppress::find(text, None).0;
    if source.is_template() {
        return;
    }
    let language = source::unanalysed::language(path, text);
    analysis.unanalysed_language = language.map(String::from);
    let reason = match language {
        Some(name) => format!("there is no analysis for {name}; read as text"),
        None => "not in a parsed language; read as text".to_owned(),
    };
    analysis.degrade(Coverage::Partial, reason);
}

fn read_as_template(
    path: &str,
    source: &Source,
    rules: &RuleSet,
    analysis: &mut Analysis,
) -> Result<Vec<LoweredFile>, String> {
    let Some(template) = source.template().filter(|_| source.is_template()) else {
        return Ok(Vec::new());
    };
    analysis.language = template.language();
    let lowered = template.lower(path, rules, no_deadline());
    let lowered = lowered.map_err(|error| error.to_string())?;
    if let Some(fault) = lowered.fault {
        let line = source.positions().at(fault).map_or(1, |it| it.line);
        let reason = format!("template not understood at line {line}");
        analysis.degrade(Coverage::Partial, reason);
    }
    Ok(lowered.files)
}

/// How the code is too large to parse, if it is.
fn excess(code: &str) -> Option<String> {
    if code.len() > MAX_CODE_BYTES {
        return Some(format!("more than {} MiB of code", MAX_CODE_BYTES >> 20));
    }
    (code.len() > MAX_LINE_BYTES && code.lines().any(|line| line.len() > MAX_LINE_BYTES))
        .then(|| format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20))
}

fn read_as_code(
    path: &str,
    source: &Source,
    unit: &Unit,
    rules: &RuleSet,
    analysis: &mut Analysis,
) -> Result<Option<LoweredFile>, String> {
    let text = &*unit.text;
    let is_first = analysis.language.is_none();
    if is_first {
        analysis.language = unit.languages.first().copied();
    }
    let (language, tree) = parse(path, unit).map_err(|error| error.to_string())?;
    if source.is_guess() && count_errors(&tree) * 4 > text.len() {
        analysis.language = None;
        return Ok(None);
    }
    if is_first {
        analysis.language = Some(language);
    }
    let outline = Outline::of(language, text, &tree).map_err(|error| error.to_string())?;
    if let Some(position) = outline
        .first_error
        .and_then(|at| source.positions().at(at as usize))
    {
        let cell = position.cell.map(|cell| format!(" of cell {cell}"));
        let reason = format!(
            "syntax error at line {}{}",
            position.line,
            cell.unwrap_or_default()
        );
        analysis.degrade(Coverage::Partial, reason);
    }

    let (code_lines, lines) = duplicates::lines(text, &outline);
    analysis.code_lines += code_lines;
    analysis.lines.extend(lines);
    let (suppressions, faults) = suppress::find(text, Some(&outline));
    analysis.suppressions.extend(suppressions);
    analysis.alerts.extend(faults);
    analysis
        .alerts
        .extend(hidden::in_code(source.text(), text, &outline));
    if !analysis.is_generated {
        let alert = |span: &glovebox_engine::Span| {
            let message = "This can never run: the block is left before it.";
            rules::UNREACHABLE_CODE.alert(span.range(), message)
        };
        analysis
            .alerts
            .extend(outline.unreachable.iter().map(alert));
    }
    analysis.functions.extend(outline.functions);
    let is_lowered = source.template().is_some_and(Template::holds_scripts) && !source.is_code();
    Ok((!is_lowered).then(|| glovebox_engine::lower(language, path, text, &tree, rules)))
}

/// Parses as the likeliest language, or as another if that fits clearly better.
fn parse(path: &str, unit: &Unit) -> Result<(Language, Tree), ParseError> {
    let mut best: Option<(Language, Tree, usize)> = None;
    for &language in &unit.languages {
        let tree = glovebox_engine::parse(language, path, &unit.text, no_deadline())?;
        let errors = count_errors(&tree);
        if best
            .as_ref()
            .is_none_or(|(_, _, fewest)| errors * 2 < *fewest)
        {
            best = Some((language, tree, errors));
        }
        if errors == 0 {
            break;
        }
    }
    let (language, tree, _) = best.ok_or(ParseError::Grammar("no language".into()))?;
    Ok((language, tree))
}

/// The bytes that the parser could not place, and one for each token that it made up.
fn count_errors(tree: &Tree) -> usize {
    let mut errors = 0;
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.is_error() || node.is_missing() {
            errors += node.byte_range().len().max(1);
        } else if node.has_error() {
            pending.extend(
                node.children(&mut node.walk())
                    .filter(|child| child.has_error()),
            );
        }
    }
    errors
}

/// A worker's limit is on CPU time, which the kernel enforces.
fn no_deadline() -> Instant {
    Instant::now() + Duration::from_secs(365 * 86_400)
}

/// Only quality findings depend on this, so a file gains nothing by pretending.
fn is_generated(path: &str, text: &str) -> bool {
    let head = text[..text.floor_char_boundary(1024)].to_ascii_lowercase();
    let marks = [
        "do not edit",
        "@generated",
        "auto-generated",
        "automatically generated",
    ];
    path.contains(".min.")
        || marks.iter().any(|mark| head.contains(mark))
        || text.len() > 500 * (1 + text.bytes().filter(|byte| *byte == b'\n').count())
}

/// Keeps the most severe alerts. If a high or critical one is dropped, the file fails.
fn limit_alerts(analysis: &mut Analysis) {
    if analysis.alerts.len() > MAX_ALERTS {
        analysis.alerts.sort_by_key(|alert| Reverse(alert.severity));
        let coverage = match analysis.alerts[MAX_ALERTS].severity >= Severity::High {
            true => Coverage::Failed,
            false => Coverage::Partial,
        };
        analysis.alerts.truncate(MAX_ALERTS);
        analysis.degrade(
            coverage,
            format!("more than {MAX_ALERTS} findings; the most severe are listed"),
        );
    }
}
