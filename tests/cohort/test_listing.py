"""A list of features that is too long to hold gives what a held one does."""

import numpy as np
import pandas as pd
import pytest

from survcore.cohort.assays import listing
from survcore.cohort.assays.store import Store
from survcore.errors import InputError
from tests.genotype_files import write


def seen(bench, names):
    features = bench.features()
    blocks = [*(block for shard in range(3) for block in features.blocks(shard, 3)), features.named(names)]
    return [table for block in blocks for table in (block.table, block.values)]


def assert_same_in_parts(bench, monkeypatch, names):
    held = seen(bench, names)
    summary = bench.check()
    monkeypatch.setattr(listing, "MOST_HELD", 4)
    monkeypatch.setattr(Store, "features", property(lambda store: pytest.fail("The whole list was read.")))
    for one, other in zip(held, seen(bench, names), strict=True):
        pd.testing.assert_frame_equal(one, other)
    assert bench.check() == summary


def test_variants_in_several_files(bench, monkeypatch):
    random = np.random.default_rng(1)
    people = [f"p{number}" for number in range(60)]
    bench.clinical(id=people, time=range(1, 61), status=random.integers(0, 3, 60))
    for chromosome in "12":
        copies = random.binomial(2, np.linspace(0.02, 0.5, 7)[:, None], (7, 60)) * 0.75
        write(bench.folder / f"chr{chromosome}.pgen", copies, people, chromosome)
    bench.assays = {"rna": {"path": "chr*.pgen", "include": "minor_allele_frequency > 0.1 and imputation_quality > 0"}}
    assert_same_in_parts(bench, monkeypatch, ["rs26", "RS15", "rs24"])


@pytest.mark.parametrize("rule", ["number", "highest_mean", "sum"])
def test_names_that_repeat(bench, monkeypatch, rule):
    monkeypatch.setattr("survcore.cohort.assays.ingest.ROW_GROUP_CELLS", 12)
    bench.assay(rows=[(name, np.arange(1, 7) ** power) for power, name in enumerate("xyzxuvxwy", 1)])
    bench.assays["rna"] |= {"repeated_features": rule, "transform": "log2"}
    assert_same_in_parts(bench, monkeypatch, ["y", "x#3", "x"])


def test_a_number_may_not_give_another_features_name(bench):
    bench.assay(rows=[(name, range(6)) for name in ("x", "x#2", "x")])
    bench.assays["rna"]["repeated_features"] = "number"
    with pytest.raises(InputError, match="numbering repeats gives 'x#2'"):
        bench.check()
