"""The share of the population that each sample stands for, once its status at the horizon is known.

Aalen-Johansen gives a sample that fails at t the mass S(t-) / Y(t), and one that outlasts the horizon S / Y there.
That is the inverse of its chance of being under observation, whether censoring or late entry hid the others.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Codes, Floats
from survcore.errors import InputError
from survcore.estimators.curve import just_after, just_before
from survcore.estimators.product_limit import Ticks, product_limit, ratio_or_zero
from survcore.estimators.sample import Sample
from survcore.estimators.wald import Z_95


@dataclass(frozen=True)
class Estimate:
    """`influence` is the derivative in the logarithm of each sample's weight."""

    value: float
    influence: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        ratio = self.value / other.value
        return Estimate(ratio, (self.influence - ratio * other.influence) / other.value)

    def row(self, cluster: Codes | None, inflation: float = 1.0) -> dict[str, float]:
        """With its standard error and 95% interval. `inflation` multiplies the variance."""
        se = float(np.sqrt(inflation) * np.linalg.norm(by_cluster(self.influence, cluster)))
        return {"estimate": self.value, "se": se, "ci_low": self.value - Z_95 * se, "ci_high": self.value + Z_95 * se}


def by_cluster(influence: Floats, cluster: Codes | None) -> Floats:
    return influence if cluster is None else np.bincount(cluster, influence).astype(float)


class InverseWeights(Ticks):
    """Ticks are the event times up to the horizon, then the horizon. Tables are censoring groups x ticks.

    Every sample must enter before the horizon.
    """

    def __init__(self, sample: Sample, code: int, horizon: float) -> None:
        outcome = sample.outcome
        size = len(sample.outcome)
        if not size:
            raise InputError(f"Nobody with a predicted risk is followed to the horizon {horizon:g}.")
        self.weights = np.ones(size) if sample.weights is None else sample.weights / sample.weights.max()
        groups = sample.censoring_groups
        self.group = np.zeros(size, int) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.delayed = outcome.entry is not None and bool(np.ptp(outcome.entry) > 0)
        outlasts = outcome.time > just_after(horizon)
        self.failed = (outcome.codes > 0) & ~outlasts
        self.case = self.failed & (outcome.codes == code)
        # Where follow-up is cut at the horizon itself, those censored then are the ones known to be event-free.
        cut = np.bincount(self.group, outlasts)[self.group] == 0
        outlasts |= cut & ~self.failed & (outcome.time >= just_before(horizon))
        times = np.unique(outcome.time[self.failed])
        events = Ticks.at(times, outcome.entry if self.delayed else None, outcome.time)
        super().__init__(events.first, events.stop + outlasts, len(times) + 1, self.group)

        present = self.present(np.ones(size))
        surviving = self.staying(self.weights, self.failed)
        self.at_risk = self.present(self.weights) * (present > 0)
        self.stayers = self.at_risk * surviving
        before = product_limit(surviving)[:, :-1]
        where = " in a censoring group" if self.shape[0] > 1 else ""
        if ((before[:, -1] > 0) & (present[:, -1] == 0)).any():
            raise InputError(f"Follow-up ends before the horizon {horizon:g}{where}. Choose an earlier one.")
        lasted = before[self.group, self.first]
        if not lasted.all():
            raise InputError(f"Event-free survival reaches zero{where} before others enter. Set a later `start`.")
        population = np.bincount(self.group, self.weights / lasted)
        self._part_of_group = self.weights / lasted / population[self.group]
        self.unit = ratio_or_zero(before * (population / population.sum())[:, None], self.at_risk)
        self.mass = self.weights * self.unit[self.group, self.stop - 1] * (self.failed | outlasts)

    def mean(self, values: NDArray) -> Estimate:
        """The population's mean of something that may depend on the status at the horizon."""
        value = float(self.mass @ values)
        return Estimate(value, self.influence(self.mass * (values - value)))

    def influence(self, by_mass: Floats, by_unit: Floats | float = 0.0) -> Floats:
        """A statistic's influence, from its derivatives in the logarithms of `mass` and `unit`.

        The statistic must not change when both are multiplied by one number.
        """
        by_tick = self.by_last_tick(by_mass) + by_unit
        total = by_tick.sum(axis=1, keepdims=True)
        by_survival = total - by_tick.cumsum(axis=1)
        if self.delayed:
            by_survival -= total * (1 - self.by_tick(self.first, self._part_of_group)[:, :-1].cumsum(axis=1))
        by_stayer = ratio_or_zero(by_survival, self.stayers)
        steps = by_stayer - ratio_or_zero(by_survival + by_tick, self.at_risk)
        running = np.column_stack([np.zeros(len(steps)), steps.cumsum(axis=1)])
        exposure = running[self.group, self.stop] - running[self.group, self.first]
        exposure -= self.failed * by_stayer[self.group, self.stop - 1]
        return by_mass + self.weights * exposure + total[self.group, 0] * self._part_of_group

    def pseudo_values(self) -> Floats:
        """The leave-one-out jackknife of the incidence. Valid only without weights, groups and delayed entry.

        Without a sample, the curve has one fewer at risk until that sample leaves, and the same hazards afterwards.
        """
        at_risk = self.at_risk[0]
        staying = self.stayers[0]
        cases = self.by_last_tick(self.case)[0]
        size = len(self.mass)
        last = self.stop - 1
        incidence = np.append(0, np.cumsum(self.unit[0] * cases))
        free = np.append(self.unit[0] * at_risk, 0)
        remaining = ratio_or_zero(incidence[-1] - incidence, free)
        free_without = product_limit(1 - ratio_or_zero(at_risk - staying, at_risk - 1))
        incidence_without = np.append(0, np.cumsum(free_without[:-1] * ratio_or_zero(cases, at_risk - 1)))
        own_tick = cases[last] - self.case + (staying[last] - ~self.failed) * remaining[self.stop]
        without = incidence_without[last] + free_without[last] * ratio_or_zero(own_tick, at_risk[last] - 1)
        return size * incidence[-1] - (size - 1) * np.where(last < 0, incidence[-1], without)
