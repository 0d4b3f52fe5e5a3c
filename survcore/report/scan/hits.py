"""The figures of a scan's hits: their ratios, and who carries which."""

import numpy as np
import pandas as pd

from survcore.report.axes import EDGE
from survcore.report.drawing import BLUE, WIDE, Panel, Pen
from survcore.report.forest import forest
from survcore.report.formats import capital, count, counted, paragraph
from survcore.report.lettering import text_height, widest, wrapped_labels
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Gallery, Results
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT

STATES = {"carrier": (BLUE, "Carrier"), "absent": ("#E3E6EA", "No carrier"), "missing": ("#8C939B", "Not measured")}
# In inches.
LINE = 0.2
LONGEST_NAME = 2.0


def hits_forest(results: Results, wording: ScanWording) -> Gallery:
    """The leading features that are significant for the cause of interest, in either model."""
    cause = results.analysis.cause
    leading = results.table("leading")
    rows = leading[(leading["cause"] == cause) & leading["hr"].notna()]
    rows = rows[(rows["q"] < FALSE_DISCOVERY_RATE).groupby(rows["feature"]).transform("any").astype(bool)]
    if rows.empty:
        return Gallery([])
    steps = pd.Series([wording.step(row) for row in rows.itertuples()], rows.index)
    usual = steps.mode()[0]
    carried = rows["carriers"].notna()
    carriers = [f"{count(n)} ({count(events)})" for n, events in rows[["carriers", "carrier_events"]].to_numpy()]
    drawn = rows.assign(
        label=[
            name if step == usual else f"{name} ({step})" for name, step in zip(rows["feature"], steps, strict=True)
        ],
        series=rows["model"].map(wording.model),
        detail=np.where(carried, carriers, ""),
    )
    models = rows["model"].unique()
    measure = wording.measure(models[0]) if len(models) == 1 else wording.any_measure
    x_label = f"{capital(measure)}, {usual}"
    if steps.nunique() > 1:
        x_label += " unless stated"
    title = f"Forest plot of the hits for {cause}"
    description = f"The {measure}s of {counted(rows['feature'].nunique(), 'feature')} for {cause}, as in the table."
    panel = forest(title, description, drawn, x_label, "leading", "Carriers (events)" if carried.any() else "")
    panel.about = f"{title}, {wording.adjustment}"
    summary = results.table("summary")
    more = summary.loc[summary["cause"] == cause, "significant"].max() > rows["feature"].nunique()
    return Gallery(
        [panel], paragraph(f"Those with {HIT_TEXT} in any model.", more and "Only the leading ones are drawn.")
    )


def oncoprint(results: Results) -> Gallery:
    """Drawn from the counts of combinations, so no column is anyone in particular."""
    rows = results.table("carrier_patterns")
    if rows.empty or rows["n"].isna().any():
        return Gallery([])
    features = rows["feature"].unique()
    names = wrapped_labels(features, LONGEST_NAME)
    line = max(LINE, *(text_height(name) + 0.03 for name in names))
    total = rows["n"].sum() // len(features)
    levels = results.words.feature_levels()
    words = {"carrier": levels.get("1"), "absent": levels.get("0")}
    key = {
        words.get(state) or label: Pen(colour, marker="s", joined=False)
        for state, (colour, label) in STATES.items()
        if (rows["state"] == state).any()
    }
    description = f"Oncoprint of {counted(len(features), 'feature')}, sorted by their numbers of carriers."
    title = "Oncoprint of the leading features"
    height = 0.55 + line * len(features)
    panel = Panel(title, description, key, data=rows, source="carrier_patterns", width=WIDE, height=height)
    with panel.draw(f"Samples (n = {count(total)})", "", EDGE + widest(names) + 0.1, 1.15) as axes:
        for place, (_, own) in enumerate(rows.groupby("feature", sort=False)):
            begins_run = (own["state"] != own["state"].shift()).fillna(True)
            runs = own.groupby(begins_run.astype(int).cumsum())
            sizes = runs["n"].sum()
            states = runs["state"].first()
            spans = np.column_stack([sizes.cumsum() - sizes, sizes])
            axes.broken_barh(spans.tolist(), (place - 0.4, 0.8), facecolors=[STATES[state][0] for state in states])
            carriers = sizes[states == "carrier"].sum()
            measured = sizes[states != "missing"].sum()
            axes.text(1.01 * total, place, f"{count(carriers)} ({carriers / measured:.1%})", va="center")
        axes.set(xlim=(0, total), ylim=(len(features) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
        axes.spines["left"].set_visible(False)
    note = "A column is a sample, without its ID. On the right: the carriers, and their share of those measured."
    return Gallery([panel], note)
