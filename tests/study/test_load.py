import copy
import json
from pathlib import Path

import pytest

from survcore.errors import InputError
from survcore.study.load import InvalidStudy, load_section, parse_study
from survcore.study.samples import Samples

STUDY = {
    "samples": {"path": "s.csv", "id": "id", "join": {"path": "j.csv", "id": "id"}, "factors": {"g": {"levels": 1}}},
    "endpoints": {"e": {"time": "t", "status": "s", "censored": 0, "causes": {"a": [1], "b": 2}, "horizons": "1e1"}},
    "assays": {"rna": {"path": "x.csv"}},
    "markers": {"labs": {"path": "m.csv", "id": "id", "time": "t"}},
    "analyses": {"main": {"kind": "scan", "endpoint": "e", "cause": "a", "assay": "rna", "adjust": "age"}},
}


def parse(changes):
    mapping = copy.deepcopy(STUDY)
    for place, value in changes.items():
        *steps, key = place.split(".")
        target = mapping
        for step in steps:
            target = target[step]
        target[key] = value
    return parse_study(mapping, Path("/study"))


def test_a_study_is_typed_and_survives_a_round_trip():
    study = parse({})
    assert study.endpoints["e"].horizons == [10.0]
    assert study.endpoints["e"].censored == [["0"]]
    assert study.samples.join[0].path == Path("/study/j.csv")
    assert parse_study(json.loads(study.model_dump_json()), Path("/elsewhere")) == study


def test_defaults_follow_the_rest_of_the_file():
    changes = {"analyses.main": {"kind": "scan", "endpoint": "e", "markers": "labs"}, "endpoints.e.causes": {"a": 1}}
    analysis = parse(changes).analyses["main"]
    assert (analysis.cause, analysis.models) == ("a", ["cause_specific"])


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("analysis", {}, "analysis: unknown key. Did you mean 'analyses'"),
        ("analyses.main.adjsut", [], "analyses.main.adjsut: unknown key. Did you mean 'adjust'"),
        ("samples.join.prefx", "a", "Did you mean 'prefix'"),
        ("samples.factors.g.level", "a", "Did you mean 'levels'"),
        ("samples.factors.g.levels", [False], "Put it in quotes"),
        ("samples.factors.g.merge", {"x": 2}, "add 'x'"),
        ("analyses.main.models", ["finegray"], "Did you mean 'fine_gray'"),
        ("analyses.main.endpoint", "E", "Did you mean 'e'"),
        ("analyses.main.cause", "c", "'c' is not a cause"),
        ("analyses.main.cause", None, "cause: is missing"),
        ("analyses.main.markers", "labs", "exactly one of"),
        ("endpoints.e.clock", "reset", "needs `after`"),
        ("endpoints.e.after", "z", "needs `first_of`"),
        ("endpoints.e.censor_at", "graft", "not among samples.onsets"),
        ("analyses.main.interaction", "sex", "add 'sex' to adjust"),
        ("analyses.main.strata", "age", "also in strata"),
        ("analyses.main.include", "age >", "character 6"),
        ("analyses.main.sensitivity", {"top": 0, "early": 1}, "no feature is examined"),
        ("analyses.main.min_events", "few", "is 'few'. It should be a valid integer"),
        ("analyses.MAIN", STUDY["analyses"]["main"], "'main' is used twice"),
        ("analyses", {"../up": STUDY["analyses"]["main"]}, "becomes a folder"),
        ("analyses", None, "analyses: is empty"),
        ("assays.rna.max_missing", 20, "is 20.* less than or equal to 1"),
        ("assays.rna.id_pattern", "TCGA", "parentheses"),
        ("endpoints.e.censored", "1.0", "'1' is declared twice"),
        ("endpoints.e.status", ["os", "dss"], "2 column"),
        ("endpoints.e.start", 10, "10 must be after 10"),
        ("endpoints.e.start", "nan", "finite"),
        ("endpoints.e.recorded_in", "days", "cannot be converted"),
        ("endpoints.e.end_date", "2020-01-01", "needs origin_date"),
    ],
)
def test_refusals(place, value, message):
    with pytest.raises(InvalidStudy, match=message):
        parse({place: value})


def test_a_marker_rules_out_fine_gray():
    varying = {"analyses.main.adjust": "labs:albumin"}
    assert parse(varying).analyses["main"].models == ["cause_specific"]
    with pytest.raises(InvalidStudy, match=r"fine_gray cannot use .* after a competing event"):
        parse(varying | {"analyses.main.models": "fine_gray"})


def test_independent_problems_come_together_and_consequences_do_not():
    other = STUDY["analyses"]["main"] | {"assay": None, "variables": "x", "cause": "z", "strta": []}
    with pytest.raises(InvalidStudy) as error:
        parse({"assays.rna.per": "SDs", "analyses.other": other})
    places = [problem.partition(":")[0] for problem in error.value.problems]
    assert places == ["assays.rna.per", "analyses.other.strta", "analyses.other.cause"]


def test_one_section_loads_like_a_study(tmp_path):
    (path := tmp_path / "new.yaml").write_text("{path: a.csv, id: id, missing: ND, join: {path: b.csv, id: id}}")
    found = load_section(Samples, path)
    assert (found.path, found.join[0].path, found.missing) == (tmp_path / "a.csv", tmp_path / "b.csv", ["ND"])
    path.write_text("{path: a.csv, id: id, shet: one}")
    with pytest.raises(InputError, match=r"new\.yaml: shet: unknown key\. Did you mean 'sheet'"):
        load_section(Samples, path)
