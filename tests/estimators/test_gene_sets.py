from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.estimators.gene_sets import correlation
from survcore.estimators.gene_sets.competitive import GeneSets
from survcore.estimators.members import find_members
from validation.gene_sets import study

REFERENCE = Path(__file__).parents[2] / "validation/reference/gene_sets"


def listed(sets):
    return pd.Series(sets).explode().rename_axis("set").reset_index(name="feature")


def test_the_tests_are_cameras():
    z = pd.read_csv(REFERENCE / "statistics.csv", index_col=0).z
    camera = pd.read_csv(REFERENCE / "camera.csv", index_col=0)
    sets = GeneSets(listed(camera.members.str.split()), z.index)
    found = sets.test(z.to_numpy(), camera.Correlation.to_numpy()).set_index("set").loc[camera.index]
    np.testing.assert_allclose(found[["size", "p", "q"]], camera[["NGenes", "PValue", "FDR"]], rtol=1e-10)
    assert found.direction.tolist() == camera.Direction.str.lower().tolist()


def test_the_correlation_gives_the_contrast_its_variance_by_brute_force():
    random = np.random.default_rng(1)
    vectors = random.normal(size=(60, 40)) + random.normal(size=40)
    vectors[:10] += random.normal(size=40)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    sets = GeneSets(listed({"a": range(10)}), pd.RangeIndex(60))
    sums = correlation.SetCorrelations(1, 40)
    for rows in np.array_split(np.arange(60), 3):
        sums.add(sets.among(rows), vectors[rows].astype(np.float32))
    z = vectors @ random.normal(size=(40, 200_000))
    pooled = (10 * z[:10].var(axis=0) + 50 * z[10:].var(axis=0)).mean() / 58
    formula = pooled * ((1 + 9 * sums.correlations()[0]) / 10 + 1 / 50)
    assert formula == pytest.approx((z[:10].mean(axis=0) - z[10:].mean(axis=0)).var(), rel=0.01)


def test_correlated_null_sets_keep_their_level_and_a_planted_one_is_found():
    rows = pd.concat(study(seed, samples=150) for seed in range(20))
    assert 0.03 <= (rows.p < 0.05).mean() <= 0.07 and (rows.pre_ranked < 0.05).mean() > 0.4
    first = study(1, effect=0.6).iloc[0]
    assert (first["set"], first.direction) == ("set0", "up") and first.q < 0.001


def test_a_correlation_that_the_covariates_explain_does_not_count():
    assert study(1, within=0, through_covariate=1).correlation.max() < 0.01
    assert study(1).correlation.mean() == pytest.approx(0.3, abs=0.02)


def test_folding_many_samples_changes_little(monkeypatch):
    folded = study(2, samples=2500).set_index("set").sort_index()
    monkeypatch.setattr(correlation, "MOST_DIMENSIONS", 5000)
    np.testing.assert_allclose(folded.statistic, study(2, samples=2500).set_index("set").sort_index().statistic, 0.05)


def test_each_set_has_a_row_with_its_leading_members_and_group():
    z = np.r_[np.linspace(6, 3, 10), -5, -6, np.nan, np.random.default_rng(1).normal(size=200)]
    sets = {"big": range(10), "within": [3, 2, 1, 1], "down": [10, 11, 12], "lone": [0, 12, 999], "all": range(213)}
    found = GeneSets(listed(sets), pd.RangeIndex(213)).test(z, np.zeros(5)).set_index("set")
    assert found.group.to_dict() == {name: "big" if name == "within" else name for name in sets}
    assert found.leading[["within", "down"]].tolist() == ["1, 2, 3", "11, 10"]
    assert found.loc["lone", ["listed", "size"]].tolist() == [3, 1]
    assert found.p.isna().tolist() == (found.note != "").tolist() == [False] * 3 + [True] * 2


def test_members_are_found_by_name_and_then_by_symbol():
    names = pd.Index(["TP53", "TP53#2", "ENSG00000000001.4", "probe1", "probe2", "myc", "Myc", "probe3"])
    symbols = pd.Series([None, None, "AB", "KRAS", "KRAS", None, None, "TP53"])
    members = pd.Index(["TP53", "ENSG00000000001", "kras", "Myc", "absent", "TP53#2"])
    found = find_members(members, names, symbols).groupby("member").row.agg(list).to_dict()
    assert found == {0: [0, 1], 1: [2], 2: [3, 4], 3: [6], 5: [1]}


def test_sets_that_name_no_feature_are_refused():
    data = sc.simulate(50, 10, seed=1)
    with pytest.raises(sc.InputError, match="No member of any set"):
        sc.gene_set_test(sc.Outcome(data.samples.time, data.samples.status), data.features, {"a": ["x", "y"]})
