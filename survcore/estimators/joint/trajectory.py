"""The design of a marker's latent trajectory, and of its value, slope and area."""

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from survcore.arrays import Floats

LINKS = {"value": ("value",), "slope": ("slope",), "value_slope": ("value", "slope"), "area": ("area",)}
_KNOT_QUANTILES = (0, 1 / 3, 2 / 3, 1)


class TimeBasis:
    """The constant, time in units of `unit`, and for a natural cubic spline its bends. All but the first are 0 at 0."""

    def __init__(self, kind: str, visit_times: Floats) -> None:
        self.unit = float(visit_times.std())
        # The random intercept is the level at the mean visit, where its variance is far from zero.
        self.random = np.array([[1, -visit_times.mean() / self.unit], [0, 1]])
        distinct = np.unique(visit_times)
        quantiles = _KNOT_QUANTILES if len(distinct) > 3 else (0, 0.5, 1)
        self.knots = np.quantile(distinct, quantiles if kind == "spline" and len(distinct) > 2 else (0, 1))
        columns = np.column_stack([self.knots**0, self.knots / self.unit, np.eye(len(self.knots))[:, 1:-1]])
        value = _straight_outside(CubicSpline(self.knots, columns, bc_type="natural"), self.unit)
        value.c[-1, :, 2:] -= value(0)[2:]
        area = value.antiderivative()
        area.c[-1] -= area(0)
        self._links = {"value": value, "slope": value.derivative(), "area": area}
        self.size = columns.shape[1]

    def design(self, link: str, times: Floats, levels: Floats, rates: Floats) -> Floats:
        """Columns by rows by times. A row's covariates in `levels` shift its trajectory; those in `rates` bend it."""
        basis = np.moveaxis(self._links[link](times), -1, 0)
        products = rates.T[:, None, :, None] * basis[1:]
        products = products.reshape(rates.shape[1] * (self.size - 1), *times.shape)
        return np.concatenate([basis, levels.T[:, :, None] * basis[0], products])


def _straight_outside(spline: CubicSpline, margin: float) -> PPoly:
    """The spline with a straight piece added at either end. A piece's coefficients are of t³, t², t and 1."""
    low, high = spline.x[[0, -1]]
    ends = np.zeros((2, 4, 1, spline.c.shape[2]))
    ends[:, 2, 0] = spline([low, high], 1)
    ends[:, 3, 0] = spline(low) - margin * spline(low, 1), spline(high)
    return PPoly(np.concatenate([ends[0], spline.c, ends[1]], axis=1), [low - margin, *spline.x, high + margin])
