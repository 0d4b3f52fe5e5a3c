import pytest

from survcore.errors import InputError


@pytest.fixture
def mutated(bench):
    bench.assay("dna", ids="edcba", TP53=[1, 0, 0, 1, 0], NPM1=[1, 1, 1, 1, 0])
    bench.assays["dna"]["transform"] = "rank_normal"
    return bench


def test_grouping_by_a_feature_uses_its_recorded_values_and_drops_nobody(mutated):
    groups = mutated.cohort(group_by="dna:TP53").groups
    assert groups.astype(object).fillna("").to_dict() == dict(zip("abcdef", [*"01001", ""], strict=True))
    assert "dna:TP53: '0' (3), '1' (2)" in mutated.check(group_by="dna:TP53")


def test_a_feature_filters_and_stratifies(mutated):
    settings = {"include": "dna:NPM1 == 1", "strata": "dna:TP53"}
    assert mutated.cohort(**settings).strata["dna:TP53"].to_dict() == dict(zip("bcde", "1001", strict=True))
    assert list(mutated.reasons(**settings)) == ["a", "f"]


def test_a_factor_names_a_features_values(mutated):
    levels = {"levels": ["wild", "mutated"], "merge": {"wild": [0], "mutated": [1]}}
    mutated.samples["factors"] = {"tp53": {"column": "dna:TP53", **levels}}
    assert "tp53: 'wild' (3), 'mutated' (2)" in mutated.check(adjust="tp53")
    assert mutated.reasons(adjust="tp53") == {"f": "Missing tp53"}


def test_an_unknown_feature_and_a_risk_model_are_refused(mutated):
    with pytest.raises(InputError, match="Did you mean 'TP53'"):
        mutated.check(group_by="dna:TP35")
    mutated.analysis = {"kind": "risk", "endpoint": "e", "cause": "relapse", "terms": "rna:x"}
    mutated.endpoint["horizons"] = [3]
    with pytest.raises(InputError, match="give it a name in samples"):
        mutated.check(strata="dna:TP53")
