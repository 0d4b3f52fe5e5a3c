import numpy as np
import pandas as pd
import pytest

from survcore.cohort.clinical.derivation import rederive
from survcore.errors import InputError
from survcore.study.sharing import shown


@pytest.fixture
def derive(bench):
    bench.clinical(age=[30, 40, 50, 60, 70, 90], wbc=[1, 0, 4, 8, 2, 3], er=["pos", "neg", "neg"] * 2)

    def derive(**expressions):
        bench.samples["derive"] = expressions
        return bench

    return derive


def test_a_derived_variable_works_wherever_a_column_does(derive):
    bench = derive(
        high="`rna:x` > 3", band="cut(decades, [5, 7])", decades="age / 10", months="time * 12", w="wbc + 1", ok="w > 0"
    )
    bench.endpoint |= {"time": "months", "include": "ok"}
    cohort = bench.cohort(adjust="decades", strata="high", group_by="band", weights="w", include="band < '>=7'")
    assert cohort.outcome.time.tolist() == [12, 24, 36, 48]
    assert cohort.covariates["decades"].tolist() == [3, 4, 5, 6] and cohort.weights.tolist() == [2, 1, 5, 9]
    assert cohort.strata["high"].tolist() == ["0", "0", "0", "1"]
    assert cohort.groups.cat.categories.tolist() == ["<5", "5 to <7"]


def test_a_value_outside_the_domain_is_refused_by_sample_unless_it_is_left_out(derive):
    bench = derive(twice="2 * log_wbc", log_wbc="log(wbc)", safe="if(wbc > 0, log_wbc, -1)")
    for keys in ({"adjust": "twice"}, {"include": "twice > 0"}):
        with pytest.raises(InputError, match=r"line 3 \(sample 'b'\): log\(wbc\) .* is undefined for 0"):
            bench.cohort(**keys)
    assert len(bench.cohort(adjust="twice", include="wbc > 0").outcome) == 5
    assert len(bench.cohort(adjust="safe").outcome) == 6


def test_a_summary_is_that_of_the_analysed_samples_unless_it_chose_them(derive):
    bench = derive(centred="age - median(age)")
    cohort = bench.cohort(adjust="centred", include="age < 55")
    assert cohort.covariates["centred"].tolist() == [-10, 0, 10]
    assert cohort.learned.constants == {"centred": {"median(age)": 40}}
    assert bench.cohort(adjust="centred", include="centred < 0").covariates["centred"].tolist() == [-25, -15, -5]


def test_variables_are_derived_again_from_a_frame_of_their_sources(derive):
    bench = derive(score="age - mean(age) + (status_er == 'positive')", band="quantile_cut(age, 2)")
    bench.samples["factors"] = {
        "status_er": {"column": "er", "merge": {"positive": "pos"}},
        "half": {"column": "band", "merge": {"old": "Q2"}},
    }
    cohort = bench.cohort(adjust=["score", "half"])
    samples = bench.study().samples
    again, learned = rederive(samples, cohort.sources, ["score", "half"])
    pd.testing.assert_frame_equal(again, cohort.covariates)
    assert learned == cohort.learned

    learned = rederive(samples, cohort.sources[:3], ["score", "half"])[1]
    new = pd.DataFrame({"age": [41, np.nan], "status_er": ["NEG", "neg"]})
    applied = rederive(samples, new, ["score", "half"], learned)[0]
    assert applied.iloc[0].tolist() == [1, "old"] and applied.iloc[1].isna().all()
    with pytest.raises(InputError, match="status_er is 'yes', but the model has seen only"):
        rederive(samples, new.assign(status_er="yes"), ["score"], learned)


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        ({"x": "y + 1", "y": "x"}, "is derived from itself"),
        ({"x": "age", "age": "wbc"}, "has a column of that name"),
        ({"x": "time > 3"}, "'time' is part of the outcome"),
        ({"x": "agee + 1"}, "samples.derive.x: There is no column 'agee'.*Did you mean 'age'"),
        ({"x": "age +"}, "samples.derive.x: .*character 6"),
    ],
)
def test_refusals(derive, expressions, message):
    with pytest.raises(InputError, match=message):
        derive(**expressions).check(adjust="x")


def test_a_long_chain_of_variables_needs_no_deep_stack(derive):
    bench = derive(v0="age", **{f"v{step + 1}": f"(v{step} + v{step}) / 2 + 1" for step in range(400)})
    assert bench.cohort(adjust="v400").covariates["v400"].iloc[0] == 430


def test_only_expressions_that_name_nobody_are_shared(derive):
    bench = derive(plain="log(age) + (er == 'pos')", personal="id in ['a', 'b']")
    bench.samples["where"] = "age > 0"
    cleared = bench.cohort(adjust=["plain", "personal"]).tables()["cleared_settings"]["setting"].tolist()
    settings = shown(bench.study(), cleared)["samples"]
    assert settings["derive"]["plain"].startswith("log") and "withheld" in settings["derive"]["personal"]
    assert settings["where"] == "age > 0"
    bench.samples["where"] = "er != 'Smith'"
    assert "withheld" in shown(bench.study(), cleared)["samples"]["where"]
