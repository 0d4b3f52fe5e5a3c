import json
import os
import shutil

import pytest

from survcore.pipeline import PACKAGE, ROOT, code, digests
from survcore.pipeline.reasons import explain
from survcore.report import outline
from tests.pipeline.projects import SCAN, command
from validation.resilience import edits

PAGE = {"report", "manifest"}
DRAWING = PAGE | {"draw.main"}
CHECKS = {"scan_diagnostics.main", "scan_sensitivity.main", "scan_calibration.main"}
FITS = {"scan_fit.main.1-of-1", "scan_merge.main"} | CHECKS | DRAWING
ANALYSIS = FITS | {"clean.main", "scan_incidence.main"}
EVERYTHING = ANALYSIS | {"ingest.rna"}
OTHER = {name.replace("main", "other") for name in ANALYSIS}

EDITS = {
    "nothing": ({}, set()),
    "a default written out": ({"analyses.main.ties": "efron"}, set()),
    "title": ({"study.title": "New"}, PAGE),
    "origin": ({"endpoints.first.origin": "surgery"}, DRAWING),
    "horizons": ({"endpoints.first.horizons": [12]}, {"scan_incidence.main", "scan_calibration.main"} | DRAWING),
    "group_by": (
        {"analyses.main.group_by": "stage"},
        {"clean.main", "scan_incidence.main"} | DRAWING,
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


def reorder_keys(project):
    study = json.loads(project.file.read_text(), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    project.file.write_text("# A comment\n" + json.dumps(study, indent=4))


def touch_everything(project):
    for file in project.folder.rglob("*"):
        os.utime(file, (2e9, 2e9))


def touch_a_large_input(project):
    path = project.folder / "samples.tsv"
    head, *rows = path.read_text().splitlines()
    path.write_text("\n".join([f"{head}\tremark", *(f"{row}\t{'x' * 5000}" for row in rows)]))
    touch_everything(project.run())


def replace_with_an_older_file(project, name):
    path = project.folder / name
    before = path.stat()
    path.write_text(path.read_text().replace(".1", ".2", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - 10**12))


def name_another_file(project):
    (project.folder / "other.tsv").write_text((project.folder / "rna.tsv").read_text().replace(".1", ".2", 1))
    project.set({"assays.rna.path": "other.tsv"})


def drop_a_feature(project):
    lines = (project.folder / "rna.tsv").read_text().splitlines()
    (project.folder / "rna.tsv").write_text("".join(line.rpartition("\t")[0] + "\n" for line in lines))


def edit_library(pattern):
    with next(code.PACKAGE.glob(pattern)).open("a") as file:
        file.write("\n")
    forget_the_code()


def plan_with_another_hash_seed(project):
    script = (
        "import pathlib, sys; from tests.pipeline.projects import Project; Project(pathlib.Path(sys.argv[1])).run()"
    )
    before = project.contents("*.parquet")
    seeded = os.environ | {"PYTHONHASHSEED": "12345"}
    assert command("python", "-c", script, project.folder, cwd=ROOT, env=seeded).returncode == 0
    assert project.contents("*.parquet") == before


# Where Snakemake's own rules keep a stale result, or rerun for nothing. In every row the study has been moved since
# its run, .snakemake/ is lost, and the library is installed again in another place.
TRAPS = {
    "two settings swap values": (lambda project: project.set(EDITS["two values swapped"][0]), ANALYSIS),
    "a path changes": (name_another_file, EVERYTHING),
    "an integer changes": (lambda project: project.set({"analyses.main.min_events": 6}), FITS),
    "a nested object changes": (lambda project: project.set({"samples.factors.sex": {"ordered": False}}), ANALYSIS),
    "what is derived from an input changes": (drop_a_feature, EVERYTHING),
    "a setting outside the analysis changes": (lambda project: project.set({"study.seed": 2}), ANALYSIS),
    "the engine is edited": (lambda _: edit_library("engine/newton.py"), FITS),
    "a step is edited": (lambda _: edit_library("analyses/scan/merge.py"), FITS - {"scan_fit.main.1-of-1"}),
    "a reader is edited": (lambda _: edit_library("readers/formats/text.py"), EVERYTHING),
    "the command is edited": (lambda _: edit_library("cli.py"), {"manifest"}),
    "a template is edited": (lambda _: edit_library("report/**/*.html*"), DRAWING),
    "the assay gets an older date": (lambda project: replace_with_an_older_file(project, "rna.tsv"), EVERYTHING),
    "the samples get an older date": (lambda project: replace_with_an_older_file(project, "samples.tsv"), EVERYTHING),
    "an edit after .snakemake is lost": (lambda project: project.set({"analyses.main.adjust": []}), ANALYSIS),
    "keys are reordered": (reorder_keys, set()),
    "sets iterate in another order": (plan_with_another_hash_seed, set()),
    "every file is touched": (touch_everything, set()),
    "an input over 1 MB is touched": (touch_a_large_input, set()),
    "the wheel is reinstalled": (lambda _: [file.touch() for file in code.PACKAGE.rglob("*.py")], set()),
}


@pytest.mark.parametrize(("edit", "expected"), TRAPS.values(), ids=TRAPS)
def test_no_trap_keeps_a_stale_result_or_reruns_for_nothing(finished, library, edit, expected):
    checked = {}
    assert finished.stale(checked=checked) == set()
    edit(finished)
    assert finished.stale(checked=checked) == expected


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        (lambda project: project.set({"study.title": "New"}), "report: write, because the title changed."),
        (lambda project: project.set({"analyses.main.adjust": []}), "because adjust changed in main."),
        (lambda project: project.set({"assays.rna.transform": "rank_normal"}), "because transform changed in rna."),
        (lambda project: project.set({"analyses.other": SCAN}), "because it has no results yet."),
        (drop_a_feature, "rna: read the assay, because rna.tsv changed."),
        (
            lambda project: (project.results / "main/flow.tsv").unlink(),
            "main: merge, because main/flow.tsv is missing.",
        ),
        (lambda _: edit_library("engine/newton.py"), "because survcore or a library changed."),
    ],
)
def test_the_reason_is_given_in_plain_words(finished, library, edit, line):
    edit(finished)
    assert next(explain(finished.plan(), finished.stale())).endswith(line)


def test_needing_another_job_is_not_blamed_on_the_code(project):
    model = {"kind": "model", "endpoint": "first", "cause": "relapse", "terms": ["age"]}
    project.set({"analyses.main": model})
    project.run(["clean"]).set({"analyses.main.terms": ["age", "rna:fading"]})
    reasons = " ".join(explain(project.plan(), project.stale()))
    assert "terms changed in main" in reasons and "library" not in reasons


def test_a_factor_made_of_a_feature_does_not_stop_an_edit_elsewhere(project):
    plain = {"kind": "model", "endpoint": "first", "cause": "relapse", "terms": ["age"]}
    project.set({"samples.factors.high": {"column": "rna:fading"}, "analyses.plain": plain})
    project.settings(checked := {})
    project.set({"analyses.plain.terms": ["age", "sex"]})
    assert project.settings(checked).count_features("main") == 4


def test_a_scan_is_drawn_again_when_others_take_its_table_room(finished, monkeypatch):
    monkeypatch.setattr(outline, "MOST_ROWS", 16)
    monkeypatch.setattr(outline, "FEWEST_ROWS", 1)
    assert finished.stale() == set()
    finished.set({"analyses.other": SCAN})
    assert finished.stale() == OTHER | {"draw.main"}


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


def test_random_edits_leave_the_files_of_a_fresh_run(tmp_path):
    assert len(list(edits(tmp_path, rounds=2, seed=3, report=False))) == 2
