"""A joint analysis under each design setting, held to what must not change and to what must."""

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.steps import INCIDENCE
from survcore.errors import InputError
from survcore.study.joint import Joint
from tests.analyses.crossing import Crossed, differences, example_data, repeated, without

DATA = example_data(160)
JOINT = {"kind": "joint", "markers": "labs", "features": ["g1"], "adjust": ["arm"], "landmarks": [10]}
JOINT |= {"baseline": "piecewise", "knots": [15], "trajectory": {"random": "intercept"}}
HARD = {"strata": "site", "weights": "weight", "cluster": "family"}
LATE = {"entry": "entry", "start": 2, "status": "status"}


@pytest.fixture(scope="module")
def cross(tmp_path_factory):
    def crossed(analysis, endpoint=None, data=DATA, **sections):
        return Crossed(tmp_path_factory.mktemp("j"), data, JOINT | analysis, endpoint, **sections)

    return crossed


def fitted(run):
    """The descriptive curves also count those who were never measured."""
    return {name: run[name] for step in run.steps[1:] if step is not INCIDENCE for name in step.tables}


def test_neutral_settings_change_nothing(cross):
    neutral = cross({"strata": "everyone"}, {"entry": "zero", "start": 0})
    assert differences(cross({}).tables(), neutral.tables()) <= {"parameters.stratum", "incidence_checks"}


def test_a_missing_value_is_a_dropped_row(cross):
    samples, labs = DATA["samples"].astype({"weight": float}), DATA["labs"]
    for row, column in enumerate(["arm", "site", "weight", "family", "entry", "time", "status"]):
        samples[column] = samples[column].mask(np.arange(len(samples)) == row)
    gaps = {"samples": samples, "labs": labs.assign(g1=labs["g1"].mask(labs.index == samples.index[7]))}
    one, other = (fitted(cross(HARD, LATE, data)) for data in (DATA | gaps, without(DATA, samples.index[:8])))
    assert differences(one, other) <= {"exclusions", "flow"}


def test_weights_are_repeated_rows(cross):
    analysis = {"strata": "site", "ties": "breslow"}
    weighted = cross(analysis | {"weights": "weight"}, LATE)
    copied = cross(analysis | {"cluster": "alone"}, LATE, repeated(DATA))

    def compared(run):
        risks = run["predictions"]
        return {
            "associations": run["associations"].filter(regex="(beta|se|ci_low|^p|ph_p|loglik)$"),
            "predictions": risks[~risks["sample"].str.endswith("x")][["sample", "risk"]].reset_index(drop=True),
            **{name: run[name] for name in ("parameters", "observed_expected")},
            "contrasts": run["contrast_curves"].select_dtypes("number"),
        }

    assert not differences(compared(weighted), compared(copied), rtol=2e-3)
    assert "weighted by weight" in weighted.report()["report.html"].decode()


def test_a_late_first_value_is_nearly_a_delayed_entry(cross):
    samples, labs = DATA["samples"], DATA["labs"]
    first = pd.Series(np.where(np.arange(len(samples)) % 2, 6.5, 0), samples.index)
    data = DATA | {"labs": labs[labs["time"] >= first[labs.index]]}
    stated = data | {"samples": samples.assign(entry=np.minimum(first, samples["time"]))}
    found, immortal = (cross({"from_first_value": choice}, None, data)["parameters"] for choice in (None, False))
    expected = cross({}, {"entry": "entry"}, stated)["parameters"]

    def largest_error(table):
        """Of the hazards. The trajectories describe those who lasted until a first value, so they differ a little."""
        return ((table["estimate"] - expected["estimate"]) / expected["se"])[expected["cause"].notna()].abs().max()

    assert largest_error(found) < 0.3 < 0.6 < largest_error(immortal)


def test_events_that_prompt_a_first_value_are_kept(cross):
    samples, labs = DATA["samples"], DATA["labs"]
    early = samples.index[(samples["status"] != "censored") & (samples["time"] < 10)]
    at_event = labs[labs["time"] == 0].loc[early].assign(time=samples["time"][early])
    data = DATA | {"labs": pd.concat([labs[~labs.index.isin(early)], at_event])}
    found, whole, cut = (cross({"from_first_value": v}, None, data)["associations"] for v in (None, False, True))
    assert found["note"].str.contains(f"{len(early)} events came with a first value").all()
    assert found["beta"].equals(whole["beta"]) and (found["n"] == cut["n"] + len(early)).all()


def test_every_key_has_an_effect(cross):
    settings = HARD | {
        "include": "age > 50",
        "ties": "breslow",
        "principal_components": {"copies": 1},
        "features": ["g2"],
        "adjust": ["age"],
        "link": "area",
        "baseline": "spline",
        "knots": [10],
        "min_events": 50,
    }
    elsewhere = {"kind", "endpoint", "markers", "grid", "models", "censoring_groups", "trajectory", "from_first_value"}
    elsewhere |= {"missing_covariates", "imputations", "auxiliary", "design"}
    assert set(settings) == set(Joint.model_fields) - elsewhere - {"cause", "group_by", "landmarks", "contrasts"}
    shapes = {"time": "spline", "adjust": ["arm"], "by_time": ["arm"]}
    changes = [{key: value} for key, value in settings.items()]
    changes += [{"trajectory": JOINT["trajectory"] | {key: value}} for key, value in shapes.items()]
    usual = {"fits": cross({})["fits"]}
    for change in changes:
        assert differences(usual, {"fits": cross(change)["fits"]}), change
    shown = cross(
        {"cause": "death", "group_by": "site"},
        markers={"labs": {"path": "labs.csv", "id": "sample", "time": "time", "per": "auto"}},
    )
    assert shown["associations"].loc[0, ["cause", "per"]].tolist() == ["death", "sd"]
    assert set(shown["incidence"]["group"]) == {"all", "north", "south"}


PAIR = {"numerator": {"intercept": 1}, "denominator": {"intercept": 0}}


@pytest.mark.parametrize("analysis", [{"knots": [1]}, {"landmarks": [1]}, {"contrasts": {"c": PAIR | {"times": [1]}}}])
def test_a_time_before_the_first_entry_is_refused(cross, analysis):
    with pytest.raises(InputError, match="nobody is at risk at 1"):
        cross(analysis, LATE).check()


def test_a_landmark_before_every_visit_is_refused(cross):
    late = DATA | {"labs": DATA["labs"].assign(time=DATA["labs"]["time"] + 2)}
    with pytest.raises(InputError, match=r"nobody has been measured by 1\. The first visit is at 2"):
        cross({"landmarks": [1, 10]}, None, late).check()
