"""The report in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from survcore.report.formats import p_value, ratio_text

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("SURVCORE_REQUIRE_BROWSER"),
    reason="the browser tests were skipped, since no chromium is on PATH",
)


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "SURVCORE_REQUIRE_BROWSER is set, but no chromium is on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, hostile):
    """Every visit also checks that the page logs nothing, opens no dialog and asks for nothing but itself."""

    @contextmanager
    def opened(**options):
        address, events = (hostile.folder / "report.html").as_uri(), []
        with browser.new_context(offline=True, **options) as context:
            page = context.new_page()
            page.on("console", lambda message: events.append(message.text))
            page.on("pageerror", lambda error: events.append(str(error)))
            page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
            page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
            page.goto(address)
            yield page
        assert events == [address]

    return opened


def table_of(page):
    page.locator(".explorer").scroll_into_view_if_needed()
    page.wait_for_selector(".mount tbody tr")
    return page.locator(".mount tbody tr")


def cells(rows):
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def test_search_filters_and_sorting(visit, hostile):
    table = hostile.associations
    with visit() as page:
        rows = table_of(page)
        assert [row[0] for row in cells(rows)] == table.nsmallest(10, "p").feature.tolist()
        page.get_by_role("searchbox").fill("FADING")
        assert [row[0] for row in cells(rows)] == ["fading"] * 3
        page.get_by_role("searchbox").fill("")

        page.get_by_role("combobox").select_option(label="Fine–Gray, relapse")
        own = table[table.model == "fine_gray"].sort_values("hr")
        page.locator(".mount th", has_text="Hazard ratio").click()
        expect(rows.first).to_contain_text(ratio_text(own.iloc[0]))
        assert [(row[0], row[2]) for row in cells(rows)] == [(row.feature, ratio_text(row)) for row in own.itertuples()]
        plain = [(row[5], p_value(q)) for row, q in zip(cells(rows), own.q, strict=True) if q >= 0.001]
        assert plain and all(shown == expected for shown, expected in plain)
        page.locator(".mount th", has_text="Hazard ratio").click()
        expect(rows.first).to_contain_text(ratio_text(own.dropna(subset="hr").iloc[-1]))

        page.get_by_role("checkbox").check()
        assert {row[0] for row in cells(rows)} == set(own[own.q < 0.05].feature) != set(own.feature)


def test_hostile_names_stay_text_everywhere(visit, hostile):
    with visit(bypass_csp=True) as page:  # so that escaping alone must hold
        rows = table_of(page)
        for name in hostile.names:
            page.get_by_role("searchbox").fill(name)
            assert [row[0] for row in cells(rows)] == [name] * 3
        assert page.locator("[onerror], [onload], iframe").count() == 0
        assert page.evaluate("window.injected") is None
        assert page.title() == hostile.names[0]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")


@pytest.mark.parametrize("kind", ["Volcano", "Manhattan"])
def test_a_point_names_its_feature_and_finds_it_in_the_table(visit, hostile, kind):
    with visit(bypass_csp=True) as page:
        plot = page.locator("figure", has_text=kind).first.locator("[data-points]")
        x, y, name, _ = plot.evaluate("plot => JSON.parse(plot.dataset.points)[0]")
        assert name == hostile.names[0]
        box = plot.bounding_box()
        place = {"x": x * box["width"], "y": y * box["height"]}
        plot.hover(position=place)
        assert plot.locator("output b").text_content() == name
        plot.click(position=place)
        assert [row[0] for row in cells(table_of(page))] == [name] * 3


def test_it_reads_without_javascript(visit):
    with visit(java_script_enabled=False) as page:
        expect(page.locator(".summary")).to_contain_text("times the rate of relapse")
        expect(page.locator("table", has_text="The smallest p")).to_contain_text("fading")
        fold = page.locator("details", has=page.locator("summary", has_text="fading"))
        fold.locator("summary").click()
        expect(fold.locator("img").first).to_be_visible()


def test_it_fits_a_phone_and_prints_every_fold(visit):
    with visit(viewport={"width": 360, "height": 700}) as page:
        table_of(page)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = false)")
        page.set_viewport_size({"width": 690, "height": 1000})  # A4, less its margins
        page.emulate_media(media="print")
        assert page.evaluate("[...document.images].every(image => image.checkVisibility())")
        assert page.evaluate("document.documentElement.scrollWidth") == 690
