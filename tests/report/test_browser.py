"""The report in headless Chromium."""

from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

import survcore as sc
from survcore.report.formats import p_value, ratio_text
from tests.report.browsing import PHONE, cells, chromium, needs_browser, opened, table_of
from tests.report.conftest import example_data
from tests.report.many_hits import GROUPS, many_hits, page_of

pytestmark = needs_browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, hostile):
    return partial(opened, browser, hostile.folder / "report.html")


@pytest.fixture(scope="module")
def visit_grid(browser, tmp_path_factory):
    return partial(opened, browser, page_of(many_hits(tmp_path_factory.mktemp("grid"))))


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
def test_a_point_names_its_feature_and_opens_it(visit, hostile, kind):
    with visit(bypass_csp=True) as page:
        plot = page.locator("figure", has_text=kind).first.locator("[data-points]")
        x, y, name, _ = plot.evaluate("plot => JSON.parse(plot.dataset.points)[0]")
        assert name == hostile.names[0]
        box = plot.bounding_box()
        place = {"x": x * box["width"], "y": y * box["height"]}
        plot.hover(position=place)
        assert plot.locator("output b").text_content() == name
        plot.click(position=place)
        assert page.get_by_role("dialog").locator("h2").text_content() == name
        assert page.locator("[onerror], [onload]").count() == 0


def test_it_reads_without_javascript(visit):
    with visit(java_script_enabled=False) as page:
        expect(page.locator(".overview")).to_contain_text("that only mirrors a competing cause")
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


def test_a_feature_opens_by_keyboard_with_its_ratios_checks_and_curves(visit, hostile):
    fits, data = hostile.associations.query("feature == 'fading'"), example_data()
    values, samples = data["rna"]["fading"].drop("P00007"), data["samples"].drop("P00007")
    high = samples[values.rank() > 2 / 3 * len(values) + 0.5]
    with visit() as page:
        button = table_of(page).get_by_role("button", name="fading").first
        button.press("Enter")
        view = page.get_by_role("dialog", name="fading")
        shown = view.locator("tbody td + td > :first-child").all_text_contents()
        assert sorted(shown) == sorted(map(ratio_text, fits.itertuples()))
        expect(view).to_contain_text("The ratio changes over time (p < 0.01), and so is an average, in: Cause-specific")
        plot = view.get_by_role("img", name="Incidence of relapse by fading")
        share, end = plot.get_attribute("aria-label").rpartition(": ")[2].rstrip(".").split("% at ")
        curve = sc.aalen_johansen(sc.Outcome(high.time, high.status), horizons=[float(end)])
        assert float(share) == pytest.approx(
            100 * curve.set_index(["cause", "time"]).cif["relapse", float(end)], abs=0.06
        )
        ticks = np.unique(hostile.at_risk.time)
        counts = [str(count) for time in ticks if (count := (high.time >= time).sum()) >= 10]
        assert plot.locator("text").all_text_contents()[-len(counts) :] == counts
        page.keyboard.press("Escape")
        expect(view).to_be_hidden()
        expect(button).to_be_focused()


def test_a_phone_opens_a_leading_row_and_keeps_the_contents_in_reach(visit):
    with visit(**PHONE) as page:
        expect(page.locator(".overview li")).to_be_in_viewport(ratio=1)
        page.locator("tr[data-feature=fading] td").first.tap()
        view = page.get_by_role("dialog")
        assert view.evaluate("view => view.scrollWidth <= view.clientWidth && view.offsetWidth <= 390")
        assert view.locator(".scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
        view.get_by_role("button", name="Close").tap()
        expect(page.get_by_role("link", name="Contents")).to_be_in_viewport()
        assert page.locator(page.get_by_role("link", name="Contents").get_attribute("href")).locator("a").count() > 5


def test_an_exact_name_comes_first_and_words_may_name_the_analysis(visit_grid):
    with visit_grid() as page:
        rows = table_of(page)
        assert cells(rows)[0][0] == "bard1"
        page.get_by_role("searchbox").fill("ar")
        assert [row[0] for row in cells(rows)][:3] == ["AR", "AR", "ARID1A"]
        page.get_by_role("searchbox").fill("gene7 _07_")
        assert [row[:2] for row in cells(rows)] == [["gene7", GROUPS[7]]]
        expect(page.locator(".pointed")).to_contain_text("Features across: 1. Lines: 1,")
        page.get_by_role("searchbox").fill("_29_")
        expect(page.locator("tr.mirrors")).to_have_count(1)
        page.locator("tr.mirrors").click()
        expect(page.get_by_role("dialog")).to_contain_text("only mirrors a competing cause")
        expect(page.get_by_role("dialog")).to_contain_text("Cause-specific, death")
        page.get_by_role("button", name=GROUPS[0]).click()
        expect(page.get_by_role("dialog").locator("h2")).to_have_text(f"AR{GROUPS[0]}")


@pytest.mark.parametrize("options", [{}, PHONE])
def test_the_heat_map_by_keyboard_and_pointer(visit_grid, options):
    with visit_grid(**options) as page:
        table_of(page)
        heat, pointed = page.get_by_role("application"), page.locator(".pointed")
        expect(pointed).to_contain_text("Features across: 123. Lines: 30,")
        for key in ("ArrowDown", "PageDown", "PageDown"):
            heat.press(key)
        expect(pointed).to_have_text(f"gene1 · {GROUPS[29]}: no hit")
        for key in ("PageUp", "PageUp", "ArrowDown"):
            heat.press(key)
        expect(pointed).to_have_text(f"gene1 · {GROUPS[1]}: 0.67 (0.55 to 0.82), q 0.020")
        heat.press("Enter")
        expect(page.get_by_role("dialog").locator("h2")).to_have_text(f"gene1{GROUPS[1]}")
        page.keyboard.press("Escape")
        expect(heat).to_be_focused()

        hidden = "heat => Math.max(heat.scrollWidth - heat.clientWidth, heat.scrollHeight - heat.clientHeight)"
        assert heat.evaluate(hidden) > 1000
        heat.press("0")
        assert heat.evaluate(hidden) == 0
        box = heat.locator("canvas").bounding_box()
        heat.locator("canvas").click(position={"x": box["width"] - 2, "y": 100})
        expect(page.get_by_role("dialog").locator("h2")).to_contain_text("gene11")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Zoom in").click()
        assert heat.evaluate(hidden) > 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
