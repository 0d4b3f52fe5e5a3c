"""One marker's model: where each parameter stands, and the designs of blocks of subjects.

The parameters are the trajectory's fixed effects, the three entries of the random effects' Cholesky factor, log σ,
and for each cause its α, γ and baselines. The marker is centred and scaled.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Codes, Floats
from survcore.estimators.joint.baseline import Baseline, Spline, choose_baseline
from survcore.estimators.joint.data import JointData, Measurements, Subjects
from survcore.estimators.joint.trajectory import TimeBasis

_BLOCK = 384  # subjects; their arrays stay in the cache
_ALIASED = 1e-9

# Places in θ, counted from the end of the fixed effects. The Cholesky factor Λ has the rows
# (INTERCEPT_SD, 0) and (SHARED_SLOPE, OWN_SLOPE), so OWN_SLOPE is the SD of the slope given the intercept.
INTERCEPT_SD, SHARED_SLOPE, OWN_SLOPE, LOG_NOISE = range(4)
FACTOR_SIZE = 3
VARIANCE_SIZE = 4  # Λ and log σ

Trend = Callable[[int, Floats], Floats]  # of a cause's code and times


@dataclass(frozen=True)
class HazardLayout:
    """The places of one cause's parameters. With too few events it has only a constant rate in each stratum."""

    code: int
    alpha: Codes
    gamma: Codes
    baselines: dict[int, tuple[Baseline, Codes]]  # by stratum; one without events has no hazard


@dataclass(frozen=True)
class Exposure:
    """One cause's hazard at each subject's time nodes. The last node is the end itself, with weight 0."""

    code: int
    alpha: Codes
    others: Codes  # the places of the coefficients of `design`
    times: Floats  # subjects × nodes
    weights: Floats
    event: Floats
    design: Floats  # columns × subjects × nodes
    fixed: Floats  # links × fixed effects × subjects × nodes
    random: Floats  # links × 2 × subjects × nodes
    offset: Floats  # links × subjects × nodes: what centring took from the marker's area


@dataclass(frozen=True)
class SampleBlock:
    rows: Codes
    weight: Floats  # negative for the chance of lasting until entry, which divides the likelihood
    count: Floats
    products: Floats  # for each subject, the cross-products of the fixed design, the random design and the marker
    exposures: list[Exposure]


class JointDesign:
    """With `trend`, a function of time, each α and each baseline also get a product with it, placed last."""

    def __init__(
        self, setting: JointData, subjects: Subjects, marker: Measurements, trend: Trend | None = None
    ) -> None:
        self.links = setting.links
        self.trend = trend
        # The random effects describe those event-free at the first entry, since no earlier hazard can be estimated.
        self.begin = float(subjects.entry.min())
        self.centre = float(marker.value.mean())
        self.spread = float(marker.value.std())
        self.basis = TimeBasis(setting.trajectory.time, marker.time)
        self.fixed = self.basis.size + subjects.levels.shape[1] + subjects.rates.shape[1] * (self.basis.size - 1)
        self.size = self.fixed + VARIANCE_SIZE
        codes = np.unique(subjects.code[subjects.code > 0]).tolist()
        self.hazards = {code: self._hazard(setting, subjects, code) for code in codes}
        for code, hazard in self.hazards.items():
            if trend and len(hazard.alpha):
                alpha = np.append(hazard.alpha, self._places(len(self.links)))
                self.hazards[code] = replace(hazard, alpha=alpha, gamma=np.append(hazard.gamma, self._places(1)))

    def _places(self, count: int) -> Codes:
        self.size += count
        return np.arange(self.size - count, self.size)

    def _hazard(self, setting: JointData, subjects: Subjects, code: int) -> HazardLayout:
        enough = int(np.count_nonzero(subjects.code == code)) >= setting.min_events
        alpha = self._places(len(self.links) if enough else 0)
        gamma = self._places(subjects.hazard.shape[1] if enough else 0)
        baselines = {}
        for stratum in np.unique(subjects.stratum[subjects.code == code]).tolist():
            own = subjects.stratum == stratum
            span = float(subjects.entry[own].min()), float(subjects.exit[own].max())
            events = subjects.exit[own & (subjects.code == code)]
            baseline = choose_baseline(setting.baseline, setting.knots, events, *span) if enough else Spline(*span)
            baselines[stratum] = baseline, self._places(baseline.size)
        return HazardLayout(code, alpha, gamma, baselines)

    def estimable(self, subjects: Subjects, marker: Measurements) -> NDArray[np.bool_]:
        """False for the coefficients of columns that, among this marker's subjects, copy earlier columns."""
        free = np.ones(self.size, bool)
        free[: self.fixed] = _independent(self.marker_design(subjects, marker)[: self.fixed].T)
        strata = np.equal.outer(subjects.stratum, np.unique(subjects.stratum))
        for hazard in self.hazards.values():
            if len(hazard.gamma):
                exposed = np.isin(subjects.stratum, list(hazard.baselines))
                free[hazard.gamma] = _independent(np.hstack([strata, subjects.hazard])[exposed])[strata.shape[1] :]
        return free

    def link_design(self, link: str, subjects: Subjects, times: Floats) -> tuple[Floats, Floats]:
        """The fixed and the random design, as columns × subjects × times."""
        fixed = self.basis.design(link, times, subjects.levels, subjects.rates)
        return fixed, np.tensordot(self.basis.random.T, fixed[:2], 1)

    def marker_design(self, subjects: Subjects, marker: Measurements) -> Floats:
        """The fixed design, the random design and the scaled marker, with a column for each measurement."""
        fixed, random = self.link_design("value", subjects.take(marker.subject), marker.time[:, None])
        return np.vstack([fixed[..., 0], random[..., 0], (marker.value - self.centre) / self.spread])

    def blocks(self, subjects: Subjects, marker: Measurements, *, from_entry: bool = False) -> Iterator[SampleBlock]:
        """Subjects of one stratum and with similar exits share a block, and so skip the same later pieces."""
        design = self.marker_design(subjects, marker)
        n = len(subjects)
        products = np.empty((n, len(design), len(design)))
        for i, j in zip(*np.triu_indices(len(design)), strict=True):
            products[:, i, j] = np.bincount(marker.subject, design[i] * design[j], n)
            products[:, j, i] = products[:, i, j]
        count = np.bincount(marker.subject, minlength=n).astype(float)
        order = np.argsort(subjects.exit, kind="stable")
        for stratum in np.unique(subjects.stratum):
            own = order[subjects.stratum[order] == stratum]
            for rows in np.array_split(own, math.ceil(len(own) / _BLOCK)):
                part = subjects.take(rows)
                begin = np.full(len(rows), self.begin)
                gap = None
                if from_entry:
                    begin = part.entry
                elif (part.entry > part.joined).any():
                    gap = np.maximum(part.joined, begin), np.maximum(part.entry, begin)
                yield SampleBlock(
                    rows, part.weight, count[rows], products[rows], self.exposures(part, begin, part.exit, gap)
                )

    def likelihood_blocks(self, subjects: Subjects, marker: Measurements) -> list[SampleBlock]:
        """The subjects' blocks, and then, with negative weights, those for the chance of lasting until a late entry.

        The wait for a first value holds no hazard. Conditioning on it as on entry is a little more exact, but the
        selection that it implies can mimic a skewed marker, and α then has no finite estimate.
        """
        late = np.flatnonzero(subjects.joined > self.begin)
        entering = subjects.take(late).event_free_at(subjects.joined[late])
        divisors = self.blocks(entering, marker.take(slice(0))) if len(late) else ()
        return [*self.blocks(subjects, marker), *(replace(b, rows=late[b.rows], weight=-b.weight) for b in divisors)]

    def exposures(
        self, subjects: Subjects, begin: Floats, end: Floats, gap: tuple[Floats, Floats] | None = None
    ) -> list[Exposure]:
        """For subjects of one stratum, from `begin` to `end` less a `gap`."""
        spans = [(begin, end)] if gap is None else [(begin, gap[0]), (gap[1], end)]
        found = []
        for hazard in self.hazards.values():
            if int(subjects.stratum[0]) in hazard.baselines:
                baseline, places = hazard.baselines[int(subjects.stratum[0])]
                rules = [baseline.rule(low, high) for low, high in spans if (high > low).any() or high is end]
                times, weights = map(np.hstack, zip(*rules, strict=True))
                times = np.column_stack([times, end])
                weights = np.column_stack([weights, np.zeros(len(end))])
                found.append(self._exposure(hazard, baseline, places, subjects, times, weights))
        return found

    def _exposure(
        self,
        hazard: HazardLayout,
        baseline: Baseline,
        places: Codes,
        subjects: Subjects,
        times: Floats,
        weights: Floats,
    ) -> Exposure:
        links = len(hazard.alpha)
        fixed = np.empty((links, self.fixed, *times.shape))
        random = np.empty((links, 2, *times.shape))
        offset = np.zeros((links, *times.shape))
        design = np.empty((len(hazard.gamma) + len(places), *times.shape))
        design[len(hazard.gamma) :] = baseline.basis(times)
        if links:
            design[: subjects.hazard.shape[1]] = subjects.hazard.T[:, :, None]
            for index, link in enumerate(self.links):
                fixed[index], random[index] = self.link_design(link, subjects, times)
                offset[index] = times * self.centre / self.spread if link == "area" else 0
        if links and self.trend:
            trend = self.trend(hazard.code, times)
            design[len(hazard.gamma) - 1] = trend
            for part in (fixed, random, offset):
                part[links // 2 :] = part[: links // 2] * trend
        others = np.append(hazard.gamma, places)
        event = (subjects.code == hazard.code).astype(float)
        return Exposure(hazard.code, hazard.alpha, others, times, weights, event, design, fixed, random, offset)


def _independent(columns: Floats) -> NDArray[np.bool_]:
    """Which columns are no combination of those before them, by elimination on their cross-products."""
    rest = columns.T @ columns
    sizes = rest.diagonal().copy()
    kept = np.zeros(len(rest), bool)
    for index in range(len(rest)):
        kept[index] = rest[index, index] > _ALIASED * sizes[index]
        if kept[index]:
            rest -= np.outer(rest[index], rest[index] / rest[index, index])
    return kept
