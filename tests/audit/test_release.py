"""What release 0.1.0 stored must open whole.

The archive holds the simulated study of `Project.create` with a scan and a risk model, the results that commit 647d7cd
gave it (without `logs/` and `.survcore/`), and what its `survcore predict` gave for the same samples.
"""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from survcore.audit.bundle import shareable
from survcore.audit.rerun import compare_runs
from survcore.audit.results import FinishedRun
from survcore.results.tables import write_table
from tests.pipeline.projects import Project


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "study", filter="data")
    return Project(tmp_path / "study")


def test_it_verifies_and_its_bundle_reruns(released, survcore, tmp_path):
    assert survcore("verify", released.results)[0] == 0
    assert survcore("bundle", released.results, "--output", tmp_path / "bundle.zip")[0] == 0
    shutil.unpack_archive(tmp_path / "bundle.zip", tmp_path / "stranger")
    assert (tmp_path / "stranger/results/report.html").exists()
    assert (tmp_path / "stranger/results/main/associations.tsv").exists()
    assert survcore("verify", tmp_path / "stranger", "--inputs", released.folder)[0] == 0
    status, output = survcore("verify", released.results, "--rerun", "--cores", 1)
    assert status == 0, output


def test_its_report_is_not_bundled_if_it_may_have_copied_an_id(released, reseal):
    reseal(released.results, lambda manifest: manifest["settings"]["analyses"]["main"].update(include="mrn != 1234567"))
    assert list(shareable(FinishedRun.open(released.results))) == []


def test_its_model_gives_the_same_risks(released, survcore, tmp_path):
    files = released.results / "risk/model.json", released.folder / "samples.tsv"
    assert json.loads(files[0].read_text())["version"] == 2
    assay = f"rna={released.folder / 'rna.tsv'}"
    assert survcore("predict", *files, "--assay", assay, "--output", tmp_path / "now.tsv")[0] == 0
    then, now = (pd.read_csv(path, sep="\t") for path in (released.folder / "predictions.tsv", tmp_path / "now.tsv"))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-10)


def test_a_new_run_takes_the_folder_over_and_finds_the_same(released, survcore, tmp_path):
    before = shutil.copytree(released.results, tmp_path / "before")
    (released.results / "main/summary.tsv").write_text("my notes")
    run = released.survcore()
    assert run.returncode == 0, run.stdout
    assert list(released.contents("*.edited-*").values()) == [b"my notes"]
    status, output = survcore("diff", before, released.results)
    assert status == 0 and "Inputs: no change." in output and "significance" not in output, output
    assert "main.censoring_groups: [] -> null" in output and "splines" not in output


@pytest.mark.parametrize(
    ("table", "column", "reproduced"),
    [
        ("risk/gain.parquet", "se", True),
        ("risk/gain.parquet", "beta", False),
        ("main/associations.parquet", "ci_low", True),
        ("main/associations.parquet", "se", False),
    ],
)
def test_it_is_held_to_its_estimates_and_not_to_revised_intervals(
    released, reseal, tmp_path, table, column, reproduced
):
    def with_value(project, value):
        path = project.results / table
        rows = pd.DataFrame({"beta": [0.04], "se": 0.03, "ci_low": 0.01} | {column: [value]})
        write_table(rows, path, "stamp", twin=False)

        def vouch(manifest):
            manifest["outputs"][table] = hashlib.sha256(path.read_bytes()).hexdigest()
            manifest["code"]["source_hash"] = str(value)

        reseal(project.results, vouch)
        return FinishedRun.open(project.results)

    later = with_value(released.copy(tmp_path / "later"), 0.02)
    assert (not compare_runs(with_value(released, 0.03), later).problems) == reproduced
