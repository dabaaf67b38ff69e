//! The HTML report in Chromium, driven as a reader would drive it.

use glovebox_common::pb::{Confidence, Finding, Severity};

use crate::sample::*;

#[test]
fn the_page_filters_by_path_and_is_whole_without_its_script() {
    let first = Finding {
        other_flows: vec![flow("web/form.py", 7, Confidence::High)],
        trace: flow("jobs/feed.py", 1, Confidence::High).trace,
        ..sink("lib/db.py", 1)
    };
    let low = Finding {
        severity: Severity::Low.into(),
        trace: first.trace.clone(),
        ..sink("Admin/view.py", 2)
    };
    let page = render("html", &response(vec![first, low, fixable()]));
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/browser.py");
    let steps = [
        "path=",
        "path=admin/",
        "path=web/",
        "path=jobs/",
        "path=nowhere",
        "path=",
        "untick=high",
        "untick=low",
    ];
    let seen = pipe("python3", &[&[driver], &steps[..]].concat(), &page).unwrap();
    assert_eq!(
        seen,
        "\
no script: 2 items, 3 rows, no path field
path=: 2 items, 3 rows, Showing 3 of 3 findings, high 1, medium 1, low 1
path=admin/: 1 items, 2 rows, Showing 1 of 3 findings, high 0, medium 0, low 1
path=web/: 1 items, 2 rows, Showing 2 of 3 findings, high 1, medium 0, low 1
path=jobs/: 1 items, 2 rows, Showing 2 of 3 findings, high 1, medium 0, low 1
path=nowhere: 0 items, 0 rows, Showing 0 of 3 findings, high 0, medium 0, low 0
path=: 2 items, 3 rows, Showing 3 of 3 findings, high 1, medium 1, low 1
untick=high: 2 items, 3 rows, Showing 2 of 3 findings, high 1, medium 1, low 1
untick=low: 1 items, 1 rows, Showing 1 of 3 findings, high 1, medium 1, low 1
a changed script: 2 items, 3 rows, no path field
"
    );
}
