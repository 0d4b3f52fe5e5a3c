from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from survcore.cohort.assays import clean_assay, components, ingest
from survcore.errors import InputError

N = None


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"transform": "log2"}, [0, np.log2(3), np.log2(3), np.log2(7), np.nan]),
        ({"transform": "log2p1"}, [1, 2, 2, 3, np.nan]),
        (
            {"transform": "log_cpm", "min_carriers": 1},
            np.log2([1.5e6 / 10, 3.5e6 / 12, 3.5e6 / 12, 7.5e6 / 16, np.nan]),
        ),
        ({"transform": "rank_normal"}, [*map(NormalDist().inv_cdf, [1 / 8, 0.5, 0.5, 7 / 8]), np.nan]),
        ({"impute": "mean"}, [1, 3, 3, 7, 3.5]),
        ({"impute": "median"}, [1, 3, 3, 7, 3]),
        ({"impute": "minimum", "transform": "log2p1"}, [1, 2, 2, 3, 1]),
    ],
)
def test_values_are_cleaned_on_the_analysed_samples(bench, keys, expected):
    bench.assay(x=[1, 3, 3, 7, N, 2], y=[8] * 6)
    bench.assays["rna"] |= keys
    np.testing.assert_allclose(bench.block(include="id != 'f'", features="X").values["x"], expected, atol=1e-12)


def test_winsorising_and_imputing_keep_a_mutation_binary(bench):
    bench.assay(x=[0, 1, 2, 3, 4, 50], mutation=[0, 0, 0, 0, N, 1])
    bench.assays["rna"] |= {"winsorise": 0.2, "impute": "mean"}
    assert bench.block().values.to_dict("list") == {"x": [1, 1, 2, 3, 4, 4], "mutation": [0, 0, 0, 0, 0, 1]}


def test_only_max_missing_filters_by_default_and_every_feature_keeps_its_row(bench):
    bench.assay(good=range(6), gappy=[1, N, N, 2, 3, 4], low=[1, 1, 1, 1, 9, 9], rare=[0, 0, 0, 5, 5, 5], flat=[7] * 6)
    assert bench.block().kept == ["good", "low", "rare", "flat"]
    bench.assays["rna"] |= {"min_count": 3, "min_carriers": 4, "min_variance": 3.5}
    block = bench.block()
    assert block.values.columns.tolist() == block.kept == ["good"]
    assert block.table["status"][1:].tolist() == ["too_missing", "filtered", "filtered", "filtered"]
    assert [reason.split()[0] for reason in block.table["reason"][1:]] == ["Missing", "Reaches", "Fewer", "Variance"]


def test_a_value_without_a_logarithm_is_refused_only_in_features_that_are_used(bench):
    bench.assay(x=range(1, 7), zero=range(6))
    bench.assays["rna"]["transform"] = "log2"
    assert bench.block(features="x").kept == ["x"]
    with pytest.raises(InputError, match=r"log2p1.*'zero' has 0"):
        bench.check()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("number", {"x": [1, 1], "y": [2, 2], "x#2": [3, -1]}),
        ("first", {"x": [1, 1], "y": [2, 2]}),
        ("highest_mean", {"y": [2, 2], "x": [3, -1]}),
        ("mean", {"x": [2, 1], "y": [2, 2]}),
        ("sum", {"x": [4, 1], "y": [2, 2]}),
    ],
)
def test_repeated_feature_names_need_a_rule(bench, rule, expected):
    bench.assay(rows=[("x", [1] * 6), ("y", [2] * 6), ("x", [3, N, 3, 3, 3, 3])])
    with pytest.raises(InputError, match=r"'x'.*repeated_features"):
        bench.check()
    bench.assays["rna"]["repeated_features"] = rule
    block = bench.block()
    assert len(block.table) == 3
    assert block.values.fillna(-1).head(2).to_dict("list") == expected


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([0.1, -1.2, -100, 2, 0.4, -0.3], "-100"),
        ([41.5, 52, 999, 63, 70, 35], "999"),
        ([0, 1, 2, -9, 1, 0], "-9"),
        ([-1, 0, 1, 2, 0, 0], N),
        ([-100, -60, 30, -20, 5, 80], N),
        ([99, 80, 75, 60, 91, 88], N),
    ],
)
def test_codes_for_missing_are_named_with_their_key(bench, cells, code):
    bench.assay(x=cells, y=[0.5] * 6)
    assert bench.block().table["note"].notna().tolist() == [bool(code), False]
    assert (f"missing: [{code}] in assays.rna" in bench.check()) == bool(code)
    bench.assays["rna"]["missing"] = [code or "none"]
    assert bench.block().table["note"].isna().all()


def test_raw_counts_are_named_until_they_are_transformed(bench):
    bench.assay(x=[0, 5, 12, 3000, 7, 40], y=[1, 0, 4, 99, 2, 2])
    assert bench.block().table["note"].str.contains("transform: log_cpm").all()
    bench.assays["rna"]["transform"] = "log_cpm"
    assert "counts" not in bench.check()


def test_shards_and_blocks_cover_each_feature_once(bench, monkeypatch):
    monkeypatch.setattr(ingest, "ROW_GROUP_CELLS", 18)
    monkeypatch.setattr(clean_assay, "BLOCK_CELLS", 24)
    frame = pd.DataFrame(np.arange(66.0).reshape(6, 11), list("abcdef"), [f"g{i}" for i in range(11)])
    bench.assay(ids="fedcba", **frame[::-1].to_dict("list"))
    features = bench.features()
    for n in (1, 2, 13):
        found = pd.concat([block.values for i in range(n) for block in features.blocks(i, n)], axis=1)
        assert found.to_dict() == frame.to_dict()
    assert (
        features.named(["g9", "g0", "g4"]).values.to_numpy().tolist() == frame[["g9", "g0", "g4"]].to_numpy().tolist()
    )


def test_covariates_from_other_assays_are_matched_by_name(bench):
    bench.assay(x=range(6), y=range(6), z=range(6), gappy=range(6))
    bench.assay("cnv", ids="edcba", z=[9, 8, 7, 6, 5], x=[4, 3, 2, 1, 1], gappy=[N, N, N, 1, 2])
    block = bench.block(feature_adjust="cnv")
    assert block.adjust[0].to_dict("list") == {"x": [1, 1, 2, 3, 4], "z": [5, 6, 7, 8, 9]}
    assert block.table["reason"].dropna().tolist() == ["Not in assays.cnv", "Fails the filters of assays.cnv"]
    assert bench.cohort(adjust="cnv:Z").covariates["cnv:Z"].tolist() == [5, 6, 7, 8, 9]
    assert "covariate cnv:Z: 5 to 9" in bench.check(adjust="cnv:Z")


def test_a_two_level_variable_is_scanned_against_its_reference(bench):
    bench.clinical(sex=["m", "f", "m", N, "f", "f"], age=range(6))
    values = bench.block(assay=N, variables=["sex", "age"]).values.fillna(-1)
    assert values.to_dict("list") == {"sex=m": [1, 0, 1, -1, 0, 0], "age": [0, 1, 2, 3, 4, 5]}


@pytest.mark.parametrize("exact_up_to", [4000, 0])
def test_principal_components_equal_the_singular_vectors(bench, monkeypatch, exact_up_to):
    monkeypatch.setattr(components, "MAX_EXACT", exact_up_to)
    monkeypatch.setattr(clean_assay, "BLOCK_CELLS", 2000)
    rng, ids = np.random.default_rng(1), [f"s{i}" for i in range(60)]
    values = rng.normal(size=(60, 2)) * [3, 2] @ rng.normal(size=(2, 80)) + rng.normal(size=(60, 80))
    bench.clinical(id=ids, time=range(60), status=[0, 1] * 30)
    bench.assay(ids=ids, flat=[1] * 60, **{f"g{i}": column for i, column in enumerate(values.T)})
    expected = np.linalg.svd((values - values.mean(0)) / values.std(0))[0][:, :2] * np.sqrt(59)
    found = bench.cohort(principal_components={"rna": 2}).covariates[["rna:PC1", "rna:PC2"]].to_numpy()
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-5)


def test_the_quality_tables_count_every_sample_and_feature(bench):
    bench.clinical(age=[1, 2, 3, 4, 5, N])
    bench.assay(x=[1, 2, N, 4, 5, 6], y=[1e12] * 6, empty=[N] * 6)
    tables = bench.cohort(adjust="age").tables()
    assert tables["qc"].groupby("measure", sort=False)["count"].sum().tolist() == [5, 5, 3, 2]
    assert tables["variables"][["n", "missing", "median", "q1", "q3"]].to_numpy().tolist() == [[5, 1, 3, 2, 4]]


def test_a_gene_that_is_hardly_ever_counted_is_not_tested_as_the_library_size(bench):
    bench.assay(rare=[0, 0, 3, 0, 0, 0], common=[8, 2, 5, 9, 4, 1])
    bench.assays["rna"] |= {"transform": "log_cpm"}
    assert bench.block().kept == ["common"]
