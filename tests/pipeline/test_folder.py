import json
import shutil

import pytest

from survcore.errors import InputError
from survcore.pipeline import folder
from survcore.pipeline.digests import Digests
from tests.pipeline.projects import SCAN


@pytest.mark.parametrize("name", ["report.html", "manifest.json", "main/associations.tsv", "logs/report.log", "main"])
def test_a_users_file_in_the_way_stops_the_run(project, name):
    (project.results / name).parent.mkdir(parents=True)
    (project.results / name).write_text('{"outputs": ["report.html"]}')
    with pytest.raises(InputError, match=f"results/{name} .*Move it"):
        folder.refuse_foreign_files(project.plan())


def test_results_are_recognised_by_the_manifest_or_by_the_claims(finished):
    plan = finished.plan()
    shutil.rmtree(finished.results / ".survcore")
    folder.claim(plan)
    (finished.results / "manifest.json").unlink()
    folder.refuse_foreign_files(plan)
    shutil.rmtree(finished.results / ".survcore")
    with pytest.raises(InputError, match="was not written by survcore"):
        folder.refuse_foreign_files(plan)


def test_a_result_edited_by_hand_is_kept(finished):
    (finished.results / "main/associations.tsv").write_text("my notes")
    (copy,) = folder.keep_edited_results(finished.plan(), finished.stale(), Digests())
    assert copy.name.startswith("associations.edited-")
    assert copy.read_text() == "my notes"


def test_tidying_removes_only_old_shards_and_partial_files(finished):
    for name in ("main/mine.parquet", "main/.mine.partial", "main/.flow.tsv.0123abcd.partial"):
        (finished.results / name).write_text("")
    finished.fit(shards=2)
    before = set(finished.contents())
    folder.remove_unused_intermediates(finished.plan(shards=2))
    assert before - set(finished.contents()) == {
        "main/.flow.tsv.0123abcd.partial",
        ".survcore/analyses/main/fits/1-of-1.parquet",
        ".survcore/receipts/scan_fit.main.1-of-1.json",
    }


def test_a_removed_analysis_is_moved_aside_and_loses_nothing(finished, caplog):
    tables = {name: content for name, content in finished.contents().items() if name.startswith("main/")}
    (finished.results / "main/mine.txt").write_text("my notes")
    (finished.results / "_removed/main").mkdir(parents=True)
    (finished.results / "_removed/main/flow.tsv").write_text("from before")
    finished.set({"analyses": {"renamed": SCAN | {"features": ["fading"], "models": ["cause_specific"]}}})
    now = finished.run().contents()
    assert "Files of main that the study no longer makes were moved to _removed/" in caplog.text
    assert [name for name in now if name.startswith("main/")] == ["main/mine.txt"]
    assert {content for name, content in now.items() if name.startswith("_removed/")} == {
        *tables.values(),
        b"from before",
    }
    assert b'"main/' not in now["manifest.json"] + now["report.html"]


def test_a_strangers_manifest_cannot_move_files_outside_the_results(project):
    project.results.mkdir()
    outputs = ["../rna.tsv", str(project.folder / "samples.tsv")]
    (project.results / "manifest.json").write_text(json.dumps({"written_by": "survcore", "outputs": outputs}))
    assert folder.retire_results(project.plan(), []) == []
    assert (project.folder / "rna.tsv").exists() and (project.folder / "samples.tsv").exists()
