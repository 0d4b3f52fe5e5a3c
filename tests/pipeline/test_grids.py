import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from survcore.analyses import grid
from survcore.cohort import check, sizes
from survcore.errors import InputError
from survcore.pipeline.reasons import explain
from survcore.pipeline.receipts import Receipts
from survcore.study.load import load_study
from tests.pipeline.projects import Project

DEATH = {"time": "time", "status": "status", "censored": ["censored", "relapse"], "causes": {"death": ["death"]}}
AXES = {
    "include": {"all": None, "old": "age > 60"},
    "adjust": {"basic": ["age"], "full": ["age", "stage"]},
    "endpoint": ["first:relapse"],
}
GRID = {"endpoints.death": DEATH, "analyses": {"wide": {"kind": "scan", "assay": "rna", "grid": AXES}}}


@pytest.fixture(scope="module")
def first_grid(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("grid"))
    project.set(GRID)
    return project.run()


def test_a_cell_is_the_analysis_written_out(first_grid, project):
    project.set({"analyses.main.adjust": ["age", "stage"], "analyses.main.include": "age > 60"})
    pd.testing.assert_frame_equal(first_grid.table("associations", "wide-first_relapse-full-old"), project.fit())


def test_the_false_discovery_rate_is_controlled_across_the_grid(first_grid):
    cells = load_study(first_grid.file).grids["wide"]
    rows = pd.concat([first_grid.table("associations", cell).assign(analysis=cell) for cell in cells])
    rows = rows[rows["cause"] == "relapse"].set_index(["analysis", "model", "feature"]).sort_index()
    expected = rows.groupby("model")["p"].transform(false_discovery_control)
    hits = first_grid.table("hits", "wide").set_index(["analysis", "model", "feature"]).sort_index()
    assert len(cells) == 4 and 0 < len(hits) < len(rows)
    pd.testing.assert_series_equal(hits["q_grid"], expected[expected < 0.1], check_names=False, rtol=1e-12)
    overview = first_grid.table("overview", "wide").set_index(["analysis", "model"]).sort_index()
    np.testing.assert_array_equal(overview["significant_grid"], (expected < 0.05).groupby(level=[0, 1]).sum())
    assert set(overview["grid_include"]) == {"all", "old"}
    whole = first_grid.table("associations", "wide")
    assert len(whole) == sum(len(first_grid.table("associations", cell)) for cell in cells)
    assert set(whole["grid_include"]) == {"all", "old"}
    counted = whole.dropna(subset="q_grid").set_index(["analysis", "model", "feature"]).sort_index()
    pd.testing.assert_series_equal(counted["q_grid"], expected, check_names=False, rtol=1e-12)


def test_the_report_gives_an_overview_and_only_the_leading_analyses_in_full(first_grid):
    page = (first_grid.results / "report.html").read_text(encoding="utf-8")
    overview = first_grid.table("overview", "wide")
    found = overview.loc[overview["model"] == "fine_gray", "significant_grid"].sum()
    assert f"{found} of 16 Fine–Gray tests pass a false discovery rate of 5% across the grid" in page
    assert f'id="{overview.loc[overview["top_p"].idxmin(), "analysis"]}.question"' in page
    assert page.count('<section class="chapter">') == 3
    # The analyses in full were picked for their p, so their own q makes no finding on the first screen.
    summaries = [part.partition("</section>")[0] for part in page.split('<section class="summary">')[2:]]
    assert len(summaries) == 2
    assert all("of 5% across the grid wide" in text and "(q &lt; 0.05)" not in text for text in summaries)
    assert (first_grid.results / "wide/figures/hits-by-analysis-fine-gray.svg").exists()


def test_adding_an_endpoint_runs_only_that_endpoint(first_grid, tmp_path, monkeypatch):
    project = first_grid.copy(tmp_path / "copy")
    project.plan()
    project.set({"analyses.wide.grid.endpoint": ["death", "first:relapse"]})
    monkeypatch.setattr(sizes, "measure", lambda *_: pytest.fail("the assay was read again"))
    stale = project.stale()
    assert {job for job in stale if ".wide-death-" not in job} == {"grid.wide", "draw.wide", "report", "manifest"}
    assert len(list(explain(Receipts(project.plan()), sorted(stale, key=list(project.plan().jobs).index)))) == 3


def test_a_grid_of_models_counts_their_multivariable_terms(project):
    model = {"kind": "model", "endpoint": "death", "terms": ["age", "sex"], "models": ["cause_specific"]}
    project.set({"endpoints.death": DEATH, "analyses": {"wide": model | {"grid": {"ties": ["efron", "breslow"]}}}})
    overview = project.run(report=False).table("overview", "wide")
    assert overview[["analysis", "tested"]].values.tolist() == [["wide-efron", 2], ["wide-breslow", 2]]


def test_a_grid_of_risk_models_compares_their_held_out_figures(project):
    risk = {"kind": "risk", "endpoint": "first", "cause": "relapse", "folds": 2, "models": ["cause_specific"]}
    risk |= {"signature": {"assay": "rna", "inner_folds": 2}, "grid": {"terms": {"none": [], "age": ["age"]}}}
    project.set({"analyses": {"wide": risk}})
    found = project.run().table("overview", "wide").query("analysis == 'wide-age'")
    own = [project.table(name, "wide-age").query("cohort == 'cross_validated'") for name in ("performance", "gain")]
    assert found["estimate"].tolist() == pd.concat(own)["estimate"].tolist()
    page = (project.results / "report.html").read_text(encoding="utf-8")
    assert "240 samples in each analysis" in page and "of 2 comparisons" in page


def test_an_annotation_is_not_taken_for_a_term_or_a_link(project):
    rna = pd.read_csv(project.folder / "rna.tsv", sep="\t", index_col=0).T.rename_axis("gene")
    rna.assign(term=list("abcd"), link=list("wxyz")).to_csv(project.folder / "rna.tsv", sep="\t")
    project.set({"assays.rna.annotation_columns": ["link"]})
    table = project.fit()
    assert {"annotation_term", "annotation_link"} <= set(table)
    assert set(grid.tests_of(table, "relapse")["feature"]) == set(rna.index)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid.adjust": [["age"], ["sex"]]}, "wide.grid.adjust: .* Give each choice a label"),
        ({"grid.adjust": {"../up": ["age"]}}, "cannot be part of a folder's name"),
        ({"grid.adjust": {"a": ["age"], "b": ["age"]}}, "stands twice"),
        ({"grid.adjust": []}, "give a list of choices"),
        ({"adjust": ["age"]}, "'adjust' is also set beside the grid"),
        ({"grid.kind": ["scan", "model"]}, "cannot vary"),
        ({"grid": ["first"]}, "must hold keys"),
        ({"grid.stata": ["sex"]}, "^analyses.wide.stata: unknown key. Did you mean 'strata'.$"),
        ({"grid.endpoint": ["first"]}, "^analyses.wide.cause: is missing[^\n]*$"),
        ({"grid.min_events": list(range(1, 2000))}, "7996 combinations"),
        ({"strata": ["absent"]}, "^analyses.wide.strata: [^\n]*$"),
    ],
)
def test_a_faulty_grid_is_refused_with_one_message(project, changes, message):
    project.set(GRID)
    project.set({f"analyses.wide.{key}": value for key, value in changes.items()})
    with pytest.raises(InputError, match=message):
        check.check_study(load_study(project.file))


def test_each_link_of_a_joint_model_is_a_test_of_its_own():
    rows = {"feature": "y", "link": ["value", "slope", "value"], "cause": ["death", "death", "other"], "p": 0.5}
    assert grid.tests_of(pd.DataFrame(rows), "death")["feature"].tolist() == ["y (value)", "y (slope)"]
