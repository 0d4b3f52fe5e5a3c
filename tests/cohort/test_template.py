import re

import pytest

from survcore.cohort.check import check_study
from survcore.cohort.init.template import study_template
from survcore.errors import InputError
from survcore.study.load import load_study, read_yaml


def written(bench, samples, assays):
    path = bench.folder / "study.yaml"
    text = study_template(
        [bench.folder / name for name in samples], [bench.folder / name for name in assays], [], path.parent
    )
    path.write_text(text, encoding="utf-8")
    return path


def completed(path):
    with pytest.raises(InputError, match="list the status values"):
        load_study(path)
    path.write_text(path.read_text().replace("censored: []", "censored: [0]").replace("event: []", "event: [1, 2]"))
    return check_study(load_study(path))


def test_only_the_meaning_of_the_codes_is_left_to_the_user(bench):
    path = written(bench, ["samples.csv"], ["rna.csv"])
    assert "0 (2), 1 (2), 2 (2)" in path.read_text()
    assert "samples   6: 2 censored, 4 event" in completed(path)


def test_tables_are_joined_whatever_their_order(bench):
    patients = [f"p{i}" for i in range(6)]
    bench.write("patients.csv", patient=patients, birth_days=range(6), OS_MONTHS=range(1, 7), OS_STATUS=[0, 1, 2] * 2)
    bench.write("tubes.csv", patient=patients, tube="abcdef")
    path = written(bench, ["patients.csv", "tubes.csv"], ["rna.csv"])
    assert "follow-up to 6 months" in completed(path)


def test_barcodes_get_a_pattern(bench):
    bench.assay(ids=[f"{i}-01A" for i in "abcdef"], x=range(6))
    assert "6 matched samples" in completed(written(bench, ["samples.csv"], ["rna.csv"]))


def test_names_from_the_files_stay_text(bench):
    status = 'status: "a" # \\ [x]'
    bench.write("odd.csv", id="abcdef", time=range(6), **{status: ["x\nstudy: 1", "y\u2028z: 2"] * 3})
    content = read_yaml(written(bench, ["odd.csv"], []))
    assert list(content) == ["study", "samples", "endpoints", "analyses"]
    assert content["endpoints"]["outcome"]["status"] == status


def test_delayed_entry_and_causes_in_words_are_filled_in(bench):
    bench.clinical(entry=[0, 1, 1, 2, 0, 3], status=["relapse", "non_relapse_death", "censored"] * 2)
    endpoint = read_yaml(written(bench, ["samples.csv"], ["rna.csv"]))["endpoints"]["outcome"]
    assert (endpoint["entry"], endpoint["censored"]) == ("entry", ["censored"])
    assert list(endpoint["causes"]) == ["non_relapse_death", "relapse"]


def test_what_only_may_be_an_entry_or_a_cause_is_left_to_the_user(bench):
    bench.clinical(time=range(100, 106), entry_age=range(60, 66), status=["dead", "lost", "censored"] * 2)
    endpoint = read_yaml(path := written(bench, ["samples.csv"], []))["endpoints"]["outcome"]
    assert "entry" not in endpoint and "# entry_age: entry_age" in path.read_text()
    assert endpoint["censored"] == []


@pytest.mark.parametrize("long", [False, True])
def test_repeated_measurements_become_markers_and_every_commented_analysis_is_valid(bench, long):
    bench.clinical(status=["death", "censored"] * 3)
    more = {"test": "x" * 6 + "y" * 6, "value": range(12)} if long else {"x": range(12), "y": range(12, 0, -1)}
    bench.write("labs.csv", patient="abcdef" * 2, day=[0] * 6 + [0.5] * 6, **more)
    path = written(bench, ["samples.csv"], ["rna.csv", "labs.csv"])
    assert "markers   'x', 'y', at 12 visits" in check_study(load_study(path))
    live, _, commented = path.read_text().partition("before its lines.")
    text = live + re.sub(r"(?m)^  # ", "  ", commented)
    path.write_text(text.replace("terms: []", "terms: [age]").replace("horizons: []", "horizons: [3]"))
    assert [each.kind for each in load_study(path).analyses.values()] == ["scan", "scan", "model", "risk", "joint"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_living_and_the_dead_each_get_their_time_column(bench, order):
    columns = {
        "days_to_birth": [-20000] * 6,
        "cause_of_death": ["cancer", None, "other", None, "cancer", None],
        "days_to_death": [5, None, 7, None, 9, None],
        "days_to_last_follow_up": [None, 20, 3, 30, None, 40],
        "vital_status": ["Dead", "Alive"] * 3,
    }
    bench.write("gdc.csv", id="abcdef", **dict(list(columns.items())[::order]))
    endpoint = read_yaml(written(bench, ["gdc.csv"], []))["endpoints"]["outcome"]
    assert (endpoint["time"], endpoint["status"]) == (["days_to_death", "days_to_last_follow_up"], "vital_status")


@pytest.mark.parametrize(("gaps", "proposed"), [(2, False), (6, True), (15, False)])
def test_imputation_is_proposed_if_a_usable_column_would_lose_over_a_tenth(bench, gaps, proposed):
    rows = [f"p{number},{number + 1},{number % 3},{'' if number < gaps else 40 + number}" for number in range(20)]
    (bench.folder / "people.csv").write_text("\n".join(["id,time,status,age", *rows]))
    assert ("missing_covariates: multiple" in written(bench, ["people.csv"], []).read_text()) == proposed
