//! The report for a terminal.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use glovebox_common::pb::{Coverage, Finding, Location};

use crate::{
    escape::visible,
    excerpt::{excerpt, first_line},
    outline::{Outline, located},
    words,
};

/// More than this many quality findings or suppressions would push the rest off the screen.
const MAX_LISTED: usize = 10;

/// How the text format looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextOptions {
    pub color: bool,
    /// List every quality finding and suppression, and each file that was not analysed in full.
    pub verbose: bool,
}

impl TextOptions {
    pub const PLAIN: Self = Self {
        color: false,
        verbose: false,
    };
}

pub fn render(outline: &Outline, options: TextOptions) -> String {
    let renderer = if options.color {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    let mut sections: Vec<String> = (outline.security.iter())
        .map(|finding| renderer.render(&[diagnostic(outline, finding)]))
        .collect();

    let limit = if options.verbose {
        usize::MAX
    } else {
        MAX_LISTED
    };
    let quality = outline.quality.iter();
    let quality = quality.map(|finding| one_line(finding, &words::message(finding)));
    sections.extend(list("Quality", quality.collect(), limit));
    let suppressed = outline.response.suppressed_findings.iter();
    let suppressed = suppressed.map(|it| one_line(it, &words::sentence(&it.suppression_reason)));
    sections.extend(list("Suppressed", suppressed.collect(), limit));
    if options.verbose {
        sections.extend(files(outline, "Skipped", Coverage::Skipped));
        sections.extend(files(outline, "Analysed in part", Coverage::Partial));
    }
    sections.extend(files(outline, "Not analysed", Coverage::Failed));

    let mut closing = format!(
        "{}.\nReview {}: {}.\n",
        words::coverage(outline),
        words::verdict(outline),
        words::tally(outline)
    );
    for failure in &outline.summary().failures {
        closing += &format!("  - {}\n", words::sentence(failure));
    }
    sections.push(closing);
    sections.join("\n\n")
}

fn diagnostic(outline: &Outline, finding: &Finding) -> Group<'static> {
    let level = match words::level(finding) {
        words::Level::Error => Level::ERROR,
        words::Level::Warning | words::Level::Note => Level::WARNING,
    };
    let location = located(&finding.location);
    let title = level
        .with_name(words::severity(finding))
        .primary_title(words::message(finding))
        .id(visible(&finding.rule_id));
    let note = |name: &'static str, text: String| Level::NOTE.with_name(name).message(text);
    Group::with_title(title)
        .element(Origin::path(words::place(location)))
        .elements(underlined(outline, location))
        .elements(trace(outline, finding).map(|steps| note("trace", steps)))
        .elements(fix(finding).map(|edits| note("fix", edits)))
        .element(note("kind", words::classification(finding)))
}

type Underlined = Snippet<'static, annotate_snippets::Annotation<'static>>;

fn underlined(outline: &Outline, location: &Location) -> Option<Underlined> {
    let lines = excerpt(&outline.texts, location, 0);
    let (first, last) = (lines.first()?, lines.last()?);
    let source: Vec<String> = lines.iter().map(|line| line.whole()).collect();
    let source = source.join("\n");
    let span = first.before.len()..source.len() - last.after.len();
    let snippet = Snippet::source(source)
        .line_start(first.number as usize)
        .fold(false);
    Some(snippet.annotation(AnnotationKind::Primary.span(span)))
}

fn trace(outline: &Outline, finding: &Finding) -> Option<String> {
    let mut lines = Vec::new();
    for (number, step) in (1..).zip(&finding.trace) {
        let location = located(&step.location);
        let (place, message) = (words::place(location), words::sentence(&step.message));
        lines.push(format!("{number}. {place}: {message}"));
        lines.extend(first_line(&outline.texts, location).map(|code| format!("   | {code}")));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn fix(finding: &Finding) -> Option<String> {
    let edits = finding.fix.iter().map(|edit| {
        let place = words::place(located(&edit.location));
        match edit.replacement.as_str() {
            "" => format!("delete at {place}"),
            text => format!("write `{}` at {place}", words::sentence(text)),
        }
    });
    (!finding.fix.is_empty()).then(|| edits.collect::<Vec<_>>().join("\n"))
}

fn one_line(finding: &Finding, text: &str) -> String {
    let place = words::place(located(&finding.location));
    format!("{place}: {text} [{}]", visible(&finding.rule_id))
}

fn files(outline: &Outline, heading: &str, coverage: Coverage) -> Option<String> {
    let items = outline
        .files(coverage)
        .map(|file| format!("{}: {}", visible(&file.path), words::sentence(&file.reason)));
    list(heading, items.collect(), usize::MAX)
}

/// Each item follows a dash, so that no line starts with a path: one named `::error::` would be
/// a command in a CI log.
fn list(heading: &str, items: Vec<String>, limit: usize) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    let mut text = format!("{heading}:");
    for item in items.iter().take(limit) {
        text += &format!("\n  - {item}");
    }
    if items.len() > limit {
        text += &format!("\n  and {} more (--verbose lists all)", items.len() - limit);
    }
    Some(text)
}
