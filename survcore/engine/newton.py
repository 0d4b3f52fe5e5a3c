"""Newton's method in lanes, with a trust region, step halving and a cap on the iterations.

QUICK takes the shared columns' information to be that of the covariate-only fit. The score is exact, so the maximum
is too; a lane that converges slowly is given up, for EXACT to take over. FIRTH is EXACT with the penalty.
"""

import numpy as np

from survcore.engine.algebra import combine, copy, dot, extend_factor, factorise, fill, solve_lower, solve_upper
from survcore.engine.elementary import log
from survcore.engine.firth import penalise
from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, Mask, any_lane, larger, smaller, splat, sqrt, where
from survcore.engine.likelihood import (
    curvature,
    evaluate,
    evaluate_with_curvature,
    expected_events,
    inform,
    log_likelihood,
)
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
    If `guided`, the first step is `parameters.guess`, and the start needs only its score and the factor.
    """
    parameters = work.parameters
    step = parameters.step
    count = len(step)
    nobody = active & ~active
    converged = nobody
    best = splat(-np.inf)
    slope = splat(np.inf)
    length = last_length = last_variance = splat(0.0)
    for iteration in range(_ITERATIONS[method]):
        # The slope along the last step shows an overshoot for free, and also where the likelihood's change is lost
        # to rounding. Steps that ignore some curvature (the penalty's, or QUICK's) can swing around the maximum.
        overshot = ~(dot(parameters.score, parameters.taken, count) >= -_OVERSHOOT * slope) & (slope < np.inf)
        fallen = nobody
        if method != QUICK:
            objective = log_likelihood(work) + penalty
            fallen = ~(objective >= best - _ROUNDING * (1.0 + abs(best)))
            best = where(overshot | fallen, best, objective)

        # With I = LL′, the step is I⁻¹U. Halfway there, L⁻¹U is the step in standard errors.
        solve_lower(parameters.cholesky, parameters.score, free, step)
        length = sqrt(dot(step, step, free))
        done = length < _NEGLIGIBLE_STEP
        leaning = nobody
        guessing = guided and iteration == 0
        if method == QUICK and (free < count or len(work.rows.own) == 0):
            # Only the likelihood is wanted, whose error is of third order.
            done |= length * length * length < _LIKELIHOOD_ERROR * last_length
        elif method == QUICK:
            allowed = _SE_ERROR_AFTER_GUESS if guided and iteration == 1 else _SE_ERROR
            done |= (length < _SHORT_STEP) & (length * _sensitivity(work, last_variance, last_length) < allowed)
            leaning = _is_leaning(work, shared.shape[1], guided)
            last_variance = _variance(work)
            bent = active & (length > _LONG_STEP)
            if any_lane(bent) and len(work.rows.own) == 1 and not guessing:
                step[count - 1] *= where(bent, _bend(sets, work), 1.0)
        if method == QUICK and iteration > 3:
            active &= done | (length < _SLOW_CONTRACTION * last_length) | (length > 1.0)
        solve_upper(parameters.cholesky, free, step)
        if guessing:
            copy(parameters.guess, step)
            done = nobody
        worse = (overshot & ~done) | fallen
        converged |= active & done & ~leaning & ~worse
        active &= ~converged
        if not any_lane(active):
            break

        _move(work, active, worse)
        slope = where(worse, 0.5 * slope, dot(parameters.score, parameters.taken, count))
        last_length = where(worse, last_length, length)
        if any_lane(active & leaning & ~worse):
            _straighten(shared, work, active & leaning & ~worse)
        penalty = _evaluate_again(sets, shared, work, method, free)
    return penalty, 0.5 * length * length, converged


@kernel
def _evaluate_again(sets: RiskSets, shared: Floats, work: Workspace, method: int, free: int) -> Lanes:
    parameters = work.parameters
    if method == QUICK and free == len(parameters.value) and len(work.rows.own) == 1:
        evaluate_with_curvature(sets, shared, work)
        extend_factor(parameters.information, parameters.floor, free - 1, free, parameters.cholesky)
        return splat(0.0)
    evaluate(sets, shared, work)
    return prepare(sets, shared, work, method, free)


@kernel
def _move(work: Workspace, active: Mask, worse: Mask) -> None:
    """Take as much of the step as the trust region allows; or, where the last one made it worse, undo half of that."""
    parameters = work.parameters
    room = larger(_extent(parameters.value, parameters.reach), _TRUST_RADIUS)
    share = smaller(room / _extent(parameters.step, parameters.reach), 1.0)
    for column in range(len(parameters.value)):
        move = where(worse, -0.5 * parameters.taken[column], share * parameters.step[column])
        parameters.taken[column] = where(worse, -move, move)
        parameters.value[column] += where(active, move, 0.0)


@inlined
def _variance(work: Workspace) -> Lanes:
    """Of the last coefficient."""
    last = len(work.parameters.value) - 1
    inverse_pivot = work.parameters.cholesky[last, last]
    return inverse_pivot * inverse_pivot


@kernel
def _sensitivity(work: Workspace, last_variance: Lanes, last_length: Lanes) -> Lanes:
    """The share by which a step of length 1 moves the standard error: as it just did, or as its heaviest row could."""
    reach = work.parameters.reach[len(work.parameters.reach) - 1]
    variance = _variance(work)
    return larger(_PER_LEVERAGE * reach * reach * variance, 0.5 * abs(last_variance / variance - 1.0) / last_length)


@kernel
def _is_leaning(work: Workspace, q: int, guided: bool) -> Mask:
    """Whether the q shared columns explain so much of the own ones that their approximate information matters."""
    parameters = work.parameters
    cholesky = parameters.cholesky
    last = len(cholesky) - 1
    overlap = variance = splat(0.0)
    for column in range(q, last + 1):
        overlap += dot(cholesky[column], cholesky[column], q)
        variance += cholesky[column, column] * cholesky[column, column]
    # From the covariate-only fit, the covariates' information is off by about the linear predictor's change.
    change = 0.5 * abs(parameters.value[last]) * parameters.reach[last] if guided else splat(1.0)
    return overlap * variance * smaller(change, 1.0) > _LEANING


@kernel
def _extent(coefficients: Array, reach: Array) -> Lanes:
    """About the largest linear predictor that these coefficients give."""
    total = splat(0.0)
    for column in range(len(reach)):
        total += (coefficients[column] * reach[column]) * (coefficients[column] * reach[column])
    return sqrt(total)


@kernel
def _bend(sets: RiskSets, work: Workspace) -> Lanes:
    """The factor on the feature's step that is exact if its information changes exponentially, as skewed ones' does.

    That rate is K₃/V, for the third cumulant K₃ = Σᵢ xᵢ²·(3·(Hx)ᵢ − 2·μᵢ·xᵢ) + 2·Σₑ wₑ·x̄ₑ³.
    """
    feature = work.rows.own[0]
    cumulant = splat(0.0)
    for row in range(len(feature)):
        value = feature[row]
        curved = curvature(sets, work, work.cumulative.hazard, value, row)
        cumulant += value * value * (3.0 * curved - 2.0 * expected_events(sets, work, row) * value)
    for event in range(len(sets.event_row)):
        mean = work.events.mean[event]
        cumulant += 2.0 * work.weighting.event[event] * mean * mean * mean
    last = len(work.parameters.step) - 1
    step = work.parameters.step[last] * work.parameters.cholesky[last, last]
    return bend(cumulant * step * _variance(work))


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
        combine(shared, work.rows.own, part, work.rows.own[own - q])
