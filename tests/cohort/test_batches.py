"""Library sizes against edgeR's and DESeq2's stored output, and batches against their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survcore.cohort.assays.batch_effects import explained_by_batch
from survcore.cohort.assays.library_sizes import Reference
from survcore.errors import InputError

STORED = Path(__file__).parents[2] / "validation/reference/library_sizes"
COUNTS = pd.read_csv(STORED / "counts.csv", index_col=0)
SIZES = pd.read_csv(STORED / "sizes.csv", index_col=0)


@pytest.mark.parametrize("method", ["tmm", "median_of_ratios"])
def test_library_sizes_equal_those_of_r(bench, method):
    bench.clinical(id=COUNTS.columns, time=range(1, 13), status=[1, 2, 0] * 4)
    bench.assays["rna"] = {"path": STORED / "counts.csv", "transform": "log_cpm", "library_size": method}
    features = bench.features()
    store = features.assays[0].store
    np.testing.assert_allclose(store.library_sizes, SIZES[method], rtol=1e-10)
    expected = np.log2((COUNTS.loc["g1"] + 0.5) / (SIZES[method] + 1) * 1e6)
    np.testing.assert_allclose(features.named(["g1"]).values["g1"], expected)

    reference = Reference.learn(store.counts.of(np.arange(8)), store.names, method, "key")
    np.testing.assert_allclose(store.sized_by(reference, np.arange(12)).library_sizes, SIZES[f"held_{method}"], 1e-10)
    alone = COUNTS["S12"][::-1]
    size = reference.sizes(lambda: [alone.to_numpy(float)], alone.index, "new")
    assert size == pytest.approx(SIZES.loc["S12", f"held_{method}"])
    with pytest.raises(InputError, match="Give the whole assay"):
        reference.sizes(lambda: [alone.to_numpy(float)[:9]], alone.index[:9], "new")


@pytest.fixture
def plates(bench):
    random = np.random.default_rng(3)
    plate = pd.Series(["A"] * 12 + ["B"] * 9 + ["C"] * 3 + [""], [f"S{n}" for n in range(25)])
    x = random.normal(size=25) * np.where(plate == "B", 3, 1) + 5 * (plate == "B")
    x.iloc[0] = np.nan
    bench.frame = pd.DataFrame({"plate": plate, "x": x, "mutated": [0, 1] * 12 + [1]})
    bench.clinical(id=plate.index, time=range(1, 26), status=[1, 2, 0, 1, 0] * 5, run=plate)
    bench.frame.to_csv(bench.folder / "rna.csv")
    return bench


@pytest.mark.parametrize("column", ["plate", "run"])
@pytest.mark.parametrize("method", ["centre", "standardise"])
def test_features_are_levelled_within_batch(plates, method, column):
    plates.assays["rna"] |= {"batch": column, "within_batch": method}
    kept = plates.frame[:21]
    by_plate = kept.groupby("plate")["x"]
    expected = kept["x"] - by_plate.transform("mean")
    if method == "standardise":
        expected *= np.sqrt((expected**2).sum() / (20 - 2)) / by_plate.transform("std")
    values = plates.block().values
    np.testing.assert_allclose(values["x"], (expected + kept["x"].mean())[values.index])
    assert values["mutated"].to_dict() == kept["mutated"].to_dict()
    reasons = plates.reasons()
    assert (reasons["S21"], reasons["S24"]) == ("In a batch of rna with under 5 samples", "No batch of rna")


def test_a_numbered_batch_is_no_feature_and_an_unknown_one_is_refused(plates):
    plates.frame.assign(plate=[1, 2] * 12 + [1]).to_csv(plates.folder / "rna.csv")
    plates.assays["rna"]["batch"] = "plate"
    assert plates.block().kept == ["x", "mutated"]
    plates.assays["rna"]["batch"] = "rnu"
    with pytest.raises(InputError, match=r"assays\.rna\.batch.*'rnu'"):
        plates.check()


def test_the_share_of_variance_is_that_of_an_analysis_of_variance(plates):
    frame = plates.frame[:24]
    share, p = explained_by_batch(frame["x"].to_numpy()[None], frame["plate"].to_numpy(object))
    anova = stats.f_oneway(*(values for _, values in frame.dropna().groupby("plate")["x"]))
    assert p == pytest.approx(anova.pvalue)
    assert share == pytest.approx(1 - 22 / (20 + 2 * anova.statistic))
