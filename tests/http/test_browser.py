"""A page in Chromium, served from the listed origin and from another."""

import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import sync_playwright

HANG_TIMEOUT_MS = 90_000


@pytest.mark.parametrize(
    ("port", "expected"),
    [
        (int(os.environ["PAGE_PORT"]), ["judged", "executed", "name? hello, web 4999"]),
        (0, ["refused"] * 3),
    ],
)
def test_the_page(port, expected):
    files = functools.partial(
        SimpleHTTPRequestHandler, directory=Path(__file__).with_name("fixtures")
    )
    query = urlencode({"url": os.environ["SERVICE_URL"], "token": os.environ["SERVICE_TOKEN"]})
    with ThreadingHTTPServer(("127.0.0.1", port), files) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.set_default_timeout(HANG_TIMEOUT_MS)
        page.goto(f"http://127.0.0.1:{server.server_port}/editor.html?{query}")
        page.locator("li").nth(2).wait_for()
        assert page.locator("li").all_inner_texts() == expected
        server.shutdown()
