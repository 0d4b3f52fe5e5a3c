import json
import os
import re
import shutil

import pandas as pd
import pytest

from survcore.pipeline import PACKAGE, ROOT, code
from survcore.pipeline.reasons import explain
from survcore.pipeline.receipts import Receipts
from survcore.report import outline
from survcore.results import digests
from tests.pipeline.projects import SCAN, command

PAGE = {"report", "manifest"}
DRAWING = PAGE | {"draw.main"}
CHECKS = {"scan_refit.main.leading", "scan_diagnostics.main", "scan_sensitivity.main", "scan_calibration.main"}
FITS = {"fit.main.1-of-1", "scan_merge.main"} | CHECKS | DRAWING
ANALYSIS = FITS | {"clean.main", "incidence.main"}
EVERYTHING = ANALYSIS | {"ingest.rna"}
OTHER = {name.replace("main", "other") for name in ANALYSIS}

EDITS = {
    "nothing": ({}, set()),
    "a default written out": ({"analyses.main.ties": "efron"}, set()),
    "title": ({"study.title": "New"}, PAGE),
    "origin": ({"endpoints.first.origin": "surgery"}, DRAWING),
    "horizons": (
        {"endpoints.first.horizons": [12]},
        {"incidence.main", "scan_diagnostics.main", "scan_calibration.main"} | DRAWING,
    ),
    "time_axis": ({"endpoints.first.time_axis": [12]}, {"incidence.main", "scan_diagnostics.main"} | DRAWING),
    "labels": ({"labels": {"sample": "patient"}}, DRAWING),
    "group_by": ({"analyses.main.group_by": "stage"}, {"clean.main", "incidence.main"} | DRAWING),
    "ties": ({"analyses.main.ties": "breslow"}, FITS),
    "per": ({"assays.rna.per": "unit"}, FITS),
    "adjust": ({"analyses.main.adjust": ["age", "sex"]}, ANALYSIS),
    "transform": ({"assays.rna.transform": "rank_normal"}, ANALYSIS),
    "two values swapped": ({"endpoints.first.causes": {"relapse": ["death"], "death": ["relapse"]}}, ANALYSIS),
    "missing code": ({"assays.rna.missing": ["-99"]}, EVERYTHING),
    "another analysis": ({"analyses.other": SCAN}, OTHER),
    "an unused assay": ({"assays.spare": {"path": "rna.tsv"}}, PAGE),
    "an unused table": ({"samples.join": [{"path": "rna.tsv", "id": "sample"}]}, {"clean.main"} | DRAWING),
    "a filter that all pass": ({"analyses.main.include": "age > 0"}, {"clean.main"} | DRAWING),
}


def redone(project):
    """Drawing is slow, so of it only the verdict is taken."""
    return project.run(report=False).redone | set(Receipts(project.plan()).verdicts())


@pytest.mark.parametrize(("changes", "expected"), EDITS.values(), ids=EDITS)
def test_an_edit_reruns_what_it_touches(finished, changes, expected):
    finished.set(changes)
    assert redone(finished) == expected


def edit_table(project, name, change):
    table = pd.read_csv(project.folder / name, sep="\t", dtype=str)
    change(table).to_csv(project.folder / name, sep="\t", index=False)


def test_only_the_columns_and_rows_that_are_used_count(project):
    project.set({"analyses.main.include": "stage != 'III'", "analyses.main.features": ["fading", "relapse_driver"]})
    project.run(report=False)
    unused = pd.read_csv(project.folder / "samples.tsv", sep="\t")["stage"] == "III"
    reading = {"ingest.rna", "clean.main"}
    for name, change, expected in [
        ("samples.tsv", lambda table: table.assign(new="1", weight="2"), {"clean.main"}),
        ("samples.tsv", lambda table: table.assign(age=table["age"].mask(unused, "50")), {"clean.main"}),
        ("rna.tsv", lambda table: table.assign(new=table["fading"], death_driver=table["fading"]), reading),
        ("rna.tsv", lambda table: table.assign(fading=table["fading"].mask(unused, "0.5")), reading),
        (
            "rna.tsv",
            lambda table: table.assign(fading=table["fading"].mask(~unused, table["new"][::-1].array)),
            EVERYTHING,
        ),
    ]:
        edit_table(project, name, change)
        assert project.run(report=False).redone == expected - DRAWING
    assert "wrote" in (project.results / "logs/incidence.main.log").read_text()


def test_a_batch_column_and_a_new_file_of_a_pattern_count_too(project):
    project.set({"assays.rna": {"path": "rn*.tsv", "batch": "sex", "within_batch": "centre"}})
    project.run(report=False)
    edit_table(project, "samples.tsv", lambda table: table.assign(sex=table["sex"][::-1].array))
    assert "fit.main.1-of-1" in project.run(report=False).redone
    first = pd.read_csv(project.folder / "rna.tsv", sep="\t", index_col=0)
    first.add_prefix("more_").to_csv(project.folder / "rna_2.tsv", sep="\t")
    assert project.fit()["feature"].nunique() == 8


def reorder_keys(project):
    study = json.loads(project.file.read_text(), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    project.file.write_text(json.dumps(study, indent=4))


def touch_everything(project):
    for file in project.folder.rglob("*"):
        os.utime(file, (2e9, 2e9))


def add_a_large_column(project):
    edit_table(project, "samples.tsv", lambda table: table.assign(remark="x" * 5000))


def edit_and_lose_the_records(project):
    shutil.rmtree(project.folder / ".snakemake")
    project.set({"analyses.main.min_events": 6})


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


# Where Snakemake's own rules keep a stale result, or rerun for nothing: whether the scan must be fitted again.
TRAPS = {
    "the study has moved, and .snakemake is lost": (lambda project: None, False),
    "keys are reordered": (reorder_keys, False),
    "every file is dated in the future": (touch_everything, False),
    "two settings swap values": (lambda project: project.set(EDITS["two values swapped"][0]), True),
    "the assay gets an older date": (lambda project: replace_with_an_older_file(project, "rna.tsv"), True),
    "an input over 1 MB gains a column": (add_a_large_column, False),
    "a path changes": (name_another_file, True),
    "an edit after .snakemake is lost": (edit_and_lose_the_records, True),
}


def test_no_trap_keeps_a_stale_result_or_refits_for_nothing(finished):
    """One after another, through Snakemake with all its own triggers, and with sets in another order each time."""
    for number, (trap, (edit, refits)) in enumerate(TRAPS.items()):
        edit(finished)
        before = finished.receipts()
        seeded = os.environ | {"PYTHONHASHSEED": str(number)}
        run = finished.snakemake("--workflow-profile", "none", "--", "results/main/associations.tsv", env=seeded)
        assert run.returncode == 0, f"{trap}: {run.stdout}"
        assert (finished.receipts()["fit.main.1-of-1"] != before["fit.main.1-of-1"]) == refits, trap
        assert finished.stale().isdisjoint({"ingest.rna", "clean.main", "fit.main.1-of-1", "scan_merge.main"}), trap


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("engine/newton.py", {"fit.main.1-of-1", *CHECKS}),
        ("analyses/scan/merge.py", {"scan_merge.main"}),
        ("readers/formats/text.py", {"ingest.rna", "clean.main"}),
        ("report/**/*.html*", {"draw.main", "report"}),
    ],
)
def test_an_edit_of_the_library_reruns_the_jobs_that_import_it(finished, library, pattern, expected):
    assert finished.stale() == set()
    edit_library(pattern)
    assert finished.stale() >= expected | {"manifest"}
    assert ("ingest.rna" in finished.stale()) == ("ingest.rna" in expected)
    assert ("fit.main.1-of-1" in finished.stale()) == pattern.startswith(("engine", "readers"))


def test_snakemake_follows_the_library_and_not_its_place(finished, library):
    shutil.copy(ROOT / "Snakefile", library.parent)
    for folder in ("workflow", "scripts"):
        shutil.copytree(ROOT / folder, library.parent / folder)

    def planned():
        environment = os.environ | {"PYTHONPATH": str(library.parent)}
        run = command("survcore", "run", "study.yaml", "--dry-run", "--verbose", cwd=finished.folder, env=environment)
        return set(re.findall(r"rule (\w+):", run.stdout))

    assert planned() == set()
    edit_library("analyses/scan/sensitivity.py")
    assert planned() == {"scan_sensitivity", "draw", "report", "manifest", "all"}


def explained(project):
    return explain(Receipts(project.plan()), [job for job in project.plan().jobs if job in project.stale()])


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
    assert next(explained(finished)).endswith(line)


def test_needing_another_job_is_not_blamed_on_the_code(project):
    model = {"kind": "model", "endpoint": "first", "cause": "relapse", "terms": ["age"]}
    project.set({"analyses.main": model})
    project.run(["clean"]).set({"analyses.main.terms": ["age", "rna:fading"]})
    reasons = " ".join(explained(project))
    assert "terms changed in main" in reasons and "library" not in reasons


def test_a_factor_made_of_a_feature_does_not_stop_an_edit_elsewhere(project):
    plain = {"kind": "model", "endpoint": "first", "cause": "relapse", "terms": ["age"]}
    project.set({"samples.factors.high": {"column": "rna:fading"}, "analyses.plain": plain})
    project.settings()
    project.set({"analyses.plain.terms": ["age", "sex"]})
    assert project.settings().size("main").features == 4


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
        ("main/incidence.tsv", "incidence.main"),
        (".survcore/assays/rna.parquet", "ingest.rna"),
        (".survcore/receipts/scan_merge.main.json", "scan_merge.main"),
    ],
)
def test_a_damaged_file_reruns_only_its_job(finished, name, job):
    (finished.results / name).write_text("damaged")
    assert finished.run().redone - PAGE == {job}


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
