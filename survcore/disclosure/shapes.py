"""A ratio's curve along a variable, at round values."""

import numpy as np
import pandas as pd

from survcore.analyses.round_steps import round_step

MOST_VALUES = 60
_CURVE = ["model", "cause", "variable"]


def at_round_values(shapes: pd.DataFrame) -> pd.DataFrame:
    """The exact ones begin and end at extreme percentiles, which may be one person's values."""
    curves = (curve for _, curve in shapes.groupby(_CURVE, sort=False))
    return pd.concat(map(_interpolated, curves), ignore_index=True)


def _interpolated(curve: pd.DataFrame) -> pd.DataFrame:
    exact = curve["value"].to_numpy(float)
    if not exact[-1] > exact[0]:
        return curve[:0]
    step = round_step((exact[-1] - exact[0]) / MOST_VALUES)
    values = np.round(step * np.arange(np.ceil(exact[0] / step), np.floor(exact[-1] / step) + 1), 12)
    heights = {name: np.interp(values, exact, curve[name]) for name in curve.columns.drop([*_CURVE, "value"])}
    return curve.iloc[[0] * len(values)].assign(value=values, **heights)
