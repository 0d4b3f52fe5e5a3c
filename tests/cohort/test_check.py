from pathlib import Path

import pytest

import survcore
from survcore.cohort.build import build_cohort
from survcore.cohort.check import check_study, with_data_problems
from survcore.commands.init import write_biobank
from survcore.errors import InputError
from survcore.study.load import InvalidStudy, parse_study, read_yaml

ROOT = Path(__file__).parents[2]
FORMATS = ROOT.parent / "shared/data/formats"
public_data = pytest.mark.skipif(not FORMATS.exists(), reason="needs the public data beside the checkout")


def test_problems_of_the_file_and_of_the_data_come_together(bench):
    bench.clinical(age=[1, 2, 3, "old", 5, 6], status=[1, 2, 0, 1, 2, 37])
    bench.assays["absent"] = {"path": "absent.csv"}
    with pytest.raises(InvalidStudy) as error:
        bench.study(adjust=["age", "sexx"], features="xx", min_event=1)
    problems = with_data_problems(error.value).problems
    words = ["'min_events'", "absent.csv", "'old'", "'sexx'", "Did you mean 'x'", "'37'"]
    assert [word in problem for word, problem in zip(words, problems, strict=True)] == [True] * 6


def test_the_check_reads_every_cell(bench):
    bench.assay(x=range(6), y=[1, 2, 3, 4, "oops", 6])
    with pytest.raises(InputError, match="oops"):
        bench.check()


def test_the_summary_has_the_sizes(bench):
    bench.assay(ids="abcdeZ", x=range(6), y=range(6))
    assert "Assay rna: 2 features, 5 matched samples" in check_study(bench.study())


@public_data
def test_the_kidney_example_finds_the_causes_of_death():
    study = parse_study(read_yaml(ROOT / "config/examples/kidney.yaml"), FORMATS / "cbioportal_kirc")
    assert "342 censored, 108 cancer_death, 51 other_death, 11 without" in check_study(study)


@public_data
@pytest.mark.parametrize(("model", "beta", "se"), [("cause_specific", 2.29, 0.258), ("fine_gray", 2.25, 0.255)])
def test_the_stage_example_gives_the_published_ratios(model, beta, se):
    pytest.importorskip("python_calamine")
    study = parse_study(read_yaml(ROOT / "config/examples/kidney_stage.yaml"), FORMATS / "tcga_cdr")
    cohort = build_cohort(study, "stage", {})
    row = survcore.scan(cohort.outcome, cohort.scanned_variables, cause="cancer_death", model=model).iloc[0]
    assert (row["beta"], row["se"]) == (pytest.approx(beta, abs=0.01), pytest.approx(se, abs=0.001))


def test_the_biobank_example_fits_the_simulated_files(tmp_path):
    write_biobank(tmp_path / "study.yaml")
    settings = read_yaml(ROOT / "config/examples/biobank.yaml")
    summary = check_study(parse_study(settings, tmp_path))
    # R counts the same from the raw records, in validation/biobank.R.
    assert "3951, before any row's codes: 3602 censored, 349 death" in summary
    assert "endpoints 20, with 1 to 434 cases" in summary
    assert "3874: 3232 censored, 328 stroke, 314 death" in summary
    assert "780: 416 censored, 328 stroke, 36 death" in summary
    assert "caution" not in summary

    settings["analyses"] = {"metabolites": settings["analyses"]["metabolites"] | {"design": {}}}
    assert "declare the `design`" in check_study(parse_study(settings, tmp_path))


def test_ties_that_no_model_uses_are_pointed_out(bench):
    assert "does not apply" in bench.check(models="fine_gray", ties="efron")
    assert "does not apply" not in bench.check(models="fine_gray") + bench.check(ties="efron")
