"""Fit blocks of features, one feature to a lane, from raw values to test statistics."""

import numpy as np

from survcore.engine.algebra import copy, dot, factorise, fill, solve_lower
from survcore.engine.block import (
    COLLINEAR,
    CONTRASTS,
    DEVIATE,
    FREEDOM,
    NEEDS_EXACT,
    NEEDS_FIRTH,
    NEEDS_TILT,
    NOT_CONVERGED,
    OK,
    PENALISED,
    RATIO,
    SCORE,
    SCREENED_OUT,
    STATUS,
    TILTED,
    TREND,
    WALD,
    BlockPlan,
)
from survcore.engine.elementary import exp
from survcore.engine.first_step import expand
from survcore.engine.jit import entry_point, inlined, kernel
from survcore.engine.lanes import WIDTH, Lanes, Mask, any_lane, larger, smaller, splat, sqrt, where
from survcore.engine.likelihood import curve, log_likelihood, set_hazards, set_score, solve_exactly
from survcore.engine.loading import (
    FeatureSource,
)
from survcore.engine.newton import EXACT, FIRTH, NO_INFORMATION, QUICK, maximise, prepare
from survcore.engine.null_model import NullModel
from survcore.engine.preparation import load_block, orient
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.saddlepoint import score_deviate
from survcore.engine.sandwich import (
    add_residuals,
    clear_residuals,
    degrees_of_freedom,
    effective_units,
    finish_residuals,
    sandwich_variance,
)
from survcore.engine.trend import trend_statistic
from survcore.engine.workspace import Array, Workspace

_COLLAPSED = 1e-3  # a fit that ran out of iterations with this share of its information was diverging
_TRACE = 1e4  # times the floor
_LARGE_EFFECT = 10.0  # the log hazard ratio over the feature's range
_SANDWICH_TOLERANCE = 4e-12  # the squared relative error of its direction
_ROUGH_DIRECTION = 1e-3  # the same, for the saddlepoint test


@entry_point
def fit_blocks(
    sets: RiskSets, null: NullModel, plan: BlockPlan, source: FeatureSource, method: int, work: Workspace, out: Array
) -> None:
    """out[block] gets the results of each WIDTH of the source's features."""
    for block in range(len(out)):
        results = out[block]
        fill(results, splat(np.nan))
        status, extreme = load_block(sets, null, plan, source, block * WIDTH, work, results)
        if any_lane(status == OK):
            status = _mark(status, orient(sets, null, plan, work), NEEDS_TILT)
        if any_lane(status == OK):
            status = _fit(sets, null, plan, work, method, status, extreme, results)
        results[STATUS] = status
        results[TILTED] = splat(sets.knots.count > 0)


@kernel
def _fit(
    sets: RiskSets,
    null: NullModel,
    plan: BlockPlan,
    work: Workspace,
    method: int,
    status: Lanes,
    extreme: Mask,
    results: Array,
) -> Lanes:
    """Fit without the tested column, test its score, fit with it, and return each lane's status."""
    parameters = work.parameters
    last = len(parameters.value) - 1
    at_null = method == QUICK and null.converged and work.weighting.complete[0] > 0 and len(work.rows.own) == 1
    _start(sets, null, work)
    if at_null:
        _adopt_null_fit(sets, null, work)
        without = splat(null.loglik)
        penalty = splat(0.0)
    else:
        without, penalty, converged = _fit_without(sets, null.shared, work, method, status == OK)
        may_separate = method == EXACT and not len(null.pool.row_sd)
        status = _mark(status, ~converged, NEEDS_FIRTH if may_separate else _failure(method))

    inverse_pivot = parameters.cholesky[last, last]
    first_information = 1.0 / (inverse_pivot * inverse_pivot)
    dropped = _dropped(parameters.cholesky)
    status = _mark(status, ~(inverse_pivot > 0.0), NEEDS_EXACT if method == QUICK else COLLINEAR)
    # Covariates that separate stop just short of their limit, and so leave a trace of information where none is.
    status = _mark(status, (dropped > 0.0) & (first_information < _TRACE * parameters.floor[last]), COLLINEAR)
    if method != FIRTH:
        status = _test_and_screen(sets, null, plan, work, method, first_information, status, results)
        status = _mark(status, extreme, NEEDS_FIRTH)
        parameters.floor[last] = NO_INFORMATION * first_information
    if not any_lane(status == OK):
        return status

    penalty, gain, converged = maximise(sets, null.shared, work, method, last + 1, status == OK, penalty, at_null)
    results[RATIO] = 2.0 * (log_likelihood(work) + penalty + gain - without)
    results[WALD] = (parameters.value[last] + parameters.step[last]) / parameters.cholesky[last, last]
    converged &= results[RATIO] == results[RATIO]
    if method == EXACT:
        status = _mark(status, _is_diverging(work, converged, first_information, dropped), NEEDS_FIRTH)
    status = _mark(status, ~converged | (parameters.cholesky[last, last] == 0.0), _failure(method))
    for column in range(null.shared.shape[1], last if method == QUICK else 0):
        status = _mark(status, parameters.cholesky[column, column] == 0.0, NEEDS_EXACT)
    drift = _drift(null, work, first_information) if at_null else splat(np.inf)
    status = _report(sets, null.shared, plan, work, method, drift, status, results)
    return _mark(status, status == OK, PENALISED if method == FIRTH else OK)


@inlined
def _failure(method: int) -> int:
    return NEEDS_EXACT if method == QUICK else NOT_CONVERGED


@kernel
def _start(sets: RiskSets, null: NullModel, work: Workspace) -> None:
    """Put the coefficients at 0, which stands for the covariate-only fit, with that fit's information."""
    own = work.rows.own
    parameters = work.parameters
    q = null.shared.shape[1]
    events = splat(0.0)
    for column in range(len(own)):
        events = observed = splat(0.0)
        for row in sets.event_row:
            events += work.weighting.sample[row]
            observed += work.weighting.sample[row] * own[column, row]
        parameters.observed[q + column] = observed
    for column in range(q):
        fill(parameters.information[column], splat(0.0))
        parameters.information[column, column] = events / null.events
        parameters.reach[column] = splat(null.reach[column])
        parameters.floor[column] = splat(NO_INFORMATION)
    fill(parameters.value, splat(0.0))


@kernel
def _adopt_null_fit(sets: RiskSets, null: NullModel, work: Workspace) -> None:
    """Where every lane has every sample, the fit without the feature is the covariate-only one."""
    parameters = work.parameters
    expand(sets, null, work)
    factorise(parameters.information, parameters.floor, len(parameters.value), parameters.cholesky)
    if len(null.pool.row_sd):  # the saddlepoint test needs each row's part
        copy(work.rows.base, work.rows.risk)
        set_hazards(sets, work)
        curve(sets, work, work.rows.own[0])


@kernel
def _fit_without(
    sets: RiskSets, shared: Floats, work: Workspace, method: int, active: Mask
) -> tuple[Lanes, Lanes, Mask]:
    """Fit all but the tested column, and add that to the factor. Returns the maximum, its penalty, and convergence."""
    parameters = work.parameters
    last = len(parameters.value) - 1
    copy(work.rows.base, work.rows.risk)
    set_hazards(sets, work)
    set_score(sets, shared, work, None)
    penalty = prepare(sets, shared, work, method, last)
    penalty, gain, converged = maximise(sets, shared, work, method, last, active, penalty, np.bool_(False))
    maximum = log_likelihood(work) + penalty + gain
    if method == QUICK:
        prepare(sets, shared, work, method, last + 1)
    elif method == EXACT:  # its information already has the tested column
        factorise(parameters.information, parameters.floor, last + 1, parameters.cholesky)
    return maximum, penalty, converged


@kernel
def _test_and_screen(
    sets: RiskSets,
    null: NullModel,
    plan: BlockPlan,
    work: Workspace,
    method: int,
    information: Lanes,
    status: Lanes,
    results: Array,
) -> Lanes:
    """The score tests. They also screen several own columns, which the screen by matrix products does not take."""
    parameters = work.parameters
    count = len(parameters.value)
    own = len(work.rows.own)
    solve_lower(parameters.cholesky, parameters.score, count, parameters.step)
    results[SCORE] = parameters.step[count - 1]
    if not len(null.pool.row_sd):
        return status
    results[DEVIATE] = _test_score(sets, null, work, method, information, status == OK)
    if own == 1:
        return status
    beta = results[SCORE] / (sqrt(information) * parameters.span[own - 1])
    se = beta / results[DEVIATE]
    results[CONTRASTS] = beta
    results[CONTRASTS + 1] = se * se
    return _mark(status, abs(results[DEVIATE]) < plan.screen, SCREENED_OUT)


@kernel
def _is_diverging(work: Workspace, converged: Mask, first_information: Lanes, dropped_before: Lanes) -> Mask:
    """Whether the tested coefficient was on its way to infinity."""
    parameters = work.parameters
    last = len(parameters.value) - 1
    inverse_pivot = parameters.cholesky[last, last]
    collapsed = ~(inverse_pivot * inverse_pivot * first_information < 1.0 / _COLLAPSED)
    large = abs(parameters.value[last]) > _LARGE_EFFECT
    # Covariates that this lane's gaps separate are only near their limit, which a large effect can undo.
    doubtful = ~converged | (dropped_before > 0.0)
    return (_dropped(parameters.cholesky) > dropped_before) | ((collapsed | large) & doubtful)


@kernel
def _drift(null: NullModel, work: Workspace, first_information: Lanes) -> Lanes:
    """The root mean square of the risks' relative change since the covariate-only fit, exp(βx) − 1, or more."""
    last = len(work.parameters.value) - 1
    reach = work.parameters.reach[last]
    sd = sqrt(first_information / null.events)
    return (exp(abs(work.parameters.value[last]) * reach) - 1.0) * sd / reach


@kernel
def _report(
    sets: RiskSets,
    shared: Floats,
    plan: BlockPlan,
    work: Workspace,
    method: int,
    drift: Lanes,
    status: Lanes,
    results: Array,
) -> Lanes:
    """At the maximum: the contrasts and the test of proportional hazards."""
    for index in range(len(plan.contrasts)):
        estimate, variance = _contrast(sets, shared, plan, work, method, index, status == OK)
        place = CONTRASTS + 2 * index
        results[place] = where(status == SCREENED_OUT, results[place], estimate)
        results[place + 1] = where(status == SCREENED_OUT, results[place + 1], variance)
        if plan.sampled and index == 0:
            freedom = degrees_of_freedom(sets, work)
            results[FREEDOM] = smaller(effective_units(sets, work) - 1.0, freedom)
    status = _mark(status, ~(results[CONTRASTS + 1] > 0.0), _failure(method))
    if plan.trend:
        if method == FIRTH:  # the test takes the score without the penalty's gradient
            set_score(sets, shared, work, None)
        results[TREND] = trend_statistic(sets, shared, work, plan.sandwich, drift, status == OK)
    return status


@kernel
def _dropped(cholesky: Array) -> Lanes:
    """How many coefficients have no information."""
    count = splat(0.0)
    for column in range(len(cholesky)):
        count += where(cholesky[column, column] == 0.0, 1.0, 0.0)
    return count


@inlined
def _mark(status: Lanes, chosen: Mask, mark: int) -> Lanes:
    """The first reason stands."""
    return where(chosen & (status == OK), mark, status)


@kernel
def _test_score(
    sets: RiskSets, null: NullModel, work: Workspace, method: int, information: Lanes, active: Mask
) -> Lanes:
    """The saddlepoint's deviate, for the part of the tested column that the other columns do not explain."""
    parameters = work.parameters
    last = len(parameters.value) - 1
    score = parameters.step[last] / parameters.cholesky[last, last]
    if not any_lane(active & (parameters.information[last, last] > (1.0 + _ROUGH_DIRECTION) * information)):
        return score_deviate(sets, null, work, work.rows.own[len(work.rows.own) - 1], score, active)
    fill(parameters.target, splat(0.0))
    parameters.target[last] = information
    solve_exactly(sets, null.shared, work, where(active, _ROUGH_DIRECTION * information, np.inf))
    score = dot(parameters.solution, parameters.score, last + 1)
    deviate = score_deviate(sets, null, work, work.rows.direction, score, active)
    prepare(sets, null.shared, work, method, last + 1)
    return deviate


@kernel
def _contrast(
    sets: RiskSets, shared: Floats, plan: BlockPlan, work: Workspace, method: int, index: int, active: Mask
) -> tuple[Lanes, Lanes]:
    """An estimate c′β and its variance, c′I⁻¹c or the sandwich, in the units of the input."""
    parameters = work.parameters
    q = shared.shape[1]
    count = len(parameters.value)
    target = parameters.target
    fill(target, splat(0.0))
    for column in range(count - q):
        if plan.contrasts[index, column] != 0.0:
            target[q + column] = plan.contrasts[index, column] / parameters.span[column]
    estimate = dot(target, parameters.value, count) + dot(target, parameters.step, count)
    solve_lower(parameters.cholesky, target, count, parameters.correction)
    variance = dot(parameters.correction, parameters.correction, count)
    if not plan.sandwich:
        return estimate, variance
    variance = solve_exactly(sets, shared, work, where(active, _SANDWICH_TOLERANCE * variance, np.inf))
    clear_residuals(sets, work)
    add_residuals(sets, work, work.rows.direction, False, 1.0)
    finish_residuals(sets, work)
    sandwich = sandwich_variance(sets, work)
    # Under separation the residuals, and so the sandwich, stay small however little the data say.
    return estimate, larger(sandwich, variance) if method == FIRTH else sandwich + 0.0 * variance
