//! One item of the page: a finding in its source, and the rest of its cause.

use std::fmt::Write;

use glovebox_common::pb::{Location, Step};

use super::{
    escape::text,
    filters::Filters,
    help::{self, sentence},
};
use crate::{
    excerpt::excerpt,
    finding::{is_quality, located},
    item::Item,
    listing::{self, Extent, Listing},
    outline::Outline,
    source::Texts,
    words,
};

/// A longer trace starts folded, since it would fill the screen.
const MAX_OPEN_STEPS: usize = 3;

pub fn render(outline: &Outline, item: &Item, filters: &Filters) -> String {
    let finding = item.finding;
    let (location, texts) = (located(&finding.location), outline.texts(finding));
    let severity = words::severity(finding);
    let mut html = format!(
        "<article class=\"{severity} {}\" data-kinds=\"{}\" data-path=\"{}\">\n\
         <h2><span class=\"badge\">{severity}</span> {}</h2>\n\
         <p class=\"about\"><code>{}</code> · <code>{}</code> · {}</p>\n{}",
        filters.shared_classes(item),
        filters.classes(finding),
        text(&location.path),
        help::inline(&words::message(finding)),
        text(&words::place_of(finding)),
        text(&finding.rule_id),
        words::classification(finding),
        source(texts, location, if is_quality(finding) { 0 } else { 2 }),
    );
    html.extend((!finding.trace.is_empty()).then(|| trace(&finding.trace, texts)));
    html.extend(listing::both(item, Extent::Whole).map(|it| rows(outline, &it, filters)));
    for edit in &finding.fix {
        let place = text(&words::place(located(&edit.location)));
        let _ = match edit.replacement.as_str() {
            "" => writeln!(html, "<p>Fix: delete at <code>{place}</code></p>"),
            replacement => writeln!(
                html,
                "<p>Fix: write <code>{}</code> at <code>{place}</code></p>",
                text(&words::sentence(replacement))
            ),
        };
    }
    if let Some(rule) = outline.rule(finding).filter(|_| !is_quality(finding)) {
        let help = help::render(&rule.help);
        let _ = writeln!(
            html,
            "<details><summary>About this rule</summary>\n{help}</details>"
        );
    }
    html + "</article>\n"
}

fn trace(steps: &[Step], texts: &Texts) -> String {
    let open = if steps.len() <= MAX_OPEN_STEPS {
        " open"
    } else {
        ""
    };
    let mut html = format!(
        "<details{open}><summary>How the data gets here from <code>{}</code> ({})</summary>\n<ol>\n",
        text(&words::place(located(&steps[0].location))),
        words::count(steps.len(), "step")
    );
    for step in steps {
        let location = located(&step.location);
        let _ = writeln!(
            html,
            "<li data-step=\"{}\">{} <code class=\"about\">{}</code>\n{}</li>",
            text(&location.path),
            sentence(&step.message),
            text(&words::place(location)),
            source(texts, location, 1)
        );
    }
    html + "</ol></details>\n"
}

fn rows(outline: &Outline, listing: &Listing, filters: &Filters) -> String {
    let mut html = format!(
        "<details open><summary>{} <small></small></summary>\n<ul>\n",
        listing.title
    );
    for entry in &listing.entries {
        let (mut class, mut code) = (String::new(), String::new());
        if let Some(finding) = entry.finding {
            class = format!(" class=\"{}\"", filters.classes(finding));
            if let Some(line) = excerpt(outline.texts(finding), entry.location, 0).first() {
                code = format!("<samp>{}</samp>", text(line.whole().trim()));
            }
        }
        let _ = writeln!(
            html,
            "<li{class} data-path=\"{}\"><code>{}</code> {}{code}</li>",
            text(&entry.location.path),
            text(&entry.place),
            help::inline(&entry.text)
        );
    }
    html += "</ul>\n";
    html.extend(
        listing
            .unlisted()
            .map(|line| format!("<p class=\"about\">{line}</p>\n")),
    );
    html + "</details>\n"
}

fn source(texts: &Texts, location: &Location, context: u32) -> String {
    let lines = excerpt(texts, location, context);
    if lines.is_empty() {
        return String::new();
    }
    let mut html = "<pre>".to_owned();
    for line in lines {
        let marked = match line.marked.as_str() {
            "" => String::new(),
            marked => format!("<mark>{}</mark>", text(marked)),
        };
        let (number, before, after) = (line.number, text(&line.before), text(&line.after));
        let _ = writeln!(
            html,
            "<span class=\"number\">{number}</span>{before}{marked}{after}"
        );
    }
    html + "</pre>\n"
}
