"""Table 1, event-free survival, and the adjusted curves beside the unadjusted."""

from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import Any

import pandas as pd

from survcore.estimators.grouping import EVERYONE
from survcore.estimators.outcome import CENSORED
from survcore.report.cohort import CONTROLS, causes_of, time_label
from survcore.report.drawing import HEIGHT, Panel
from survcore.report.formats import (
    MISSING,
    capital,
    count,
    listed,
    number,
    p_value,
    paragraph,
    percent,
    risk_ratio,
    sentences,
    telling_decimals,
    with_unit,
)
from survcore.report.groups import group_test, undrawn, ungrouped
from survcore.report.model import plots
from survcore.report.model.estimates import test_cell
from survcore.report.model.labels import group_tests, is_adjusted, misfit, points
from survcore.report.section import Block, Cell, Gallery, Note, PageTable, Part, Results, of_fit
from survcore.report.step_curves import (
    curve_ends,
    draw_counts,
    draw_steps,
    on_axis,
    room_for_counts,
    set_time_axis,
    until,
    visible_steps,
)
from survcore.report.truncation import cut_note
from survcore.report.wording import Wording

MOST_ROWS = 200
FEW_EVENTS = "A comparison has no interval where a group has had too few of its events."


def table_one_part(results: Results) -> Part:
    table = results.table("table_one")
    medians = results.table("medians")
    follow_up = medians[medians["measure"] == "follow_up"]
    sizes = table[table["variable"] == "(outcome)"].groupby("group", sort=False)["n"].sum()
    if results.study.study.disclosure:  # a sum of rounded counts would exceed the size that other tables give
        sizes.update(follow_up.set_index("group")["n"])
    header = [
        Cell(capital(EVERYONE) if group == EVERYONE else str(group), f"n = {count(n)}") for group, n in sizes.items()
    ]
    design = results.analysis.design
    compared = table["smd"].notna().any()
    if design.matched:
        table = table.replace({"level": {CENSORED: CONTROLS}})
    lines = [line for _, rows in table.groupby("variable", sort=False) for line in _characteristic(rows, sizes.index)]
    cut = cut_note(lines, MOST_ROWS)
    lines = lines[:MOST_ROWS]
    if not results.withheld:
        by_group = {row.group: _median(row) for row in follow_up.itertuples()}
        lines.append(
            [f"Follow-up, {results.endpoint.unit}", "", *(by_group.get(group, "") for group in sizes.index), ""]
        )
    note = paragraph(
        "Counts with percentages, or medians with quartiles.",
        table["missing"].gt(0).any() and "These are of those with a value.",
        compared
        and f"SMD is the {'largest ' if len(sizes) > 3 else ''}standardised difference between "
        f"{'two' if len(sizes) > 3 else 'the'} groups; under 0.1 is usually taken as small.",
        not results.withheld and "Follow-up is the median by reverse Kaplan–Meier, with its 95% interval.",
        design.case_cohort and "Counts are of the sample, and all else is weighted to describe the whole cohort.",
        design.matched and "These ignore the matching.",
        (results.endpoint.enters_late or results.endpoint.start is not None)
        and "It is counted from when each sample is first at risk.",
        results.analysis.weights and "Counts are of samples, and all else is weighted.",
        ungrouped(results),
        cut,
    )
    by = f" by {results.analysis.group_by}" if results.analysis.group_by else ""
    columns: list[str | Cell] = ["Variable", "Level", *header]
    if compared:
        columns.append("SMD")
    shown = PageTable(
        "", columns, [line[: len(columns)] for line in lines], ["table_one", "medians"], labels=2, note=note
    )
    return Part("samples", f"Characteristics{by}", [shown])


def _characteristic(rows: pd.DataFrame, groups: pd.Index) -> list[list[str]]:
    """One variable's lines, with a cell for each group and then its standardised difference."""
    first = next(rows.itertuples())
    name = "Outcome" if first.variable == "(outcome)" else with_unit(str(first.variable), first)
    cells: dict[str, dict[Any, str]] = {}
    for row in rows.itertuples():
        cells.setdefault("" if pd.isna(row.level) else str(row.level), {})[row.group] = _summary(row)
    lines = [[name, level, *(own.get(group, MISSING) for group in groups), ""] for level, own in cells.items()]
    if pd.isna(first.smd):
        lines[0][-1] = MISSING
    else:
        lines[0][-1] = "∞" if first.smd == inf else f"{first.smd:.2f}"
    missing = rows.groupby("group")["missing"].first().reindex(groups)
    return [*lines, [name, "missing", *map(count, missing), ""]] if missing.gt(0).any() else lines


def _summary(row: Any) -> str:
    if pd.isna(row.level) and pd.isna(row.median):
        return MISSING
    if pd.isna(row.level):
        return f"{number(row.median)} ({number(row.q1)} to {number(row.q3)})"
    return f"{count(row.n)} ({percent(row.share)})"


def _median(row: Any) -> str:
    middle, low, high = (
        "not reached" if pd.isna(time) else number(time) for time in (row.median, row.ci_low, row.ci_high)
    )
    return middle if pd.isna(row.ci_low) else f"{middle} ({low} to {high})"


def _curves(
    results: Results, title: str, table: pd.DataFrame, column: str, source: str, behind: pd.DataFrame | None = None
) -> Panel:
    pens = plots.group_pens(results.table("at_risk"))
    by = results.analysis.group_by
    last = curve_ends(results.table("incidence"), results.table("at_risk"))
    ticks = results.table("at_risk")["time"].unique()
    below = room_for_counts(pens)
    table = on_axis(until(table, last, flat=behind is None).dropna(subset=column), ticks)
    drawn = visible_steps(table, column, pens)
    causes = results.endpoint.cause_names
    ends = ", ".join(f"{percent(curve[column].iloc[-1])} for {group}" for group, curve in drawn.items())
    key = {group: pens[group] for group in drawn}
    data = pd.concat([table[:0], *drawn.values()])
    panel = Panel(
        title,
        f"{title}, over time. The curves end at {ends}.",
        data=data,
        source=source,
        about=f"{title}, by {by}" if by else title,
        # The tests are of one cause, and unadjusted.
        remark="" if len(causes) > 1 or behind is not None else group_test(results, causes[0]),
        height=HEIGHT + below,
    )
    y_label = capital(results.words.survival) if column == "event_free" else "Cumulative incidence"
    with panel.draw(time_label(results.endpoint), y_label, below=below) as axes:
        top = max(data["ci_high"].max(), 0.01)
        if behind is not None:
            faint = pd.concat([behind[:0], *visible_steps(on_axis(until(behind, last), ticks), column, key).values()])
            panel.key |= plots.draw_unadjusted(axes, faint, column, key, ticks[0])
            panel.data = pd.concat([data.assign(curve="adjusted"), faint.assign(curve="unadjusted")])
            top = max(top, faint[column].max())
        draw_steps(axes, drawn, pens, ticks[0], column, top)
        set_time_axis(axes, ticks)
        draw_counts(axes, results.table("at_risk"), pens)
    return panel


def survival_part(results: Results) -> Part:
    by = results.analysis.group_by
    competing = len(results.endpoint.cause_names) > 1
    survival = capital(results.words.survival)
    medians = results.table("medians").query("measure == 'event_free'")
    tests = results.table("tests")
    lines = [[str(row.group), count(row.n), _median(row)] for row in medians.itertuples()]
    header = [by or "Group", "Samples", f"{capital(results.endpoint.unit)} (95% CI)"]
    titles = {"logrank": "In its rate"}
    if competing:
        titles["gray"] = "In its cumulative incidence"
    compared: list[list[str | Cell]] = [
        [cause, *(test_cell(tests[tests["cause"] == cause], test, by) for test in titles)]
        for cause in (causes_of(results) if by else ())
    ]
    blocks: list[Block] = [
        paragraph(
            f"The Kaplan–Meier estimate of {results.words.survival}, with pointwise 95% bands.",
            competing and "One minus it is the incidence of any event, never that of one cause.",
            ungrouped(results),
            undrawn(results),
        ),
        Gallery([_curves(results, survival, results.table("kaplan_meier"), "event_free", "kaplan_meier")]),
        PageTable(f"Median {results.words.survival}", header, lines, ["medians"]),
        _restricted_means(results),
        PageTable(
            f"Do the groups of {by} differ?",
            ["Event", *titles.values()],
            compared,
            ["tests"],
            note=f"By {listed(group_tests(results)) or 'no test'}, with no adjustment or strata.",
        ),
    ]
    return Part("incidence", f"{survival}{f' by {by}' if by else ''}", blocks)


def _restricted_means(results: Results) -> PageTable:
    table = results.table("restricted_means")
    unit = results.endpoint.unit
    causes = causes_of(results) if len(results.endpoint.cause_names) > 1 else []
    lines: list[list[str | Cell]] = []
    for (horizon, group, reference), rows in table.groupby(["horizon", "group", "reference"], sort=False, dropna=False):
        cells = {row.cause if pd.notna(row.cause) else None: _contrast(row) for row in rows.itertuples()}
        label = group if pd.isna(reference) else f"{group} less {reference}"
        lines.append([f"{horizon:g}", label, *(cells[cause] for cause in (None, *causes))])
    header = [f"Up to, {unit}", results.analysis.group_by or "Group", capital(results.words.event_free)]
    header += [f"Lost to {cause}" for cause in causes]
    late = results.endpoint.enters_late or results.endpoint.start is not None
    note = paragraph(
        "The areas under the curves, with no adjustment and no model.",
        late and "They count from the first time at which anyone is at risk.",
        *table["note"].unique(),
    )
    caption = f"Restricted mean time in {unit}, with 95% intervals"
    return PageTable(caption, header, lines, ["restricted_means"], labels=2, note=note)


def adjusted_part(results: Results) -> Part:
    analysis = results.analysis
    table = results.table("adjusted")
    incidence = results.table("incidence")
    wording = Wording(analysis, results.endpoint)
    by = analysis.group_by
    panels = []
    known = table[table["cif"].notna()]
    for model, rows in known.groupby("model", sort=False):
        name = wording.model(str(model))
        for cause in (cause for cause in causes_of(results) if cause in set(rows["cause"])):
            own, crude = (each[each["cause"] == cause] for each in (rows, incidence))
            panels.append(_curves(results, f"Adjusted incidence of {cause}: {name}", own, "cif", "adjusted", crude))
        if model == "cause_specific":
            free = rows[rows["cause"] == analysis.cause]
            free = free.assign(ci_low=free["event_free_low"], ci_high=free["event_free_high"])
            crude = results.table("kaplan_meier")
            panels.append(
                _curves(results, f"Adjusted {results.words.survival}: {name}", free, "event_free", "adjusted", crude)
            )
    lead = paragraph(
        f"Each curve is the mean predicted risk if all the samples were in one group of {by}, and kept their other "
        "values."
        if by
        else "The mean of every sample's predicted risk. Set `group_by` to compare the groups of a factor.",
        by and is_adjusted(results) and "So the gap between the curves is what the other terms do not account for.",
        by and not is_adjusted(results) and "With no other term, there is nothing to adjust for.",
        ungrouped(results) and f"The samples without a value of {by} are in neither these models nor the average.",
        undrawn(results),
        by and analysis.constant_ratio and "The groups share a baseline hazard, and their ratio is taken as constant.",
        by and not analysis.constant_ratio and "Each group has its own baseline hazard, so the curves may cross.",
        "The thin lines are unadjusted, and the bands are pointwise 95% intervals. The curves rest on the model's "
        "assumptions: where a term's ratio changes over time, part of their distance from the thin lines is misfit.",
        results.endpoint.enters_late
        and "They average over the samples that entered, whereas the thin lines describe everyone at the origin, also "
        "those who had an event before they could enter. So with late entry the thin lines tend to show more events.",
        "fine_gray" in analysis.models and wording.competing and f"Fine–Gray describes {analysis.cause} alone.",
    )
    notes = table.loc[table["note"] != "", ["note", "group"]].drop_duplicates()
    groups_of = notes.groupby("note", sort=False)["group"].agg(lambda groups: listed(groups, 4))
    doubt = [Note(text, "misfit") for text in sentences(misfit(results, results.table("tests")))]
    blocks: list[Block] = [
        lead,
        *doubt,
        Gallery(panels),
        *map(Note, groups_of.index, groups_of),
        *_contrasts(results),
    ]
    return Part("curves", f"Adjusted curves{f' by {by}' if by else ''}", blocks)


def _contrasts(results: Results) -> list[Block]:
    contrasts = results.table("contrasts")
    curves = results.table("adjusted")
    endpoint = results.endpoint
    if not endpoint.horizons:
        return ["Set the endpoint's `horizons` for risk differences, risk ratios and the time lost."]
    measures = {
        "risk_difference": "Difference, points",
        "risk_ratio": "Risk ratio",
        "time_lost": f"{capital(endpoint.unit)} lost",
        "time_lost_difference": f"Difference in {endpoint.unit} lost",
    }
    measures = {name: title for name, title in measures.items() if name in set(contrasts["measure"])}
    tables: list[Block] = []
    for fit in results.table("fits").itertuples():
        lines: list[list[str | Cell]] = []
        risks = of_fit(curves, fit).set_index(["time", "group"])
        for place, rows in of_fit(contrasts, fit).groupby(["horizon", "group"], sort=False):
            cells = {row.measure: _contrast(row) for row in rows.itertuples()}
            risk = _with_interval(risks.loc[place, ["cif", "ci_low", "ci_high"]], percent)
            lines.append([f"{place[0]:g}", place[1], risk, *(cells.get(name, MISSING) for name in measures)])
        caption = f"{fit.cause}: {Wording(results.analysis, endpoint).model(str(fit.model))}, with 95% intervals"
        header = [capital(endpoint.unit), results.analysis.group_by or "Group", "Adjusted risk", *measures.values()]
        tables.append(PageTable(caption, header, lines, ["adjusted", "contrasts"], labels=2))
    lost = paragraph(
        "Time lost is the area under the incidence curve up to the horizon: the mean event-free time that this event "
        "takes away.",
        *(f"Differences and ratios are against {name}." for name in contrasts["reference"].dropna().unique()[:1]),
        (contrasts["reference"].notna() & contrasts["p"].isna()).any() and FEW_EVENTS,
    )
    return [lost, *tables] if measures else []


def _contrast(row: Any) -> Cell:
    values = row.estimate, row.ci_low, row.ci_high
    formats: dict[str, Any] = {
        "risk_difference": partial(points, limits=values[1:]),
        "risk_ratio": partial(risk_ratio, decimals=telling_decimals(2, values[1:], 1)),
    }
    return _with_interval(values, formats.get(row.measure, number), row.p)


def _with_interval(values: Iterable[float], written: Callable[[float], str], p: float | None = None) -> Cell:
    middle, low, high = values
    if pd.isna(middle):
        return Cell(MISSING)
    interval = "no interval" if pd.isna(low) else f"{written(low)} to {written(high)}"
    return Cell(written(middle), interval if p is None or pd.isna(p) else f"{interval} · p\u00a0{p_value(p)}")
