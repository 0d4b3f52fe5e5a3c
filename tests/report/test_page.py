import re
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from survcore.report.drawing import PENS
from survcore.report.scan.overview_plots import volcano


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
    text = Page(analyse(features=["fading"], models=["cause_specific"]).page()).text
    assert not re.search("cause-specific|competing|subdistribution", text, re.IGNORECASE)


def test_a_volcano_of_a_million_features_is_small_and_keeps_its_outlier():
    beta = np.r_[9, np.random.default_rng(0).normal(size=10**6)]
    rows = pd.DataFrame(
        {"feature": np.arange(len(beta)) + 777777, "beta": beta, "neg_log10_p": beta**2, "q": 1.0 * (beta < 9)}
    )
    panel = volcano("title", "ratio", rows, PENS[0])
    assert len(panel.image) < 300_000
    assert ">777777<" in panel.svg
