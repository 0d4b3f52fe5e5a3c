"""An assay with a file for each sample, through reruns, a grid's tables, `verify` and bundles."""

import zipfile

import pandas as pd
import pytest

from survcore.results.tables import read_table
from tests.pipeline.projects import Project

KEPT = 60


def write_sample(folder, values):
    (folder / values.name).mkdir(parents=True)
    values.rename("level").rename_axis("gene").to_csv(folder / values.name / "values.tsv", sep="\t")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The files lie outside the study's folder, and only their folders name the samples."""
    project = Project.create(tmp_path_factory.mktemp("many"))
    project.values = pd.read_csv(project.folder / "rna.tsv", sep="\t", index_col=0)
    project.delivery = tmp_path_factory.mktemp("delivery")
    for _, values in project.values[:KEPT].iterrows():
        write_sample(project.delivery, values)
    (project.folder / "genes.csv").write_text("gene,symbol\nrelapse_driver,DRV1\ndeath_driver,DRV2\n")
    project.set({"assays.rna": {"path": f"{project.delivery}/*/values.tsv", "annotations": "genes.csv"}})
    # A second assay of the same files must find them in a bundle too.
    project.set({"assays.again": {"path": f"{project.delivery}/*/values.tsv"}})
    project.set({"analyses.main.grid": {"ties": ["efron"]}, "analyses.main.models": ["cause_specific"]})
    return project.run()


def test_symbols_reach_every_table_and_the_grid(finished):
    tables = {path: read_table(path) for path in finished.results.glob("main*/*.parquet")}
    named = {path: table for path, table in tables.items() if "feature" in table}
    assert {"hits", "sensitivity", "schoenfeld"} <= {path.stem for path in named}
    for path, table in named.items():
        assert set(table.loc[table["feature"] == "relapse_driver", "symbol"]) <= {"DRV1"}, path
    assert "DRV1 (relapse_driver)" in (finished.results / "report.html").read_text()


def test_a_default_bundle_names_no_file_and_finds_them_by_content(finished, survcore, tmp_path):
    assert survcore("bundle", finished.results, "--output", tmp_path / "a.zip")[0] == 0
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        texts = [archive.read(name) for name in archive.namelist() if not name.endswith(".whl")]
        assert archive.read("study.yaml").count(b"assays.again/**/*.tsv") == 2
        archive.extractall(tmp_path / "bundle")
    assert not any(finished.values.index[0].encode() in text for text in texts)
    inputs = finished.copy(tmp_path / "inputs").folder
    for _, values in finished.values[:KEPT].iterrows():
        write_sample(inputs / "anywhere", values)
    status, said = survcore("verify", tmp_path / "bundle", "--inputs", inputs)
    assert status == 0 and f"All {KEPT + 2} inputs are unchanged" in said


def test_a_bundle_with_its_inputs_is_reproduced(finished, survcore, tmp_path):
    assert survcore("bundle", finished.results, "--with-inputs", "--output", tmp_path / "a.zip")[0] == 0
    zipfile.ZipFile(tmp_path / "a.zip").extractall(tmp_path / "bundle")
    status, said = survcore("verify", tmp_path / "bundle", "--rerun", "--cores", 1)
    assert status == 0, said


def test_an_added_file_is_seen(finished, survcore):
    write_sample(finished.delivery, finished.values.iloc[KEPT])
    status, said = survcore("verify", finished.results)
    assert status == 0 and "1 more file(s) match" in said
    finished.run()
    (cell,) = finished.results.glob("main-*/associations.parquet")
    assert set(read_table(cell)["n"]) == {KEPT + 1}
