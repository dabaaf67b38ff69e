//! Each heading of the troubleshooting page quotes a message that the source really has.

use regex::Regex;

use crate::{files, matches, read};

#[test]
fn every_message_on_the_troubleshooting_page_is_in_the_source() {
    let page = read("docs/troubleshooting.md");
    assert!(matches("(?m)^### (.*)", &page).len() > 20);
    assert_eq!(unknown_messages(&page), [""; 0]);
}

#[test]
fn a_message_that_is_gone_is_noticed() {
    let page =
        "### `the image … is not on the engine`\n### `the image … has melted`\n### No quote\n";
    assert_eq!(
        unknown_messages(page),
        ["`the image … has melted`", "No quote"]
    );
}

/// The headings that are not one code span, or have a part that no source file has.
fn unknown_messages(page: &str) -> Vec<&str> {
    let continuation = Regex::new(r"\\\n\s*").unwrap();
    let product = files("rs")
        .into_iter()
        .filter(|path| !path.contains("tests/"));
    let sources: Vec<String> = product
        .map(|path| {
            continuation
                .replace_all(&read(&path), "")
                .replace("\\\"", "\"")
        })
        .collect();
    let is_known = |heading: &str| {
        let mut parts = heading.trim_matches('`').split('…').map(str::trim);
        heading.starts_with('`') && parts.all(|part| sources.iter().any(|it| it.contains(part)))
    };
    let mut headings = matches("(?m)^### (.*)", page);
    headings.retain(|heading| !is_known(heading));
    headings
}
