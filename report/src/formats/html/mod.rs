//! One self-contained page.
//!
//! The check boxes filter by CSS alone. One fixed script adds the filter by path; the page's security
//! policy allows that script by its hash, and forbids any other and every request.

mod article;
mod escape;
mod filters;
mod help;

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_common::pb::{FileReport, Finding};
use ring::digest::{SHA256, digest};

use self::{escape::text, filters::Filters, help::sentence};
use crate::{
    coverage::{FileCoverage, GONE_HEADING, TOO_LARGE_HEADING, gone_entry},
    finding::located,
    item::Item,
    outline::Outline,
    words,
};

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("filter.js");

pub fn render(outline: &Outline) -> String {
    let filters = Filters::new(outline);
    let verdict = words::verdict(outline);
    let mut page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         script-src 'sha256-{}'; style-src 'unsafe-inline'; base-uri 'none'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>Glovebox review {verdict}</title>\n<style>\n{STYLE}{}</style>\n</head>\n<body>\n\
         <header>\n<h1>Glovebox review <span class=\"{verdict}\">{verdict}</span></h1>\n\
         <p>Found {}. {}.</p>\n",
        BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes())),
        filters.style(),
        words::tally(outline),
        outline.coverage(),
    );
    for caution in outline.cautions() {
        let _ = writeln!(
            page,
            "<p class=\"caution\">{}</p>",
            help::inline(&caution.text)
        );
    }
    let (no_effect, quality) = outline.split_quality();
    if !no_effect.is_empty() {
        let (title, count) = (words::NO_EFFECT_HEADING, no_effect.len());
        let _ = writeln!(page, "<p class=\"caution\">{title}: {count}.</p>");
    }
    for failure in &outline.summary().failures {
        let _ = writeln!(page, "<p class=\"failed\">{}</p>", sentence(failure));
    }
    page += "</header>\n<nav aria-label=\"Filters\">\n";
    page += &filters.controls();
    page += "</nav>\n<main>\n";

    let articles = |items: &[Item]| -> String {
        let each = items.iter();
        each.map(|it| article::render(outline, it, &filters))
            .collect()
    };
    let files = |coverage, about: fn(&FileReport) -> &str| -> Vec<String> {
        let each = outline.files(coverage);
        each.map(|it| row(&it.path, &it.path, about(it))).collect()
    };
    page += &articles(&outline.security);
    page += &section(
        "Not analysed",
        &files(FileCoverage::Failed, |it| &it.reason),
    );
    page += &section(TOO_LARGE_HEADING, &files(FileCoverage::TooLarge, |_| ""));
    page += &articles(no_effect);
    page += &folded("Quality", quality.len(), &articles(quality));

    let response = outline.response;
    let gone = response.gone_entries.iter();
    let gone = gone.map(|entry| row(&entry.path, &gone_entry(entry), ""));
    let silenced = response.suppressed_findings.iter().map(suppressed);
    for (title, rows) in [
        ("Suppressed", silenced.collect()),
        (GONE_HEADING, gone.collect()),
        (
            "In a language with no analysis",
            files(FileCoverage::OtherLanguage, |it| &it.unanalysed_language),
        ),
        (
            "Analysed in part",
            files(FileCoverage::InPart, |it| &it.reason),
        ),
        ("Read as plain text", files(FileCoverage::PlainText, |_| "")),
        ("Skipped", files(FileCoverage::Skipped, |it| &it.reason)),
    ] {
        page += &folded(title, rows.len(), &list(&rows));
    }
    page + &format!("</main>\n<script>{SCRIPT}</script>\n</body>\n</html>\n")
}

fn suppressed(finding: &Finding) -> String {
    let name = format!("{} {}", words::place_of(finding), finding.rule_id);
    let path = &located(&finding.location).path;
    row(path, &name, &finding.suppression_reason)
}

/// A list entry, which the path filter treats as belonging to `path`.
fn row(path: &str, name: &str, about: &str) -> String {
    let colon = if about.is_empty() { "" } else { ": " };
    let (path, name, about) = (text(path), text(name), sentence(about));
    format!("<li data-path=\"{path}\"><code>{name}</code>{colon}{about}</li>\n")
}

fn list(rows: &[String]) -> String {
    format!("<ul>\n{}</ul>", rows.concat())
}

/// A list that is always visible, under a red heading.
fn section(title: &str, rows: &[String]) -> String {
    match rows {
        [] => String::new(),
        _ => format!(
            "<section><h2 class=\"failed\">{title}</h2>\n{}</section>\n",
            list(rows)
        ),
    }
}

/// A collapsed section. The script fills its `<small>` with the number of entries that pass the
/// filters.
fn folded(title: &str, count: usize, content: &str) -> String {
    match count {
        0 => String::new(),
        _ => format!(
            "<details><summary>{title} ({count}) <small></small></summary>\n{content}</details>\n"
        ),
    }
}
