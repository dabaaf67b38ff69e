//! A summary in Markdown that fits in one comment on any code host.

use glovebox_common::pb::{Coverage, Finding, ReviewResponse, Rule};

use super::markdown_text::{code, numbered_block, prose};
use crate::{
    excerpt::{excerpt, step_line},
    outline::{Outline, located},
    source::{Sources, Texts},
    words,
};

/// GitHub takes 65,536 characters in a comment. These shares, in bytes, add up to less.
const SECURITY_IN_FULL_BYTES: usize = 28_000;
const SECURITY_LISTED_BYTES: usize = 12_000;
const OTHER_LIST_BYTES: usize = 4_000;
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

    /// The summary. A finding that has a comment of its own is only listed.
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
        format!(
            "Found {}. {}.",
            words::tally(outline),
            words::coverage(outline)
        ),
    ];
    let failures = outline.summary().failures.iter();
    let failures = failures.map(|failure| format!("Gate: {}", Markdown::quote(failure)));
    blocks.extend(list(failures, OTHER_LIST_BYTES));

    let mut room = SECURITY_IN_FULL_BYTES;
    let mut listed = Vec::new();
    for finding in &outline.security {
        let full = (room > 0 && !has_comment(finding)).then(|| in_full(finding, &outline.texts));
        match full {
            Some(full) if full.len() <= room => {
                room -= full.len();
                blocks.push(full);
            }
            Some(_) => {
                room = 0;
                listed.push(*finding);
            }
            None => listed.push(*finding),
        }
    }
    let heading = if listed.len() < outline.security.len() {
        "More security findings"
    } else {
        "Security findings"
    };
    let listed = listed.iter().map(|it| one_line(it, &words::message(it)));
    blocks.extend(list(listed, SECURITY_LISTED_BYTES).map(|it| format!("### {heading}\n\n{it}")));

    let failed = outline.files(Coverage::Failed);
    let failed = failed.map(|it| format!("{}: {}", code(&it.path), Markdown::quote(&it.reason)));
    blocks.extend(list(failed, OTHER_LIST_BYTES).map(|it| format!("### Not analysed\n\n{it}")));
    let suppressed = outline.response.suppressed_findings.iter();
    let suppressed = suppressed.map(|it| one_line(it, &words::sentence(&it.suppression_reason)));
    blocks.extend(list(suppressed, OTHER_LIST_BYTES).map(|it| folded("Suppressed", &it)));
    let quality = outline.quality.iter();
    let quality = quality.map(|it| one_line(it, &words::message(it)));
    blocks.extend(list(quality, OTHER_LIST_BYTES).map(|it| folded("Quality", &it)));
    blocks.join("\n\n") + "\n"
}

fn in_full(finding: &Finding, texts: &Texts) -> String {
    let location = located(&finding.location);
    let mut blocks = vec![
        format!("### {}", code(&words::place(location))),
        statement(finding),
    ];
    let lines = excerpt(texts, location, 0);
    blocks.extend((!lines.is_empty()).then(|| numbered_block(&lines)));
    blocks.extend(trace(finding, texts));
    blocks.join("\n\n")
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

fn one_line(finding: &Finding, text: &str) -> String {
    format!(
        "**{}** {}: {} ({})",
        words::severity(finding),
        code(&words::place(located(&finding.location))),
        prose(text),
        code(&finding.rule_id)
    )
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
