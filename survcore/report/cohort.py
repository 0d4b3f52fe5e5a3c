"""What every kind of analysis shows: who was studied, data quality and the incidence curves."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from survcore.estimators.grouping import EVERYONE
from survcore.estimators.outcome import CENSORED
from survcore.report.drawing import BLUE, HEIGHT, PENS, Panel, Pen
from survcore.report.flow import flow_diagram
from survcore.report.formats import (
    capital,
    count,
    duration,
    listed,
    number,
    paragraph,
    percent,
    percent_text,
    with_unit,
)
from survcore.report.groups import group_test, undrawn, ungrouped
from survcore.report.sampled_designs import design_blocks
from survcore.report.scores import coverage_block
from survcore.report.section import Block, Fold, Gallery, Note, PageTable, Part, Results
from survcore.report.step_curves import (
    MOST_BANDS,
    curve_ends,
    draw_counts,
    draw_steps,
    group_key,
    on_axis,
    room_for_counts,
    set_time_axis,
    until,
    visible_steps,
)
from survcore.study.endpoints import Endpoint

CONTROLS = "controls"
MOST_ROWS = 60
MOST_NAMED = 1000


def time_label(endpoint: Endpoint) -> str:
    return f"{capital(endpoint.unit)} since {endpoint.origin}"


def causes_of(results: Results) -> list[str]:
    """Those that can be a first event, with the cause of interest first."""
    causes = results.analysis.followed_transitions.get("start", results.endpoint.shared_causes)
    return sorted(causes, key=lambda name: name != results.analysis.cause)


def outcomes_of(results: Results) -> pd.DataFrame:
    outcomes = results.table("outcomes").set_index("status").loc[[*causes_of(results), CENSORED]].reset_index()
    if results.analysis.design.matched:
        return outcomes[outcomes["count"] > 0].replace({"status": {CENSORED: CONTROLS}})
    return outcomes


def follow_up(results: Results) -> str:
    median = results.table("outcomes")["median_follow_up"].iloc[0]
    return "" if pd.isna(median) else f"{number(median)} {results.endpoint.unit}"


def shared_parts(results: Results) -> list[Part]:
    if results.endpoint.for_each:  # no one curve stands for all its endpoints
        return [_samples(results), _quality(results)]
    risks = Part("incidence", "Absolute risk", [results.withheld]) if results.withheld else _incidence(results)
    return [_samples(results), _quality(results), risks]


def _samples(results: Results) -> Part:
    flow = results.table("flow")
    variables = results.table("variables")
    described = [
        [
            with_unit(str(row.variable), row),
            "" if pd.isna(row.level) else str(row.level),
            count(row.n),
            count(row.missing) if first else "",
            "" if pd.isna(row.median) else f"{number(row.median)} ({number(row.q1)} to {number(row.q3)})",
        ]
        for row, first in zip(variables.head(MOST_ROWS).itertuples(), ~variables["variable"].duplicated(), strict=False)
    ]
    note = f"The first {MOST_ROWS} rows of {count(len(variables))}." if len(variables) > MOST_ROWS else ""
    dropped = results.analysis.missing_covariates == "drop" and variables["missing"].gt(0).any()
    note = paragraph(
        note,
        dropped and "The missing are counted before any were left out.",
        results.analysis.design.case_cohort and "These describe the sample, unweighted.",
    )
    if results.varying:
        note = paragraph(
            note,
            "A covariate that changes is shown by its first value, and an onset by whether it came during follow-up.",
        )
    header = ["Variable", "Level", "Samples", "Missing", "Median (quartiles)"]
    width = len(header) if variables["median"].notna().any() else len(header) - 1
    rounded = bool(results.study.study.disclosure)
    diagram = flow_diagram(flow[flow["kind"] == "sample"], outcomes_of(results), results.analysis.design, rounded)
    named = (
        "`exclusions.tsv` in the results folder names each sample that was left out."
        if flow.query("kind == 'sample'")["excluded"].any()
        else ""
    )
    blocks: list[Block] = [
        Gallery([diagram], named),
        *design_blocks(results),
        PageTable("Covariates", header[:width], [row[:width] for row in described], ["variables"], labels=2, note=note),
    ]
    if results.endpoint.searches:
        found = results.table("codes").head(MOST_ROWS)
        codes = [[row.cause, row.records, row.code, count(row.n)] for row in found.itertuples()]
        caption = "Samples with each code, at any time and before any exclusion"
        blocks.append(PageTable(caption, ["Cause", "Records", "Code", "Samples"], codes, ["codes"], labels=3))
    if results.study.study.show_samples:
        left = results.table("exclusions").query("kind == 'sample'")
        rows = left[["reason", "id"]].head(MOST_NAMED).to_numpy().tolist()
        caption = f"The first {MOST_NAMED:,} of {len(left):,}" if len(left) > MOST_NAMED else ""
        blocks += [Fold("The samples left out", [PageTable(caption, ["Reason", "Sample"], rows, ["exclusions"], 2)])]
    return Part("samples", "Who was studied", blocks)


def _quality(results: Results) -> Part:
    notes = results.table(results.notes_table)["message"].tolist()
    flow = results.table("flow")
    blocks: list[Block] = [Note(note, "remark") for note in notes] or ["Reading and cleaning raised no remark."]
    if any("'…'" in note for note in notes):
        blocks.append("`notes.tsv` in the results folder has the words that are left out here, which may name samples.")
    panels = []
    uniform = []
    for (assay, measure), bins in results.table("qc").groupby(["assay", "measure"], sort=False):
        filled = bins[bins["count"] > 0]
        if len(filled) > 1:
            panels.append(_histogram(f"{assay}: {str(measure).lower()}", str(measure), bins))
        elif len(filled):
            low, high = filled[["low", "high"]].iloc[0]
            shown = percent if str(measure).startswith("Share") else number
            span = shown(low) if shown(low) == shown(high) else f"between {shown(low)} and {shown(high)}"
            uniform.append(f"In the {assay} data, the {str(measure).lower()} is always {span}.")
    steps = flow[flow["kind"] == "feature"]
    rows = [[str(row.step), count(row.excluded), count(row.remaining)] for row in steps.itertuples()]
    table = PageTable("Flow of features", ["Step", "Left out", "Remaining"], rows if len(rows) > 1 else [], ["flow"])
    return Part(
        "quality", "Data quality", [*blocks, paragraph(*uniform), Gallery(panels), table, coverage_block(results)]
    )


def _histogram(title: str, measure: str, bins: pd.DataFrame) -> Panel:
    low = number(bins["low"].min())
    high = number(bins["high"].max())
    panel = Panel(title, f"Histogram for {title}, which runs from {low} to {high}.", data=bins, source="qc")
    with panel.draw(measure, "Count") as axes:
        outline = np.column_stack([bins["low"], bins["low"], bins["high"], bins["high"]]).ravel()
        axes.fill(outline, np.outer(bins["count"], [0, 1, 1, 0]).ravel(), color=BLUE, linewidth=0.5)
        axes.set_ylim(bottom=0)
    return panel


def _incidence(results: Results) -> Part:
    incidence = results.table("incidence")
    at_risk = results.table("at_risk")
    endpoint = results.endpoint
    by = results.analysis.group_by
    causes = causes_of(results)
    groups = [group for group in at_risk["group"].unique() if group != EVERYONE]
    pens = dict(zip(groups or [EVERYONE], PENS, strict=False))
    times = at_risk["time"].unique().tolist()
    followed = until(incidence, curve_ends(incidence, at_risk))
    horizons = incidence[incidence["time"].isin(endpoint.horizons)].sort_values("time", kind="stable")
    at_horizons = [
        [
            f"{rows['time'].iloc[0]:g}",
            rows["group"].iloc[0],
            *(percent_text(*row) for row in rows.set_index("cause").loc[causes, ["cif", "ci_low", "ci_high"]].values),
            percent(rows["event_free"].iloc[0]),
        ]
        for _, rows in horizons.groupby(["time", "group"], sort=False)
    ]
    counts = [[str(group), *map(count, rows["at_risk"])] for group, rows in at_risk.groupby("group", sort=False)]
    notes = incidence.loc[incidence["note"] != "", ["note", "group"]].drop_duplicates()
    groups_of = notes.groupby("note", sort=False)["group"].agg(lambda names: listed(names, 4))
    unit = capital(endpoint.unit)
    blocks: list[Block] = [
        paragraph(
            f"The Aalen–Johansen estimate of the probability of having had each event"
            f"{' first' if len(causes) > 1 else ''} "
            "by a given time, with no covariates. Bands and brackets are pointwise 95% intervals.",
            endpoint.start is not None
            and f"It describes those event-free at {duration(endpoint.start, endpoint.unit)}.",
            results.study.markers_of(results.name)
            and "It includes any samples that the models leave out for having no measurement, since those often have "
            "early events.",
            results.analysis.design.case_cohort
            and "It is weighted to describe the whole cohort, and the numbers at risk are those of the sample.",
            "A curve ends where only a few remain at risk.",
            ungrouped(results),
            undrawn(results),
        ),
        Gallery(
            [
                curves(
                    f"Incidence of {cause}{f' by {by}' if by else ''}",
                    cause,
                    followed,
                    pens,
                    times,
                    endpoint,
                    source="incidence",
                    at_risk=at_risk,
                    by=by,
                    remark=group_test(results, cause),
                )
                for cause in causes
            ]
        ),
        *map(Note, groups_of.index, groups_of),
        PageTable(
            "At the horizons",
            [unit, by or "Group", *causes, capital(results.words.event_free)],
            at_horizons,
            ["incidence"],
            labels=2,
        ),
        PageTable("Number at risk", [unit, *(f"{time:g}" for time in times)], counts, ["at_risk"]),
    ]
    return Part("incidence", f"Cumulative incidence{f' by {by}' if by else ''}", blocks)


def curves(
    title: str,
    cause: str,
    incidence: pd.DataFrame,
    pens: Mapping[str, Pen],
    ticks: Sequence[float],
    endpoint: Endpoint,
    source: str,
    at_risk: pd.DataFrame | None = None,
    by: str | None = None,
    top: float = 0,
    remark: str = "",
) -> Panel:
    """One cause's curve for each group that has a pen. The first tick is where follow-up begins.

    The scale reaches at least `top`.
    """
    known = on_axis(incidence[incidence["cif"].notna() & incidence["group"].isin(list(pens))], ticks)
    drawn = visible_steps(known[known["cause"] == cause], "cif", pens)
    ends = [
        f"{percent(curve['cif'].iloc[-1])} at {number(curve['time'].iloc[-1])} {endpoint.unit} for {group}"
        for group, curve in drawn.items()
    ]
    description = f"Cumulative incidence of {cause} over time.{f' It ends at {listed(ends)}.' if ends else ''}"
    key = group_key({group: pens[group] for group in drawn}, by) if len(pens) > 1 and at_risk is None else {}
    below = 0 if at_risk is None else room_for_counts(pens)
    data = pd.concat([known[:0], *drawn.values()])
    panel = Panel(title, description, key, data=data, source=source, remark=remark, height=HEIGHT + below)
    panel.about = title if cause in title else f"{title}: incidence of {cause}"
    y_label = f"Cumulative incidence of {cause}" if len(cause) < 40 else "Cumulative incidence"
    with panel.draw(time_label(endpoint), y_label, below=below) as axes:
        scaled = ["cif", "ci_high"] if len(pens) <= MOST_BANDS else ["cif"]
        # One scale for all the causes lets the panels be compared.
        draw_steps(axes, drawn, pens, ticks[0], "cif", max(known[scaled].max().max(), top))
        set_time_axis(axes, ticks)
        if at_risk is not None:
            draw_counts(axes, at_risk, pens)
    return panel
