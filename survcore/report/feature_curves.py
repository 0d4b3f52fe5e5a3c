"""Each feature's incidence by level, packed for the page's script, which draws it when the feature is opened."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.report.cohort import time_label
from survcore.report.formats import number
from survcore.report.section import Results
from survcore.results.tables import read_table

# In the page.
BYTES_PER_VALUE = 3
BYTES_PER_LEVEL = 55
MOST_TICKS = 6


def stored_curves(results: Results) -> pd.DataFrame:
    """`disclosure` lets out only those of the examined features."""
    if not results.study.study.disclosure:
        rows = read_table(results.path("level_incidence"))
        return rows.assign(at_risk=rows["at_risk"].where(rows["cif"].notna()))
    curves = read_table(results.path("feature_incidence")).drop(columns="at_risk")
    level = curves.columns.intersection(["endpoint", "feature", "group"]).tolist()
    ends = curves.dropna(subset="cif").groupby([*level, "cause"])["time"].max().reset_index(name="end")
    # The numbers at risk have times of their own.
    at_risk = ends.merge(read_table(results.path("feature_at_risk")), on=level).query("time <= end")
    keys = [*level, "cause", "time"]
    rows = pd.concat([curves, at_risk[[*keys, "at_risk"]]], ignore_index=True)
    return rows.groupby(keys, sort=False, as_index=False).first().assign(up_to=np.nan)


def packed_curves(
    results: Results, rows: pd.DataFrame, places: dict[str, int], sure: Collection[str], room: float
) -> Any:
    """`rows` are from `stored_curves`. `places` numbers the features as the page does, the first to be
    packed first. Those in `sure` are packed in any case, and the others while they fit in `room` bytes.
    """
    ticks = results.table("at_risk")["time"].unique().round(12)
    rows = rows.dropna(subset=["cif", "at_risk"], how="all")
    if rows.empty:
        return None
    feature_codes = pd.factorize(rows["feature"])[0]
    groups = pd.factorize(rows["group"])[0]
    level = pd.factorize(feature_codes * (groups.max() + 1) + groups)[0]
    # Labels are looked up for each level and cause, and not for each row.
    levels = results.shown(rows.iloc[np.unique(level, return_index=True)[1]][["feature", "group", "up_to"]])
    cause_codes, names = pd.factorize(rows["cause"])
    names = results.shown(pd.DataFrame({"cause": names}))["cause"].tolist()
    causes = sorted(names, key=lambda name: name != results.analysis.cause)

    times = np.union1d(rows["time"].round(12), ticks[:1])
    time = np.searchsorted(times, rows["time"].round(12))
    ticked = np.flatnonzero(np.isin(times, ticks))
    if len(ticked) < min(len(ticks), 3):
        ticked = np.arange(0, len(times), math.ceil(len(times) / MOST_TICKS))
    cif = np.full((len(levels), len(causes), len(times)), np.nan)
    cif[level, np.array([causes.index(name) for name in names])[cause_codes], time] = rows["cif"]
    at_risk = np.full((len(levels), len(times)), np.nan)
    counted = rows["at_risk"].notna().to_numpy()
    at_risk[level[counted], time[counted]] = rows["at_risk"][counted]

    own = levels.groupby("feature", sort=False).indices
    wanted = [name for name in places if name in own]
    sizes = np.cumsum([len(own[name]) * (cif[0].size * BYTES_PER_VALUE + BYTES_PER_LEVEL) for name in wanted])
    wanted = [name for name, size in zip(wanted, sizes, strict=True) if size <= room or name in sure]
    # Three digits of the feature's highest value.
    highest = pd.Series(np.nanmax(cif, axis=(1, 2))).groupby(levels["feature"].to_numpy()).transform("max")
    digits = (2 - np.floor(np.log10(highest.clip(lower=1e-4).to_numpy()))).astype(int)
    rises = _whole_numbers(_rises((cif * 10.0 ** digits[:, None, None]).round()))
    counts = _whole_numbers(at_risk[:, ticked])
    labels = levels["group"].tolist()
    cuts = levels["up_to"].tolist()
    features = {}
    for name in wanted:
        texts = _level_labels([labels[at] for at in own[name]], [cuts[at] for at in own[name]])
        lines = [[text, counts[at], *rises[at]] for text, at in zip(texts, own[name], strict=True)]
        features[places[name]] = [int(digits[own[name][0]]), *lines]
    return {
        "times": times.tolist(),
        "ticks": times[ticked].tolist(),
        "axis": time_label(results.endpoint),
        "causes": causes,
        "features": features,
    }


def _rises(heights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Since the last known time. They take fewer digits than the heights."""
    carried = np.fmax.accumulate(heights, axis=-1)
    return np.where(np.isnan(heights), np.nan, np.diff(np.nan_to_num(carried), prepend=0))


def _whole_numbers(values: NDArray[np.float64]) -> list[Any]:
    cells = np.nan_to_num(values).astype(int).astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def _level_labels(names: Sequence[str], cuts: Sequence[Any]) -> list[str]:
    """Of one feature's levels, lowest first. A third says where it ends."""
    labels = []
    below = np.nan
    for name, cut in zip(names, cuts, strict=True):
        if pd.notna(cut):
            labels.append(f"{name} (up to {number(cut)})")
        elif pd.notna(below):
            labels.append(f"{name} (over {number(below)})")
        else:
            labels.append(name)
        below = cut
    return labels
