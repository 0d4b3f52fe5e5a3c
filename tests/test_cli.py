import sys

import pytest

from survcore.cli import main
from survcore.pipeline import ROOT
from survcore.study.load import load_study
from tests.pipeline.projects import Project


@pytest.fixture
def survcore(tmp_path, monkeypatch, capsys):
    """Runs the command in a small study's folder, and gives its exit status or error, and its output."""
    monkeypatch.chdir(Project.create(tmp_path).folder)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["survcore", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    return run


def test_check_shows_what_would_be_analysed_and_writes_nothing(survcore, tmp_path):
    before = set(tmp_path.iterdir())
    status, output = survcore("check", "study.yaml")
    assert status == 0 and "240" in output and "relapse" in output
    assert set(tmp_path.iterdir()) == before


def test_check_lists_problems_of_the_file_and_of_the_data_together(survcore, tmp_path):
    Project(tmp_path).set({"study.titel": "x", "analyses.main.adjust": ["aeg"]})
    error, _ = survcore("check", "study.yaml")
    assert error.startswith("2 problems:") and "'title'" in error and "aeg" in error


def test_check_names_a_missing_study_file(survcore):
    assert "absent.yaml" in survcore("check", "absent.yaml")[0]


@pytest.mark.parametrize("files", [["samples.tsv", "rna.tsv"], ["--samples", "samples.tsv", "--assay", "rna.tsv"]])
def test_init_fills_in_the_users_columns(survcore, tmp_path, files):
    assert survcore("init", *files, "--output", "new/study.yaml")[0] == 0
    text = (tmp_path / "new/study.yaml").read_text()
    assert all(word in text for word in ("../samples.tsv", "../rna.tsv", "relapse", "stage"))


@pytest.mark.parametrize("arguments", [["--demo"], ["samples.tsv"]])
def test_init_never_replaces_a_file(survcore, tmp_path, arguments):
    before = (tmp_path / "study.yaml").read_text()
    assert "study.yaml exists" in survcore("init", *arguments)[0]
    assert (tmp_path / "study.yaml").read_text() == before
    assert not (tmp_path / "demo").exists()


@pytest.mark.parametrize("example", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(example):
    assert load_study(example).analyses
