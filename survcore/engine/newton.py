"""Newton's method in lanes, with a trust region, step halving and a cap on the iterations.

QUICK takes the shared columns' information to be that of the covariate-only fit. The score is exact, so the maximum
is too; a lane that converges slowly is given up, for EXACT to take over. FIRTH is EXACT with the penalty.
"""

import numpy as np

from survcore.engine.algebra import combine, dot, factorise, fill, solve_lower, solve_upper
from survcore.engine.elementary import log
from survcore.engine.firth import penalise
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, Mask, any_lane, larger, smaller, splat, sqrt, where
from survcore.engine.likelihood import evaluate, evaluate_with_curvature, inform, log_likelihood
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.workspace import Array, Workspace

QUICK, EXACT, FIRTH = range(3)
_ITERATIONS = (16, 80, 300)

# Lengths of steps are in standard errors.
_NEGLIGIBLE_STEP = 1e-7
_SHORT_STEP = 1e-3  # short enough for QUICK to predict its error from the last two steps
_LONG_STEP = 0.05
_SE_ERROR = 2e-7
_LIKELIHOOD_ERROR = 3e-7
_SE_ERROR_AFTER_GUESS = 5e-7  # only a large study gets that close in one step, and there the prediction is sure
_PER_LEVERAGE = 0.3
_OVERSHOOT = 0.6  # of the slope at a step's start, reversed at its end
_SLOW_CONTRACTION = 0.6
_LEANING = 1e-6  # the share of the feature's information that the shared columns may explain
_TRUST_RADIUS = 4.0  # the change in the linear predictor that a step may always make
_ROUNDING = 1e-11  # relative, in a log likelihood
NO_INFORMATION = 1e-10  # a pivot that falls to this share of its first value marks a coefficient going to infinity


@kernel
def prepare(sets: RiskSets, shared: Floats, work: Workspace, method: int, free: int) -> Lanes:
    """After `evaluate`: set the information and its factor, and return the penalty."""
    parameters = work.parameters
    count = len(work.parameters.value)
    if method != QUICK:
        inform(sets, shared, work, 0)
    elif free > shared.shape[1]:
        inform(sets, shared, work, shared.shape[1])
    factorise(parameters.information, parameters.floor, count if method == FIRTH else free, parameters.cholesky)
    return penalise(sets, shared, work) if method == FIRTH else splat(0.0)


@kernel
def maximise(
    sets: RiskSets, shared: Floats, work: Workspace, method: int, free: int, active: Mask, penalty: Lanes, guided: bool
) -> tuple[Lanes, Lanes, Mask]:
    """Maximise over the first `free` coefficients, from a start that is evaluated and prepared, with this penalty.

    Returns the penalty at the last point evaluated, the gain that the last `step` from there would bring, and which
    lanes converged. A lane stops moving when it converges, so that its neighbours do not change its result.
    If `guided`, the first step is `parameters.guess`.
    """
    parameters = work.parameters
    value = parameters.value
    step = parameters.step
    taken = parameters.taken
    count = len(parameters.value)
    converged = active & ~active
    best = splat(-np.inf)
    slope = splat(np.inf)
    length = last_length = last_variance = splat(0.0)
    for iteration in range(_ITERATIONS[method]):
        # The slope along the last step shows an overshoot for free, and also where the likelihood's change is lost
        # to rounding. Steps that ignore some curvature (the penalty's, or QUICK's) can swing around the maximum.
        worse = ~(dot(parameters.score, taken, count) >= -_OVERSHOOT * slope) & (slope < np.inf)
        fallen = converged & ~converged
        if method != QUICK:
            objective = log_likelihood(work) + penalty
            fallen = ~(objective >= best - _ROUNDING * (1.0 + abs(best)))
            best = where(worse | fallen, best, objective)
        solve_lower(parameters.cholesky, parameters.score, free, step)
        length = sqrt(dot(step, step, free))
        done = length < _NEGLIGIBLE_STEP
        leaning = converged & ~converged
        if method == QUICK and (free < count or len(work.rows.own) == 0):
            # Only the likelihood is wanted, whose error is of third order.
            done |= length * length * length < _LIKELIHOOD_ERROR * last_length
        elif method == QUICK:
            inverse_pivot = parameters.cholesky[count - 1, count - 1]
            variance = inverse_pivot * inverse_pivot
            # How much the standard error moves for a step of length 1: as it just did, or as its heaviest row could.
            leverage = parameters.reach[count - 1] * parameters.reach[count - 1] * variance
            sensitivity = 0.5 * abs(last_variance / variance - 1.0) / last_length
            allowed = _SE_ERROR_AFTER_GUESS if guided and iteration == 1 else _SE_ERROR
            done |= (length < _SHORT_STEP) & (length * larger(_PER_LEVERAGE * leverage, sensitivity) < allowed)
            # From the covariate-only fit, the covariates' information is off by about the linear predictor's change.
            change = 0.5 * abs(value[count - 1]) * parameters.reach[count - 1] if guided else splat(1.0)
            leaning = _explained(parameters.cholesky, shared.shape[1]) * smaller(change, 1.0) > _LEANING
            last_variance = variance
            bent = active & (length > _LONG_STEP)
            if any_lane(bent) and len(work.rows.own) == 1 and not (guided and iteration == 0):
                step[count - 1] *= where(bent, _bend(sets, work, step[count - 1] * inverse_pivot * variance), 1.0)
        if method == QUICK and iteration > 3:
            active &= done | (length < _SLOW_CONTRACTION * last_length) | (length > 1.0)
        solve_upper(parameters.cholesky, free, step)
        for column in range(count if guided and iteration == 0 else 0):
            step[column] = where(done, step[column], parameters.guess[column])
        worse = (worse & ~done) | fallen
        converged |= active & done & ~leaning & ~worse
        active &= ~converged
        if not any_lane(active):
            break

        room = larger(_extent(value, parameters.reach), _TRUST_RADIUS)
        share = smaller(room / _extent(step, parameters.reach), 1.0)
        for column in range(count):
            move = where(worse, -0.5 * taken[column], share * step[column])
            taken[column] = where(worse, -move, move)
            value[column] += where(active, move, 0.0)
        slope = where(worse, 0.5 * slope, dot(parameters.score, taken, count))
        last_length = where(worse, last_length, length)
        if any_lane(active & leaning & ~worse):
            _straighten(shared, work, active & leaning & ~worse)
        if method == QUICK and free == count and len(work.rows.own) == 1:
            evaluate_with_curvature(sets, shared, work)
            factorise(parameters.information, parameters.floor, free, parameters.cholesky)
        else:
            evaluate(sets, shared, work)
            penalty = prepare(sets, shared, work, method, free)
    return penalty, 0.5 * length * length, converged


@kernel
def _extent(coefficients: Array, reach: Array) -> Lanes:
    """About the largest linear predictor that these coefficients give."""
    total = splat(0.0)
    for column in range(len(reach)):
        total += (coefficients[column] * reach[column]) * (coefficients[column] * reach[column])
    return sqrt(total)


@kernel
def _explained(cholesky: Array, q: int) -> Lanes:
    """About the share of the own columns' information that the q shared columns account for."""
    overlap = variance = splat(0.0)
    for column in range(q, len(cholesky)):
        overlap += dot(cholesky[column], cholesky[column], q)
        variance += cholesky[column, column] * cholesky[column, column]
    return overlap * variance


@kernel
def _bend(sets: RiskSets, work: Workspace, step_per_information: Lanes) -> Lanes:
    """The factor on the feature's step that is exact if its information changes exponentially, as skewed ones' does."""
    rows = work.rows
    events = work.events
    feature = work.rows.own[len(work.rows.own) - 1]
    cumulant = splat(0.0)
    for row in range(len(feature)):
        value = feature[row]
        cumulant += value * value * (3.0 * rows.curved[row] - 2.0 * rows.expected[row] * value)
    for event in range(len(sets.event_row)):
        mean = events.mean[event]
        cumulant += 2.0 * work.weighting.event[event] * mean * mean * mean
    return bend(cumulant * step_per_information)


@kernel
def bend(growth: Lanes) -> Lanes:
    """The factor on a step over which, at its first rate, the information would grow by this share."""
    growth = larger(growth, -0.8)
    return where(abs(growth) > 1e-6, log(1.0 + growth) / growth, 1.0)


@kernel
def _straighten(shared: Floats, work: Workspace, chosen: Mask) -> None:
    """Make the own columns orthogonal to the shared ones again, so that their approximate information hardly matters.

    The model stays the same: the shared coefficients take up the part that is removed.
    """
    parameters = work.parameters
    q = shared.shape[1]
    part = parameters.solution
    for own in range(q, len(part)):
        fill(part, splat(0.0))
        for column in range(q):
            part[column] = parameters.cholesky[own, column]
        solve_upper(parameters.cholesky, q, part)
        for column in range(q):
            part[column] = where(chosen, -part[column], 0.0)
            parameters.value[column] -= part[column] * parameters.value[own]
            parameters.taken[column] -= part[column] * parameters.taken[own]
            parameters.observed[own] += part[column] * parameters.observed[column]
        part[own] = splat(1.0)
        combine(shared, work.rows.own, part, None, work.rows.own[own - q])
