"""What the page says of itself is true: of its checklist, its citations, and whatever it leaves out."""

import re
from html import unescape

import pytest

from tests.analyses.crossing import Crossed, example_data

DATA = example_data(150)
SCAN = {"kind": "scan", "assay": "rna", "models": "cause_specific", "sensitivity": {"top": 1}}
JOINT = {"kind": "joint", "markers": "labs", "features": "g1", "trajectory": {"random": "intercept"}}


def page_of(folder, analysis, data=DATA, **keys):
    return unescape(Crossed(folder, data, analysis, **keys).report()["report.html"].decode())


def left_to_author(page, number):
    return re.sub("<[^>]+>", "", re.search(rf'(?s)"row">{number}\. .*?</td>\s*<td[^>]*>(.*?)</td>', page)[1])


@pytest.mark.parametrize(
    ("analysis", "unadjusted", "adjusted"),
    [
        (SCAN | {"adjust": "age"}, "any but the leading features", "the covariates' ratios"),
        (SCAN, "curves of any but", "all of it"),
        (JOINT | {"adjust": "age", "baseline": "weibull"}, "all of it", "the covariates' ratios"),
    ],
)
def test_the_checklist_leaves_to_the_author_what_a_scan_does_not_give(tmp_path, analysis, unadjusted, adjusted):
    page = page_of(tmp_path, analysis, endpoint={"horizons": []})
    assert unadjusted in left_to_author(page, 15) and adjusted in left_to_author(page, 16)


def test_a_model_says_who_and_what_it_leaves_out_and_cites_its_tests(tmp_path, monkeypatch):
    monkeypatch.setattr("survcore.report.model.curves.MOST_ROWS", 3)
    monkeypatch.setattr("survcore.report.model.estimates.MOST_DRAWN", 1)
    data = DATA | {"samples": DATA["samples"].assign(site=DATA["samples"].site[7:])}
    model = {"kind": "model", "terms": ["age", "arm"], "group_by": "site", "models": "cause_specific"}
    page = page_of(tmp_path, model, data)
    for topic in ("incidence2", "samples2"):
        assert (
            "7 sample(s) have no site" in page.partition(f'.{topic}">')[2].partition(f'.{topic}">')[2].split("<h3")[0]
        )
    assert "in neither these models nor the average" in page
    assert "Only the first 3 of 6 rows are shown" in page and "Only the first 1 of 2 terms" in page
    assert re.search(r"Gray's test \[\d+\]", page) and "Ann Stat 1988" in page
    assert "curves by the marker" in left_to_author(page, 15) and not left_to_author(page, 16)
