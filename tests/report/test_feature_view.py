"""What the page is given for any feature and for many hits. test_browser.py opens them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.scan import level_incidence
from survcore.errors import InputError
from survcore.report import hits
from survcore.report.explorer import explorer
from survcore.report.fit_rows import mirrors
from survcore.report.formats import ratio_text
from survcore.report.grid_hits import leading_hits
from survcore.report.risk.wording import interval
from survcore.report.section import Results
from tests.analyses.crossing import Crossed, example_data
from tests.report.many_hits import GROUPS, many_hits


def test_a_large_scan_keeps_the_curves_of_the_significant_and_the_named(tmp_path, monkeypatch):
    data = example_data(200)
    noise = np.random.default_rng(0).normal(size=(200, 20))
    data["rna"] = data["rna"].join(pd.DataFrame(noise, data["rna"].index).add_prefix("noise"))
    scan = {"kind": "scan", "assay": "rna", "models": "cause_specific"}
    tests = Crossed(tmp_path, data, scan)["associations"]
    weakest = tests.groupby("feature").p.min().idxmax()
    monkeypatch.setattr(level_incidence, "WHOLE", 200 * 21)
    monkeypatch.setattr(level_incidence, "STRONGEST", 0)
    run = Crossed(tmp_path, data, scan | {"examine": weakest.upper()})
    assert "g1" in set(run["level_incidence"].feature) == {weakest, *tests.feature[tests.q < 0.05]}
    assert weakest == run["leading"].feature.iloc[-1] and weakest in set(run["schoenfeld"].feature)
    with pytest.raises(InputError, match=r"examine.*lacks 1 named feature"):
        Crossed(tmp_path, data, scan | {"examine": "absent"})["leading"]


def test_a_full_page_keeps_the_curves_of_the_significant_and_the_leading(hostile, monkeypatch, tmp_path):
    monkeypatch.setattr("survcore.report.outline.MOST_BYTES", 0)
    results = Results(hostile.study, "scan", shutil.copytree(hostile.folder / "scan", tmp_path / "scan"))
    assert len(explorer(results).content["curves"][0]["features"]) == 4
    results.path("leading").unlink()
    content, tests = explorer(results).content, hostile.associations
    packed = {content["features"][place] for place in content["curves"][0]["features"]}
    assert packed == set(tests.feature[tests.q < 0.05])


@pytest.mark.parametrize(
    ("own", "rival", "expected"),
    [
        ((0.0, 0.9), (0.8, 1e-5), True),
        ((0.3, 0.01), (0.8, 1e-5), True),  # its own rate even points the other way
        ((-0.3, 0.01), (0.8, 1e-5), False),
        ((0.0, 0.9), (-0.8, 1e-5), False),  # that would raise the incidence
        ((0.0, 0.9), (0.1, 0.4), False),
        ((np.nan, np.nan), (0.8, 1e-5), False),
    ],
)
def test_which_lower_incidence_only_mirrors_a_competing_cause(own, rival, expected):
    rows = pd.DataFrame([own, rival, (-0.4, 1e-3)], columns=["beta", "p"]).assign(
        feature="g", model=["cause_specific", "cause_specific", "fine_gray"], of_interest=[True, False, True]
    )
    assert mirrors(rows, rows.of_interest).tolist() == [False, False, expected]


def test_every_analysis_with_a_hit_appears_also_when_the_hits_are_cut(tmp_path, monkeypatch):
    found = many_hits(tmp_path)
    assert found.total == 123 + 29 + 1 and found.hits.q.max() < 0.05
    assert found.hits.loc[found.hits.mirrors, "feature"].tolist() == ["AR"]
    assert leading_hits(found.hits) == "The leading hits are bard1, gene1, gene2, gene3 and gene4."
    assert found.blocks()[1].panels[0].data["label"].unique().tolist() == GROUPS
    monkeypatch.setattr(hits, "MOST_HITS", 40)
    cut = many_hits(tmp_path)
    assert len(cut.hits) == 40 and cut.hits.endpoint.nunique() == 30
    assert "The 40 strongest of 153 hits" in hits.hits_note(cut.fits, cut.total)


def test_digits_show_on_which_side_an_interval_lies():
    assert ratio_text(SimpleNamespace(hr=1.2, ci_low=1.0004, ci_high=1.44)) == "1.2000 (1.0004 to 1.4400)"
    assert ratio_text(SimpleNamespace(hr=0.8, ci_low=0.64, ci_high=0.997)) == "0.800 (0.640 to 0.997)"
    assert ratio_text(SimpleNamespace(hr=1.2, ci_low=1, ci_high=1.44)) == "1.20 (1.00 to 1.44)"
    assert interval(SimpleNamespace(metric="brier", ci_low=-0.0062, ci_high=-0.0003)) == "−0.0062 to −0.0003"
    assert interval(SimpleNamespace(metric="oe_ratio", ci_low=1.002, ci_high=1.3)) == "1.002 to 1.300"
