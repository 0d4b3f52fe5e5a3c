import json
import shutil
from dataclasses import replace

import pytest

from survcore.errors import InputError
from survcore.pipeline import folder
from survcore.pipeline.receipts import Receipts
from tests.pipeline.projects import SCAN


@pytest.mark.parametrize("name", ["report.html", "manifest.json", "main/associations.tsv", "logs/report.log", "main"])
def test_a_users_file_in_the_way_stops_the_run(project, name):
    (project.results / name).parent.mkdir(parents=True)
    (project.results / name).write_text('{"outputs": ["report.html"]}')
    with pytest.raises(InputError, match=f"results/{name} .*Move it"):
        folder.refuse_foreign_files(project.plan())


@pytest.mark.parametrize("lost", [".survcore", "manifest.json"])
def test_an_edited_result_is_kept_whichever_record_is_lost(finished, lost):
    (finished.results / lost).rename(finished.folder / "lost")
    figure = min(finished.contents("*.svg"))
    for name in ("main/associations.tsv", "report.html", figure):
        (finished.results / name).write_text(f"my {name}")
    folder.refuse_foreign_files(finished.plan())
    finished.set({"analyses.main.ties": "breslow"})
    copies = finished.run().contents("*.edited-*")
    assert sorted(copies.values()) == sorted(
        f"my {n}".encode() for n in ("main/associations.tsv", "report.html", figure)
    )
    assert not finished.contents("*.outdated.*")


def test_without_either_record_nothing_is_replaced(finished):
    shutil.rmtree(finished.results / ".survcore")
    (finished.results / "manifest.json").unlink()
    with pytest.raises(InputError, match="was not written by survcore"):
        folder.refuse_foreign_files(finished.plan())


def test_a_killed_first_run_has_no_claim_on_what_it_never_wrote(project):
    project.run(["ingest", "clean"])
    (project.results / "main/associations.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"associations\.tsv was not written by survcore"):
        folder.refuse_foreign_files(project.plan())
    # As if it had appeared after that check.
    assert list(project.run(report=False).contents("*.edited-*").values()) == [b"mine"]


def test_a_kill_between_two_files_of_a_job_is_not_taken_for_an_edit(finished, monkeypatch):
    finished.set({"analyses.main.ties": "breslow"})
    (finished.results / "manifest.json").unlink()
    move = shutil.move

    def interrupted(source, target):
        if target.name == "associations.tsv":
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", interrupted)
        finished.run()
    assert "scan_merge.main" in finished.stale()
    assert not finished.run(report=False).contents("*.edited-*")


def test_a_report_is_marked_from_the_first_changed_table_until_it_is_written_again(finished):
    before = finished.contents()
    finished.set({"analyses.main.ties": "breslow"})
    assert "report.html" in finished.run(["fit"]).contents()
    now = finished.run(["scan_merge"]).contents()
    for name in ("report.html", "results.xlsx", "methods.txt"):
        assert name not in now and now[name.replace(".", ".outdated.")] == before[name]
    assert not finished.run().contents("*.outdated.*")


def test_what_snakemake_deleted_for_a_job_that_never_ran_is_put_back_even_after_a_kill(finished):
    (finished.results / "main/flow.tsv").write_text("my notes")
    before, plan = finished.tables(), finished.plan()
    folder.prepare(Receipts(plan), list(plan.jobs.values()))
    for name in plan.writers:
        (finished.results / name).unlink()
    folder.prepare(Receipts(replace(plan, run="the next")), [])
    assert finished.tables() == before


def test_tidying_removes_only_old_shards(finished):
    (finished.results / "main/mine.parquet").write_text("")
    finished.fit(shards=2)
    before = set(finished.contents())
    plan = finished.plan(shards=2)
    folder.prepare(Receipts(plan), [plan.jobs["report"]])
    assert before - set(finished.contents()) == {".survcore/analyses/main/fits/1-of-1.parquet"}


def test_a_removed_analysis_is_moved_aside_and_loses_nothing(finished, caplog):
    tables = {name: content for name, content in finished.contents().items() if name.startswith("main/")}
    (finished.results / "main/mine.txt").write_text("my notes")
    (finished.results / "_removed/main").mkdir(parents=True)
    (finished.results / "_removed/main/flow.tsv").write_text("from before")
    finished.set({"analyses": {"renamed": SCAN | {"features": ["fading"], "models": ["cause_specific"]}}})
    now = finished.run().contents()
    assert "Files of main that the study no longer makes were moved to _removed/" in caplog.text
    assert [name for name in now if name.startswith("main/")] == ["main/mine.txt"]
    assert {content for name, content in now.items() if name.startswith("_removed/main/")} == {
        *tables.values(),
        b"from before",
    }
    assert b'"main/' not in now["manifest.json"] + now["report.html"]


def test_a_strangers_manifest_cannot_move_files_outside_the_results(project):
    project.results.mkdir()
    outputs = {"../rna.tsv": "0", str(project.folder / "samples.tsv"): "0"}
    (project.results / "manifest.json").write_text(json.dumps({"written_by": "survcore", "outputs": outputs}))
    assert folder.retire_results(project.plan(), []) == []
    assert (project.folder / "rna.tsv").exists() and (project.folder / "samples.tsv").exists()
