//! The report for a terminal.

use glovebox_common::pb::{FileReport, Finding};
use unicode_width::UnicodeWidthStr;

use crate::{
    coverage::{FileCoverage, GONE_HEADING, TOO_LARGE_HEADING, gone_entry},
    escape::visible,
    excerpt::{excerpt, step_line},
    finding::located,
    item::Item,
    listing::{self, Extent, Listing},
    outline::Outline,
    words::{self, Level},
};

/// A longer list of quality findings, suppressions or baseline entries would fill the screen.
const MAX_LISTED: usize = 10;

const BOLD: &str = "1";
const BOLD_RED: &str = "1;31";
const BOLD_YELLOW: &str = "1;33";
const BOLD_BLUE: &str = "1;34";

/// How the text format looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextOptions {
    pub color: bool,
    /// Cut no list short, and name each file that was not analysed in full.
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
        .map(|item| diagnostic(outline, item, options))
        .collect();

    let limit = if options.verbose {
        usize::MAX
    } else {
        MAX_LISTED
    };
    let (no_effect, quality) = outline.split_quality();
    for (heading, items) in [("Quality", quality), (words::NO_EFFECT_HEADING, no_effect)] {
        let mut lines = Vec::new();
        for item in items {
            if options.verbose {
                lines.extend(item.findings().map(|it| one_line(it, &words::message(it))));
            } else {
                lines.push(one_line(item.finding, &listing::counted_message(item)));
            }
        }
        sections.extend(list(heading, lines, limit));
    }
    let suppressed = outline.response.suppressed_findings.iter();
    let suppressed = suppressed.map(|it| one_line(it, &words::sentence(&it.suppression_reason)));
    sections.extend(list("Suppressed", suppressed.collect(), limit));
    let gone = outline.response.gone_entries.iter().map(gone_entry);
    sections.extend(list(GONE_HEADING, gone.collect(), limit));
    let files = |heading, coverage, line: fn(&FileReport) -> String| {
        list(
            heading,
            outline.files(coverage).map(line).collect(),
            usize::MAX,
        )
    };
    let name = |file: &FileReport| visible(&file.path);
    if options.verbose {
        sections.extend(files("Skipped", FileCoverage::Skipped, with_reason));
        sections.extend(files("Read as plain text", FileCoverage::PlainText, name));
        sections.extend(files("Analysed in part", FileCoverage::InPart, with_reason));
        let heading = "In a language with no analysis";
        sections.extend(files(heading, FileCoverage::OtherLanguage, with_language));
    }
    sections.extend(files(TOO_LARGE_HEADING, FileCoverage::TooLarge, name));
    sections.extend(files("Not analysed", FileCoverage::Failed, with_reason));

    let mut closing = format!("{}.\n", outline.coverage());
    for caution in outline.cautions() {
        closing += &format!("{}\n", caution.text);
    }
    let (verdict, tally) = (words::verdict(outline), words::tally(outline));
    closing += &format!("Review {verdict}: {tally}.\n");
    for failure in &outline.summary().failures {
        closing += &format!("  - {}\n", words::sentence(failure));
    }
    sections.push(closing);
    sections.join("\n\n")
}

fn diagnostic(outline: &Outline, item: &Item, options: TextOptions) -> String {
    let finding = item.finding;
    let paint = |style: &str, text: &str| match options.color {
        true => format!("\x1b[{style}m{text}\x1b[0m"),
        false => text.to_owned(),
    };
    let tone = match words::level(finding) {
        Level::Error => BOLD_RED,
        Level::Warning | Level::Note => BOLD_YELLOW,
    };
    let location = located(&finding.location);
    let source = excerpt(outline.texts(finding), location, 0);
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
        format!("{} {}", gutter("", "-->"), words::place_of(finding)),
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
    let extent = match options.verbose {
        true => Extent::Whole,
        false => Extent::Brief,
    };
    let notes = [
        ("trace", trace(outline, finding)),
        ("cause", listing::other_findings(item, extent).map(listed)),
        ("flows", listing::other_flows(item, extent).map(listed)),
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
            step_line(outline.texts(finding), &finding.trace, index)
                .map(|code| format!("   | {code}")),
        );
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn listed(listing: Listing) -> String {
    let mut lines = listing.plain_lines();
    lines.extend((listing.cut > 0).then(|| more(listing.cut)));
    lines.extend(listing.unlisted());
    lines.join("\n")
}

fn more(number: usize) -> String {
    format!("and {number} more (--verbose lists all)")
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
    let place = words::place_of(finding);
    format!("{place}: {text} [{}]", visible(&finding.rule_id))
}

fn with_reason(file: &FileReport) -> String {
    format!("{}: {}", visible(&file.path), words::sentence(&file.reason))
}

fn with_language(file: &FileReport) -> String {
    let language = words::sentence(&file.unanalysed_language);
    format!("{}: {language}", visible(&file.path))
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
        text += &format!("\n  {}", more(items.len() - limit));
    }
    Some(text)
}
