"""No key of a scan or a model is ignored. A new key fails here until it has a line that shows its effect."""

import pytest

from survcore.study.analyses import Scan, Sensitivity
from survcore.study.model import ModelAnalysis
from tests.analyses.crossing import Crossed, differences, example_data

DATA = example_data(150)
SHARED = {"models": "cause_specific", "strata": "everyone", "min_events": 40}
BASES = {
    "scan": SHARED | {"kind": "scan", "assay": "rna", "adjust": ["age"], "sensitivity": {"top": 1}},
    "model": SHARED | {"kind": "model", "terms": ["age", "arm"]},
}
ESTIMATES = "the table of estimates"
# For each key: a value, a table that it must change, and what else must be set in both runs.
COMMON = {
    "cause": ("death", ESTIMATES),
    "models": ("fine_gray", ESTIMATES),
    "include": ("age > 55", ESTIMATES),
    "strata": ("site", ESTIMATES),
    "ties": ("breslow", ESTIMATES),
    "weights": ("weight", ESTIMATES),
    "cluster": ("family", ESTIMATES),
    "censoring_groups": ("site", ESTIMATES, {"models": "fine_gray"}),
    "group_by": ("arm", "incidence"),
    "principal_components": ({"copies": 1}, ESTIMATES),
    "min_events": (500, ESTIMATES),
}
EFFECTS = {
    "scan": COMMON
    | {
        "assay": ("copies", ESTIMATES),
        "features": ("g2", ESTIMATES),
        "adjust": ("arm", ESTIMATES),
        "causes": ("relapse", ESTIMATES),
        "feature_adjust": ("copies", ESTIMATES),
        "splines": ("age", ESTIMATES),
        "interaction": ("age", ESTIMATES),
        "screen": (1e-9, ESTIMATES),
        "variables": ("size", ESTIMATES, {"assay": None, "variables": "arm"}),
        "sensitivity.top": (2, "sensitivity"),
        "sensitivity.adjust": ({"other": ["arm"]}, "sensitivity"),
        "sensitivity.early": (10, "sensitivity"),
        "sensitivity.influential": (0.1, "sensitivity"),
    },
    "model": COMMON
    | {
        "terms": ("age", ESTIMATES),
        "per": ({"age": 10}, ESTIMATES),
        "reference": ({"arm": "treated"}, ESTIMATES),
        "splines": ("age", ESTIMATES),
        "interactions": ("age*arm", ESTIMATES),
        "constant_ratio": (True, "adjusted", {"group_by": "arm"}),
        "windows": (12, "windows"),
        "describe": ("size", "table_one"),
    },
}
MAIN = {"scan": "associations", "model": "coefficients"}
# These choose what is run, as test_crossing.py, test_grids.py and test_sets_and_replication.py show.
CHOOSING = {"kind", "endpoint", "markers", "grid", "gene_sets", "replicate_in"}
CHOOSING |= {"missing_covariates", "imputations", "auxiliary", "design"}  # as test_imputed.py and test_designs.py show
CHOOSING |= {"examine"}  # as test_feature_view.py shows


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return {kind: Crossed(tmp_path_factory.mktemp(kind), DATA, base) for kind, base in BASES.items()}


def test_every_key_is_listed():
    nested = {f"sensitivity.{key}" for key in Sensitivity.model_fields}
    assert set(EFFECTS["scan"]) == (set(Scan.model_fields) | nested) - CHOOSING - {"sensitivity"}
    assert set(EFFECTS["model"]) == set(ModelAnalysis.model_fields) - CHOOSING


@pytest.mark.parametrize(("kind", "key"), [(kind, key) for kind in EFFECTS for key in EFFECTS[kind]])
def test_a_key_changes_its_table_and_none_of_a_step_that_ignores_it(tmp_path, usual, kind, key):
    value, table, *needed = EFFECTS[kind][key]
    base, (outer, _, inner) = BASES[kind] | dict(*needed), key.partition(".")
    before = Crossed(tmp_path, DATA, base) if needed else usual[kind]
    after = Crossed(tmp_path, DATA, base | {outer: base[outer] | {inner: value} if inner else value})

    def changed(names):
        return differences(*({name: run[name] for name in names} for run in (before, after)))

    assert changed([MAIN[kind] if table is ESTIMATES else table])
    ignoring = (step for step in after.steps if f"analysis.{outer}" in step.ignores and not step.parts)
    assert not changed([name for step in ignoring for name in step.tables if "." not in name])
