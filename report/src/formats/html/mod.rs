//! One self-contained page.
//!
//! It has no script at all: the filters are check boxes and CSS, and the page's security policy
//! forbids scripts and every request.

mod help;

use std::{collections::BTreeMap, fmt::Write};

use glovebox_common::pb::{Coverage, Finding, Location};

use crate::{
    escape::visible,
    excerpt::excerpt,
    outline::{Outline, is_quality, located},
    words,
};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'";

pub fn render(outline: &Outline) -> String {
    let filters = filters(outline);
    let verdict = words::verdict(outline);
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>Glovebox review {verdict}</title>\n<style>\n{STYLE}{}</style>\n</head>\n<body>\n\
         <header>\n<h1>Glovebox review <span class=\"{verdict}\">{verdict}</span></h1>\n\
         <p>Found {}. {}.</p>\n",
        filters.iter().map(Filter::style).collect::<String>(),
        words::tally(outline),
        words::coverage(outline),
    );
    for failure in &outline.summary().failures {
        let _ = writeln!(page, "<p class=\"failed\">{}</p>", sentence(failure));
    }
    page += "</header>\n<nav aria-label=\"Filters\">\n";
    page.extend(filters.iter().map(Filter::controls));
    page += "</nav>\n<main>\n";

    let articles = |findings: &[&Finding]| -> String {
        let each = findings.iter();
        each.map(|it| article(outline, it, &filters)).collect()
    };
    page += &articles(&outline.security);
    page += &files(outline, "Not analysed", Coverage::Failed);
    page += &folded(
        "Quality",
        outline.quality.len(),
        &articles(&outline.quality),
    );
    page += &suppressed(&outline.response.suppressed_findings);
    page += &files(outline, "Analysed in part", Coverage::Partial);
    page += &files(outline, "Skipped", Coverage::Skipped);
    page + "</main>\n</body>\n</html>\n"
}

/// One group of check boxes. Values become numbers in class names, so no text reaches the CSS.
struct Filter {
    title: &'static str,
    value_of: fn(&Finding) -> &str,
    /// Each value with its number and its count of findings.
    values: BTreeMap<String, (usize, usize)>,
}

fn filters(outline: &Outline) -> [Filter; 4] {
    let filter = |title, value_of: fn(&Finding) -> &str| {
        let mut values = BTreeMap::new();
        for finding in outline.findings() {
            let next = values.len();
            let value = value_of(finding).to_owned();
            values.entry(value).or_insert((next, 0)).1 += 1;
        }
        Filter {
            title,
            value_of,
            values,
        }
    };
    [
        filter("Severity", |finding| words::severity(finding)),
        filter("Category", |finding| words::category(finding)),
        filter("Confidence", |finding| words::confidence(finding)),
        filter("Rule", |finding| &finding.rule_id),
    ]
}

impl Filter {
    fn class(&self, finding: &Finding) -> String {
        let (number, _) = self.values[(self.value_of)(finding)];
        format!("{}{number}", self.title)
    }

    fn style(&self) -> String {
        let hide = |number| {
            let name = format!("{}{number}", self.title);
            format!("nav:has(#{name}:not(:checked)) ~ main .{name} {{ display: none; }}\n")
        };
        (0..self.values.len()).map(hide).collect()
    }

    fn controls(&self) -> String {
        if self.values.is_empty() {
            return String::new();
        }
        let mut values: Vec<_> = self.values.iter().collect();
        values.sort_by_key(|(_, (number, _))| number);
        let mut html = format!("<fieldset><legend>{}</legend>\n", self.title);
        for (value, (number, count)) in values {
            let _ = writeln!(
                html,
                "<label><input type=\"checkbox\" id=\"{}{number}\" checked> \
                 <span>{}</span> <small>{count}</small></label>",
                self.title,
                text(value)
            );
        }
        html + "</fieldset>\n"
    }
}

fn article(outline: &Outline, finding: &Finding, filters: &[Filter]) -> String {
    let location = located(&finding.location);
    let classes: Vec<String> = filters.iter().map(|it| it.class(finding)).collect();
    let severity = words::severity(finding);
    let mut html = format!(
        "<article class=\"{severity} {}\">\n<h2><span class=\"badge\">{severity}</span> {}</h2>\n\
         <p class=\"about\"><code>{}</code> · <code>{}</code> · {}</p>\n{}",
        classes.join(" "),
        help::inline(&words::message(finding)),
        text(&words::place(location)),
        text(&finding.rule_id),
        words::classification(finding),
        source(outline, location, if is_quality(finding) { 0 } else { 2 }),
    );
    if !finding.trace.is_empty() {
        html += "<details open><summary>How the data gets here</summary>\n<ol>\n";
        for step in &finding.trace {
            let location = located(&step.location);
            let _ = writeln!(
                html,
                "<li>{} <code class=\"about\">{}</code>\n{}</li>",
                sentence(&step.message),
                text(&words::place(location)),
                source(outline, location, 1)
            );
        }
        html += "</ol></details>\n";
    }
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

fn source(outline: &Outline, location: &Location, context: u32) -> String {
    let lines = excerpt(&outline.texts, location, context);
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

fn suppressed(findings: &[Finding]) -> String {
    let item = |finding: &Finding| {
        format!(
            "<li><code>{}</code> <code>{}</code>: {}</li>\n",
            text(&words::place(located(&finding.location))),
            text(&finding.rule_id),
            sentence(&finding.suppression_reason)
        )
    };
    let items: String = findings.iter().map(item).collect();
    folded("Suppressed", findings.len(), &format!("<ul>\n{items}</ul>"))
}

fn files(outline: &Outline, title: &str, coverage: Coverage) -> String {
    let items: Vec<String> = (outline.files(coverage))
        .map(|file| {
            let (path, reason) = (text(&file.path), sentence(&file.reason));
            format!("<li><code>{path}</code>: {reason}</li>\n")
        })
        .collect();
    let list = format!("<ul>\n{}</ul>", items.concat());
    if coverage == Coverage::Failed && !items.is_empty() {
        return format!("<section><h2 class=\"failed\">{title}</h2>\n{list}</section>\n");
    }
    folded(title, items.len(), &list)
}

fn folded(title: &str, count: usize, content: &str) -> String {
    match count {
        0 => String::new(),
        _ => format!("<details><summary>{title} ({count})</summary>\n{content}</details>\n"),
    }
}

fn sentence(untrusted: &str) -> String {
    help::inline(&words::sentence(untrusted))
}

/// Untrusted text as the content of an element.
fn text(untrusted: &str) -> String {
    visible(untrusted)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
