import hashlib
import json
import re

import numpy as np
import pandas as pd
import pytest

from survcore.audit.released import as_meant
from survcore.audit.rerun import compare_runs
from survcore.audit.results import FinishedRun
from survcore.audit.tables import compare_tables
from survcore.results.tables import write_table

TABLE = pd.DataFrame({"name": ["a", None, "c"], "n": [1, 2, 3], "beta": [1.0, 1e-9, np.nan], "top": np.inf})


@pytest.mark.parametrize(
    ("table", "tolerable", "words"),
    [
        (TABLE.assign(beta=[1 + 1e-5, -1e-9, np.nan]), True, "beta differs in 2 of 3 rows"),
        (TABLE.assign(beta=[1.001, 1e-9, np.nan]), False, "row 1: 1 -> 1.001"),
        (TABLE.assign(beta=[1.0, 1e-9, 0]), False, "row 3: None -> 0"),
        (TABLE.assign(beta=[1.01, 0.5, np.nan]), False, "(row 2: 1e-09 -> 0.5)"),
        (TABLE.assign(top=-np.inf), False, "top differs"),
        (TABLE.assign(n=[1, 2, 4], name=["a", "b", "c"]), False, "None -> 'b'), and 1 more column"),
        (TABLE[:2], False, "3 -> 2 rows"),
        (TABLE.drop(columns="n"), False, "other columns (n)"),
    ],
)
def test_tables_are_compared_by_their_cells(tmp_path, table, tolerable, words):
    for name, frame in (("old", TABLE), ("same", TABLE), ("new", table)):
        write_table(frame, tmp_path / name, stamp=name)
    assert compare_tables(tmp_path / "old", tmp_path / "same") is None
    difference = compare_tables(tmp_path / "old", tmp_path / "new")
    assert difference.tolerable == tolerable and words in difference.what


@pytest.mark.parametrize(
    ("factor", "elsewhere", "reproduced"), [(1 + 1e-14, False, False), (1 + 1e-6, True, True), (1.001, True, False)]
)
def test_only_another_machine_gets_a_tolerance(audited_run, audited, reseal, factor, elsewhere, reproduced):
    table, path = audited.table("associations"), audited.results / "main/associations.parquet"
    write_table(table.assign(beta=table["beta"] * factor), path, "forged")

    def forge(manifest):
        manifest["outputs"]["main/associations.parquet"] = hashlib.sha256(path.read_bytes()).hexdigest()
        manifest["platform"]["processor"] += " 2" * elsewhere

    reseal(audited.results, forge)
    problems = compare_runs(FinishedRun.open(audited.results), FinishedRun.open(audited_run.results)).problems
    assert all(re.search(r"\(\w+_driver, \w+, \w+: ", problem) for problem in problems)
    assert [problem.split(" differs")[0] for problem in problems] == (
        [] if reproduced else ["not reproduced: main/associations.parquet: beta"]
    )


@pytest.mark.parametrize("withheld", [False, True])
def test_a_forged_twin_is_not_reproduced(audited_run, audited, reseal, withheld):
    reseal(audited.results, lambda manifest: manifest["outputs"].update({"main/exclusions.tsv": "0" * 64}))
    if withheld:
        (audited.results / "main/exclusions.parquet").unlink()
    (problem,) = compare_runs(FinishedRun.open(audited.results), FinishedRun.open(audited_run.results)).problems
    assert problem.startswith("not reproduced: main/exclusions.")


def put(project, reseal, name, content, elsewhere=False):
    def vouch(manifest):
        manifest["outputs"][name] = hashlib.sha256(content).hexdigest()
        manifest["platform"]["processor"] += " 2" * elsewhere

    (project.results / name).write_bytes(content)
    reseal(project.results, vouch)


@pytest.mark.parametrize("name", ["report.html", "results.xlsx", "methods.txt", "main/ranked.rnk"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_rewritten_report_is_not_reproduced(audited_run, audited, reseal, name, elsewhere):
    put(audited, reseal, name, b"All is well.", elsewhere)
    found = compare_runs(FinishedRun.open(audited.results), FinishedRun.open(audited_run.results))
    assert found.problems == ([] if elsewhere else [f"not reproduced: {name}"])
    assert (f"1 cannot be compared here, such as {name}" in found.remarks[-1]) == elsewhere


@pytest.mark.parametrize(
    ("beta", "elsewhere", "reproduced"), [(1 + 1e-9, False, False), (1 + 1e-9, True, True), (1.01, True, False)]
)
def test_a_model_is_held_to_the_tables_tolerance(audited, reseal, tmp_path, beta, elsewhere, reproduced):
    other = audited.copy(tmp_path / "other")
    for project, value, moved in ((audited, beta, elsewhere), (other, 1.0, False)):
        put(project, reseal, "main/model.json", json.dumps({"beta": [value], "checksum": str(value)}).encode(), moved)
    problems = compare_runs(FinishedRun.open(audited.results), FinishedRun.open(other.results)).problems
    assert problems == ([] if reproduced else ["not reproduced: main/model.json"])


@pytest.mark.parametrize("other_source", [False, True])
def test_only_another_version_may_add_tables_and_columns_and_reword_checks(audited_run, audited, reseal, other_source):
    older = {
        "associations": audited.table("associations").drop(columns="p_wald"),
        "checks": audited.table("checks")[1:],
    }
    for name, table in older.items():
        write_table(table, path := audited.results / f"main/{name}.parquet", "older")
        put(audited, reseal, f"main/{name}.parquet", path.read_bytes())

    def age(manifest):
        del manifest["outputs"]["main/cohort_checks.parquet"]
        manifest["code"]["source_hash"] += "0" * other_source

    reseal(audited.results, age)
    found = compare_runs(FinishedRun.open(audited.results), FinishedRun.open(audited_run.results))
    assert len(found.problems) == (0 if other_source else 3)
    assert any("main/checks.parquet" in remark for remark in found.remarks) == other_source


@pytest.mark.parametrize(
    ("terms", "strata", "constant"),
    [(["er"], [], True), (["age"], ["site"], True), (["age"], [], False), (["age"], ["er"], False)],
)
def test_a_released_manifest_keeps_its_defaults(terms, strata, constant):
    model = {"kind": "model", "terms": terms, "strata": strata, "group_by": "er"}
    settings = {"assays": {"dna": {"min_carriers": None}}, "analyses": {"main": model}}
    meant = as_meant(settings, ["main/checks.parquet"])
    assert meant["analyses"]["main"]["constant_ratio"] is constant and meant["assays"]["dna"]["min_carriers"] == 1
    assert as_meant(settings, ["main/cohort_checks.parquet"]) is settings
