"""The product-limit estimator, and the counts that it is made from. Every curve in the package comes from here."""

from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats


def product_limit(staying: Floats, arriving: Floats | None = None, initial: ArrayLike = 1.0) -> Floats:
    """The probability of being in a state after 0, 1, 2, ... ticks, which run along the last axis.

        p[t] = p[t - 1] * staying[t] + arriving[t]

    With nobody arriving this is Kaplan and Meier's product. State after state, it is Aalen and Johansen's.
    """
    shape = staying.shape if arriving is None else np.broadcast_shapes(staying.shape, arriving.shape)
    gains = np.zeros((*shape[:-1], shape[-1] + 1))
    gains[..., 0] = initial
    gains[..., 1:] = 0.0 if arriving is None else arriving
    # The recurrence is a system with ones on its diagonal and -staying below, which LAPACK solves in one pass.
    band = np.zeros((*gains.shape, 2))
    band[..., :-1, 1] = -staying
    solution = scipy.linalg.lapack.dtbtrs(band.reshape(-1, 2).T, gains.reshape(-1, 1), uplo="L", diag="U")[0]
    return solution.reshape(gains.shape)


def ratio_or_zero(above: NDArray, below: NDArray) -> Floats:
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


class Ticks:
    """Row i is at risk at the ticks `first[i]` to `stop[i] - 1`, in its `group`. Tables are groups x ticks."""

    def __init__(self, first: NDArray, stop: NDArray, count: int, group: NDArray | None = None) -> None:
        self.first = first
        self.stop = stop
        self.group = np.zeros(len(stop), int) if group is None else group
        self.shape = int(self.group.max(initial=0)) + 1, count

    @classmethod
    def at(cls, times: Floats, entry: Floats | None, exit: Floats, group: NDArray | None = None) -> Self:
        """With a tick at each of the sorted `times`. A row is at risk on (entry, exit]."""
        first = np.zeros(len(exit), int) if entry is None else np.searchsorted(times, entry, "right")
        return cls(first, np.searchsorted(times, exit, "right"), len(times), group)

    def by_tick(self, tick: NDArray, values: NDArray) -> Floats:
        """The sums of the rows' values, with a last column for those past the last tick."""
        groups = self.shape[0]
        width = self.shape[1] + 1
        return np.bincount(self.group * width + tick, values, groups * width).reshape(groups, width).astype(float)

    def by_last_tick(self, values: NDArray) -> Floats:
        return self.by_tick(self.stop, values)[:, 1:]

    def present(self, values: NDArray) -> Floats:
        """The sums over the rows at risk."""
        net = self.by_last_tick(values) - self.by_tick(self.first, values)[:, 1:]
        return net[:, ::-1].cumsum(axis=1)[:, ::-1]

    def staying(self, weights: Floats, leaves: NDArray[np.bool_]) -> Floats:
        """The share of those at risk who do not leave by an event; 1 where nobody is at risk."""
        share = 1 - ratio_or_zero(self.by_last_tick(weights * leaves), self.present(weights))
        # Counted without weights, so that rounding cannot leave a survivor.
        leaving = self.by_last_tick(leaves)
        everyone = (leaving > 0) & (leaving == self.present(np.ones(len(weights))))
        return np.where(everyone, 0.0, share.clip(0))
