//! GitHub Actions workflow commands, which become annotations.

use crate::{
    coverage::FileCoverage,
    escape::visible,
    finding::{in_file, located},
    item::Item,
    listing::{self, Extent},
    outline::Outline,
    words::{self, Level},
};

/// GitHub shows only ten annotations of each level for a step, so findings with one cause share
/// one.
pub fn render(outline: &Outline) -> String {
    let mut lines: Vec<String> = outline.security.iter().map(annotation).collect();
    lines.extend(outline.files(FileCoverage::Failed).map(|file| {
        let properties = [("file", &*file.path), ("title", words::NOT_ANALYSED)];
        command("error", &properties, &[words::not_analysed(&file.reason)])
    }));
    lines.extend(outline.quality.iter().map(annotation));
    lines.extend(
        outline
            .notes()
            .into_iter()
            .map(|note| match note.is_warning {
                true => command("warning", &[("title", note.id)], &[note.text]),
                false => note.text,
            }),
    );
    let (verdict, tally) = (words::verdict(outline), words::tally(outline));
    lines.push(format!("Review {verdict}: {tally}."));
    let failures = outline.summary().failures.iter();
    lines.extend(failures.map(|failure| format!("  - {}", words::sentence(failure))));
    lines.join("\n") + "\n"
}

fn annotation(item: &Item) -> String {
    let finding = item.finding;
    let span = in_file(located(&finding.location));
    let title = format!("{} ({})", finding.rule_id, words::severity(finding));
    let [line, end_line, column, end_column] = [
        span.start_line,
        span.end_line,
        span.start_column,
        span.end_column,
    ]
    .map(|number| number.to_string());
    let mut properties = vec![
        ("file", &*span.path),
        ("line", &line),
        ("endLine", &end_line),
    ];
    // GitHub takes columns only within one line.
    if line == end_line {
        properties.extend([("col", &*column), ("endColumn", &end_column)]);
    }
    // An annotation with no file appears only in the run's summary.
    if finding.only_in_history {
        properties.clear();
    }
    properties.push(("title", &title));

    let mut message = vec![words::message_in_file(finding)];
    message.extend((1..).zip(&finding.trace).map(|(number, step)| {
        let place = words::place(located(&step.location));
        format!("{number}. {place}: {}", words::sentence(&step.message))
    }));
    for listing in listing::both(item, Extent::Brief) {
        message.extend(listing.plain_lines());
        message.extend(listing.closing());
    }
    let name = match words::level(finding) {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    command(name, &properties, &message)
}

fn command(name: &str, properties: &[(&str, &str)], message: &[String]) -> String {
    let data = |text: &str| visible(text).replace('%', "%25");
    let properties: Vec<String> = (properties.iter())
        .map(|(key, value)| {
            let value = data(value).replace(':', "%3A").replace(',', "%2C");
            format!("{key}={value}")
        })
        .collect();
    let message: Vec<String> = message.iter().map(|line| data(line)).collect();
    format!("::{name} {}::{}", properties.join(","), message.join("%0A"))
}
