import numpy as np
import pandas as pd
import pytest

import survcore
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.errors import InputError

N = None


@pytest.fixture
def labs(bench):
    rows = [
        ("b", 1, 4, N),
        ("a", 0, 1, 30),
        ("a", 1.5, 9, 9),  # after the event
        ("b", 1 + 1e-12, 6, 31),  # the same time again, but for rounding
        ("b", N, 7, 7),
        ("c", 3, 2, 32),  # only at the very end
        ("c", 4, 2, 32),  # late too, and counted although its sample is left out
        ("d", -1, 3, N),
        ("z", 0, 1, 1),
    ]
    bench.write("labs.csv", **dict(zip(("id", "day", "time", "albumin"), zip(*rows, strict=True), strict=True)))
    bench.markers["labs"] = {"path": "labs.csv", "id": "id", "time": "day"}
    bench.analysis["models"] = "cause_specific"
    return bench


def test_late_visits_are_dropped_and_counted_and_repeats_averaged(labs):
    block = labs.block(assay=N, markers="labs")
    assert block.visits.fillna(0).to_numpy().tolist() == [["a", 0, 1, 30], ["b", 1, 5, 31], ["d", -1, 3, 0]]
    assert block.table[["feature", "n"]].to_numpy().tolist() == [["time", 3], ["albumin", 2]]
    assert sorted(labs.reasons(assay=N, markers="labs")) == ["c", "e", "f", "z"]
    said = labs.check(assay=N, markers="labs")
    assert all(note in said for note in ("2 visit(s) after", "1 visit(s) without", "1 value(s) were averaged"))


def test_a_sample_needs_each_time_varying_covariate(labs):
    cohort = labs.cohort(assay=N, markers="labs", features="time", adjust="labs:albumin")
    assert cohort.visits.columns.tolist() == [VISIT_ID, VISIT_TIME, "time", "labs:albumin"]
    assert (cohort.outcome.index.tolist(), cohort.time_varying) == (["a", "b"], ["labs:albumin"])


def test_visits_are_put_on_the_endpoints_scale(bench):
    bench.clinical(age=[50] * 6, joined=["2020-01-01"] * 6, time=["2022-01-01"] * 6)
    bench.write("labs.csv", id="ab", when=["2020-01-01", "2021-01-01"], x=[1, 3])
    bench.endpoint |= {"origin_date": "joined", "entry_age": "age", "unit": "years"}
    bench.markers["labs"] = {"path": "labs.csv", "id": "id", "time": "when", "transform": "log2p1"}
    visits = bench.cohort(assay=N, markers="labs").visits
    assert visits[VISIT_TIME].tolist() == pytest.approx([50, 50 + 366 / 365.25])
    assert visits["x"].tolist() == pytest.approx([1, 2])


def test_a_time_varying_covariate_that_never_changes_equals_a_fixed_one(bench):
    rng, ids = np.random.default_rng(1), [f"s{i}" for i in range(40)]
    level, time = rng.normal(size=40), rng.uniform(1, 9, 40)
    bench.clinical(id=ids, time=time, status=rng.integers(0, 3, 40), level=level)
    bench.assay(ids=ids, x=rng.normal(size=40), mutation=rng.integers(0, 2, 40))
    bench.write("labs.csv", id=ids + ids[:15], day=[0] * 40 + [0.5] * 15, level=[*level, *level[:15]])
    bench.markers["labs"] = {"path": "labs.csv", "id": "id", "time": "day"}
    cohort = bench.cohort(adjust="level")
    fixed = bench.features(adjust="level")
    settings = {"cause": "relapse", "per": "auto"}
    expected = survcore.scan(cohort.outcome, next(fixed.blocks()).values, adjust=cohort.covariates, **settings)
    cohort = bench.cohort(adjust="labs:level", models="cause_specific")
    varying = bench.features(adjust="labs:level", models="cause_specific")
    visits = cohort.visits.rename(columns={VISIT_ID: "sample", VISIT_TIME: "time"})
    found = survcore.scan(cohort.outcome, next(varying.blocks()).values, time_varying=visits, **settings)
    columns = ["feature", "per", "n", "beta", "se"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=1e-6, check_dtype=False)


def test_the_curves_keep_those_who_were_never_measured(labs):
    cohort = labs.cohort(assay=N, markers="labs")
    assert (list(cohort.outcome.index), list(cohort.eligible.outcome.index)) == (list("abd"), list("abcdef"))
    labs.clinical(patient_id=["1", "2", "1", "4", "5", "5"])
    assert list(labs.cohort(assay=N, markers="labs").eligible.outcome.index) == list("abde")


def test_a_row_for_each_marker_is_read_only_when_declared(labs):
    wide = labs.block(assay=N, markers="labs").visits
    rows = pd.read_csv(labs.folder / "labs.csv").melt(["id", "day"], var_name="what", value_name="level")
    rows.to_csv(labs.folder / "labs.csv", index=False)
    with pytest.raises(InputError, match="set feature_column to 'what' and value_column to 'level'"):
        labs.check(assay=N, markers="labs")
    labs.markers["labs"] |= {"feature_column": "what", "value_column": "level"}
    pd.testing.assert_frame_equal(labs.block(assay=N, markers="labs").visits, wide)
    assert "2 visit(s) after" in labs.check(assay=N, markers="labs")
    with pytest.raises(InputError, match="Did you mean 'albumin'"):
        labs.check(assay=N, markers="labs", features="albumen")
