"""Headless Chromium, for the tests that use the report as a reader does."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True}
needs_browser = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("SURVCORE_REQUIRE_BROWSER"),
    reason="the browser tests were skipped, since no chromium is on PATH",
)


@contextmanager
def chromium():
    assert CHROMIUM, "SURVCORE_REQUIRE_BROWSER is set, but no chromium is on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, file, **options):
    """Every visit also checks that the page logs nothing, opens no dialog and asks for nothing but itself."""
    address, events = file.as_uri(), []
    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address)
        yield page
    assert events == [address]


def table_of(page):
    explorer = page.locator(".explorer").first
    explorer.scroll_into_view_if_needed()
    explorer.locator("tbody tr").first.wait_for()
    return explorer.locator(".mount tbody tr")


def cells(rows):
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
