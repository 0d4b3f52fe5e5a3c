"""Gene sets and replication as steps of a scan."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.cohort.check import check_study
from survcore.readers.gene_sets import list_members
from survcore.study.load import load_study
from survcore.study.sources import Source
from tests.pipeline.projects import SCAN, Project

SETS = {
    "<b>planted</b>": [f"G{k}" for k in range(10)],
    "inside": [f"g{k}" for k in range(2, 9)],
    "null": [f"g{k}" for k in range(20, 35)] + ["absent"],
    "lone": ["g40", "absent"],
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("sets"))
    samples = pd.read_csv(project.folder / "samples.tsv", sep="\t", index_col=0)
    random = np.random.default_rng(1)
    rna = pd.DataFrame(random.normal(size=(240, 80)), samples.index).add_prefix("g")
    rna.iloc[:, :10] += 1.2 * (samples[["status"]] == "relapse").to_numpy()
    rna.iloc[:, 20:35] += random.normal(size=(240, 1))
    rna.iloc[:100, 30] = np.nan
    rna.round(4).to_csv(project.folder / "rna.tsv", sep="\t")
    samples.assign(half=np.arange(240) % 2).to_csv(project.folder / "samples.tsv", sep="\t")
    (project.folder / "sets.gmt").write_text("".join("\t".join([k, "na", *own]) + "\n" for k, own in SETS.items()))
    scan = SCAN | {"adjust": ["age"], "sensitivity": {"top": 0}}
    extras = {"gene_sets": "sets.gmt", "replicate_in": "other"}
    project.set(
        {"analyses": {"main": scan | {"include": "half == 0"} | extras, "other": scan | {"include": "half == 1"}}}
    )
    return project.run(report=False)


def test_the_sets_tests_are_the_librarys(study):
    samples = pd.read_csv(study.folder / "samples.tsv", sep="\t", index_col=0).query("half == 0")
    rna = pd.read_csv(study.folder / "rna.tsv", sep="\t", index_col=0).loc[samples.index].drop(columns="g30")
    outcome = sc.Outcome(samples.time, samples.status, "censored")
    sets = sc.read_gene_sets(study.folder / "sets.gmt")
    table = study.table("gene_sets")
    assert len(table) == 3 * len(SETS)
    for (model, cause), rows in table.groupby(["model", "cause"]):
        expected = sc.gene_set_test(outcome, rna, sets, cause=cause, model=model, adjust=samples[["age"]])
        pd.testing.assert_frame_equal(rows[expected.columns].reset_index(drop=True), expected, False, rtol=1e-4)
    first = table.set_index("set").query("model == 'cause_specific' and cause == 'relapse'")
    assert first.q["<b>planted</b>"] < 0.01 and first.group["inside"] == "<b>planted</b>"
    assert first.loc["null", ["listed", "size"]].tolist() == [16, 14] and first.correlation["null"] > 0.3
    assert not (study.results / "other/gene_sets.parquet").exists()


def test_replication_is_the_commands(study):
    expected = sc.meta_analysis({name: study.table("associations", name) for name in ("main", "other")})
    pd.testing.assert_frame_equal(study.table("meta_analysis"), expected, check_dtype=False)
    assert study.table("agreement").replicated[0] >= 9


def test_the_report_shows_both(study, tmp_path):
    project = study.copy(tmp_path / "copy").run()
    page = (project.results / "report.html").read_text()
    assert "led by &lt;b&gt;planted" in page and "<b>planted" not in page
    assert "Stands for inside" in page and "Replicated in other: " in page and "Camera: a competitive" in page


def test_other_sets_rerun_no_fit(study, tmp_path):
    project = study.copy(tmp_path / "copy")
    (project.folder / "sets.gmt").write_text("new\t\tg1\tg2\n")
    assert project.run(report=False).redone == {"clean.main", "scan_gene_sets.main", "scan_replication.main"}
    assert set(project.table("gene_sets")["set"]) == {"new"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"analyses.other.include": None}, "main and other share 120 sample"),
        (
            {"samples.patient": "family"} | {f"analyses.{name}.cluster": "family" for name in ("main", "other")},
            "60 pat",
        ),
        ({"analyses.main.replicate_in": "main"}, "'main' is not another scan"),
        ({"analyses.other.interaction": "age"}, "another `interaction`"),
        ({"analyses.other.cause": "death"}, "must have the cause 'relapse'"),
        ({"analyses.main.gene_sets": "samples.tsv"}, "no set has 2 members in rna.tsv"),
    ],
)
def test_refusals(study, tmp_path, changes, message):
    project = study.copy(tmp_path / "copy")
    project.set(changes)
    with pytest.raises(sc.InputError, match=message):
        check_study(load_study(project.file))


def test_a_run_refuses_shared_samples_too(study, tmp_path):
    project = study.copy(tmp_path / "copy")
    project.set({"analyses.other.include": None})
    with pytest.raises(sc.InputError, match="share 120 sample"):
        project.run(("clean", "fit", "scan_merge", "scan_replication"))


def test_a_gmt_file_as_people_save_it(tmp_path):
    file = tmp_path / "sets.gmt"
    file.write_bytes('\ufeff# mine\r\n"a, b"\t\tX \tY\tX\t\t\r\n\t\t\r\nempty\tna\r\nc\thttp://c\tZ'.encode())
    members, notes = list_members(Source(path=file))
    assert members.to_numpy().tolist() == [["a, b", "X"], ["a, b", "Y"], ["c", "Z"]] and "'empty'" in notes[0]
    for text, message in [("a,na,X,Y\n", "set `separator`"), ("a\t\tX\na\t\tY\n", "line 2: the set 'a' stands twice")]:
        file.write_text(text)
        with pytest.raises(sc.InputError, match=message):
            sc.read_gene_sets(file)
