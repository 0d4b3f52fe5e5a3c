"""The study file's parsers, against SQLite, PyYAML and the study's own round trip."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

import pytest
import yaml
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.selection import passing
from survcore.errors import InputError
from survcore.study.load import parse_study
from survcore.study.model import ModelAnalysis
from survcore.study.parser import MAX_LENGTH, parse
from survcore.study.patterns import matching_files, recorded_files
from survcore.study.records import CodeList, code_range
from survcore.study.samples import Samples
from survcore.study.sources import FileSet
from survcore.study.yaml_file import read_yaml
from tests.fuzzing import LOST, fuzz, mangled, or_refused, places, replaced

ROWS = list(product([-1, 2.5, None], [0, 2.5, None], ["in", "a (b", None]))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "samples.csv"
    lines = [",".join(map(str, (f"p{at}", *row))).replace("None", "NA") for at, row in enumerate(ROWS)]
    path.write_text("\n".join(["id,x,OS.y,tumour site", *lines]))
    return SampleTable(Samples(path=path, id="id"))


def either(sql, *ours):
    """Our spellings of something, each with SQL's."""
    return st.sampled_from([(sql, each) for each in ours or [sql]])


def row(*parts):
    return st.tuples(*parts).map(lambda pairs: tuple(map(" ".join, zip(*pairs, strict=True))))


COLUMN, SITE = either("x", "x", "X", "`x`") | either("y", "OS.y"), either("site", "`tumour site`")
NUMBER = either("-1", "-1", "-1.", "-1e0") | either("2.5", "2.5", "+.25E1") | either("0")
WORD = either("'in'", "'in'", '"IN"', "‘in’") | either("'a (b'", "'a (b'", "“a (b”")
EQUAL = either("=", "=", "==") | either("!=")
SIGN = st.one_of(EQUAL, *map(either, ("<", "<=", ">", ">=")))
IN = either("in", "in", "IN", "%in%") | either("not in")
TESTS = st.one_of(
    row(COLUMN, SIGN, NUMBER | COLUMN),
    row(NUMBER, SIGN, COLUMN),
    row(SITE, EQUAL, WORD),
    row(either("(-1 < x and x <= y)", "-1<x<=OS.y")),
    row(COLUMN, IN, either("(", "["), NUMBER, either(","), NUMBER, either(")", "]")),
    row(SITE, IN, either("("), WORD, either(")")),
    row(COLUMN | SITE, either("is null", "is missing") | either("is not null", "IS NOT Missing")),
)
JOINS = either("and", "and", "AND", "&", "&&") | either("or", "or", "|", "||")
FILTERS = st.recursive(
    TESTS,
    lambda part: row(part, JOINS, part) | row(either("not", "not", "!"), part) | row(either("("), part, either(")")),
    max_leaves=5,
)


@fuzz(80, FILTERS)
def test_a_filter_selects_as_sql_does(samples, spellings):
    sql, ours = spellings
    with closing(sqlite3.connect(":memory:")) as base:
        base.execute("create table t (x, y, site)").executemany("insert into t values (?, ?, ?)", ROWS)
        expected = [-1 if value is None else value for (value,) in base.execute(f"select {sql} from t")]
    assert passing(ours, samples).astype("Int64").fillna(-1).tolist() == expected


@fuzz(60, FILTERS.flatmap(lambda pair: mangled(pair[1], [*"()[]'\"`<=!,.:-e9 ", "not ", "'nan'", "1e999"])))
def test_a_mangled_filter_selects_or_is_refused(samples, text):
    with or_refused(""):
        assert len(passing(text, samples)) == len(ROWS)


@pytest.mark.parametrize("unit", ["(", "not ", "‘", "`", "1", "x<", "x<1&", "1e", "x+", "x^", "-", "log("])
def test_the_longest_filters_are_quick(unit):
    started = time.process_time()
    with suppress(InputError):
        parse(unit * (MAX_LENGTH // len(unit) - 1) + "x")
    assert time.process_time() - started < 2


WORDS = st.text("a1 :#-,[{&*!|>'\"\n\té~", max_size=5) | st.sampled_from(["no", "007", "null", "1e3", "2020-01-01"])
DATA = st.recursive(st.none() | WORDS, lambda v: st.lists(v, max_size=3) | st.dictionaries(WORDS, v), max_leaves=6)


@fuzz(80, DATA, st.sampled_from([True, False, None]), st.sampled_from(["\n", "\r\n"]))
def test_what_pyyaml_writes_reads_back(tmp_path, data, flow, end):
    content, path = {"a": data, "alias": [data]}, tmp_path / "study.yaml"
    path.write_text(yaml.safe_dump(content, default_flow_style=flow, allow_unicode=True), "utf-8", newline=end)
    assert read_yaml(path) == content


@fuzz(120, mangled("a: &x {b: [c, 'd'], e: f}\ng:\n  <<: *x\n  e: |\n    h\ni:\n- j\n", [*"[]{},:-?|>'\"#!%&*\n\t "]))
def test_mangled_yaml_is_read_as_pyyaml_does_or_refused(tmp_path, text):
    (path := tmp_path / "study.yaml").write_text(text)
    with or_refused("study.yaml"):
        found = read_yaml(path)
        with suppress(yaml.YAMLError):  # it also refuses an anchor that is used twice
            assert found == yaml.load(text, yaml.CSafeLoader)


ON = {"endpoint": "e", "cause": "a"}
STUDY = {
    "study": {"title": "A"},
    "samples": {
        **{"path": "s", "id": "id", "join": [{"path": "j", "id": "id"}], "factors": {"g": {"levels": ["1"]}}},
        **{"derive": {"y": "log(x)"}, "onsets": {"o": "u"}},
    },
    "records": {"h": {"path": "h", "id": "id", "code": "c", "date": "d"}},
    "endpoints": {
        "e": {"time": "t", "status": "s", "censored": "0", "causes": {"a": ["1"], "b": "2"}, "horizons": ["9"]},
        "f": {"time": "t", "first_of": {"a": {"time": "u"}}},
        "g": {"time": "t", "after": "a", "first_of": {"a": {"time": "u"}, "b": {"records": "h", "codes": {"h": "I6"}}}},
        "many": {"time": "t", "for_each": "l", "first_of": {"a": {"records": "h"}}},
    },
    "assays": {
        "rna": {"path": "x", "id_pattern": "(.)", "id_map": {"path": "m", "name": "a", "id": "b"}},
        "scores": {"from": "rna", "weights": ["w"]},
    },
    "markers": {"labs": {"path": "m", "id": "id", "time": "t"}},
    "analyses": {
        "scan": {"kind": "scan", **ON, "assay": "rna", "include": "x > 1", "sensitivity": {"adjust": {"a": ["x"]}}},
        "grid": {"kind": "scan", "assay": "rna", "grid": {"endpoint": ["e:a", "f"], "adjust": {"few": ["x"]}}},
        "model": {"kind": "model", **ON, "terms": ["x", "rna:a"], "splines": ["x"], "interactions": [["x", "rna:a"]]},
        "risk": {
            **{"kind": "risk", **ON, "terms": "x", "per": {"x": "sd"}, "signature": "rna"},
            "external": {"o": {"samples": {"path": "o", "join": {"path": "p", "id": "i"}}, "assays": {"rna": "q"}}},
        },
        "atlas": {"kind": "scan", "endpoint": "many", "assay": "scores", "examine": {"a": ["b"]}},
        "course": {"kind": "multistate", "endpoint": "g", "terms": ["o", "y"], "transitions": {"start": ["b"]}},
        "drawn": {
            "kind": "model",
            **ON,
            "terms": "x",
            "design": {"case_cohort": {"subcohort": "m", "cohort_size": "9"}},
        },
        "joint": {
            **{"kind": "joint", **ON, "markers": "labs"},
            "contrasts": {"c": {"numerator": {"sample": "1"}, "denominator": {"sample": "2"}}},
        },
    },
}
KEYS = st.sampled_from(["", "1", "x", "e", "rna", "path", "id", "kind", "scan", "grid", "grids", "a*b", "[key]", "\0"])
VALUES = st.recursive(
    st.none() | KEYS, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v, max_size=2), max_leaves=3
)
EDITS = st.tuples(st.sampled_from(list(places(STUDY))), st.none() | KEYS, st.just(LOST) | VALUES)


@fuzz(200, st.lists(EDITS, min_size=1, max_size=2))
def test_any_edit_gives_messages_or_a_study_that_survives_being_stored(edits):
    mapping = STUDY
    for place, beside, value in edits:
        with suppress(LookupError, TypeError, AttributeError):  # the first edit took the place away
            mapping = replaced(mapping, place if beside is None else (*place[:-1], beside), value)
    try:
        study = parse_study(mapping, Path("/study"))
    except InputError as error:
        assert error.problems
    else:
        assert parse_study(json.loads(study.model_dump_json()), Path("/elsewhere")) == study


TERMS = st.sampled_from(["age", "rna:TP53", "tumour size", "7"])


@fuzz(30, st.lists(st.lists(TERMS, min_size=2, max_size=2), min_size=1, max_size=3), st.data())
def test_every_spelling_of_interactions_gives_the_same_pairs(pairs, data):
    spelled = [data.draw(st.sampled_from([pair, "*".join(pair), " * ".join(pair)])) for pair in pairs]
    for given in [spelled, *spelled * (len(pairs) == 1)]:
        assert ModelAnalysis(kind="model", endpoint="e", interactions=given).interactions == pairs


def test_the_study_that_is_edited_is_sound():
    assert len(parse_study(STUDY, Path("/study")).analyses) == 9


CODE_LIST = TypeAdapter(CodeList)
# As people type them, each with the lowest and highest code that it means.
CODES = {
    "I60": ("I60", "I60"),
    "i21.9": ("i219", "i219"),
    "I21 9": ("I219", "I219"),
    "I6*": ("I6", "I6"),
    "C18-21": ("C18", "C21"),
    "I60 – I64": ("I60", "I64"),
    "E10 to E14": ("E10", "E14"),
    "N02B E01": ("N02BE01", "N02BE01"),
}


@fuzz(60, st.lists(st.sampled_from(list(CODES)), unique=True), st.sampled_from([", ", ";", " ", "\n", "/", " | "]))
def test_a_pasted_list_of_codes_means_each_of_them(codes, between):
    found = CODE_LIST.validate_python(between.join(codes))
    assert [code_range(code)[:2] for code in found] == [CODES[code] for code in codes]


@fuzz(60, mangled(", ".join(CODES), [*"-–.*%,; x9I\n\0", ".-", "to"]))
def test_a_mangled_list_of_codes_is_read_or_refused(text):
    try:
        codes = CODE_LIST.validate_python(text)
    except ValidationError as error:
        assert "is no code" in str(error) or "runs backwards" in str(error)
    else:
        assert all(code_range(code).low and code_range(code).high for code in codes)


@fuzz(60, mangled("*/chr[0-9]*.b?d", [*"*?[]!-/.", "**", "**/"]))
def test_a_run_finds_among_its_inputs_the_files_that_a_pattern_matched(tmp_path, pattern):
    files = [tmp_path / name for name in ("a/chr1.bed", "a/chr10.bed", "a/b/chr2.bed", "chrX.bed")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    path = tmp_path / pattern.replace("..", ".").lstrip("/")
    with or_refused(""):
        matched = [file for file in matching_files(path) if file.is_file()]
        assert not matched or recorded_files(FileSet(path=path), files) == matched
