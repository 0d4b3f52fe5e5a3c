"""How often the intervals of adjusted curves and their contrasts hold the truth.

python -m validation.adjusted_coverage [REPEATS [DESIGN ...]]

Designs are numbered from 1.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

import survcore as sc

SAMPLES, HORIZONS = 500, (0.5, 1.2)
SHARE_OF_CAUSE = 0.5  # in the Fine-Gray designs, at a linear predictor of 0


class Design(NamedTuple):
    fine_gray: bool = False
    strata_and_entry: bool = False
    weights_and_clusters: bool = False


DESIGNS = {
    "Cause-specific": Design(),
    "Cause-specific, strata and delayed entry": Design(strata_and_entry=True),
    "Cause-specific, weights and clusters": Design(weights_and_clusters=True),
    "Fine–Gray": Design(fine_gray=True),
    "Fine–Gray, strata and delayed entry": Design(fine_gray=True, strata_and_entry=True),
}


def rates(data, group):
    return 0.5 * np.exp([0.5 * group + 0.5 * data.x + 0.4 * data.site, -0.4 * group + 0.3 * data.x - 0.3 * data.site])


def true_risks(design, data, group, time):
    """Causes x samples."""
    own = rates(data, group)
    if design.fine_gray:
        return 1 - (1 + SHARE_OF_CAUSE * np.expm1(-time)) ** (2 * own[:1])
    return own / own.sum(axis=0) * -np.expm1(-time * own.sum(axis=0))


def simulate(design, size, random):
    """`x` confounds the group. A cluster's members share part of `x` and of their luck."""
    drawn = 2 * size
    family = np.arange(drawn) // (2 if design.weights_and_clusters else 1)
    x, luck = (random.normal(size=(2, drawn))[:, family] + random.normal(size=(2, drawn))) / np.sqrt(2)
    site = random.integers(0, 1 + design.strata_and_entry, drawn)
    data = pd.DataFrame({"x": x, "site": site, "group": (random.normal(size=drawn) < 0.5 * x) * 1, "family": family})
    own, chance = rates(data, data.group), ndtr(luck)
    if design.fine_gray:
        reached = (1 - (1 - chance) ** (1 / (2 * own[0]))) / SHARE_OF_CAUSE
        first = reached < 1
        time = np.where(first, -np.log1p(-reached * first), random.exponential(1 / own[1]))
    else:
        first, time = random.random(drawn) < own[0] / own.sum(axis=0), -np.log(chance) / own.sum(axis=0)
    censoring = random.uniform(0.3, 3, drawn)
    data["time"], data["status"] = np.minimum(time, censoring), np.where(time < censoring, 2 - first, 0)
    data["entry"] = random.uniform(-0.6, 0.6, drawn).clip(0) * design.strata_and_entry
    data["weight"] = random.uniform(0.5, 2, drawn)
    return data[data.entry < data.time].head(size)


def truths(design):
    """By measure, group, cause and horizon, for the population that enters the study."""
    data, found = simulate(design, 400_000, np.random.default_rng(0)), {}
    nodes, weights = np.polynomial.legendre.leggauss(8)
    for horizon in HORIZONS:
        times = [horizon, *(nodes + 1) * horizon / 2]
        curves = np.array([[true_risks(design, data, group, time).mean(axis=1) for time in times] for group in (0, 1)])
        for cause, curve in enumerate(curves.transpose(2, 0, 1), 1):
            risk, lost = curve[:, 0], curve[:, 1:] @ weights * horizon / 2
            measures = {"risk_difference": risk[1] - risk[0], "risk_ratio": risk[1] / risk[0]}
            measures["time_lost_difference"] = lost[1] - lost[0]
            found |= {(name, "1", cause, horizon): value for name, value in measures.items()}
            for group in (0, 1):
                found["cif", str(group), cause, horizon] = risk[group]
                found["time_lost", str(group), cause, horizon] = lost[group]
                if not design.fine_gray:
                    found["event_free", str(group), 1, horizon] = 1 - curves[group, 0].sum()
    return pd.Series(found)


def intervals(design, data):
    outcome = sc.Outcome(data.time, data.status, 0, data.entry if design.strata_and_entry else None)
    settings = {"strata": data.site} if design.strata_and_entry else {}
    settings |= {"weights": data.weight, "cluster": data.family} if design.weights_and_clusters else {}
    fit = (sc.fine_gray if design.fine_gray else sc.cox)(outcome, data[["group", "x"]], cause=1, **settings)
    curves, contrasts = fit.adjusted("group", HORIZONS, grid=False)
    curves = curves.rename(columns={"time": "horizon"})
    free = curves.assign(measure="event_free", ci_low=curves.event_free_low, ci_high=curves.event_free_high)
    table = pd.concat([curves.assign(measure="cif"), free, contrasts])
    return table.set_index(["measure", "group", "cause", "horizon"])[["ci_low", "ci_high"]]


def coverage(design, repeats):
    truth, random = truths(design), np.random.default_rng(1)
    found = (intervals(design, simulate(design, SAMPLES, random)).reindex(truth.index) for _ in range(repeats))
    return sum(truth.between(table.ci_low, table.ci_high) for table in found) / repeats


if __name__ == "__main__":
    MEASURES = ["cif", "event_free", "risk_difference", "risk_ratio", "time_lost", "time_lost_difference"]
    print("| design | " + " | ".join(MEASURES) + " |\n" + "|---" * (len(MEASURES) + 1) + "|")
    with threadpool_limits(1):
        for name, design in [list(DESIGNS.items())[int(number) - 1] for number in sys.argv[2:]] or DESIGNS.items():
            ranges = 100 * coverage(design, int(sys.argv[1]) if sys.argv[1:] else 1000).groupby(level=0).agg(
                ["min", "max"]
            )
            cells = ranges.apply(lambda row: f"{row['min']:.1f}–{row['max']:.1f}", axis=1).reindex(MEASURES).fillna("")
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
