import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import survcore as sc
from survcore.analyses import KINDS as ALL_KINDS
from survcore.analyses.common_tables import FLOW, HITS, OVERVIEW
from survcore.analyses.scan.tables import ASSOCIATIONS, STATUS_COUNTS
from survcore.disclosure.curves import TimeGrid
from survcore.disclosure.prose import ALL_LEFT_OUT, LEFT_OUT, without_numbers
from survcore.disclosure.rare_ratios import RareRatios
from survcore.disclosure.tables import disclosed, may_be_disclosed
from survcore.results.declaration import ResultTable
from tests.report.conftest import analyser, example_data

COUNTS = ["n", "count", "events", "missing", "at_risk", "carriers", "carrier_events", "excluded", "remaining"]
SMALL_IN_WORDS = r"(?<![\d.,])[1-4] (samples?|events?|carriers?|left out|relapse|death)\b|n.=.[1-4]\b(?![\d,])"
KINDS = {
    "scan": {"group_by": "sex", "adjust": ["age", "site"]},
    "model": {"kind": "model", "terms": ["age", "site"], "group_by": "sex"},
}


@pytest.fixture(scope="module", params=KINDS)
def shared(request, tmp_path_factory):
    """A study with small counts in many places, and times that no rounding gives."""
    folder, data = tmp_path_factory.mktemp("disclosed"), example_data()
    samples, random = data["samples"], np.random.default_rng(1)
    samples["time"] += random.uniform(0.00101, 0.00899, len(samples))
    samples["site"] = np.where(np.arange(len(samples)) % 60 == 0, "rare", "usual")
    samples.loc[samples.index[:3], "age"] = np.nan
    cases = samples.index[samples["status"] == "relapse"]
    data["rna"] = data["rna"].assign(
        mutated=data["rna"].index.isin([*cases[5:8], *samples.index.difference(cases)[5:9]]).astype(int)
    )
    run = analyser(folder, data)(about={"disclosure": {"min_count": 5}}, **KINDS[request.param])
    run.html, run.folder, run.samples = run.page(), folder / "results", samples
    files = [*run.folder.glob("*/figures/*.tsv"), *run.folder.glob("*/disclosed/*.tsv")]
    run.tables = {f"{path.parent.name}/{path.stem}": pd.read_csv(path, sep="\t") for path in files}
    for sheet in openpyxl.load_workbook(io.BytesIO((run.folder / "results.xlsx").read_bytes())):
        header, *rows = sheet.values
        run.tables[sheet.title] = pd.DataFrame(rows, columns=header)
    return run


def test_every_count_of_people_is_a_multiple_so_that_no_difference_is_small(shared):
    assert 3 in shared.flow["excluded"].to_numpy()
    checked = 0
    for name, table in shared.tables.items():
        people = table[table["kind"] != "feature"] if "kind" in table else table
        counts = people[people.columns.intersection(COUNTS)].to_numpy(float)
        assert (counts[~np.isnan(counts)] % 5 == 0).all(), name
        checked += counts.size
    assert checked > 200
    words = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", shared.html)
    assert not re.search(SMALL_IN_WORDS, words)
    assert "rounded up to a multiple of 5" in words
    assert re.search(r"\b\d\d%", words) and not re.search(r"\d\d\.\d%", words)


def test_no_ones_time_is_shared(shared):
    times = shared.samples["time"].round(4).to_numpy()
    assert np.isin(shared.incidence["time"].round(4), times).mean() > 0.9
    for name, table in shared.tables.items():
        columns = table.columns.intersection(["time", "median", "median_follow_up", "from", "to"])
        assert not np.isin(table[columns].to_numpy(float).round(4), times).any(), name


def test_each_step_of_a_curve_has_no_event_or_five_and_its_height_is_true(shared):
    samples = shared.samples.dropna(subset="age")
    shown = shared.tables["disclosed/incidence"].dropna(subset="cif")
    assert len(shown) > 30
    for (group, cause), curve in shown.groupby(["group", "cause"]):
        own = samples if group == "all" else samples[samples["sex"] == group]
        events = np.searchsorted(np.sort(own.loc[own["status"] == cause, "time"]), curve["time"], side="right")
        assert not np.isin(np.diff(events, prepend=0), [1, 2, 3, 4]).any()
        exact = shared.incidence.query("group == @group and cause == @cause")
        heights = exact["cif"].to_numpy()[np.searchsorted(exact["time"], curve["time"], side="right") - 1]
        np.testing.assert_allclose(curve["cif"], heights, rtol=0.05)


def test_an_estimate_from_a_few_is_withheld_and_the_others_are_exact():
    rows = pd.DataFrame({"status": "ok", "n": 103, "carriers": [3, 40, 40], "carrier_events": [0, 2, 21], "hr": 1.2345})
    shown = disclosed(ASSOCIATIONS, rows.assign(effect_allele_frequency=3 / 206, symbol="A"), 5, None)
    assert shown["status"].tolist() == ["withheld", "withheld", "ok"]
    assert shown["hr"].fillna(0).tolist() == [0, 0, 1.2345]
    assert shown["carrier_events"].tolist() == [0, 5, 25]
    assert "effect_allele_frequency" not in shown


def test_a_ratio_that_other_tables_show_to_rest_on_a_few_is_withheld_everywhere(tmp_path):
    fits = pd.DataFrame({"feature": ["rare", "nearly_all", "common"], "cause": "relapse", "se": 0.2, "hr": 2.0})
    (tmp_path / "cell").mkdir()
    counted = fits.assign(n=300, events=90, carriers=[9, 280, 99], carrier_events=[3, 88, 30])
    counted.to_parquet(tmp_path / "cell/associations.parquet")
    rare = RareRatios.of_grid(tmp_path, ["cell"], 5)
    assert disclosed(HITS, fits.assign(analysis="cell"), 5, None, rare)["feature"].tolist() == ["common"]
    overview = pd.DataFrame({"analysis": ["cell", "other"], "top_feature": "rare", "top_hr": 2.0})
    assert disclosed(OVERVIEW, overview, 5, None, rare)["top_hr"].isna().tolist() == [True, False]


def test_a_split_that_its_total_gives_away_is_withheld():
    rows = pd.DataFrame({"role": "covariate", "variable": "site", "cause": [*"aaaaa", *"bbbbb"], "n": 100})
    shown = disclosed(STATUS_COUNTS, rows.assign(count=[1, 1, 1, 1, 1, 3, 14, 9, 20, 8], share=0.1), 5, None)
    assert shown["count"].fillna(0).tolist() == [0, 0, 0, 0, 0, 5, 15, 10, 20, 10]


@pytest.mark.parametrize("shared", ["scan"], indirect=True)
def test_sensitivity_gives_no_ones_time_and_the_page_says_what_it_lacks(shared):
    details = shared.tables["disclosed/sensitivity"].groupby("variant")["detail"].unique()
    exact = shared.sensitivity.query("variant == 'without_early'")["detail"].iloc[0]
    assert list(map(float, details["without_early"])) == [float(f"{float(exact):.2g}")] != [float(exact)]
    assert all(float(count) % 5 == 0 for count in details["without_influential"])
    assert "leaves out the plots of residuals" in shared.html and "Averaged Schoenfeld" not in shared.html


@pytest.mark.parametrize("shared", ["model"], indirect=True)
def test_a_level_with_a_few_events_has_no_ratio(shared):
    rows, rare = shared.tables["disclosed/coefficients"], shared.samples.query("site == 'rare'").dropna(subset="age")
    few = [cause for cause, events in rare["status"].value_counts().items() if events < 5]
    hidden = rows[(rows["variable"] == "site") & rows["cause"].isin(few)]
    assert len(hidden) and hidden["se"].isna().all()
    assert rows.loc[rows["variable"] == "age", "se"].notna().all()


def test_the_flows_totals_tell_no_more_than_its_parts():
    def flow(excluded):
        remaining = 101 + np.sum(excluded) - np.cumsum(excluded)
        return disclosed(FLOW, pd.DataFrame({"kind": "sample", "excluded": excluded, "remaining": remaining}), 5, None)

    pd.testing.assert_frame_equal(flow([0, 1, 1, 1, 1]), flow([0, 4, 2, 5, 3]))


def test_a_total_is_withheld_where_one_of_its_groups_is():
    time = np.r_[np.linspace(1, 9, 40), 2.5, 3.5, 10, 10]
    outcome = sc.Outcome(time, np.r_[np.ones(42), 0, 0], 0)
    incidence = sc.aalen_johansen(outcome, ["many"] * 40 + ["two"] * 4)
    shown = TimeGrid.of(incidence, [5], 5, False).applied(incidence)
    assert shown.loc[shown["time"] < 2.5, "cif"].notna().any()
    assert shown.loc[shown["time"] >= 2.5, "cif"].isna().all()


@pytest.mark.parametrize(
    ("column", "maskings"),
    [
        ("remaining", {"flow"}),
        ("variant", {"sensitivity"}),
        ("cif", {"curves", "withheld"}),
        ("at_risk", {"curves", "at_risk", "withheld"}),
    ],
)
def test_a_table_declares_the_masking_that_its_columns_need(column, maskings):
    tables = [table for kind in ALL_KINDS.values() for table in kind.results.values() if table.shared]
    assert {table.masking for table in tables if column in table.columns.split()} == maskings


def test_a_table_with_an_unknown_column_is_withheld():
    table = ResultTable("new", shared=True)
    assert may_be_disclosed(table, ["cause", "n"])
    assert not may_be_disclosed(table, ["cause", "n", "relapses"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "3 samples (0.2%) lack 'stage 2'. Set `min_carriers: 1`.",
            "… samples (…%) lack 'stage 2'. Set `min_carriers: 1`.",
        ),
        ("TP53 changes (p < 0.05) in 1,203.", "TP53 changes (p < 0.05) in …."),
        ("1 sample has none. See the plots.", f"{LEFT_OUT} See the plots."),
        ("Of 20, 18 endpoints have under 60 cases.", "Of …, 18 endpoints have under 60 cases."),
        ("2 features have fewer than 3 carriers.", "2 features have fewer than … carriers."),
        ("It rests on one event.", LEFT_OUT),
    ],
)
def test_remarks_lose_their_numbers(text, shown):
    assert without_numbers(text, 5) == shown


def test_a_check_that_passed_keeps_only_whole_sentences():
    messages = ["Of 36 fits: 36 ok. None failed.", "It has 3 events.", "It has 3 events."]
    checks = pd.DataFrame({"check": "Fits", "verdict": ["pass", "pass", "caution"], "message": messages})
    shown = disclosed(ResultTable("checks", shared=True), checks, 5, None)
    assert shown["message"].tolist() == ["None failed.", ALL_LEFT_OUT, "It has … events."]


def test_the_page_and_workbook_lead_only_to_masked_tables(shared):
    links = re.findall(r'href="([^"]*\.tsv)"', shared.html)
    sheets = shared.tables["Contents"].dropna()
    assert len(links) > 10 and len(sheets) > 5
    for link in (*links, *sheets["file"]):
        assert re.search("/(disclosed|figures)/", link) and (shared.folder / link).exists()


def test_the_total_of_the_flow_is_called_a_bound(shared):
    total = shared.tables["disclosed/flow"]["remaining"].iloc[0]
    assert total > len(shared.samples)
    assert f"At most {total} samples" in shared.html and f"of at most {total} in the files" in shared.html


def test_a_curve_gives_no_number_at_risk_from_an_earlier_time(shared):
    samples = shared.samples.dropna(subset="age")
    for row in shared.tables["disclosed/incidence"].query("group == 'all'").dropna(subset="at_risk").itertuples():
        assert 0 <= row.at_risk - (samples["time"] >= row.time).sum() < 5


@pytest.mark.parametrize("shared", ["model"], indirect=True)
def test_a_spline_is_shown_at_round_values_inside_its_range(shared):
    exact = shared.shapes.query("model == 'fine_gray'")
    shown = shared.tables["disclosed/shapes"].query("model == 'fine_gray'")
    assert len(shown) > 20 and (shown["value"] % 0.5 == 0).all()
    assert shown["value"].between(exact["value"].min(), exact["value"].max()).all()
    np.testing.assert_allclose(shown["beta"], np.interp(shown["value"], exact["value"], exact["beta"]))


def curves_of(times, groups):
    """Every sample has the event."""
    return sc.aalen_johansen(sc.Outcome(times, np.ones(len(times), int), []), groups)


def test_a_group_whose_events_end_early_is_drawn_while_it_is_followed():
    times = np.r_[np.linspace(0.1, 4, 20), np.linspace(0.1, 10, 60), np.full(20, 11)]
    groups = ["early"] * 20 + ["late"] * 60 + ["early"] * 20
    incidence = sc.aalen_johansen(sc.Outcome(times, (times < 11).astype(int), 0), groups)
    grid = TimeGrid.of(incidence, [], 5, False)
    grid.followed = {"early": 10}
    shown = grid.applied(incidence).dropna(subset="cif").groupby("group").last()
    assert shown.loc["early", "time"] == shown.loc["late", "time"] > 8
    assert shown.loc["early", "cif"] == pytest.approx(0.5)


def assert_far_apart(times, *shown):
    points = np.unique(np.concatenate([rows.dropna(subset="cif")["time"] for rows in shown]))
    events = np.searchsorted(np.sort(times), points, side="right")
    assert len(points) > 3 and not np.isin(np.diff(events), [1, 2, 3, 4]).any()


@pytest.mark.parametrize("seed", range(3))
def test_two_divisions_of_the_same_people_show_no_small_step_between_them(seed):
    random = np.random.default_rng(seed)
    times = random.uniform(0, 30, 120)
    first, second = (curves_of(times, random.choice(["a", "b"], 120)) for _ in range(2))
    assert_far_apart(times, *(TimeGrid.of(rows, [], 5, False).applied(rows) for rows in (first, second)))

    atlas = pd.concat([first.assign(feature="x"), second.assign(feature="y")]).query("group != 'all'")
    assert_far_apart(times, TimeGrid.up_to(30, [], 5, False).applied(atlas.assign(endpoint="gout")))


@pytest.mark.parametrize("shared", ["scan"], indirect=True)
def test_a_features_view_has_no_curves_but_those_of_its_figures(shared):
    assert len(shared.level_incidence) and "disclosed/level_incidence" not in shared.tables
    content = json.loads(re.search(r'<script type="application/json">(.*?)</script>', shared.html)[1])
    assert content["carried"] == "for 1 against 0"
    curves, figures = content["curves"]["0"], shared.tables["disclosed/feature_incidence"].dropna(subset="cif")
    heights = [rises for _, *levels in curves["features"].values() for level in levels for rises in level[2:]]
    drawn = {time for rises in heights for time, rise in zip(curves["times"], rises, strict=True) if rise is not None}
    assert drawn == set(figures["time"])
    counts = [count for _, *levels in curves["features"].values() for level in levels for count in level[1] if count]
    assert counts and all(count % 5 == 0 for count in counts)
