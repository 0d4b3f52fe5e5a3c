"""A level whose samples all leave before the first event of a cause."""

import numpy as np
import pytest

import survcore as sc
from survcore.errors import InputError
from tests.analyses.crossing import Crossed, example_data, without

DATA = example_data(160)
SAMPLES = DATA["samples"]
GONE = SAMPLES.index[:3]
SAMPLES.loc[GONE, ["time", "status2", "grade"]] = [0.5, "relapse", "IV"]
SAMPLES["rare"] = SAMPLES.index.isin(GONE) * 1
MODEL = {"kind": "model", "terms": ["age", "grade"], "models": "cause_specific"}


@pytest.mark.parametrize(("terms", "lost"), [(["age", "grade"], "grade=IV"), (["age", "rare"], "rare")])
def test_the_other_ratios_are_those_without_its_samples(tmp_path, terms, lost):
    model = Crossed(tmp_path, DATA, MODEL | {"terms": terms})
    rest = Crossed(tmp_path, without(DATA, GONE), MODEL | {"terms": [term for term in terms if term != lost]})
    ours, theirs = (each["coefficients"].query("cause == 'death'") for each in (model, rest))
    assert ours["term"].tolist() == theirs["term"].tolist()
    np.testing.assert_allclose(ours[["beta", "se"]], theirs[["beta", "se"]], rtol=1e-6)
    assert f"no ratio for {lost}" in model["checks"].set_index("check").loc["Fits", "message"]


def test_a_refusal_names_it(tmp_path):
    fits = Crossed(tmp_path, DATA, MODEL | {"reference": {"grade": "IV"}})["fits"].set_index("cause")
    assert fits.loc["death", "note"].startswith("Nobody with grade=IV is at risk at any event of 'death'")
    outcome = sc.Outcome(SAMPLES["time"], SAMPLES["status2"], causes=["death", "relapse"])
    with pytest.raises(InputError, match="say nothing about rare:"):
        sc.cox(outcome, SAMPLES[["age", "rare", "arm"]], cause="death")
