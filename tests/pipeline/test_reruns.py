import json
import os
import random
import shutil

import pytest

from survcore.pipeline import PACKAGE, code, digests
from tests.pipeline.projects import SCAN, Project

PAGE = {"report", "manifest"}
CHECKS = {"scan_diagnostics.main", "scan_sensitivity.main", "scan_calibration.main"}
FITS = {"scan_fit.main.1-of-1", "scan_merge.main"} | CHECKS | PAGE
ANALYSIS = FITS | {"clean.main", "scan_incidence.main"}
EVERYTHING = ANALYSIS | {"ingest.rna"}
OTHER = {name.replace("main", "other") for name in ANALYSIS}

EDITS = {
    "nothing": ({}, set()),
    "a default written out": ({"analyses.main.ties": "efron"}, set()),
    "title": ({"study.title": "New"}, PAGE),
    "origin": ({"endpoints.first.origin": "surgery"}, PAGE),
    "horizons": ({"endpoints.first.horizons": [12]}, {"scan_incidence.main", "scan_calibration.main"} | PAGE),
    "group_by": (
        {"analyses.main.group_by": "stage"},
        {"clean.main", "scan_incidence.main"} | PAGE,
    ),
    "ties": ({"analyses.main.ties": "breslow"}, FITS),
    "per": ({"assays.rna.per": "unit"}, FITS),
    "adjust": ({"analyses.main.adjust": ["age", "sex"]}, ANALYSIS),
    "transform": ({"assays.rna.transform": "rank_normal"}, ANALYSIS),
    "two values swapped": ({"endpoints.first.causes": {"relapse": ["death"], "death": ["relapse"]}}, ANALYSIS),
    "missing code": ({"assays.rna.missing": ["-99"]}, EVERYTHING),
    "another analysis": ({"analyses.other": SCAN}, OTHER),
    "an unused assay": ({"assays.spare": {"path": "rna.tsv"}}, PAGE),
}


@pytest.mark.parametrize(("changes", "expected"), EDITS.values(), ids=EDITS)
def test_an_edit_reruns_what_it_touches(finished, changes, expected):
    finished.set(changes)
    assert finished.stale() == expected


def test_reordered_keys_rerun_nothing(finished):
    study = json.loads(finished.file.read_text(), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    finished.file.write_text("# A comment\n" + json.dumps(study, indent=4))
    assert finished.stale() == set()


def test_touched_files_rerun_nothing(finished):
    for file in finished.folder.rglob("*"):
        os.utime(file, (2e9, 2e9))
    assert finished.stale() == set()


@pytest.mark.parametrize("name", ["rna.tsv", "samples.tsv"])
def test_an_input_replaced_by_one_of_the_same_size_and_date_is_noticed(finished, name):
    checked, path = {}, finished.folder / name
    assert finished.stale(checked=checked) == set()
    before = path.stat()
    path.write_text(path.read_text().replace(".1", ".2", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert finished.stale(checked=checked) == EVERYTHING


def test_a_large_file_is_hashed_once_until_it_changes(tmp_path):
    path, hashes = tmp_path / "large", digests.Digests()
    path.write_bytes(b"a" * digests.REMEMBER_FROM_BYTES)
    first, before = hashes.sha256(path), path.stat()
    hashes.known[str(path)]["sha256"] = "remembered"
    assert hashes.sha256(path) == "remembered"
    path.write_bytes(b"b" * digests.REMEMBER_FROM_BYTES)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hashes.sha256(path) not in (first, "remembered")


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("main/incidence.tsv", "scan_incidence.main"),
        (".survcore/assays/rna.parquet", "ingest.rna"),
        (".survcore/receipts/scan_merge.main.json", "scan_merge.main"),
        ("manifest.json", "manifest"),
    ],
)
def test_a_damaged_file_reruns_only_its_job(finished, name, job):
    (finished.results / name).write_text("damaged")
    assert finished.stale() == {job, "manifest"}


def forget_the_code():
    for function in vars(code).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def library(tmp_path, monkeypatch):
    """The library, installed again in another place."""
    copy = shutil.copytree(PACKAGE, tmp_path / "survcore", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "PACKAGE", copy)
    forget_the_code()
    yield copy
    forget_the_code()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("cli.py", {"manifest"}),
        ("report/**/*.html*", PAGE),
        ("analyses/scan/merge.py", FITS - {"scan_fit.main.1-of-1"}),
        ("engine/newton.py", FITS),
        ("readers/formats/text.py", EVERYTHING),
    ],
)
def test_an_edit_of_the_library_reruns_the_jobs_that_use_it(finished, library, pattern, expected):
    with next(library.glob(pattern)).open("a") as file:
        file.write("\n")
    assert finished.stale() == expected


def test_random_edits_leave_the_files_of_a_fresh_run(finished, tmp_path):
    tables = {name.split(".")[0] for name in EVERYTHING - PAGE}
    edits = [changes for name, (changes, _) in EDITS.items() if name != "another analysis"]
    random.Random(3).shuffle(edits)
    for changes in edits:
        finished.set(changes)
        finished.run(tables)
    fresh = Project.create(tmp_path / "fresh")
    shutil.copy(finished.file, fresh.file)
    assert fresh.run(tables).contents("*.tsv") == finished.contents("*.tsv")
    assert fresh.contents("*.parquet") == finished.contents("*.parquet")
