"""Curves by something that happens during follow-up."""

from typing import Any

import pandas as pd

from survcore.report.cohort import causes_of, curves
from survcore.report.drawing import PENS, Panel
from survcore.report.formats import MISSING, capital, count, duration, p_value, paragraph, percent_text
from survcore.report.section import Block, Gallery, Note, PageTable, Part, Results
from survcore.report.step_curves import curve_ends, until


def landmark_parts(results: Results) -> list[Part]:
    by = results.changing_group
    if not by:
        return []
    title = f"Incidence by {by}, without immortal time"
    groups = results.table("landmark_groups")
    if results.withheld or results.table("landmark_curves").empty:
        return [Part("incidence", title, [results.withheld or groups["note"].iloc[0]])]
    lead = paragraph(
        f"Since {by} changes during follow-up, curves from the start by what happened later would credit a group with "
        "the time spent waiting to join it. These begin at a landmark, among those who are event-free then.",
        not results.endpoint.landmarks
        and "It is the median time of the change; the endpoint's `landmarks` sets others, best chosen beforehand.",
        "They are unadjusted, so they also reflect who was chosen.",
    )
    blocks: list[Block] = [lead]
    for method in ("landmark", "simon_makuch"):
        for landmark, own in groups[groups["method"] == method].groupby("landmark"):
            blocks += _comparison(results, method, float(str(landmark)), own)
    notes = groups["note"].dropna().unique()
    return [Part("incidence", title, [*blocks, *(Note(note) for note in notes if note)])]


def _comparison(results: Results, method: str, landmark: float, groups: pd.DataFrame) -> list[Block]:
    by = results.changing_group
    endpoint = results.endpoint
    when = duration(landmark, endpoint.unit)
    rows = results.table("landmark_curves").query("method == @method and landmark == @landmark")
    rows = rows.assign(group=rows["group"].map(_names(results, method, groups)))
    if method == "landmark":
        title = f"Landmark at {when}"
        test = "log-rank test"
        note = f"Each sample stays in the group of {by} that it was in at {when}, whatever happens later."
    else:
        title = f"Simon–Makuch, from {when}"
        test = "Mantel–Byar test"
        note = (
            f"A sample moves to the other curve when its {by} changes. So a curve describes no fixed set of people: it "
            "is what that group's rates would give someone who was in it from the landmark on, and never left."
        )
    panels = [_panel(results, f"{title}: {cause} by {by}", cause, rows, landmark) for cause in causes_of(results)]
    return [Gallery(panels, note), _table(results, title, test, rows, groups, _names(results, method, groups))]


def _names(results: Results, method: str, groups: pd.DataFrame) -> dict[str, str]:
    by = results.changing_group
    is_onset = results.study.samples.onset(results.study.analyses[results.name].group_by or "")
    if not is_onset or set(groups["group"]) - {"0", "1"}:  # or they have labels
        return {group: group for group in groups["group"]}
    if method == "landmark":
        return {"0": f"no {by} by then", "1": f"{by} by then"}
    return {"0": f"no {by} so far", "1": f"after {by}"}


def _panel(results: Results, title: str, cause: str, rows: pd.DataFrame, landmark: float) -> Panel:
    pens = dict(zip(rows["group"].unique(), PENS, strict=False))
    round_times = results.table("at_risk")["time"].unique()
    room = (round_times[-1] - landmark) / 10  # for the label of the landmark's own tick
    ticks = [landmark, *round_times[round_times > landmark + room]]
    at_risk = rows.loc[(rows["cause"] == cause) & rows["time"].isin(ticks), ["group", "time", "at_risk"]]
    followed = until(rows, curve_ends(rows, at_risk))
    return curves(
        title, cause, followed, pens, ticks, results.endpoint, "landmark_curves", at_risk, results.changing_group
    )


def _table(
    results: Results, title: str, test: str, rows: pd.DataFrame, groups: pd.DataFrame, names: dict[str, str]
) -> PageTable:
    horizons = [horizon for horizon in results.endpoint.horizons if horizon > groups["landmark"].iloc[0]]
    risks = {
        (row.cause, row.group, row.time): (row.cif, row.ci_low, row.ci_high)
        for row in rows[rows["time"].isin(horizons)].itertuples()
    }

    def line(row: Any, first: bool) -> list[str]:
        found = (risks.get((row.cause, names[row.group], horizon)) for horizon in horizons)
        cells = [percent_text(*risk) if risk else MISSING for risk in found]
        return [row.cause, names[row.group], count(row.n), count(row.events), *cells, p_value(row.p) if first else ""]

    lines = [
        line(row, first=not place)
        for cause in causes_of(results)
        for place, row in enumerate(groups[groups["cause"] == cause].itertuples())
    ]
    times = [f"By {duration(horizon, results.endpoint.unit)}" for horizon in horizons]
    header = ["Event", capital(results.changing_group), "Samples", "Events", *times, "p"]
    note = paragraph(
        f"p compares the groups' rates, by the {test}.",
        test.startswith("Mantel") and "A sample counts in each group that it was ever in.",
    )
    return PageTable(title, header, lines, ["landmark_groups", "landmark_curves"], labels=2, note=note)
