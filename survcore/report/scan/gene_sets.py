"""What the report shows of a scan's gene sets."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.drawing import BLUE, GREY, INK, VERMILION, WIDE, Panel, Pen
from survcore.report.formats import count, counted, listed, number, p_value, paragraph
from survcore.report.lettering import text_height, widest, wrapped_labels
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Block, Cell, Fold, Gallery, PageTable, Part, Results, of_fit
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, LEVEL

# In inches.
LINE = 0.24
LONGEST_NAME = 3.0
_PENS = {"up": Pen(VERMILION, marker="D", joined=False), "down": Pen(BLUE, marker="D", joined=False)}
METHODS = (
    "Gene sets were tested competitively, by comparing their members' signed normal deviates with those of all other "
    "tested features [@wu2012]. The variance allowed for each set's correlation after adjustment for the covariates. "
    "P-values were two-sided, and adjusted over the sets within each model and cause."
)


def gene_sets_part(results: Results, fits: list[Any], wording: ScanWording) -> Part:
    lead = (
        "Does a set's association differ from that of the other features? Up means higher ratios than theirs. "
        "The test allows for the correlation between members, so it finds fewer sets than pre-ranked tools do."
    )
    blocks: list[Block] = [lead]
    for fit in fits:
        tests = of_fit(results.table("gene_sets"), fit)
        members = of_fit(results.table("gene_set_members"), fit)
        title = f"{wording.model(fit.model)}, {fit.cause}"
        shown = tests[tests["set"].isin(members["set"])]
        own: list[Block] = [_tally(tests)]
        if len(shown):
            note = "A tick is a member, a diamond their mean, and the grey bar the mean of all other features."
            own += [Gallery([_strips(title, shown, members)], note), _table(shown, tests)]
        blocks.append(Fold(title, own, open=fit is fits[0]))
    return Part("estimates", "Gene sets", blocks)


def gene_sets_finding(results: Results, fit: Any) -> str:
    tests = of_fit(results.table("gene_sets"), fit)
    found = tests[tests["q"] < FALSE_DISCOVERY_RATE]
    doubts = found["note"].fillna("")
    found = found[doubts == ""]
    first = "".join(f", led by {row.set} ({row.direction})" for row in found[:1].itertuples())
    return paragraph(
        f"Gene sets with {HIT_TEXT} for {fit.cause}: {count(len(found))} of {count(tests['p'].count())}{first}.",
        *(f"Not counted: {count(sets)}. {note}" for note, sets in doubts[doubts != ""].value_counts().items()),
    )


def _tally(tests: pd.DataFrame) -> str:
    found = tests[tests["q"] < FALSE_DISCOVERY_RATE]
    untested = tests.loc[tests["p"].isna(), "note"].value_counts()
    return paragraph(
        f"With {HIT_TEXT}: {count(len(found))} of {counted(tests['p'].count(), 'tested set')}"
        + (f", in {counted(found['group'].nunique(), 'group')}." if len(found) > 1 else "."),
        *(f"Not tested: {count(sets)}. {note}" for note, sets in untested.items()),
    )


def _table(shown: pd.DataFrame, tests: pd.DataFrame) -> PageTable:
    rows: list[list[str | Cell]] = []
    for row in shown.itertuples():
        alike = tests["set"][(tests["group"] == row.set) & (tests["set"] != row.set)]
        rows.append(
            [
                Cell(str(row.set), f"Stands for {listed(alike, 4)}" if len(alike) else ""),
                str(row.direction),
                str(row.leading),
                Cell(count(row.size), f"of {count(row.listed)} listed"),
                number(round(row.correlation, 3)),
                p_value(row.p),
                Cell(p_value(row.q), str(row.note), strong=row.q < FALSE_DISCOVERY_RATE),
            ]
        )
    header = ["Set", "Direction", "Leading members", "Tested", "Correlation", "p", "q"]
    note = (
        f"Bold marks {HIT_TEXT}. A set with p < {LEVEL} is grouped under a stronger one of its direction "
        "if they share half of the smaller one's members. `gene_sets.tsv` has every set."
    )
    return PageTable("The sets with the smallest p", header, rows, ["gene_sets"], labels=3, note=note)


def _strips(title: str, shown: pd.DataFrame, members: pd.DataFrame) -> Panel:
    names = wrapped_labels(shown["set"], LONGEST_NAME)
    left = 0.2 + widest(names)
    right = 1.1
    line = max(LINE, *(text_height(name) + 0.04 for name in names))
    size: dict[str, Any] = {"width": WIDE, "height": 0.6 + line * (len(names) + 0.5)}
    description = "The statistics of the members of each set in the table below"
    panel = Panel(f"Gene sets: {title}", description, _PENS, data=members, source="gene_set_members", **size)
    with panel.draw("Member's z (positive: a ratio above 1)", "", left, right) as axes:
        beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 8, "color": INK}
        for y, (name, row) in enumerate(zip(names, shown.itertuples(), strict=True)):
            own = members[members["set"] == row.set]
            pen = _PENS[str(row.direction)]
            axes.vlines(np.unique(own["z"].round(2)), y - 0.25, y + 0.25, pen.colour, linewidth=0.6, alpha=0.5)
            axes.vlines(own["others_mean_z"].iloc[0], y - 0.5, y + 0.5, GREY, linewidth=1.2)
            axes.plot(row.mean_z, y, pen.marker, color=pen.colour, markersize=6)
            axes.text(-0.03, y, name, ha="right", **beside)
            axes.text(1.03, y, f"q {p_value(row.q)}", **beside)
        axes.set(ylim=(len(names) - 0.3, -0.7), yticks=[])
        axes.spines["left"].set_visible(False)
    return panel
