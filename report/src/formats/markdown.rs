//! A summary in Markdown that fits in one comment on any code host.

use glovebox_common::pb::{Finding, ReviewResponse, Rule};

use super::markdown_text::{code, numbered_block, prose};
use crate::{
    coverage::{FileCoverage, GONE_HEADING, TOO_LARGE_HEADING, gone_entry},
    excerpt::{excerpt, step_line},
    finding::located,
    item::Item,
    listing::{self, Extent, Listing},
    outline::Outline,
    source::{Sources, Texts},
    words,
};

/// GitHub takes 65,536 characters in a comment. These shares, in bytes, add up to less.
const SECURITY_IN_FULL_BYTES: usize = 28_000;
const SECURITY_LISTED_BYTES: usize = 12_000;
const OTHER_LIST_BYTES: usize = 4_000;
/// The limit on each of an item's listings. It counts towards [`SECURITY_IN_FULL_BYTES`].
const LISTING_BYTES: usize = 8_000;
/// A longer trace keeps this many steps at each end.
const TRACE_STEPS_AT_EACH_END: usize = 5;

pub fn render(outline: &Outline) -> String {
    document(outline, &|_| false)
}

/// Writes the Markdown that the bridge posts about one review.
pub struct Markdown<'a> {
    pub(super) outline: Outline<'a>,
}

impl<'a> Markdown<'a> {
    pub fn new(response: &'a ReviewResponse, rules: &'a [Rule], sources: &'a dyn Sources) -> Self {
        Self {
            outline: Outline::new(response, rules, sources),
        }
    }

    /// The summary. An item whose finding has a comment of its own is only listed.
    pub fn summary(&self, has_comment: &dyn Fn(&Finding) -> bool) -> String {
        document(&self.outline, has_comment)
    }

    /// One line of counts, with nothing from the reviewed code in it.
    pub fn headline(&self) -> String {
        words::tally(&self.outline)
    }

    /// A sentence from elsewhere, such as an error message, as inert Markdown.
    pub fn quote(text: &str) -> String {
        prose(&words::sentence(text))
    }
}

fn document(outline: &Outline, has_comment: &dyn Fn(&Finding) -> bool) -> String {
    let mut blocks = vec![
        format!("## Glovebox review {}", words::verdict(outline)),
        format!("Found {}. {}.", words::tally(outline), outline.coverage()),
    ];
    let failures = outline.summary().failures.iter();
    let failures = failures.map(|failure| format!("Gate: {}", Markdown::quote(failure)));
    blocks.extend(list(failures, OTHER_LIST_BYTES));

    let cautions = outline.cautions().into_iter().map(|it| prose(&it.text));
    let cautions = list(cautions, OTHER_LIST_BYTES);
    let too_large = outline
        .files(FileCoverage::TooLarge)
        .map(|it| code(&it.path));
    let too_large = section(TOO_LARGE_HEADING, too_large, OTHER_LIST_BYTES);
    let (no_effect, quality) = outline.split_quality();
    let no_effect = no_effect.iter().map(counted_line);
    let no_effect = section(words::NO_EFFECT_HEADING, no_effect, OTHER_LIST_BYTES);
    let gone = outline.response.gone_entries.iter();
    let gone = gone.map(|entry| code(&gone_entry(entry)));
    let gone = list(gone, OTHER_LIST_BYTES).map(|it| folded(GONE_HEADING, &it));
    // These four lists are seldom long, so their bytes come out of the budget for findings shown in
    // full.
    let notes = [&cautions, &too_large, &no_effect, &gone]
        .into_iter()
        .flatten();
    let room = SECURITY_IN_FULL_BYTES - notes.map(String::len).sum::<usize>();

    blocks.extend(cautions);
    blocks.extend(security(outline, has_comment, room));
    let failed = outline.files(FileCoverage::Failed);
    let failed = failed.map(|it| format!("{}: {}", code(&it.path), Markdown::quote(&it.reason)));
    blocks.extend(section("Not analysed", failed, OTHER_LIST_BYTES));
    blocks.extend([too_large, no_effect, gone].into_iter().flatten());
    let suppressed = outline.response.suppressed_findings.iter();
    let suppressed = suppressed.map(|it| one_line(it, &words::sentence(&it.suppression_reason)));
    blocks.extend(list(suppressed, OTHER_LIST_BYTES).map(|it| folded("Suppressed", &it)));
    let quality = quality.iter().map(counted_line);
    blocks.extend(list(quality, OTHER_LIST_BYTES).map(|it| folded("Quality", &it)));
    blocks.join("\n\n") + "\n"
}

/// The items in full while they fit in `room` bytes, and then a line for each.
fn security(
    outline: &Outline,
    has_comment: &dyn Fn(&Finding) -> bool,
    mut room: usize,
) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut listed = Vec::new();
    for item in &outline.security {
        // A line comment is never edited, so findings and flows that a later push added appear only
        // here.
        let is_commented = has_comment(item.finding);
        let is_fully_commented =
            is_commented && listing::both(item, Extent::Brief).next().is_none();
        let block = (room > 0 && !is_fully_commented).then(|| match is_commented {
            true => heading(item.finding)
                .into_iter()
                .chain(listings(item))
                .collect::<Vec<_>>()
                .join("\n\n"),
            false => in_full(item, outline.texts(item.finding)),
        });
        match block {
            Some(block) if block.len() <= room => {
                room -= block.len();
                blocks.push(block);
            }
            Some(_) => {
                room = 0;
                listed.push(item);
            }
            None => listed.push(item),
        }
    }
    let heading = match blocks.is_empty() {
        true => "Security findings",
        false => "More security findings",
    };
    let listed = listed.into_iter().map(counted_line);
    blocks.extend(section(heading, listed, SECURITY_LISTED_BYTES));
    blocks
}

fn heading(finding: &Finding) -> [String; 2] {
    let place = code(&words::place_of(finding));
    [format!("### {place}"), statement(finding)]
}

fn in_full(item: &Item, texts: &Texts) -> String {
    let finding = item.finding;
    let mut blocks = Vec::from(heading(finding));
    let lines = excerpt(texts, located(&finding.location), 0);
    blocks.extend((!lines.is_empty()).then(|| numbered_block(&lines)));
    blocks.extend(trace(finding, texts));
    blocks.extend(listings(item));
    blocks.join("\n\n")
}

/// The item's other findings and other flows, a block for each.
pub(super) fn listings(item: &Item) -> Vec<String> {
    let block = |mut listing: Listing| {
        let (mut text, mut shown) = (format!("{}:\n", listing.title), 0);
        for entry in &listing.entries {
            let line = format!("\n- {}: {}", code(&entry.place), prose(&entry.text));
            if text.len() + line.len() > LISTING_BYTES {
                break;
            }
            text += &line;
            shown += 1;
        }
        listing.cut += listing.entries.len() - shown;
        text.extend(listing.closing().map(|line| format!("\n- {line}")));
        text
    };
    listing::both(item, Extent::Brief).map(block).collect()
}

/// The severity, message, rule and kind of `finding`.
pub(super) fn statement(finding: &Finding) -> String {
    format!(
        "**{}**: {}\n\nRule {} ({})",
        words::severity(finding),
        prose(&words::message(finding)),
        code(&finding.rule_id),
        words::classification(finding)
    )
}

pub(super) fn trace(finding: &Finding, texts: &Texts) -> Option<String> {
    let total = finding.trace.len();
    let middle = TRACE_STEPS_AT_EACH_END..total.saturating_sub(TRACE_STEPS_AT_EACH_END);
    let mut lines = vec!["How the data gets here:\n".to_owned()];
    for (index, step) in finding.trace.iter().enumerate() {
        if middle.contains(&index) {
            if index == middle.start {
                lines.push(format!(
                    "1. ({} left out)",
                    words::count(middle.len(), "step")
                ));
            }
            continue;
        }
        let location = located(&step.location);
        let source =
            step_line(texts, &finding.trace, index).map(|line| format!(" — {}", code(&line)));
        lines.push(format!(
            "1. {}: {}{}",
            code(&words::place(location)),
            Markdown::quote(&step.message),
            source.unwrap_or_default()
        ));
    }
    (total > 0).then(|| lines.join("\n"))
}

pub(super) fn folded(title: &str, content: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n\n</details>")
}

fn counted_line(item: &Item) -> String {
    one_line(item.finding, &listing::counted_message(item))
}

fn one_line(finding: &Finding, text: &str) -> String {
    format!(
        "**{}** {}: {} ({})",
        words::severity(finding),
        code(&words::place_of(finding)),
        prose(text),
        code(&finding.rule_id)
    )
}

fn section(heading: &str, items: impl Iterator<Item = String>, room: usize) -> Option<String> {
    list(items, room).map(|list| format!("### {heading}\n\n{list}"))
}

/// As many items as fit in `room` bytes, and a count of the rest.
fn list(mut items: impl Iterator<Item = String>, room: usize) -> Option<String> {
    let mut text = String::new();
    while let Some(item) = items.next() {
        if text.len() + item.len() > room {
            text += &format!("- and {} more\n", items.count() + 1);
            break;
        }
        text += &format!("- {item}\n");
    }
    text.pop().map(|_| text)
}
