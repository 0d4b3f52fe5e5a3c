import pytest

from survcore.errors import InputError

N = None


def test_tables_join_by_id_in_any_order(bench):
    bench.clinical(patient=["p1", "p2", "p3", "p4", "p5", "p6"], age=range(6))
    bench.write("more.csv", patient=["p5", "p4", "p3", "p2", "p1", "p9"], age=[55, 44, 33, 22, 11, 99])
    bench.samples["join"] = {"path": "more.csv", "id": "patient"}
    with pytest.raises(InputError, match=r"'age' is in both.*prefix"):
        bench.check(adjust="age")
    bench.samples["join"]["prefix"] = "first_"
    assert bench.cohort(adjust="first_age").covariates["first_age"].tolist() == [11, 22, 33, 44, 55]
    assert bench.reasons(adjust="first_age") == {"f": "Missing first_age"}


def test_ids_are_opaque_and_the_flow_adds_up(bench):
    bench.clinical(id=["007", "7", "NA", "08", "e", "f"], age=[1, 2, 3, 4, N, 6])
    bench.assay(ids=["f", "e", "8", "NA", "7", "007"], x=[6, 5, 4, 3, 2, 1])
    assert bench.block(adjust="age").values["x"].to_dict() == {"007": 1, "7": 2, "NA": 3, "f": 6}
    cohort = bench.cohort(adjust="age")
    assert cohort.exclusions["id"].tolist() == ["8", "08", "e"]
    assert cohort.flow["remaining"].tolist() == [7, 6, 5, 4]
    assert cohort.notes["message"].str.contains("leading zeros").any()


@pytest.mark.parametrize("ids", ["ABCDEF", "aBCDEF"])
def test_few_matches_show_both_sides(bench, ids):
    bench.assay(ids=ids, x=range(6))
    with pytest.raises(InputError, match=r"'B'.*'b'.*id_pattern"):
        bench.check()


@pytest.mark.parametrize(("rule", "value", "lost"), [("first", 2, ["a-11"]), ("last", 1, ["a-01"]), ("mean", 1.5, [])])
def test_barcodes_that_give_one_id_need_a_rule(bench, rule, value, lost):
    bench.assay(ids=["a-11", *(f"{i}-01" for i in "abcdef")], x=range(1, 8))
    bench.assays["rna"]["id_pattern"] = r"^(\w)-"
    with pytest.raises(InputError, match=r"'a' has 'a-01', 'a-11'.*repeated_samples"):
        bench.check()
    bench.assays["rna"]["repeated_samples"] = rule
    assert bench.block().values["x"].tolist() == [value, 3, 4, 5, 6, 7]
    assert list(bench.reasons()) == lost


def test_a_map_follows_a_pattern(bench):
    bench.assay(ids=[f"run/S{i}.bam" for i in range(6)], x=range(6))
    bench.write("map.csv", tube=[f"S{i}" for i in range(6)], person="fedcba")
    bench.assays["rna"] |= {"id_pattern": r"(S\d)\.bam", "id_map": {"path": "map.csv", "name": "tube", "id": "person"}}
    assert bench.block().values["x"].tolist() == [5, 4, 3, 2, 1, 0]


def test_two_samples_of_a_patient_need_a_choice(bench):
    bench.clinical(Patient_ID="ppqqrr", visit=[2, 1, 1, 1, 1, 2], age=[1, 2, 3, 4, N, 6])
    with pytest.raises(InputError, match=r"3 patient.*'p' has 'a', 'b'.*one_per_patient"):
        bench.check()
    bench.samples["one_per_patient"] = {"lowest": "visit"}
    assert list(bench.outcome(adjust="age")) == ["b", "c", "f"]


def test_tcga_barcodes_show_their_patient_and_a_cluster_may_hold_them(bench):
    ids = [f"TCGA-AA-{patient:04}-{kind}" for patient in range(30) for kind in ("01", "11")]
    bench.clinical(id=ids, time=range(60), status=[0, 1] * 30, who=[i[:12] for i in ids], batch=[*range(30)] * 2)
    bench.assay(ids=ids, x=range(60))
    for cluster in (N, "batch"):
        with pytest.raises(InputError, match="30 patient"):
            bench.check(cluster=cluster)
    assert bench.cohort(cluster="who").cluster.nunique() == 30


@pytest.mark.parametrize(
    ("cells", "factor", "levels", "codes"),
    [
        (["no", "Yes", "yes", "No", "no", "yes"], N, ["no", "yes"], [0, 1, 1, 0, 0, 1]),
        ([10, 2, "2.0", 1, 10, 1], {}, ["1", "2", "10"], [2, 1, 1, 0, 2, 0]),
        ([10, 2, "2.0", 1, 10, 1], {"levels": [10, 5, 2, 1]}, ["10", "2", "1"], [0, 1, 1, 2, 0, 2]),
        (["AA", "Aa", "aa"] * 2, {"levels": ["aa", "Aa", "AA"]}, ["aa", "Aa", "AA"], [2, 1, 0] * 2),
        (["NA", "EU"] * 3, {"levels": ["NA", "EU"]}, ["NA", "EU"], [0, 1] * 3),
        (
            ["I", "ii", "III", "X", "IV", "I"],
            {"merge": {"A": ["I", "II"]}, "missing": "X"},
            ["A", "III", "IV"],
            [0, 0, 1, 2, 0],
        ),
    ],
)
def test_factor_levels(bench, cells, factor, levels, codes):
    bench.clinical(g=cells)
    bench.samples["factors"] = {} if factor is None else {"g": factor}
    found = bench.cohort(adjust="g").covariates["g"].cat
    assert (found.categories.tolist(), found.codes.tolist()) == (levels, codes)


@pytest.mark.parametrize(
    ("cells", "analysis", "message"),
    [
        (["AA", "Aa", "aa"] * 2, {"adjust": "g"}, "differ only in case"),
        ([1, 2, 3, "four", 5, 6], {"adjust": "g"}, "line 5.*four"),
        ([2, 4, 6, 8, 10, 12], {"adjust": ["g", "twin"]}, "'twin' is collinear with 'g'"),
        ("uvwuvw", {"adjust": "g", "interaction": "g"}, "3 levels"),
        ("uvwuvw", {"cluster": "g"}, "3 clusters.*30.*strata"),
        ("uuuuuu", {"assay": N, "variables": "g"}, "needs two"),
        ("uvwuvw", {"adjust": "Time"}, "part of the outcome"),
        ("uvwuvw", {"include": "time > 6"}, "0 sample.*Fails the include filter: 6"),
        ([1, 1, -1, 1, 1, 1], {"weights": "g"}, "'c'.*negative weight"),
    ],
)
def test_designs_that_cannot_be_fitted(bench, cells, analysis, message):
    bench.clinical(g=cells, twin=range(6))
    with pytest.raises(InputError, match=message):
        bench.check(**analysis)


def test_design_columns_reach_the_cohort_and_group_by_drops_nobody(bench):
    bench.clinical(w=[1, 2, 0, 1, 3, 1], site=[1, 1, 1, 2, 2, 2], sex="fmfmfm", g=["u", N, "u", "v", "v", "u"])
    cohort = bench.cohort(weights="w", strata=["site", "sex"], censoring_groups=["site", "sex"], group_by="g")
    assert cohort.weights.to_dict() == {"a": 1, "b": 2, "d": 1, "e": 3, "f": 1}
    assert cohort.strata["site"].tolist() == ["1", "1", "2", "2", "2"]
    assert cohort.censoring_groups.tolist() == ["1, f", "1, m", "2, m", "2, f", "2, m"]
    assert cohort.groups.isna().tolist() == [False, True, False, False, False]


def test_a_sparse_sample_is_pointed_out_and_can_be_left_out(bench):
    bench.assay(x=[N, 1, 2, 3, 4, 5], y=[N, N, 2, 3, 4, 5], z=range(6))
    assert "1 sample(s) have under half" in bench.check()
    bench.assays["rna"]["max_sample_missing"] = 0.5
    assert list(bench.reasons()) == ["a"]
