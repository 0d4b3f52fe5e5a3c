"""Coded records and withdrawals through a run's jobs."""

import json
import zipfile

import pandas as pd
import pytest
import yaml

from survcore.biobank import STUDY, simulate_biobank
from survcore.errors import InputError
from survcore.pipeline.erasure import erase_withdrawn
from survcore.readers.joined import RecordTable
from tests.pipeline.projects import Project

CLEANING = ("ingest", "records", "clean")


@pytest.fixture
def biobank(tmp_path):
    (tmp_path / "biobank").mkdir()
    for name, table in simulate_biobank(400).items():
        table.to_csv(tmp_path / "biobank" / name, sep="\t", index=False)
    project = Project(tmp_path)
    project.file.write_text(json.dumps(yaml.safe_load(STUDY.read_text())))
    return project


def add_endpoint(project, name, codes):
    endpoint = json.loads(project.file.read_text())["endpoints"]["first_stroke"]
    endpoint["first_of"]["stroke"]["codes"] = codes
    model = {"kind": "model", "endpoint": name, "cause": "stroke", "terms": ["age"], "models": "cause_specific"}
    project.set({f"endpoints.{name}": endpoint, f"analyses.{name}": model})


def test_a_run_reads_the_records_once_and_a_new_endpoint_leaves_the_others_alone(biobank, monkeypatch):
    read, original = [], RecordTable.__init__
    monkeypatch.setattr(RecordTable, "__init__", lambda *given: read.append(original(*given)))
    add_endpoint(biobank, "absent", ["Z99"])
    add_endpoint(biobank, "infarct", ["I21"])
    biobank.run(CLEANING)
    assert len(read) == 1
    rows = pd.read_csv(biobank.folder / "biobank/diagnoses.tsv", sep="\t")
    withdrawn = pd.read_csv(biobank.folder / "biobank/withdrawn.txt")["eid"]
    expected = rows.loc[(rows["icd10"] == "I219") & ~rows["eid"].isin(withdrawn), "eid"].nunique()
    assert [biobank.table("codes", name)["n"].tolist() for name in ("absent", "infarct")] == [[0], [expected]]

    add_endpoint(biobank, "diabetes", ["E11"])
    assert biobank.run(CLEANING).redone == {"records", "clean.diabetes"}
    rows[rows["icd10"] != "I219"].to_csv(biobank.folder / "biobank/diagnoses.tsv", sep="\t", index=False)
    assert biobank.run(CLEANING).table("codes", "infarct")["n"].tolist() == [0]


def holders(results, person):
    def text(file):
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                return b"".join(map(book.read, book.namelist()))
        return file.read_bytes() + (pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else b"")

    files = (file for file in results.rglob("*") if file.is_file())
    return {file.relative_to(results).as_posix() for file in files if person.encode() in text(file)}


def test_a_withdrawal_reaches_every_file_also_when_the_run_makes_only_one_table(tmp_path):
    project = Project.create(tmp_path)
    person = "P00007"
    risk = {"kind": "risk", "endpoint": "first", "cause": "relapse", "terms": ["age"], "folds": 2}
    samples = pd.read_csv(project.folder / "samples.tsv", sep="\t")
    samples.assign(size=samples["age"].mask(samples["sample"] == person)).to_csv(
        project.folder / "samples.tsv", sep="\t", index=False
    )
    project.set({"analyses.old": risk, "analyses.main.adjust": ["size"], "study.show_samples": True})
    project.run()
    project.set({"analyses.old": None})
    project.run()
    before = holders(project.results, person)
    assert {
        "_removed/old/predictions.tsv",
        "main/exclusions.tsv",
        "report.html",
        ".survcore/assays/rna.parquet",
    } <= before
    (project.results / "mine.txt").write_text(person)
    by_position = [
        project.results / f".survcore/analyses/main/refit_{name}/leading.parquet" for name in ("hazards", "influence")
    ]
    assert all(file.exists() for file in by_position)

    (project.folder / "withdrawn.txt").write_text(person + "\n")
    project.set({"samples.withdrawn": "withdrawn.txt"})
    done = project.survcore("--", "--until", "ingest")
    assert "withdrawals changed" in done.stdout, done.stdout
    assert holders(project.results, person) == {"mine.txt"}
    assert (project.results / "_removed/old/coefficients.tsv").exists()
    assert not any(file.exists() for file in by_position)

    project.run()
    assert holders(project.results, person) == {"mine.txt"}
    assert project.table("flow").iloc[1].tolist() == ["sample", "Withdrew from the study", 1, 239]
    assert erase_withdrawn(project.plan()) == []


def test_a_file_that_the_user_edited_is_named_and_not_deleted(tmp_path):
    project = Project.create(tmp_path)
    project.run(("ingest", "clean"))
    notes = project.results / "main/notes.tsv"
    notes.write_text("Ask about P00007.\n")
    (tmp_path / "withdrawn.txt").write_text("P00007\n")
    project.set({"samples.withdrawn": "withdrawn.txt"})
    with pytest.raises(InputError, match=r"notes\.tsv names someone who withdrew"):
        erase_withdrawn(project.plan())
    assert holders(project.results, "P00007") == {"main/notes.tsv"}
