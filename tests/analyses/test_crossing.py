"""Changes to a scan or a model that must leave its tables as they are, with every other setting in use."""

import re

import numpy as np
import pytest

from survcore.analyses import grid
from survcore.analyses.grid_cells import GridCells
from tests.analyses.crossing import NAME, Crossed, differences, example_data, repeated, without

DATA = example_data()
SAMPLES = DATA["samples"]
SCAN = {"kind": "scan", "adjust": ["age", "arm"], "sensitivity": {"top": 1, "early": 3}}
KINDS = {
    "assay": SCAN | {"assay": "rna", "censoring_groups": "site"},
    "markers": SCAN | {"markers": "labs"},
    "model": {"kind": "model", "terms": ["age", "arm"], "windows": [12], "censoring_groups": "site"},
}
DESIGN = {"strata": "grade", "weights": "weight", "cluster": "alone", "ties": "breslow", "group_by": "arm"}
WHO_LEFT = {"exclusions", "flow"}
MODEL = {"kind": "model", "terms": ["age", "arm"], "models": "cause_specific"}


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def run(kind, tmp_path_factory):
    def tables(data=DATA, endpoint=None, **settings):
        analysis, endpoint = KINDS[kind] | DESIGN | settings, {"entry": "entry"} | (endpoint or {})
        assays = {"rna": {"path": "rna.csv", "per": "unit"}}
        return Crossed(tmp_path_factory.mktemp(kind), data, analysis, endpoint, assays=assays).tables()

    return tables


@pytest.fixture(scope="module")
def usual(run):
    return run()


def changed(**columns):
    return DATA | {"samples": SAMPLES.assign(**columns)}


def test_neutral_entry_and_strata_are_none_and_weights_of_one_are_clusters_of_one(run):
    neutral = run(endpoint={"entry": "zero"}, strata="everyone", weights="one", cluster=None)
    found = differences(neutral, run(endpoint={"entry": None}, strata=None, weights=None))
    describing = {"censoring", "status_counts", "table_one", "incidence_checks", "feature_incidence.at_risk"}
    # Clusters also enter the saddlepoint's variance.
    by_p = {name for name in found if re.search(r"\.(p|q|p_bonferroni|neg_log10_p|inflation)$|^qq", name)}
    assert found - by_p <= describing and not any(name.startswith("tests") for name in by_p)


def test_a_weight_is_repeated_rows_in_one_cluster(run, usual):
    same = {
        "associations": ["beta", "se", "ci_low", "p_wald"],
        "coefficients": ["beta", "se", "ci_low", "p_wald"],
        "windows": ["beta", "se"],
        "fits": ["c_index", "se"],
        "incidence": ["cif", "se"],
        "kaplan_meier": ["event_free", "se"],
        "medians": ["median", "ci_low"],
        "restricted_means": ["estimate", "se"],
        "log_log": ["log_hazard"],
        "adjusted": ["cif", "se"],
        "contrasts": ["estimate", "se"],
        "table_one": ["share", "mean"],
    }
    weighted, copied = (
        {name: tables[name][same[name]] for name in same if name in tables}
        for tables in (usual, run(repeated(DATA), weights=None))
    )
    assert not differences(weighted, copied)


def test_gaps_are_dropped_rows_and_start_is_a_later_entry(run):
    gaps = dict(zip(["age", "grade", "weight", "alone", "entry", "time"], SAMPLES.index, strict=False))
    holed = changed(**{column: SAMPLES[column].drop(sample) for column, sample in gaps.items()})
    left = without(changed(entry=SAMPLES.entry.clip(5)), [*gaps.values(), *SAMPLES.index[SAMPLES.time <= 5]])
    assert differences(run(holed, {"start": 5}), run(left)) == WHO_LEFT


def test_splitting_a_competing_cause_changes_nothing_for_the_cause_of_interest(run, usual):
    def own(tables):
        rows = {name: table[table.cause == "relapse"] for name, table in tables.items() if "cause" in table}
        # These add up the hazards of all the causes, and so does calibration's allowance for entry.
        absolute = {
            name: rows[name].query("model == 'fine_gray'") for name in ("adjusted", "contrasts") if name in rows
        }
        return rows | absolute | {"calibration": rows["calibration"][["model", "horizon"]]}

    assert not differences(own(usual), own(run(endpoint={"status": "status"})))


def test_fine_gray_with_delayed_entry_has_no_likelihood_ratio(tmp_path):
    model = Crossed(tmp_path, DATA, MODEL | {"models": ["cause_specific", "fine_gray"]}, {"entry": "entry"})
    assert set(model["tests"].query("method == 'likelihood_ratio'").model) == {"cause_specific"}
    assert "in the Fine–Gray model, by sandwich Wald tests" in model.report()["methods.txt"].decode()


def test_a_group_within_one_cluster_gets_no_interval_and_a_caution(tmp_path):
    data = changed(family=SAMPLES.family.where(SAMPLES.grade != "I", "large"))
    model = Crossed(tmp_path, data, MODEL | {"cluster": "family", "group_by": "grade"})
    curves = model["incidence"].query("time == 24 and cause == 'relapse'").set_index("group")
    assert curves.cif.notna().all() and curves.index[curves.ci_low.isna()].tolist() == ["I"]
    assert "grade=I" in model["incidence_checks"].set_index("check").message["Clusters"]


def test_no_risk_is_given_before_anyone_enters(tmp_path):
    aged = changed(entry=SAMPLES.entry + 40, time=SAMPLES.time + 40)
    model = Crossed(tmp_path, aged, MODEL | {"group_by": "arm"}, {"entry": "entry", "horizons": [30, 60]})
    assert model["adjusted"].query("time == 30").cif.isna().all() and set(model["contrasts"].horizon) == {60}


def test_a_group_outside_the_model_gets_its_own_baseline(tmp_path):
    outside, stratified = (Crossed(tmp_path, DATA, MODEL | {"group_by": "site", "strata": by}) for by in (None, "site"))
    assert not differences(*({"adjusted": model["adjusted"]} for model in (outside, stratified)))


def test_matched_sets_stay_out_of_table_one(tmp_path):
    model = Crossed(tmp_path, DATA, MODEL | {"strata": ["family", "site"]})
    assert set(model["table_one"].variable) == {"age", "arm", "site", "(outcome)"}


def test_a_mutation_keeps_its_carriers(tmp_path):
    carrier = (DATA["rna"].g1 > 1.2).astype(int)
    scan = Crossed(tmp_path, DATA | {"rna": carrier.to_frame()}, SCAN | {"assay": "rna", "models": "cause_specific"})
    assert set(scan["leading"].carriers) == {carrier.sum()} and set(scan["feature_incidence"].group) == {"0", "1"}
    assert scan["sensitivity"].set_index("variant").n["without_influential"] == len(carrier) - 1


def test_a_grid_of_models_counts_no_spline_coefficient(tmp_path):
    model = Crossed(tmp_path, DATA, MODEL | {"splines": "age"})
    overview = grid.run(GridCells(model.study, {NAME: {}}, ("coefficients",), lambda _, name: model[name], None))[
        "overview"
    ]
    np.testing.assert_array_equal(overview[["tested", "significant", "significant_grid"]], [[1, 1, 1]])
