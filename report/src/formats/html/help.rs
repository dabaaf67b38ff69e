//! The little Markdown that messages and help use: paragraphs, code blocks and code spans.
//! Everything else, links and HTML above all, stays text.

use super::escape::text;
use crate::words;

pub fn render(markdown: &str) -> String {
    let mut html = String::new();
    for (index, part) in format!("\n{markdown}").split("\n```").enumerate() {
        if index % 2 == 1 {
            let lines: Vec<String> = part.lines().skip(1).map(text).collect();
            html += &format!("<pre>{}</pre>\n", lines.join("\n"));
            continue;
        }
        for paragraph in part.split("\n\n").filter(|it| !it.trim().is_empty()) {
            let paragraph = paragraph.trim().replace('\n', " ");
            html += &match paragraph.strip_prefix('#') {
                Some(heading) => format!("<h3>{}</h3>\n", inline(heading.trim_start_matches('#'))),
                None => format!("<p>{}</p>\n", inline(&paragraph)),
            };
        }
    }
    html
}

pub fn inline(sentence: &str) -> String {
    if sentence.matches('`').count() % 2 == 1 {
        return text(sentence);
    }
    let parts = sentence.split('`').enumerate();
    parts
        .map(|(index, part)| match index % 2 {
            0 => text(part),
            _ => format!("<code>{}</code>", text(part)),
        })
        .collect()
}

pub(super) fn sentence(untrusted: &str) -> String {
    inline(&words::sentence(untrusted))
}
