//! A comment on a line of a pull request, with its suggested change.

use glovebox_common::pb::{Finding, Location};

use super::{
    markdown::{Markdown, folded, listings, statement, trace},
    markdown_text::{block, code},
};
use crate::{
    escape::is_hidden,
    finding::{has_plain_fix, located},
    item::Item,
    source::{Text, Texts, column_offset},
    words,
};

const MAX_REPAIR_LINES: u32 = 20;
const MAX_REPAIR_BYTES: usize = 4_000;
/// What secrets are masked with. A suggestion that held a mask would write it into the file.
const MASK: &str = "***";

/// How a comment shows a repair.
#[derive(Clone, Copy, Debug)]
pub enum RepairStyle {
    /// A block that replaces the commented lines with one click.
    Suggestion,
    /// GitLab's form, which replaces the commented line and this many above it.
    SuggestionReachingUp(u32),
    /// A diff, for where the host cannot apply a suggestion.
    Diff,
}

impl Markdown<'_> {
    /// The fix of `finding` as whole lines, if it can be shown faithfully and safely.
    pub fn repair(&self, finding: &Finding) -> Option<Repair> {
        Repair::of(finding, self.outline.texts(finding))
    }

    /// The comment for an item, on a line of the finding that it shows in full.
    pub fn comment(&self, item: &Item, repair: Option<(&Repair, RepairStyle)>) -> String {
        self.comment_with(
            item,
            None,
            repair.map(|(repair, style)| repair.block(style)),
        )
    }

    /// The comment for an item, on a line of its trace. `source` is the trace's taint source.
    pub fn comment_on_trace(&self, item: &Item, source: Option<&Location>) -> String {
        let from = source.map(|source| format!(" from {}", code(&words::place(source))));
        let note = format!(
            "Data{} passes this line on its way to {}.",
            from.unwrap_or_default(),
            code(&words::place_of(item.finding))
        );
        self.comment_with(item, Some(note), None)
    }

    fn comment_with(&self, item: &Item, note: Option<String>, repair: Option<String>) -> String {
        let finding = item.finding;
        let mut blocks = vec![statement(finding)];
        blocks.extend(note);
        blocks.extend(trace(finding, self.outline.texts(finding)));
        blocks.extend(repair);
        blocks.extend(listings(item));
        // The help is the reviewer's own, and is Markdown already.
        let rule = self.outline.rule(finding);
        let help = rule.map(|rule| &rule.help).filter(|help| !help.is_empty());
        blocks.extend(help.map(|help| folded("About this rule", help.trim())));
        blocks.join("\n\n") + "\n"
    }
}

/// Whole lines before and after a fix.
#[derive(Debug)]
pub struct Repair {
    pub first_line: u32,
    pub last_line: u32,
    before: String,
    pub(super) after: String,
}

impl Repair {
    pub(super) fn of(finding: &Finding, texts: &Texts) -> Option<Self> {
        if !has_plain_fix(finding) {
            return None;
        }
        let text = texts.around(located(&finding.location))?;
        let mut edits: Vec<(&Location, &str)> = (finding.fix.iter())
            .map(|edit| (located(&edit.location), edit.replacement.as_str()))
            .collect();
        edits.sort_by_key(|(place, _)| (place.start_line, place.start_column));
        let first_line = edits.first()?.0.start_line;
        let last_line = edits.last()?.0.end_line;
        if last_line.checked_sub(first_line)? >= MAX_REPAIR_LINES
            || texts.has_secret_to_mask(&located(&finding.location).path, first_line..=last_line)
        {
            return None;
        }
        let lines: Option<Vec<&str>> = (first_line..=last_line).map(|it| text.line(it)).collect();
        let lines = lines.filter(|it| it.iter().all(|line| line.len() <= MAX_REPAIR_BYTES))?;
        let before = lines.join("\n");

        let mut after = String::new();
        let mut done = 0;
        for (place, replacement) in edits {
            let start = offset(&text, first_line, place.start_line, place.start_column)?;
            let end = offset(&text, first_line, place.end_line, place.end_column)?;
            after += before.get(done..start)?;
            after += &replacement.replace("\r\n", "\n");
            done = Some(end).filter(|end| *end >= start)?;
        }
        after += before.get(done..)?;
        (is_safe_unescaped(&before) && is_safe_unescaped(&after)).then_some(Self {
            first_line,
            last_line,
            before,
            after,
        })
    }

    fn block(&self, style: RepairStyle) -> String {
        match style {
            RepairStyle::Suggestion => block("suggestion", &self.after),
            RepairStyle::SuggestionReachingUp(lines) => {
                block(&format!("suggestion:-{lines}+0"), &self.after)
            }
            RepairStyle::Diff => {
                let removed = self.before.split('\n').map(|line| format!("-{line}"));
                let added = self.after.split('\n').map(|line| format!("+{line}"));
                block("diff", &removed.chain(added).collect::<Vec<_>>().join("\n"))
            }
        }
    }
}

/// The offset of a position within the lines from `first_line` on, joined by `\n`.
fn offset(text: &Text, first_line: u32, line: u32, column: u32) -> Option<usize> {
    let above = (first_line..line).map(|number| Some(text.line(number)?.len() + 1));
    Some(above.sum::<Option<usize>>()? + column_offset(text.line(line)?, column))
}

/// Whether `lines` can be posted as they are. A suggestion is applied literally and cannot be
/// escaped, so an unsafe one is left out.
fn is_safe_unescaped(lines: &str) -> bool {
    let could_be_quick_action = |line: &str| {
        let command = line.trim_start().strip_prefix('/');
        command.is_some_and(|name| name.starts_with(char::is_alphabetic))
    };
    lines.len() <= MAX_REPAIR_BYTES
        && !lines.contains("```")
        && !lines.contains(MASK)
        && !lines.lines().any(could_be_quick_action)
        && !lines.contains(|it| is_hidden(it) && !matches!(it, '\n' | '\t'))
}
