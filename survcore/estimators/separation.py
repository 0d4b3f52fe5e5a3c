"""Says why a likelihood has no finite maximum."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.estimators.design import Design
from survcore.estimators.grouping import level_label

_INVOLVED = 1e-3  # of the largest part that a column has in a direction
_MOST_NAMED = 5
_MOST_MOVES = 20  # for each coefficient; one is enough unless the directions overlap
_NEGLIGIBLE = 1e-12


def escaping(contrasts: Floats, unbounded: Floats, spread: Floats) -> NDArray[np.bool_]:
    """Which contrasts go to infinity along the `unbounded` directions of columns with these standard deviations."""
    directions = np.linalg.qr(unbounded * spread[:, None])[0]
    standard = contrasts / spread
    return np.linalg.norm(standard @ directions, axis=1) > _INVOLVED * np.linalg.norm(standard, axis=1)


def held_at_zero(firth: Floats, side: Floats, unbounded: Floats, spread: Floats) -> Floats:
    """Firth's coefficients, moved back until none that escapes lies opposite its `side`, which the data give.

    They move along the `unbounded` directions, so the ratios that the data do determine stay as they are.
    """
    involved = escaping(np.eye(len(firth)), unbounded, spread)
    directions = np.linalg.qr(unbounded * spread[:, None])[0] * involved[:, None]
    projection = directions @ directions.T
    held = firth * spread
    for _ in range(_MOST_MOVES * len(firth)):
        past = -held * np.sign(side) * involved
        worst = past.argmax()
        if past[worst] <= _NEGLIGIBLE:
            break
        held = held - held[worst] * projection[worst] / projection[worst, worst]
    return np.where(held == firth * spread, firth, held / spread)


def explain_separation(
    design: Design, covariates: pd.DataFrame, event: NDArray[np.bool_], involved: NDArray[np.bool_]
) -> str:
    """`involved` marks the design's columns whose coefficients go to infinity."""
    variables = [name for name, places in design.places.items() if involved[places].any()]
    empty = []
    for term in design.terms:
        if str(term.variable) in variables:
            empty += _levels_without_events(covariates, (term.variable,), event)
    if not empty:
        for first, second in design.interactions:
            if f"{first}*{second}" in variables:
                empty += _levels_without_events(covariates, (first, second), event)
    if empty:
        more = f" or {len(empty) - _MOST_NAMED} other level(s)" if len(empty) > _MOST_NAMED else ""
        return f"No sample with {' or '.join(empty[:_MOST_NAMED])}{more} has the event."
    return f"The order of the events follows wholly from {', '.join(variables) or 'the terms'}."


def _levels_without_events(covariates: pd.DataFrame, names: tuple, event: NDArray[np.bool_]) -> list[str]:
    columns = [covariates[name] for name in names]
    if any(values.dtype.kind in "iuf" and values.nunique() > 3 for values in columns):
        return []
    counts = pd.Series(event).groupby([values.to_numpy() for values in columns]).sum()
    levels = counts.index[counts == 0].to_frame().itertuples(index=False)
    return [" and ".join(f"{name}={level_label(own)}" for name, own in zip(names, row, strict=True)) for row in levels]
