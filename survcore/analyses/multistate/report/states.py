"""The probability of each state: stacked, one state at a time, at the horizons, and as time spent."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.grouping import EVERYONE
from survcore.report.cohort import time_label
from survcore.report.drawing import EVERY_STEP, HEIGHT, INK, PENS, Panel, Pen, percent_ticks
from survcore.report.formats import MISSING, capital, listed, number, p_value, paragraph, percent, percent_text
from survcore.report.groups import undrawn, ungrouped
from survcore.report.section import Block, Cell, Gallery, Note, PageTable, Part, Results
from survcore.report.step_curves import FEW, FEW_SHARE, MOST_BANDS, draw_counts, joining, room_for_counts, set_time_axis

MOST_STEPS = 300
EVENT_FREE = "#DDE1E5"


def states_of(results: Results) -> list[str]:
    return results.table("occupancy")["state"].unique().tolist()


def occupancy_part(results: Results) -> Part:
    table = results.table("occupancy")
    by = results.analysis.group_by
    groups = [group for group in table["group"].unique() if group != EVERYONE][: len(PENS)]
    shown = {group: _followed(results, group) for group in (EVERYONE, *groups)}
    shown = {group: rows for group, rows in shown.items() if len(rows)}
    titles = {group: "Everyone" if group == EVERYONE else f"{by}: {group}" for group in shown}
    stacks = [_stack(results, titles[group], rows, group) for group, rows in shown.items()]
    compared = {group: rows for group, rows in shown.items() if group != EVERYONE or not groups}
    notes = table.loc[table["note"] != "", ["note", "group"]].drop_duplicates()
    groups_of = notes.groupby("note", sort=False)["group"].agg(lambda names: listed(names, 4))
    blocks: list[Block] = [
        paragraph(
            "The Aalen–Johansen estimate of the probability of being in each state, with no covariates. Unlike a "
            "cumulative incidence, it falls again as samples move on.",
            "Bands and brackets are pointwise 95% intervals, and a plot ends where only a few are still followed.",
            "The numbers at risk count everyone who is followed in a state that can still be left.",
            ungrouped(results),
            undrawn(results),
        ),
        Gallery(stacks, "The height of a band is the probability of its state."),
        Gallery([_state(results, state, compared) for state in states_of(results)] if compared else []),
        *map(Note, groups_of.index, groups_of),
        _at_horizons(results, table, "group", by or "Group", "occupancy"),
        _time_in_state(results),
    ]
    return Part("incidence", f"Probability of each state{f' by {by}' if by else ''}", blocks)


def profiles_part(results: Results) -> Part:
    table = results.table("profiles")
    known = table.dropna(subset="probability")
    lead = (
        "Predicted by the transitions' models for someone with these values, who starts in the first state. This rests "
        "on constant ratios, and on rates that do not depend on when a state was reached."
    )
    values = [
        [name, ", ".join(f"{term} {value}" for term, value in profile.items())]
        for name, profile in results.analysis.profiles.items()
    ]
    stacks = [_stack(results, str(name), rows) for name, rows in known.groupby("profile")]
    blocks: list[Block] = [
        lead,
        PageTable("", ["Profile", "Values"], values, [], labels=2),
        *(Note(note) for note in table["note"].unique() if note),
        Gallery(stacks),
        _at_horizons(results, known, "profile", "Profile", "profiles"),
    ]
    return Part("predictions", "Profiles", blocks)


def _followed(results: Results, group: str) -> pd.DataFrame:
    """One group's rows while more than a few are followed, at no more times than a plot can show."""
    rows = results.table("occupancy").dropna(subset="probability")
    rows = rows[rows["group"] == group]
    at_ticks = results.table("state_at_risk")
    at_ticks = at_ticks[at_ticks["group"] == group].set_index("time")["at_risk"]
    followed = pd.concat([at_ticks, rows.groupby("time")["at_risk"].sum()])
    last = followed.index[followed >= min(FEW, FEW_SHARE * followed.max())].max()
    times = np.unique(rows.loc[rows["time"] <= last, "time"])
    if len(times) > MOST_STEPS:
        times = times[np.searchsorted(times, np.linspace(times[0], times[-1], MOST_STEPS), "right") - 1]
    return rows[rows["time"].isin(times)]


def _begin(results: Results) -> float:
    return float(results.table("at_risk")["time"].min())


def _stack(results: Results, title: str, rows: pd.DataFrame, group: str | None = None) -> Panel:
    """Of a group or else a profile. The final states lie at the bottom, and the first on top."""
    counted = {} if group is None else {group: Pen(INK)}
    below = room_for_counts(counted) if counted else 0
    step: Any = "post" if counted and EVERY_STEP.get() else None
    states = states_of(results)
    colours = dict(zip(states[1:], cycle(pen.colour for pen in PENS))) | {states[0]: EVENT_FREE}
    wide = rows.pivot(index="time", columns="state", values="probability")[states]
    ends = [f"{percent(share)} in {state}" for state, share in wide.iloc[-1].items()]
    description = f"Stacked probabilities of the states. At {number(wide.index[-1])}: {listed(ends, 25)}."
    key = {state: Pen(colours[state], marker="s") for state in states}
    source = "occupancy" if counted else "profiles"
    panel = Panel(title, description, key, data=rows, source=source, height=HEIGHT + below)
    panel.about = f"Probability of each state: {title}"
    with panel.draw(time_label(results.endpoint), "Probability", below=below) as axes:
        time = np.r_[_begin(results), wide.index]
        shares = np.vstack([np.eye(len(states))[0], wide]).T[::-1]
        order = [colours[state] for state in reversed(states)]
        axes.stackplot(time, shares, colors=order, step=step, edgecolor="white", linewidth=0.3)
        set_time_axis(axes, results.table("at_risk")["time"].unique())
        axes.set_ylim(0, 1)
        percent_ticks(axes.yaxis, 1)
        if counted:
            draw_counts(axes, results.table("state_at_risk"), counted)
    return panel


def _state(results: Results, state: str, groups: dict[str, pd.DataFrame]) -> Panel:
    curves = {group: rows[rows["state"] == state] for group, rows in groups.items()}
    pens = dict(zip(curves, PENS, strict=False))
    data = pd.concat(curves.values())
    peaks = [f"{percent(rows['probability'].max())} for {group}" for group, rows in curves.items()]
    description = f"The probability of being in {state} over time. Its highest is {listed(peaks)}."
    below = room_for_counts(pens)
    panel = Panel(f"In {state}", description, {}, data=data, source="occupancy", height=HEIGHT + below)
    panel.about = f"Probability of being in {state}"
    if len(pens) > 1:
        panel.about += f", by {results.analysis.group_by}"
    with panel.draw(time_label(results.endpoint), "Probability", below=below) as axes:
        step: Any = "post" if EVERY_STEP.get() else None
        initial = state == states_of(results)[0]
        for group, rows in curves.items():
            time = np.r_[_begin(results), rows["time"]]
            middle, low, high = (np.r_[initial, rows[name]] for name in ("probability", "ci_low", "ci_high"))
            axes.plot(time, middle, drawstyle=joining(), **pens[group].line)
            if len(pens) <= MOST_BANDS:
                axes.fill_between(time, low, high, step=step, color=pens[group].colour, alpha=0.15, linewidth=0)
        top = min(1.01, 1.05 * max(data[["probability", "ci_high"]].max().max(), 0.01, initial))
        set_time_axis(axes, results.table("at_risk")["time"].unique())
        axes.set_ylim(0, top)
        percent_ticks(axes.yaxis, top)
        draw_counts(axes, results.table("state_at_risk"), pens)
    return panel


def _at_horizons(results: Results, table: pd.DataFrame, column: str, title: str, source: str) -> PageTable:
    rows = table[table["time"].isin(results.endpoint.horizons)].sort_values("time", kind="stable")
    lines = [
        [f"{time:g}", name, *(percent_text(*row) for row in own[["probability", "ci_low", "ci_high"]].to_numpy())]
        for (time, name), own in rows.groupby(["time", column], sort=False)
    ]
    header = [capital(results.endpoint.unit), title, *states_of(results)]
    return PageTable("Probability of each state at the horizons", header, lines, [source], labels=2)


def _time_in_state(results: Results) -> Block:
    table = results.table("time_in_state")
    unit = results.endpoint.unit
    if not results.endpoint.horizons:
        return "Set the endpoint's `horizons` for the probabilities at those times, and the time spent in each state."
    lines: list[list[str | Cell]] = []
    for (horizon, group, reference), rows in table.groupby(["horizon", "group", "reference"], sort=False, dropna=False):
        label = group if pd.isna(reference) else f"{group} less {reference}"
        lines.append(
            [f"{horizon:g}", label, *(_time_cell(*row) for row in rows[["estimate", "ci_low", "ci_high", "p"]].values)]
        )
    header = [f"Up to, {unit}", results.analysis.group_by or "Group", *states_of(results)]
    note = paragraph(f"The areas under the curves, from {_begin(results):g}.", *table["note"].unique())
    caption = f"Expected {unit} in each state, with 95% intervals"
    return PageTable(caption, header, lines, ["time_in_state"], labels=2, note=note)


def _time_cell(estimate: float, low: float, high: float, p: float) -> Cell:
    if pd.isna(estimate):
        return Cell(MISSING)
    interval = "no interval" if pd.isna(low) else f"{number(low)} to {number(high)}"
    return Cell(number(estimate), interval if pd.isna(p) else f"{interval} · p\u00a0{p_value(p)}")
