import re
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from survcore.report.drawing import PENS
from survcore.report.forest import forest
from survcore.report.scan.overview_plots import volcano
from survcore.report.step_curves import curve_ends, until


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        sources = [
            attributes["src"].removeprefix("data:image/svg+xml,") for tag, attributes in self.tags if tag == "img"
        ]
        self.drawn_text = ["".join(ElementTree.fromstring(unquote(source)).itertext()) for source in sources]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


def test_the_page_is_offline_private_and_repeatable(analyse, tmp_path):
    results = analyse(features=["relapse_driver"], group_by="stage", include="sample != 'P00007'")
    html = results.page()
    page = Page(html)
    assert not re.search(r"P\d{5}", page.text + " ".join(page.drawn_text))
    assert tmp_path.name not in html
    assert not re.search(r"\b(nan|None|NaN|inf)\b", page.text.replace("None:", ""))
    anchors = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    files = {file.relative_to(tmp_path / "results").as_posix() for file in (tmp_path / "results").rglob("*")}
    assert {attributes["href"] for tag, attributes in page.tags if tag == "a"} <= anchors | files | {"manifest.json"}
    assert all(attributes["alt"] for tag, attributes in page.tags if tag == "img")
    assert "This is apparent calibration" in page.text
    assert "499 samples" in page.text
    groups = results.at_risk.query("group != 'all'").groupby("group", sort=False)
    counts = [word for group, rows in groups for word in (group, *(f"{n:.0f}" for n in rows.at_risk))]
    assert any(text.partition("Number at risk")[2].split()[: len(counts)] == counts for text in page.drawn_text)
    assert html == results.page()


def test_names_from_files_stay_text(data, analyse):
    name = "<script>$\\x$&遺\x01{{7*7}}"
    data["rna"] = data["rna"][["relapse_driver"]].set_axis([name], axis=1)
    data["samples"]["stage"] = '"><script>' + data["samples"].stage
    page = Page(analyse(title=name, group_by="stage", endpoint={"unit": name}, models=["cause_specific"]).page())
    assert [attributes["type"] for tag, attributes in page.tags if tag == "script"] == [
        "application/json",
        "module",
        "module",
    ]
    assert name in page.text
    assert any("<script>$\\x$&遺" in text for text in page.drawn_text)


def test_a_scan_with_no_usable_feature_says_why(data, analyse):
    data["rna"][:] = 1.0
    text = Page(analyse().page()).text
    assert "No feature has an estimate for relapse" in text
    assert "fail Fits. Of 12 fits: 12 constant" in text


def test_a_single_cause_is_not_called_cause_specific(data, analyse):
    data["samples"] = data["samples"].replace({"status": {"death": "censored"}})
    results = analyse(features=["fading"], endpoint={"horizons": [1], "unit": "months"})
    html = results.page()
    assert not re.search("cause-specific|subdistribution", Page(html).text, re.IGNORECASE)
    assert set(results.associations.model) == {"cause_specific", "fine_gray"} and '"fits":["Cox, relapse"]' in html
    assert "In the rna data, the share missing in a sample is always 0.0%." in html and "at 1 month<" in html


def test_a_volcano_of_a_million_features_is_small_and_keeps_its_outlier():
    beta = np.r_[9, np.random.default_rng(0).normal(size=10**6)]
    rows = pd.DataFrame(
        {"feature": np.arange(len(beta)) + 777777, "beta": beta, "neg_log10_p": beta**2, "q": 1.0 * (beta < 9)}
    )
    panel = volcano("title", "ratio", rows, PENS[0])
    assert len(panel.image) < 300_000
    assert ">777777<" in panel.svg


def test_a_curve_goes_on_while_enough_are_at_risk_and_no_further():
    columns = ["group", "time", "at_risk", "cif"]
    late_entry = [("a", 0.5, 0, np.nan), ("a", 1, 2, 0.1), ("a", 2, 200, 0.2), ("a", 3, 5, 0.3), ("a", 4, 4, 0.9)]
    small, quiet = [("b", 1, 9, 0.1), ("b", 2, 1, 0.5)], [("c", 1, 100, 0.1)]
    withheld = [("d", 1, 50, 0.1), ("d", 2, 60, np.nan)]
    rows = pd.DataFrame([*late_entry, *small, *quiet, *withheld], columns=columns)
    ticks = pd.DataFrame({"group": list("abcd"), "time": 5, "at_risk": [3, 0, 50, 50]})
    ends = until(rows, curve_ends(rows, ticks)).groupby("group")[["time", "cif"]].last()
    assert ends.to_numpy().tolist() == [[3, 0.3], [2, 0.5], [5, 0.1], [1, 0.1]]


def test_long_labels_of_a_forest_keep_their_ends():
    labels = [f"mutations:NPM1, where mutations:FLT3_ITD={level}" for level in (0, 1)]
    rows = pd.DataFrame({"label": labels, "hr": 1.5, "ci_low": 1.0, "ci_high": 2.0})
    svg = forest("title", "", rows, "ratio", "table").svg
    assert "FLT3_ITD=0" in svg and "FLT3_ITD=1" in svg
