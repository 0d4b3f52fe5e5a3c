"""Whole analyses under crossed settings, against stored output of R; validation/reference/crossing/make.R made it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.analyses.crossing import Crossed

REFERENCE = Path(__file__).parents[2] / "validation/reference/crossing"
DATA = {name: pd.read_csv(REFERENCE / f"{name}.csv", index_col="sample") for name in ("samples", "rna", "labs")}
DESIGNS = [row.dropna().to_dict() for _, row in pd.read_csv(REFERENCE / "designs.csv").iterrows()]
VALUES = pd.read_csv(REFERENCE / "values.csv").groupby(["design", "name"])["value"].agg(list)
COX, FINE_GRAY = "model == 'cause_specific'", "model == 'fine_gray'"
MODEL = {"kind": "model", "terms": ["age", "arm"], "group_by": "arm"}


@pytest.fixture(params=range(len(DESIGNS)))
def number(request):
    return request.param


def crossed(folder, number, **analysis):
    design = dict(DESIGNS[number])
    endpoint = {key: design.pop(key) for key in ("status", "entry", "start") if key in design}
    return Crossed(folder, DATA, design | analysis, endpoint, assays={"rna": {"path": "rna.csv", "per": "unit"}})


def agree(number, found):
    """R has some of the values only in the simpler designs."""
    assert set(found) <= set(VALUES.index.unique("name"))
    for name, expected in VALUES[number + 1].items():
        if name in found:
            np.testing.assert_allclose(np.ravel(found[name]), expected, rtol=1e-5, atol=1e-7, err_msg=name)


def test_a_scan(tmp_path, number):
    run = crossed(tmp_path, number, kind="scan", assay="rna", adjust=["age", "arm"], sensitivity={"early": 3})
    rows, variants = run["associations"], run["sensitivity"].query(COX).set_index("variant")
    found = {
        "scan": rows.query(COX)[["beta", "se"]],
        "scan_fine_gray": rows.query(FINE_GRAY).beta,
        "scan_ph": rows.ph_p[0],
        "scan_without_early": variants.loc["without_early", ["beta", "se"]].astype(float),
    }
    agree(number, found)


def test_a_scan_of_markers(tmp_path, number):
    run = crossed(tmp_path, number, kind="scan", markers="labs", adjust=["age", "arm"], censoring_groups=None)
    agree(number, {"markers": run["associations"][["beta", "se"]]})


def test_a_model(tmp_path, number):
    run = crossed(tmp_path, number, **MODEL, windows=[12], constant_ratio=True)
    together, tests = run["coefficients"].query("fit == 'multivariable'"), run["tests"].query("term == 'global'")
    incidence, adjusted = (run[name].query("time == 24 and cause == 'relapse'") for name in ("incidence", "adjusted"))
    found = {
        "model": together.query(COX)[["beta", "se"]].to_numpy().reshape(-1, 2, 2).swapaxes(1, 2),
        "model_univariable": run["coefficients"].loc[1, ["beta", "se"]].astype(float),
        "model_wald": tests.query("test == 'wald'").statistic.iloc[0],
        "model_score": tests.query("test == 'score'").statistic.iloc[0],
        "model_concordance": run["fits"][["c_index", "se"]].iloc[0],
        "model_windows": run["windows"][["beta", "se"]][:4].T,
        "model_adjusted": adjusted.query(COX).cif,
        "model_adjusted_survfit": adjusted.query(COX).cif,
        "model_fine_gray": together.query(FINE_GRAY).beta,
        "model_crr": together.query(FINE_GRAY).se,
        "model_adjusted_fine_gray": adjusted.query(FINE_GRAY).cif,
        "incidence": incidence.query("group != 'all'")[["cif", "se"]],
    }
    agree(number, found)


def test_adjusted_curves_with_their_own_baselines(tmp_path, number):
    adjusted = crossed(tmp_path, number, **MODEL)["adjusted"].query("time == 24 and cause == 'relapse'")
    agree(number, {"model_own_baselines": adjusted.cif})
