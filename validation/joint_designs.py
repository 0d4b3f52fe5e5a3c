"""Simulates a marker with a linear latent trajectory, and the events that follow from it."""

import numpy as np
import pandas as pd

from survcore import Outcome

ALPHA = {"death": 0.7, "other": -0.4}
_GRID = np.linspace(0, 8, 401)


def simulate_joint(
    seed, n=400, *, competing=False, delayed=False, alpha=ALPHA, slope_sd=0.25, noise=0.7, first_entry=0
):
    """An outcome, its visits and its covariates. With `delayed`, only those who last until their entry are seen."""
    rng = np.random.default_rng(seed)
    size = (3 + first_entry) * n if delayed else n
    u, x = rng.normal(size=(2, size)), rng.integers(0, 2, size).astype(float)
    intercept, slope = 1 + u[0], 0.2 + slope_sd * (0.3 * u[0] + np.sqrt(0.91) * u[1])
    middles = (_GRID[1:] + _GRID[:-1]) / 2
    ends = {"censored": rng.uniform(4, 8, size)}
    for cause, rate, shape, gamma in [("death", 0.03, 1.2, 0.5), ("other", 0.1, 0.9, -0.3)][: 1 + competing]:
        ratios = np.exp(gamma * x[:, None] + alpha[cause] * (intercept[:, None] + slope[:, None] * middles))
        hazards = np.pad(np.cumsum(rate * np.diff(_GRID**shape) * ratios, axis=1), ((0, 0), (1, 0)))
        ends[cause] = [
            np.interp(draw, row, _GRID) for draw, row in zip(rng.exponential(size=size), hazards, strict=True)
        ]
    ends = pd.DataFrame(ends)
    samples = pd.DataFrame({"time": ends.min(axis=1), "status": ends.idxmin(axis=1), "x": x})
    samples["entry"] = rng.uniform(first_entry, first_entry + 3, size) * delayed
    samples = samples[samples["time"] > samples["entry"]][:n]
    who = np.repeat(samples.index, 8)
    when = np.repeat(samples["entry"].to_numpy(), 8) + np.tile(np.arange(8.0), len(samples))
    values = intercept[who] + slope[who] * when + noise * rng.normal(size=len(who))
    visits = pd.DataFrame({"sample": who, "time": when, "y": values})[when < samples["time"][who].to_numpy()]
    outcome = Outcome(samples["time"], samples["status"], entry=samples["entry"] if delayed else None)
    return outcome, visits.reset_index(drop=True), samples[["x"]]
