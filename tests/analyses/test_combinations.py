"""Each combination of settings is fitted as by brute force, or is refused by `check` with the reason."""

import re
from pathlib import Path

import pytest

from survcore.errors import InputError
from survcore.results.tables import read_table
from survcore.study.load import load_study
from tests.analyses.combinations import CHOICES, KINDS, Combination, check
from tests.analyses.crossing import differences

HARD = "entry strata weights cluster gaps"
# Each word of CHOICES stands in some line.
WORKING = [
    f"scan after polygenic screen fine_gray {HARD}",
    "scan changing_rows entry_age stratified_case_cohort drop onset_modifier group_by_onset genotypes gaps",
    "scan records matched multiple gene_set splines cluster",
    "variables broken_rows start marker censor_at score modifier weights",
    "markers after_reset case_cohort multiple onset strata",
    f"atlas multiple genotypes screen splines {HARD}",
    "model after_reset matched drop score modifier",
    "risk rows case_cohort start fine_gray polygenic group_by strata gaps",
    f"joint after censor_at drop gene_set grid {HARD}",
    f"multistate records multiple onset score {HARD}",
]
# Their every table must equal that of the same study from plain files.
SPELLED_OUT = [
    f"model after_reset gene_set single fine_gray group_by {HARD}",
    f"markers rows score start onset censor_at {HARD}",
]
REFUSED = {
    "scan onset fine_gray": "fine_gray cannot use the time-varying values of 'transplant'",
    "model changing_rows fine_gray": "fine_gray cannot use the time-varying values of 'dose'",
    "model broken_rows fine_gray": "no censoring weights for follow-up with gaps",
    "markers fine_gray": "fine_gray cannot use the time-varying values of 'labs'",
    "scan multiple modifier": "interaction: 'arm' has 19 gap",
    "scan case_cohort weights": "a case-cohort design makes its own",
    "scan case_cohort cluster": "takes its people for independent",
    "model matched weights": "compared unweighted",
    "model matched strata": "the matched sets are the strata",
    "model matched fine_gray": "matched sets give no cumulative incidence",
    "model matched onset": "matched sets take no markers, onsets or start–stop rows",
    "markers matched": "matched sets take no markers, onsets or start–stop rows",
    "joint changing_rows": "'dose' varies in time",
    "joint broken_rows": "this kind needs unbroken follow-up",
    "risk broken_rows": "this kind needs unbroken follow-up",
    "joint splines": "unknown key for kind joint. Remove it, or use a kind that takes it: scan, atlas, model",
    "multistate group_by_onset": "is not known at the start",
    "multistate grid": "kind multistate cannot be in a grid",
}
# By row of the manual's table.
DOCUMENTED = {
    "Fine–Gray": "fine_gray",
    "Onsets, markers as covariates": "onset",
    "Start–stop rows with changes or gaps": "changing_rows",
    "`after`": "after",
    "Case-cohort": "case_cohort",
    "Matched sets": "matched",
    "Interactions": "modifier",
    "`splines`": "splines",
    "`principal_components`": "components",
    "`screen`": "screen",
    "`group_by`": "group_by",
    "`grid`": "grid",
}


def test_every_setting_is_tried():
    assert {word for words in (*WORKING, *SPELLED_OUT) for word in words.split()} == {
        *KINDS,
        *(word for line in CHOICES for word in line),
    }


@pytest.mark.parametrize("words", WORKING)
def test_the_estimate_is_that_of_rows_made_by_hand(tmp_path, words):
    combination = Combination(words)
    project = combination.project(tmp_path)
    check(project)
    project.run(report=combination.has("grid"))
    for model in ["cause_specific", "fine_gray"] if combination.has("fine_gray") else ["cause_specific"]:
        found = combination.found(project, model)
        beta, se = combination.expected(model)
        if combination.has("multiple"):
            assert found["complete_beta"] == pytest.approx(beta, abs=1e-5)
            beta, se = combination.expected(model, complete=False)
            assert found["beta"] == pytest.approx(beta, abs=se / 2)
        else:
            assert found["beta"] == pytest.approx(beta, abs=1e-5)
            # A case-cohort design takes a little off the sandwich.
            is_drawn = combination.has("case_cohort", "stratified_case_cohort")
            assert found["se"] == pytest.approx(se, rel=0.02 if is_drawn else 1e-4)


@pytest.mark.parametrize("words", SPELLED_OUT)
def test_a_study_equals_itself_spelled_out(tmp_path, words):
    def tables(project):
        files = (project.run(report=False).results / "main").glob("*.parquet")
        about_files = ("flow", "exclusions", "notes", "shared_notes", "qc", "coverage")
        return {file.stem: read_table(file) for file in files if file.stem not in about_files}

    combination = Combination(words)
    assert not differences(tables(combination.project(tmp_path / "a")), tables(combination.spelled_out(tmp_path / "b")))


@pytest.mark.parametrize("words", REFUSED)
def test_check_refuses_with_the_reason(tmp_path, words):
    with pytest.raises(InputError, match=re.escape(REFUSED[words])):
        check(Combination(words).project(tmp_path))


@pytest.mark.parametrize(("rows", "message"), [("changing_rows", "differ in"), ("broken_rows", "unbroken")])
def test_an_external_cohorts_rows_are_held_to_the_same_rules(tmp_path, rows, message):
    Combination(f"risk {rows}").project(tmp_path / "other")
    project = Combination("risk rows").project(tmp_path)
    project.set({"analyses.main.external.other": {"samples": "other/samples.csv", "assays": {"omics": "omics.csv"}}})
    with pytest.raises(InputError, match=f"external.other.*{message}"):
        check(project)


@pytest.mark.parametrize(("words", "is_idle"), [("modifier", True), ("onset weights", True), ("onset", False)])
def test_check_says_where_a_screen_is_idle(tmp_path, words, is_idle):
    assert ("screen saves little" in check(Combination(f"scan screen {words}").project(tmp_path))) == is_idle


def test_the_manual_says_which_kind_takes_which_setting(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/choosing.md").read_text("utf-8")
    lines = re.search(r"\| setting \|.*?\n\n", manual, re.DOTALL)[0].strip().splitlines()
    (_, *kinds), _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    assert [row[0] for row in rows] == list(DOCUMENTED)
    for setting, *cells in rows:
        for kind, cell in zip(kinds, cells, strict=True):
            project = Combination(f"{kind} {DOCUMENTED[setting]}").project(tmp_path)
            try:
                load_study(project.file)
                if setting.startswith("Start–stop"):  # only the data show that rows change
                    check(project)
                works = True
            except InputError:
                works = False
            assert works == (cell != "no"), (setting, kind)
