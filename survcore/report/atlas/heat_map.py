"""Every endpoint that has a hit, against the features with the most diseases."""

import math
from typing import Any

import numpy as np
import pandas as pd

from survcore.report.axes import EDGE
from survcore.report.drawing import GREY, WIDE, Panel, page_width, ratio_ticks
from survcore.report.fit_rows import MIRRORED
from survcore.report.formats import count, counted, sentences
from survcore.report.lettering import SMALLEST, distinct_labels, widest
from survcore.report.section import Block, Fold, Gallery

# Of one figure.
ROWS = 60
COLUMNS = 25
# In inches.
LINE = 0.145
BOTTOM = 0.75


def heat_maps(
    endpoints: pd.DataFrame,
    features: list[str],
    hits: pd.DataFrame,
    measure: str,
    noun: str = "endpoint",
    model: str = "",
) -> list[Block]:
    """`hits` has at least those of `features`. The categories keep the order of the list, and so do their endpoints."""
    found = endpoints[endpoints["significant_grid"] > 0]
    if found.empty or hits.empty:
        return []
    found = found.iloc[np.argsort(pd.factorize(found["category"])[0], kind="stable")]
    reach = max(float(hits["beta"].abs().quantile(0.98)), 0.01)
    note = (
        f"Every {noun} with a hit, against {counted(len(features), 'leading feature')}. Red is a ratio above 1, and "
        f"blue below; a blank is no hit. The last column is the {noun}'s strongest of all features, whose name "
        "follows the count of hits."
    )
    if "mirrors" in hits and hits["mirrors"].any():
        note += f" {MIRRORED}"
    pages = math.ceil(len(found) / ROWS)
    blocks: list[Block] = []
    for page, rows in enumerate(np.array_split(np.arange(len(found)), pages)):
        own = found.iloc[rows]
        title = ", ".join(sentences(f"Hits by {noun}", model, pages > 1 and f"{page + 1} of {pages}"))
        gallery = Gallery([_panel(title, own, features, hits, reach, measure)], "" if page else note)
        span = " to ".join(dict.fromkeys(own["category" if own["category"].any() else "label"].iloc[[0, -1]]))
        blocks.append(Fold(title, [gallery], detail=span) if page else gallery)
    return blocks


def _fitted_labels(endpoints: pd.DataFrame, features: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Of the columns, of the rows, and on the right. They are cut until they leave each column room for its own."""
    for longest in range(64, 10, -2):
        names = distinct_labels([*features, *endpoints["top_feature"]], max(longest // 2, 12))
        labels = distinct_labels(endpoints["label"], longest)
        counts = map(count, endpoints["significant_grid"])
        tallies = [f"{hits}: {name}" for hits, name in zip(counts, names[len(features) :], strict=True)]
        if widest(labels, SMALLEST) + widest(tallies, SMALLEST) + 0.12 * (len(features) + 2) + 0.2 <= page_width():
            break
    return [*names[: len(features)], "", "Strongest"], labels, tallies


def _panel(
    title: str, endpoints: pd.DataFrame, features: list[str], hits: pd.DataFrame, reach: float, measure: str
) -> Panel:
    mirrored = set(
        hits.loc[hits["mirrors"], ["endpoint", "feature"]].itertuples(False, None) if "mirrors" in hits else ()
    )
    hits = hits[hits["endpoint"].isin(endpoints["endpoint"]) & hits["feature"].isin(features)]
    beta = hits.pivot(index="endpoint", columns="feature", values="beta")
    beta = beta.reindex(index=endpoints["endpoint"], columns=features)
    strongest = np.log(endpoints["top_hr"].to_numpy(float))
    ratios = np.column_stack([beta.to_numpy(float), np.full(len(beta), np.nan), strongest])
    data = endpoints[["endpoint", "label", "category", "significant_grid", "top_feature", "top_hr"]]
    data = data.merge(hits[["endpoint", "feature", "beta"]], "left", on="endpoint")
    tall = LINE * len(endpoints)
    columns, labels, tallies = _fitted_labels(endpoints, features)
    left = EDGE + widest(labels, SMALLEST) + 0.05
    top = EDGE + widest(columns, SMALLEST) + 0.08
    wide = min(page_width() - left - widest(tallies, SMALLEST) - 0.05 - EDGE, 0.3 * len(columns))
    description = f"{title}: a heat map with {counted(len(endpoints), 'line')}, of what the table of hits lists."
    panel = Panel(title, description, data=data, source="hits", width=WIDE, height=top + tall + BOTTOM)
    inches = np.array([panel.width, panel.height] * 2)
    with panel.canvas() as figure:
        axes = figure.add_axes(tuple(np.array([left, BOTTOM, wide, tall]) / inches))
        cells = axes.imshow(ratios, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="none")
        axes.set(xticks=[], yticks=[])
        axes.spines[["top", "right"]].set_visible(True)
        # Plain texts, since an axis takes ten times as long over so many ticks.
        for column, name in enumerate(columns):
            axes.text(column, -0.8, name, rotation=90, ha="center", va="bottom", size=7)
        beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center", "size": 7}
        categories = endpoints["category"].tolist()
        for line, (label, tally) in enumerate(zip(labels, tallies, strict=True)):
            axes.text(-0.05 / wide, line, label, ha="right", **beside)
            axes.text(1 + 0.05 / wide, line, tally, **beside)
            endpoint, strongest_feature = endpoints[["endpoint", "top_feature"]].iloc[line] if mirrored else ("", "")
            for column, feature in enumerate([*features, "", strongest_feature]):
                if (endpoint, feature) in mirrored:
                    axes.text(column, line, "‡", ha="center", va="center", size=7)
            if line and categories[line] != categories[line - 1]:
                axes.axhline(line - 0.5, color=GREY, linewidth=0.6)
        bar = figure.add_axes(tuple(np.array([left, 0.45, 2.2, 0.1]) / inches))
        figure.colorbar(cells, bar, orientation="horizontal", extend="both")
        ratio_ticks(bar.xaxis, -reach, reach)
        bar.tick_params(labelsize=7)
        figure.text((left + 1.1) / panel.width, 0.13 / panel.height, measure, ha="center", va="center", size=7)
    return panel
