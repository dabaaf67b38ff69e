"""Opens the page from standard input in Chromium, and prints what is shown after each step.

A step is `path=TEXT`, which types in the path field, or `untick=LABEL`.
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright


def shown(page: Page) -> str:
    parts = [
        f"{page.locator('article:visible').count()} items",
        f"{page.locator('li[data-path]:visible').count()} rows",
    ]
    if not page.get_by_label("Path").is_visible():
        return ", ".join([*parts, "no path field"])
    severities = page.get_by_role("group", name="Severity").locator("label").all_inner_texts()
    return ", ".join(
        [*parts, page.locator("output").inner_text(), *(" ".join(it.split()) for it in severities)]
    )


with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")

    def load(html: str, *, scripts: bool) -> Page:
        file = Path(directory, "report.html")
        file.write_text(html)
        page = browser.new_page(
            java_script_enabled=scripts, viewport={"width": 1200, "height": 3000}
        )
        page.goto(file.as_uri())
        return page

    report = sys.stdin.read()
    print("no script:", shown(load(report, scripts=False)))
    tab = load(report, scripts=True)
    for step in sys.argv[1:]:
        action, _, text = step.partition("=")
        if action == "path":
            tab.get_by_label("Path").fill(text)
        else:
            tab.get_by_role("group", name="Severity").get_by_label(text).uncheck()
        print(f"{step}:", shown(tab))
    print("a changed script:", shown(load(report.replace("<script>", "<script> "), scripts=True)))
