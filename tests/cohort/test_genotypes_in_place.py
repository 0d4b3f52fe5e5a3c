"""Genotypes that stay in their files, against the arrays that they were written from and against a stored copy."""

import gzip

import numpy as np
import pandas as pd
import pytest

from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.fingerprints import _fingerprint
from survcore.cohort.genotypes import store as genotype_store
from survcore.errors import InputError
from tests.genotype_files import write

PEOPLE = np.array([f"p{number}" for number in range(90)])


@pytest.fixture
def truth(bench, monkeypatch):
    """Variants × people. The first five people are not in the study, and the next five not in the analysis."""
    monkeypatch.setattr("survcore.readers.limits.BLOCK_CELLS", 300)
    random = np.random.default_rng(2)
    copies = random.binomial(2, random.uniform(0.01, 0.6, (14, 1)), (14, len(PEOPLE))).astype(float)
    copies[random.random(copies.shape) < 0.04] = np.nan
    copies[3, ::2] = np.nan
    copies[5] = np.arange(len(PEOPLE)) % 40 == 11
    ids = random.permutation(PEOPLE[5:])
    bench.clinical(id=ids, time=range(1, 86), status=random.integers(0, 3, 85), used=np.isin(ids, PEOPLE[10:]) * 1)
    bench.analysis["include"] = "used == 1"
    return pd.DataFrame(copies, [f"rs{chromosome}{row}" for chromosome in "12" for row in range(7)], PEOPLE)


def save(bench, truth, ending, **keys):
    """The second chromosome has its people in another order, and lacks some."""
    second = truth.iloc[7:, :11:-1]
    write(bench.folder / f"chr1{ending}", truth.to_numpy()[:7], list(PEOPLE))
    write(bench.folder / f"chr2{ending}", second.to_numpy(), list(second), "2")
    bench.assays = {"rna": {"path": f"chr*{ending}", **keys}}
    truth.iloc[7:, :12] = np.nan


@pytest.mark.parametrize("ending", [".bed", ".pgen", ".bgen", ".vcf.gz"])
def test_chromosomes_are_one_assay_without_a_copy(bench, truth, ending):
    save(bench, truth, ending)
    features = bench.features()
    (block,) = features.blocks()
    analysed = truth[block.values.index]
    np.testing.assert_array_equal(block.values.T, analysed.drop("rs13"))
    table = block.table.set_index("feature")
    assert table["status"].dropna().to_dict() == {"rs13": "too_missing"}
    assert table["n"].equals(analysed.count(axis=1))
    np.testing.assert_allclose(table["effect_allele_frequency"].drop("rs13"), analysed.drop("rs13").mean(axis=1) / 2)
    np.testing.assert_allclose(table["minor_allele_count"], np.fmin(analysed.sum(axis=1), (2 - analysed).sum(axis=1)))

    store = features.assays[0].store
    matched = truth[store.samples]
    assert "values" not in pd.read_parquet(bench.folder / "rna.store")
    np.testing.assert_array_equal(
        store.read(np.array([9, 2, 8]), np.array([7, 0, 7])), matched.iloc[[9, 2, 8], [7, 0, 7]]
    )
    np.testing.assert_array_equal(store.totals, matched.sum())
    np.testing.assert_array_equal(store.gaps, matched.isna().sum())
    np.testing.assert_allclose(store.features[["mean", "lowest", "highest"]], matched.T.agg(["mean", "min", "max"]).T)


@pytest.mark.parametrize(
    "keys",
    [
        {"min_carriers": 6, "impute": "mean", "max_missing": 0.06},
        {"include": "minor_allele_count > 40 and chromosome == 2"},
        {"impute": "median", "min_variance": 0.3},
    ],
)
def test_cleaning_in_place_equals_that_of_a_copy(bench, truth, keys):
    truth.iloc[1] = truth.iloc[1] * 0.75 + 0.125
    save(bench, truth, ".vcf", **keys)
    in_place = bench.block()
    for path in bench.folder.glob("chr?.vcf"):
        path.with_suffix(".vcf.gz").write_bytes(gzip.compress(path.read_bytes()))
    bench.assays["rna"]["path"] = "chr*.vcf.gz"
    copied = bench.block()
    assert "holds a copy" in bench.check()
    assert 0 < len(copied.kept) < 13
    pd.testing.assert_frame_equal(in_place.values, copied.values)
    pd.testing.assert_frame_equal(
        in_place.table.drop(columns="imputation_quality"), copied.table.drop(columns="imputation_quality")
    )


def test_memory_is_used_again_only_when_nobody_holds_its_block(bench, truth, monkeypatch):
    monkeypatch.setattr("survcore.cohort.assays.clean_assay.BLOCK_CELLS", 200)
    save(bench, truth, ".bed", max_missing=1)
    features = bench.features()
    held = [block.values.iloc[:, 1] for block in features.blocks()]
    for column in held:
        np.testing.assert_array_equal(column, truth.loc[column.name, column.index])
    assert len({block.values.to_numpy().ctypes.data for block in features.blocks()}) < len(held)


def test_dosages_without_a_stated_quality_get_an_estimate(bench, truth):
    truth.iloc[1] = np.resize([0.5, 1.5], len(PEOPLE))
    save(bench, truth, ".pgen", include="imputation_quality > 0.8")
    table = bench.block().table.set_index("feature")
    dosages = truth.loc["rs11", PEOPLE[5:]]
    expected = dosages.var(ddof=0) / (dosages.mean() * (1 - dosages.mean() / 2))
    assert float(table.loc["rs11", "imputation_quality"]) == pytest.approx(expected, abs=5e-4)
    assert table["imputation_quality"].drop("rs11").eq("1").all()
    assert table.index[table["status"] == "filtered"].tolist() == ["rs11"]


def test_a_changed_genotype_changes_the_fingerprint_that_reads_no_values(bench, truth, monkeypatch):
    monkeypatch.setattr(genotype_store, "MOST_HASHED", 0)

    def fingerprint():
        save(bench, truth.copy(), ".bed")
        return _fingerprint(bench.features().assays[0], np.arange(len(truth)))

    first = fingerprint()
    assert fingerprint() == first
    truth.iloc[5, [11, 12]] = [0, 1]  # no count changes
    assert fingerprint() != first


@pytest.mark.parametrize("name", ["chr0.bed", "chr1.bed"])
def test_a_file_that_appears_or_changes_after_ingestion_is_refused(bench, truth, name):
    save(bench, truth, ".bed")
    study = bench.features() and bench.study()
    write(bench.folder / name, truth.to_numpy()[7:], list(PEOPLE))
    store = genotype_store.open_store(bench.folder / "rna.store", study.assays["rna"])
    with pytest.raises(InputError, match="changed after the run started"):
        CleanAssay(store, study.assays["rna"], store.samples).read(np.arange(2))
