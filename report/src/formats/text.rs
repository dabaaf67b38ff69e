//! The report for a terminal.

use glovebox_common::pb::{Coverage, Finding};
use unicode_width::UnicodeWidthStr;

use crate::{
    escape::visible,
    excerpt::{excerpt, step_line},
    outline::{Outline, located},
    words::{self, Level},
};

/// More than this many quality findings or suppressions would push the rest off the screen.
const MAX_LISTED: usize = 10;

const BOLD: &str = "1";
const BOLD_RED: &str = "1;31";
const BOLD_YELLOW: &str = "1;33";
const BOLD_BLUE: &str = "1;34";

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
    let mut sections: Vec<String> = (outline.security.iter())
        .map(|finding| diagnostic(outline, finding, options))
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

fn diagnostic(outline: &Outline, finding: &Finding, options: TextOptions) -> String {
    let paint = |style: &str, text: &str| match options.color {
        true => format!("\x1b[{style}m{text}\x1b[0m"),
        false => text.to_owned(),
    };
    let tone = match words::level(finding) {
        Level::Error => BOLD_RED,
        Level::Warning | Level::Note => BOLD_YELLOW,
    };
    let location = located(&finding.location);
    let source = excerpt(&outline.texts, location, 0);
    let width = source.last().map_or(1, |it| it.number.to_string().len());
    let gutter = |left: &str, sign: &str| paint(BOLD_BLUE, &format!("{left:>width$}{sign}"));

    let title = format!(
        "{}[{}]",
        words::severity(finding),
        visible(&finding.rule_id)
    );
    let mut lines = vec![
        format!(
            "{}: {}",
            paint(tone, &title),
            paint(BOLD, &words::message(finding))
        ),
        format!("{} {}", gutter("", "-->"), words::place(location)),
        gutter("", " |"),
    ];
    for line in &source {
        lines.push(format!(
            "{} {}",
            gutter(&line.number.to_string(), " |"),
            line.whole()
        ));
        let indent = " ".repeat(line.before.width());
        let underline = "^".repeat(line.marked.width().max(1));
        lines.push(format!(
            "{} {indent}{}",
            gutter("", " |"),
            paint(tone, &underline)
        ));
    }
    let notes = [
        ("trace", trace(outline, finding)),
        ("fix", fix(finding)),
        ("kind", Some(words::classification(finding))),
    ];
    for (name, text) in notes {
        let Some(text) = text else { continue };
        let hanging = format!("\n{}", " ".repeat(width + " = : ".len() + name.len()));
        let text = text.replace('\n', &hanging);
        lines.push(format!(
            "{} {}: {text}",
            gutter("", " ="),
            paint(BOLD, name)
        ));
    }
    lines.join("\n")
}

fn trace(outline: &Outline, finding: &Finding) -> Option<String> {
    let mut lines = Vec::new();
    for (index, step) in finding.trace.iter().enumerate() {
        let location = located(&step.location);
        let (place, message) = (words::place(location), words::sentence(&step.message));
        lines.push(format!("{}. {place}: {message}", index + 1));
        lines.extend(
            step_line(&outline.texts, &finding.trace, index).map(|code| format!("   | {code}")),
        );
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
