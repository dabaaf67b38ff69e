//! Links between pages, and to files.

use std::fs;

use regex::Regex;

use crate::{check_pages, matches, prose, root};

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    check_pages(broken_links);
}

#[test]
fn a_broken_link_is_noticed() {
    let page = "# A `b`, c\n[1](SPEC.md) [2](none.md) [3](#a-b-c) [4](SPEC.md#none) `[5](x)` \
                [6](https://example.org/x)\n\n[7]: ../gone.md";
    let broken = broken_links("docs/page.md", page);
    assert_eq!(broken, ["none.md", "SPEC.md#none", "../gone.md"]);
}

fn broken_links(path: &str, page: &str) -> Vec<String> {
    let prose = prose(page);
    let text = Regex::new("`[^`\n]*`").unwrap().replace_all(&prose, "");
    let inline = matches(r"\]\(([^)\s]+)", &text);
    let targets = inline
        .into_iter()
        .chain(matches(r"(?m)^\[[^\]]+\]: +(\S+)", &text));
    let leads_somewhere = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let place = root().join(path).with_file_name(file);
        match (file, anchor) {
            ("", _) => has_heading(page, anchor),
            (_, "") => place.exists(),
            _ => fs::read_to_string(place).is_ok_and(|other| has_heading(&other, anchor)),
        }
    };
    let broken = targets.filter(|target| !target.contains(':') && !leads_somewhere(target));
    broken.map(Into::into).collect()
}

/// Code hosts make an anchor of a heading's words, in lower case and joined by hyphens.
fn has_heading(page: &str, anchor: &str) -> bool {
    matches("(?m)^#+ (.*)", &prose(page)).iter().any(|heading| {
        let mut words = heading.to_lowercase().replace(' ', "-");
        words.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        words == anchor
    })
}
