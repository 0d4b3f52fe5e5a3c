"""Fine-Gray's weights for a feature on which censoring or entry depends.

In each interval between knots, take everyone who is at risk at some time. Their chance of being censored there is
fitted as a cubic in the feature, c(u), and so is their chance of having entered there, e(u). Across the interval,
the chance of being under observation then changes by the factor

    f(u) = (1 - c(u)) / (1 - e(u)),

and linearly in between. A retained sample's weight is its group's, tilted by f(u) over the group's own factor.
"""

from survcore.engine.algebra import factorise, fill, solve_lower, solve_upper
from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, larger, smaller, splat, sqrt, where
from survcore.engine.risk_sets import RiskSets
from survcore.engine.workspace import POWERS, Array, Tilt, Workspace

CENSORING, ENTRY = range(2)
_MOMENTS = 2 * POWERS - 1
_BEND = 4.0  # u = s / sqrt(_BEND + s²) for a standard score s, so that a long tail cannot steer the cubic
_RIDGE = 0.05
_LEAST_SHARE = (0.02, 0.25)  # of the group's 1 - c, and of its 1 - e, by which weights are divided
_TINY = 1e-9


@kernel
def tilt_weights(sets: RiskSets, work: Workspace) -> None:
    """After `set_weights`: tilt them along `tilt.index`, which has mean 0."""
    knots = sets.knots
    tilt = work.tilt
    weighting = work.weighting
    _bend(tilt.index, weighting.sample)
    _tally(sets, tilt, weighting.sample)
    _regress(sets, tilt)

    slot = 0
    for number in range(len(knots.retained)):
        row = knots.retained[number]
        u = tilt.index[row]
        first = knots.exit_interval[row]
        share = _share_of_next(tilt, first, knots.exit_share[row])
        factor = 1.0 / (1.0 - share + share * _ratio(sets, tilt, first, u))
        for knot in range(first, knots.last_knot[number] + 1):
            if knots.place[slot] < len(weighting.row_factor):
                weighting.row_factor[knots.place[slot]] *= factor
            factor *= _ratio(sets, tilt, knot, u)
            slot += 1
    for k in range(len(weighting.event_factor)):
        share = _share_of_next(tilt, knots.event_interval[k], knots.event_share[k])
        weighting.event_factor[k] *= share if knots.event_at_next[k] else 1.0 - share


@kernel
def add_tilt_influence(sets: RiskSets, work: Workspace) -> None:
    """Add each sample's influence on the score through the cubics. `tilt.terms` holds what each copy takes from it."""
    knots = sets.knots
    tilt = work.tilt
    _differentiate(sets, tilt)
    for place in range(2 * knots.count):
        _solve(tilt, place // 2, tilt.gradient[place])
    for row in range(len(tilt.index)):
        u = tilt.index[row]
        first = knots.entry_interval[row]
        last = knots.exit_interval[row]
        total = knots.censored[row] * _cubic(tilt.gradient, last, CENSORING, u)
        total -= knots.entered[row] * _cubic(tilt.gradient, first, ENTRY, u)
        for interval in range(first, last + 1):
            due = _cubic(tilt.gradient, interval, CENSORING, u) * _cubic(tilt.chances, interval, CENSORING, u)
            if sets.has_entry:
                due -= _cubic(tilt.gradient, interval, ENTRY, u) * _cubic(tilt.chances, interval, ENTRY, u)
            total -= due * (knots.exit_share[row] if interval == last else 1.0)
        work.rows.residual[row] += work.weighting.sample[row] * total


@kernel
def _differentiate(sets: RiskSets, tilt: Tilt) -> None:
    """The score's gradient in each cubic's coefficients, but for the sign of entry's."""
    knots = sets.knots
    for place in range(2 * knots.count):
        fill(tilt.gradient[place], splat(0.0))
    end = 0
    for number in range(len(knots.retained)):
        row = knots.retained[number]
        u = tilt.index[row]
        first = knots.exit_interval[row]
        count = knots.last_knot[number] - first + 1
        end += count
        later = splat(0.0)  # the terms at the knots after an interval, all of which carry its factor
        for back in range(count):
            interval = first + count - 1 - back
            place = knots.place[end - 1 - back]
            own = tilt.terms[place] if place < len(tilt.terms) else splat(0.0)
            size = later
            if interval == first:  # the weight is relative to the chance at the row's exit, which has part of it
                share = _share_of_next(tilt, first, knots.exit_share[row])
                part = share * _ratio(sets, tilt, first, u)
                size -= (later + own) * part / (1.0 - share + part)
            for process in range(2 if sets.has_entry else 1):
                slope = size / _staying(tilt, interval, process, u)
                _add_powers(tilt.gradient, 2 * interval + process, slope, u, POWERS)
            later += own


@kernel
def _bend(index: Array, sample: Array) -> None:
    squares = total = splat(0.0)
    for row in range(len(index)):
        squares += sample[row] * index[row] * index[row]
        total += sample[row]
    floor = where(squares > 0.0, _BEND * squares / total, 1.0)
    for row in range(len(index)):
        index[row] /= sqrt(floor + index[row] * index[row])


@kernel
def _tally(sets: RiskSets, tilt: Tilt, sample: Array) -> None:
    """By interval: sums of the powers of u over those at risk, those censored and those who enter."""
    knots = sets.knots
    for interval in range(len(tilt.moments)):
        fill(tilt.moments[interval], splat(0.0))
    for place in range(len(tilt.chances)):
        fill(tilt.chances[place], splat(0.0))
    for row in range(len(sample)):
        size = sample[row]
        u = tilt.index[row]
        first = knots.entry_interval[row]
        last = knots.exit_interval[row]
        # These are changes from the interval before. An event leaves a row at risk for part of its last interval.
        _add_powers(tilt.moments, first, size, u, _MOMENTS)
        _add_powers(tilt.moments, last, size * (knots.exit_share[row] - 1.0), u, _MOMENTS)
        _add_powers(tilt.moments, last + 1, -size * knots.exit_share[row], u, _MOMENTS)
        _add_powers(tilt.chances, 2 * last + CENSORING, size * knots.censored[row], u, POWERS)
        if sets.has_entry:
            _add_powers(tilt.chances, 2 * first + ENTRY, size * knots.entered[row], u, POWERS)
    for interval in range(1, knots.count):
        for power in range(_MOMENTS):
            tilt.moments[interval, power] += tilt.moments[interval - 1, power]


@kernel
def _regress(sets: RiskSets, tilt: Tilt) -> None:
    """Least squares, which turns the sums in `chances` into the cubics' coefficients."""
    fill(tilt.solution, splat(_TINY))
    for interval in range(sets.knots.count):
        factor = tilt.cholesky[POWERS * interval : POWERS * (interval + 1)]
        for i in range(POWERS):
            for j in range(i + 1):
                factor[i, j] = tilt.moments[interval, i + j] + (_RIDGE if i == j > 0 else 0.0)
        factorise(factor, tilt.solution, POWERS, factor)
    for place in range(2 * sets.knots.count):
        rate = tilt.chances[place, 0] / larger(tilt.moments[place // 2, 0], _TINY)
        tilt.staying[place] = larger(1.0 - rate, _TINY)
        _solve(tilt, place // 2, tilt.chances[place])
    for interval in range(sets.knots.count):
        tilt.change[interval] = tilt.staying[2 * interval + CENSORING] / tilt.staying[2 * interval + ENTRY]
        tilt.inverse_change[interval] = 1.0 / tilt.change[interval]


@kernel
def _solve(tilt: Tilt, interval: int, values: Array) -> None:
    factor = tilt.cholesky[POWERS * interval : POWERS * (interval + 1)]
    solve_lower(factor, values, POWERS, values)
    solve_upper(factor, POWERS, values)


@inlined
def _add_powers(sums: Array, place: int, size: Lanes, u: Lanes, count: int) -> None:
    for power in range(count):
        sums[place, power] += size
        size *= u


@inlined
def _cubic(coefficients: Array, interval: int, process: int, u: Lanes) -> Lanes:
    k = 2 * interval + process
    return coefficients[k, 0] + u * (coefficients[k, 1] + u * (coefficients[k, 2] + u * coefficients[k, 3]))


@inlined
def _staying(tilt: Tilt, interval: int, process: int, u: Lanes) -> Lanes:
    """1 - c(u), or 1 - e(u)."""
    least = _LEAST_SHARE[process] * tilt.staying[2 * interval + process]
    return smaller(larger(1.0 - _cubic(tilt.chances, interval, process, u), least), 1.0)


@inlined
def _ratio(sets: RiskSets, tilt: Tilt, interval: int, u: Lanes) -> Lanes:
    """f(u) over the group's factor."""
    ratio = _staying(tilt, interval, CENSORING, u) * tilt.inverse_change[interval]
    return ratio / _staying(tilt, interval, ENTRY, u) if sets.has_entry else ratio


@inlined
def _share_of_next(tilt: Tilt, interval: int, passed: float) -> Lanes:
    """The next knot's part in the group's chance of being under observation, which is linear in the share passed."""
    part = passed * tilt.change[interval]
    return part / (1.0 - passed + part)
