"""An atlas is its endpoints' separate analyses, put together."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect
from scipy.stats import false_discovery_control

from survcore.analyses.atlas import chunks
from survcore.analyses.costs import Size
from survcore.biobank import STUDY, simulate_biobank
from survcore.cohort.assays import clean_assay
from survcore.cohort.assays.store import Store
from survcore.cohort.check import check_study
from survcore.commands.feature import write_feature
from survcore.errors import InputError
from survcore.readers.formats.plink import Plink
from survcore.study.load import load_study
from tests.genotype_files import write
from tests.pipeline.projects import Project
from tests.report.browsing import PHONE, chromium, needs_browser, opened, table_of

LIST = """Name\tCodes\tInclude\tLabel\tCategory
stroke\tI61, I63-I64\t\t<b>Stroke</b>\tCirculatory
\t\t\t\t
prostate\tC61\tsex == 'Male'\tProstate cancer\tCancer
absent\tZ99\t\t\t
nobody\tI10\tage > 200\t\t
"""
FITTING = ("ingest", "records", "clean", "fit", "scan_merge", "atlas_fit", "atlas_merge")
ALONE = {"stroke": (["I61", "I63-I64"], None, ["age", "sex"]), "prostate": (["C61"], "sex == 'Male'", ["age"])}


def biobank(folder):
    """One protein is often missing in men, and one is left out by the assay's filter."""
    (folder / "biobank").mkdir(parents=True)
    tables = simulate_biobank(700)
    men = tables["participants.tsv"].query("sex == 'Male'")["eid"]
    long = tables["proteins.tsv"]
    tables["proteins.tsv"] = long[~(long["eid"].isin(men[::4]) & long["protein"].isin(["protein_01", "protein_02"]))]
    for name, table in tables.items():
        table.to_csv(folder / "biobank" / name, sep="\t", index=False)
    (folder / "diseases.tsv").write_text(LIST)
    project = Project(folder)
    project.file.write_text(json.dumps(yaml.safe_load(STUDY.read_text())))
    atlas = {"kind": "scan", "assay": "proteins", "endpoint": "first_stroke", "cause": "stroke"}
    atlas |= {"adjust": ["age", "sex"], "sensitivity": {"top": 1}}
    project.set(
        {
            "endpoints.first_stroke.first_of.stroke.codes": None,
            "endpoints.first_stroke.for_each": "diseases.tsv",
            "assays.proteins.include": "feature != 'protein_02'",
            "analyses": {"main": atlas},
        }
    )
    return project


@pytest.fixture
def project(tmp_path):
    return biobank(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = biobank(tmp_path_factory.mktemp("atlas"))
    project.set({"analyses.main.examine": {"prostate": "protein_05"}, "analyses.main.models": "cause_specific"})
    project.set({"analyses.main.causes": "stroke", "analyses.main.features": ["stroke_driver", "protein_05"]})
    return project.run()


def add_separate_analyses(project):
    study = json.loads(project.file.read_text())
    for name, (codes, include, adjust) in ALONE.items():
        endpoint = study["endpoints"]["first_stroke"] | {"for_each": None, "include": include}
        endpoint["first_of"]["stroke"]["codes"] = codes
        alone = study["analyses"]["main"] | {"endpoint": name, "adjust": adjust}
        project.set({f"endpoints.{name}": endpoint, f"analyses.{name}": alone})


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"analyses.main.screen": 0.01, "analyses.main.strata": "country", "analyses.main.causes": ["stroke"]},
        {"assays.proteins.transform": "rank_normal", "analyses.main.models": "fine_gray"},
    ],
)
def test_its_rows_equal_those_of_separate_analyses(project, changes, monkeypatch):
    monkeypatch.setattr(chunks, "MOST_FEATURES", 12)
    project.set(changes)
    add_separate_analyses(project)
    whole = project.run(FITTING).table("associations")
    assert whole["endpoint"].unique().tolist() == list(ALONE)
    for name in ALONE:
        rows = whole[whole["endpoint"] == name].drop(columns=["endpoint", "q_grid", "p_bonferroni_grid"])
        # The screen works in single precision.
        tolerance = {"rtol": 1e-3, "atol": 1e-5} if "analyses.main.screen" in changes else {"rtol": 1e-6}
        pd.testing.assert_frame_equal(rows.reset_index(drop=True), project.table("associations", name), **tolerance)
        own = project.table("endpoint_exclusions").query("endpoint == @name")["id"]
        listed = {*own, *project.table("exclusions").query("kind == 'sample'")["id"]}
        assert listed == set(project.table("exclusions", name).query("kind == 'sample'")["id"])
    sparse = whole[whole["feature"] == "protein_01"].groupby("endpoint")["status"].first()
    assert sparse["prostate"] == "too_missing" != sparse["stroke"]
    for _, rows in whole[whole["p"].notna() & (whole["cause"] == "stroke")].groupby("model"):
        np.testing.assert_allclose(rows["q_grid"], false_discovery_control(rows["p"]))
    assert whole.loc[whole["cause"] == "death", "q_grid"].isna().all()


def with_other_assays(project):
    """Counts, genotypes with gaps, and scores. Carriers and batches differ between the sexes."""
    people = pd.read_csv(project.folder / "biobank/participants.tsv", sep="\t")
    random = np.random.default_rng(4)
    copies = random.binomial(2, 0.3, (8, len(people))).astype(float)
    copies[0, people["sex"] == "Male"] = 0
    copies[random.random(copies.shape) < 0.03] = np.nan
    write(project.folder / "chr1.bed", copies, people["eid"].astype(str).tolist())
    counts = random.poisson(np.where(people["sex"] == "Male", 5, 20), (6, len(people))) * np.arange(1, 7)[:, None]
    pd.DataFrame(counts.T, people["eid"]).add_prefix("gene").to_csv(project.folder / "counts.csv")
    (project.folder / "sets.gmt").write_text("low\t\tprotein_01\tprotein_03\nhigh\t\tprotein_03\tprotein_04\n")
    assays = {"variants": {"path": "chr1.bed"}, "counts": {"path": "counts.csv", "transform": "log_cpm"}}
    project.set({f"assays.{name}": assay for name, assay in assays.items()})
    project.set({"assays.pathways": {"from": "proteins", "sets": "sets.gmt"}})


@pytest.mark.parametrize(
    ("assay", "keys"),
    [
        ("proteins", {"winsorise": 0.05, "impute": "median", "batch": "country", "within_batch": "centre"}),
        ("counts", {"min_count": 15}),
        ("variants", {"min_carriers": 20}),
        ("variants", {"impute": "mean"}),
        ("pathways", {}),
    ],
)
def test_each_feature_is_read_once_however_it_is_cleaned(project, assay, keys, monkeypatch):
    with_other_assays(project)
    project.set({"analyses.main.assay": assay, "analyses.main.models": "cause_specific"})
    project.set({f"assays.{assay}.{key}": value for key, value in keys.items()})
    add_separate_analyses(project)
    project.run(FITTING[:5])
    read = []
    from_store = Store._read_file
    from_plink = Plink._read
    monkeypatch.setattr(Store, "_read_file", lambda *given: read.extend(given[1]) or from_store(*given))
    monkeypatch.setattr(Plink, "_read", lambda *given: read.extend(given[2][:, 0]) or from_plink(*given))
    monkeypatch.setattr(clean_assay, "BLOCK_CELLS", 4000)
    whole = project.run(FITTING).table("associations").drop(columns=["q_grid", "p_bonferroni_grid"])
    assert len(read) == len(set(read)) > 0
    for name in ALONE:
        rows = whole[whole["endpoint"] == name].drop(columns="endpoint").reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, project.table("associations", name), rtol=1e-5)
    if keys.keys() & {"min_count", "min_carriers"}:
        filtered = (whole["status"] == "filtered").groupby(whole["endpoint"]).sum()
        assert filtered["prostate"] > filtered["stroke"]


def test_every_endpoint_is_listed_and_the_counts_are_those_of_the_whole_table(finished):
    endpoints, whole = finished.table("endpoints").set_index("endpoint"), finished.table("associations")
    assert endpoints["status"].tolist() == ["fitted", "fitted", "too_few_cases", "too_few_cases"]
    assert "'sex'" in endpoints.loc["prostate", "note"] and set(whole["cause"]) == {"stroke"}
    assert endpoints["cases"][:2].tolist() == whole.groupby("endpoint", sort=False)["events"].max().tolist()
    hits = whole[whole["q_grid"] < 0.05]
    assert finished.table("hits")[["label", "feature"]].to_numpy().tolist() == [["<b>Stroke</b>", "stroke_driver"]]
    assert endpoints["significant_grid"].tolist() == [len(hits), 0, 0, 0]
    assert finished.table("features").iloc[0, :5].tolist() == ["stroke_driver", 2, 1, 1, 0]
    assert set(finished.table("sensitivity")["endpoint"]) == {"stroke", "prostate"}
    assert "absent" in finished.table("checks").set_index("check").loc["Codes that match nothing", "message"]


def test_the_report_names_the_features_and_escapes_the_labels(finished):
    page = (finished.results / "report.html").read_text(encoding="utf-8")
    assert "the most diseases" not in page  # since none has several
    assert "Incidence of disease" not in page
    assert "protein_05 with Prostate cancer" in page and "<b>Stroke" not in page
    drawn = pd.read_csv(finished.results / "main/figures/hits-by-endpoint.tsv", sep="\t")
    assert drawn["endpoint"].tolist() == ["stroke"]


def test_a_new_disease_is_the_only_one_fitted_and_a_new_label_fits_none(finished, tmp_path):
    project = finished.copy(tmp_path / "copy")
    head, rest = LIST.replace("Prostate cancer", "Cancer of the prostate").split("\n", 1)
    (project.folder / "diseases.tsv").write_text(f"{head}\ninfarct\tI21\t\t\t\n{rest}")
    (job,) = (job for job in project.run(FITTING).redone if job.startswith("atlas_fit"))
    assert project.plan().jobs[job].part["endpoints"] == [["infarct", {"hospital": ["I21"]}, None]]
    assert project.table("associations")["endpoint"].unique().tolist() == ["infarct", "stroke", "prostate"]


def test_chunks_hold_each_endpoint_once_whatever_was_finished():
    endpoints = [[f"d{number}", {}, None] for number in range(100)]
    finished = [{"endpoints": own} for own in (endpoints[:30], endpoints[20:25], [endpoints[40], ["gone", {}, None]])]
    parts = chunks.chunks(Size(50_000, 3000, 15, endpoints=endpoints, finished=finished), None).values()
    assert sorted(name for part in parts for name, *_ in part["endpoints"]) == sorted(name for name, *_ in endpoints)
    assert sorted(len(part["endpoints"]) for part in parts) == [23, 23, 24, 30]


@pytest.mark.parametrize(
    ("changes", "row", "message"),
    [
        ({}, "Stroke\tI60", "line 7.*'Stroke' stands twice"),
        ({}, "gout\t", "line 7.*has no codes"),
        ({}, "gout\tM19-M10", "line 7.*runs backwards"),
        ({}, "gout\t274", "line 7.*all digits"),
        ({}, "gout\tM10\tsx == 1", "'gout'.*no column 'sx'"),
        ({}, "like 1000123\tM10", "holds a sample's ID"),
        ({"analyses.main.examine": {"strok": "protein_05"}}, "", "'strok' is not among the endpoints"),
        ({"analyses.main.examine": {"stroke": "IL6"}}, "", "examine: .* lacks 1 named feature"),
        ({"analyses.main.cause": "death"}, "", "cause: must be 'stroke'"),
        ({"analyses.main.causes": "death"}, "", "causes: add 'stroke'"),
        ({"analyses.main.group_by": "sex"}, "", "group_by: does not apply to many endpoints"),
        ({"analyses.main.grid": {"ties": ["efron", "breslow"]}}, "", "cannot be in a grid"),
        ({"endpoints.first_stroke.first_of.stroke.codes": "I61"}, "", "exactly one cause"),
    ],
)
def test_a_faulty_list_or_setting_is_refused(finished, tmp_path, changes, row, message):
    project = finished.copy(tmp_path / "copy")
    project.set(changes)
    (project.folder / "diseases.tsv").write_text(LIST + row + "\t" * (4 - row.count("\t")) + "\n")
    with pytest.raises(InputError, match=message):
        check_study(load_study(project.file))


def test_a_fault_that_names_people_is_no_endpoints_note(project, monkeypatch):
    def refuse(builder, cohort):
        raise InputError("analyses.main: '1000123' has two samples.")

    monkeypatch.setattr("survcore.cohort.atlas._CohortBuilder._check_model", refuse)
    with pytest.raises(InputError, match=r"For 'stroke'.*two samples"):
        project.run(FITTING)


def test_each_endpoint_keeps_those_with_a_gap(project):
    file = project.folder / "biobank/participants.tsv"
    people = pd.read_csv(file, sep="\t")
    people.assign(weight=np.where(people.index % 4, people.index % 37, np.nan)).to_csv(file, sep="\t", index=False)
    settings = {"adjust": ["age", "weight"], "features": ["stroke_driver"], "models": "cause_specific"}
    settings |= {"missing_covariates": "multiple", "imputations": 5}
    project.set({f"analyses.main.{key}": value for key, value in settings.items()})
    rows = project.run(FITTING).table("associations").query("cause == 'stroke'")
    assert rows["endpoint"].tolist() == list(ALONE)
    assert (rows["complete_n"] / rows["n"]).between(0.65, 0.85).all()


@needs_browser
def test_an_endpoint_leads_to_its_hits_and_a_hit_to_its_curves(finished):
    with chromium() as browser, opened(browser, finished.results / "report.html", **PHONE) as page:
        table_of(page)
        endpoints = page.locator(".explorer", has_text="Every endpoint")
        endpoints.scroll_into_view_if_needed()
        endpoints.get_by_role("button", name="<b>Stroke</b>").press("Enter")
        expect(page.get_by_role("searchbox").first).to_have_value("<b>Stroke</b>")
        for key in ("ArrowRight", "Enter"):
            page.get_by_role("application").press(key)
        view = page.get_by_role("dialog")
        expect(view.get_by_role("img", name="Incidence of stroke by stroke_driver")).to_be_visible()
        expect(view.locator("code")).to_have_text("survcore feature results/main --endpoint stroke stroke_driver")


def test_one_command_draws_a_pair_as_the_run_would(finished, tmp_path):
    write_feature(finished.results / "main", "PROTEIN_05", "prostate", tmp_path / "drawn")
    [file] = (tmp_path / "drawn/figures").glob("*martingale*.tsv")
    expected = finished.table("martingale").query("endpoint == 'prostate' and feature == 'protein_05'")
    assert pd.read_csv(file, sep="\t")["residual"].tolist() == pytest.approx(expected["residual"].tolist())
    assert "<h1>protein_05</h1>" in (tmp_path / "drawn/feature.html").read_text(encoding="utf-8")
    for feature, endpoint, output, message in [
        ("protein_05", "prostate", "drawn", "exists"),
        ("protein_05", None, "new", "Choose one with --endpoint"),
        ("protein_05", "prostrate", "new", "no endpoint 'prostrate'"),
        ("protein_05", "absent", "new", "was not fitted"),
        ("protein_06", "stroke", "new", "was not scanned"),
        ("protein_999", "stroke", "new", "lacks 1 named feature"),
    ]:
        with pytest.raises(InputError, match=message):
            write_feature(finished.results / "main", feature, endpoint, tmp_path / output)
    assert not (tmp_path / "new").exists()
