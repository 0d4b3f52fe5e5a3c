"""Baseline hazards, each log-linear in a basis of time, with the rule that integrates over time."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline

from survcore.arrays import Floats

BASELINES = ("weibull", "piecewise", "spline")
EVENTS_PER_KNOT = 20
EVENTS_PER_DEGREE = 5
MOST_DEFAULT_KNOTS = {"piecewise": 6, "spline": 3}
_WEIBULL_NODES = 19
_WEIBULL_POWER = 4
_NODES_PER_PIECE = 3
_NODES_BY_LENGTH = 10


@cache
def _legendre(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@dataclass(frozen=True)
class Weibull:
    """log h0(t) = a + b log(t / last), so that its shape is 1 + b."""

    last: float

    size = 2
    levels = 1  # the leading columns that sum to one

    def basis(self, times: Floats) -> Floats:
        return np.stack([np.ones_like(times), np.log(np.maximum(times / self.last, 1e-100))])

    def rule(self, begin: Floats, end: Floats) -> tuple[Floats, Floats]:
        """Gauss-Legendre in a root of time, which removes the singularity at 0: ∫ h(t) dt = ∫ h(s⁴) 4s³ ds."""
        nodes, weights = _legendre(_WEIBULL_NODES)
        low = begin[:, None] ** (1 / _WEIBULL_POWER)
        high = end[:, None] ** (1 / _WEIBULL_POWER)
        roots = low + (high - low) * nodes
        slopes = roots ** (_WEIBULL_POWER - 1)
        return slopes * roots, _WEIBULL_POWER * slopes * (high - low) * weights


@dataclass(frozen=True)
class Spline:
    """B-splines between the first entry and the last exit, level outside. Degree 0 is constant on (knot, next]."""

    first: float
    last: float
    knots: tuple[float, ...] = ()
    degree: int = 0

    @property
    def size(self) -> int:
        return len(self.knots) + self.degree + 1

    levels = size

    def basis(self, times: Floats) -> Floats:
        if not self.degree:
            return np.equal.outer(np.arange(self.size), np.searchsorted(self.knots, times)).astype(float)
        ends = self.degree + 1
        splines = BSpline([*[self.first] * ends, *self.knots, *[self.last] * ends], np.eye(self.size), self.degree)
        return np.moveaxis(splines(times.clip(self.first, self.last)), -1, 0)

    def rule(self, begin: Floats, end: Floats) -> tuple[Floats, Floats]:
        """Gauss-Legendre within each piece that some row reaches."""
        edges = np.unique([0, self.first, *self.knots, max(self.last, end.max())])
        times = [np.zeros((len(end), 0))]
        weights = [np.zeros((len(end), 0))]
        for left, right in pairwise(edges):
            low = np.clip(left, begin, end)[:, None]
            high = np.clip(right, begin, end)[:, None]
            if (high > low).any():
                share = (right - left) / max(edges[-1] - self.first, right - left)
                count = _NODES_PER_PIECE + int(np.ceil(_NODES_BY_LENGTH * share - 1e-6))
                nodes, shares = _legendre(count + self.degree // 2)
                times.append(low + (high - low) * nodes)
                weights.append((high - low) * shares)
        return np.hstack(times), np.hstack(weights)


Baseline = Weibull | Spline


def choose_baseline(kind: str, knots: Floats | None, events: Floats, first: float, last: float) -> Baseline:
    """The richest baseline of this kind that the event times support. Each piece must hold an event."""
    distinct = np.unique(events)
    if kind == "weibull":
        return Weibull(last) if len(distinct) > 1 else Spline(first, last)
    if knots is None:
        count = min(len(events) // EVENTS_PER_KNOT, MOST_DEFAULT_KNOTS[kind])
        knots = np.quantile(events, np.arange(1, count + 1) / (count + 1))
    knots = np.sort(knots[(knots > first) & (knots < distinct[-1])])
    knots = knots[np.diff(np.searchsorted(distinct, knots, "right"), prepend=0) > 0]
    # A polynomial with more freedom than there are event times could spike at each of them.
    degree = min(3, len(events) // EVENTS_PER_DEGREE, max(len(distinct) - len(knots) - 1, 0) // 2)
    return Spline(first, last, tuple(knots.tolist()), degree if kind == "spline" else 0)
