"""The partial likelihood and its derivatives, the same for both models: only the risk sets R differ (see `sweeps`).

Row i has the columns xᵢ and the risk rᵢ = weightᵢ·exp(xᵢ′β). Event e has the weight wₑ.

    total risk        Sₑ = Σᵢ R[e, i]·rᵢ
    hazard            hₑ = wₑ / Sₑ
    expected events   μᵢ = rᵢ·Λᵢ,  for the cumulative hazard  Λᵢ = Σₑ R[e, i]·hₑ
    log likelihood    ℓ = O′β − Σₑ wₑ·log Sₑ,  where O is the weighted sum of x over the events
    score             U = O − X′μ
    information       I = X′HX

H, the Hessian in the linear predictor, is never formed. For a direction v, with a value for each row:

    mean              v̄ₑ = Σᵢ R[e, i]·rᵢ·vᵢ / Sₑ
    curvature         (Hv)ᵢ = rᵢ·(Λᵢ·vᵢ − Mᵢ),  for the cumulative mean  Mᵢ = Σₑ R[e, i]·hₑ·v̄ₑ
"""

import numpy as np

from survcore.engine.algebra import add_projections, combine, combine_rows, dot, fill, project, solve_lower, solve_upper
from survcore.engine.elementary import exp, log
from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import Lanes, any_lane, larger, smaller, splat, where
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.sweeps import FIRST, ZEROTH, gather, gather_two, spread
from survcore.engine.workspace import TILE, Array, Workspace

_EXTREME = 1e290  # a total risk beyond this has met the clamp in exp
_CANCELLED = 1e-7
_REFINEMENTS = 30


@kernel
def evaluate(sets: RiskSets, shared: Floats, work: Workspace) -> None:
    """Set the risks, hazards and score at the current coefficients."""
    _set_risks(shared, work)
    set_hazards(sets, work)
    set_score(sets, shared, work, None)


@kernel
def evaluate_with_curvature(sets: RiskSets, shared: Floats, work: Workspace) -> None:
    """`evaluate`, and set the information's row of the one own column, in the same passes over the rows."""
    rows = work.rows
    events = work.events
    feature = rows.own[0]
    _set_risks(shared, work)
    work.weighting.lopsided[0] = 0.0
    gather_two(sets, work.weighting, rows.risk, feature, ZEROTH, events.inverse, events.mean)
    _hazards_from_totals(sets, work)
    if work.weighting.lopsided[0]:
        gather(sets, work.weighting, rows.risk, feature, FIRST, events.mean)
    accumulate_means(sets, work, events.hazard)
    set_score(sets, shared, work, feature)


@kernel
def _set_risks(shared: Floats, work: Workspace) -> None:
    """rᵢ = baseᵢ·exp(xᵢ′β)"""
    rows = work.rows
    for start in range(0, len(shared), TILE):
        end = min(start + TILE, len(shared))
        combine_rows(shared, rows.own, work.parameters.value, start, end, rows.risk)
        for row in range(np.uint64(start), np.uint64(end)):
            rows.risk[row] = rows.base[row] * exp(rows.risk[row])


@kernel
def set_hazards(sets: RiskSets, work: Workspace) -> None:
    """From the risks: 1/S, h and Λ."""
    work.weighting.lopsided[0] = 0.0
    gather(sets, work.weighting, work.rows.risk, work.rows.risk, ZEROTH, work.events.inverse)
    _hazards_from_totals(sets, work)


@kernel
def _hazards_from_totals(sets: RiskSets, work: Workspace) -> None:
    """`events.inverse` comes with S."""
    events = work.events
    weighting = work.weighting
    if len(sets.late.rows) and _is_lopsided(work):
        weighting.lopsided[0] = 1.0
        gather(sets, weighting, work.rows.risk, work.rows.risk, ZEROTH, events.inverse)
    for event in range(len(weighting.event)):
        weight = weighting.event[event]
        inverse = 1.0 / where(weight > 0.0, events.inverse[event], 1.0)
        events.inverse[event] = inverse
        events.hazard[event] = weight * inverse
    spread(sets, weighting, events.hazard, work.cumulative.hazard)


@kernel
def _is_lopsided(work: Workspace) -> bool:
    """Whether some risk set's total is a small difference of large sums, as after a late outlier."""
    everyone = splat(0.0)
    least = splat(np.inf)
    for row in range(len(work.rows.risk)):
        everyone += work.rows.risk[row]
    for event in range(len(work.weighting.event)):
        least = smaller(where(work.weighting.event[event] > 0.0, work.events.inverse[event], np.inf), least)
    return any_lane(least < _CANCELLED * everyone)


@inlined
def expected_events(sets: RiskSets, work: Workspace, row: int) -> Lanes:
    """μᵢ = rᵢ·Λᵢ"""
    return work.rows.risk[row] * work.cumulative.hazard[sets.row_place[row]]


@inlined
def curvature(sets: RiskSets, work: Workspace, cumulative_hazard: Array, value: Lanes, row: int) -> Lanes:
    """(Hv)ᵢ = rᵢ·(Λᵢ·vᵢ − Mᵢ), after `accumulate_means`."""
    place = sets.row_place[row]
    return work.rows.risk[row] * (cumulative_hazard[place] * value - work.cumulative.mean[place])


@kernel
def set_score(sets: RiskSets, shared: Floats, work: Workspace, feature: Array | None) -> None:
    """U = O − X′μ. Given the one own column x, after `accumulate_means`, also its row of the information, X′Hx."""
    parameters = work.parameters
    score = parameters.score
    information = parameters.information[max(len(score) - 1, 0) :]
    expected = work.tiles[0]
    curved = work.tiles[1]
    n = len(shared)
    fill(score, splat(0.0))
    if feature is not None:
        fill(information[0], splat(0.0))
    for start in range(0, n, TILE):
        size = min(TILE, n - start)
        for k in range(size):
            row = np.uint64(start + k)
            expected[k] = expected_events(sets, work, row)
            if feature is not None:
                curved[k] = curvature(sets, work, work.cumulative.hazard, feature[row], row)
        if feature is None:
            add_projections(shared, work.rows.own, start, expected[:size], score, None, None)
        else:
            add_projections(shared, work.rows.own, start, expected[:size], score, curved, information[0])
    for column in range(len(score)):
        score[column] = parameters.observed[column] - score[column]


@kernel
def log_likelihood(work: Workspace) -> Lanes:
    """ℓ = O′β − Σₑ wₑ·log Sₑ, where last evaluated; NaN if a risk set's total has left the range of floats."""
    parameters = work.parameters
    inverse = work.events.inverse
    total = dot(parameters.observed, parameters.value, len(parameters.value))
    lowest = splat(1.0)
    highest = splat(1.0)
    for event in range(len(work.weighting.event)):
        lowest = smaller(lowest, inverse[event])
        highest = larger(highest, inverse[event])
        total += work.weighting.event[event] * log(inverse[event])
    return where((lowest > 1 / _EXTREME) & (highest < _EXTREME), total, np.nan)


@kernel
def accumulate_means(sets: RiskSets, work: Workspace, hazard: Array) -> None:
    """Turn a direction's sums over the risk sets, in `events.mean`, into its means v̄, and set M."""
    events = work.events
    for event in range(len(sets.event_row)):
        mean = events.mean[event] * events.inverse[event]
        events.mean[event] = mean
        events.spare[event] = hazard[event] * mean
    spread(sets, work.weighting, events.spare, work.cumulative.mean)


@kernel
def curve(sets: RiskSets, work: Workspace, direction: Array) -> None:
    """Set `rows.curved` to Hv for a direction v, and `events.mean` to v̄."""
    gather(sets, work.weighting, work.rows.risk, direction, FIRST, work.events.mean)
    curve_from_sums(sets, work, direction, work.events.hazard, work.cumulative.hazard)


@kernel
def curve_from_sums(sets: RiskSets, work: Workspace, direction: Array, hazard: Array, cumulative_hazard: Array) -> None:
    """The rest of `curve`. The hazards are the fit's own, or weighted by some function of the event."""
    accumulate_means(sets, work, hazard)
    for row in range(len(direction)):
        work.rows.curved[row] = curvature(sets, work, cumulative_hazard, direction[row], row)


@kernel
def inform(sets: RiskSets, shared: Floats, work: Workspace, first: int) -> None:
    """Set the rows of I = X′HX from `first` on. The last column's curvature stays in the workspace."""
    rows = work.rows
    information = work.parameters.information
    q = shared.shape[1]
    for column in range(first, len(information)):
        direction = rows.direction if column < q else rows.own[column - q]
        if column < q:
            for row in range(len(shared)):
                direction[row] = splat(shared[row, column])
        curve(sets, work, direction)
        project(shared, rows.own, rows.curved, information[column, : column + 1])


@kernel
def solve_exactly(sets: RiskSets, shared: Floats, work: Workspace, tolerance: Lanes) -> Lanes:
    """Solve I·solution = target, although the factor may be of an approximate information.

    Refines until the squared error, in the information's norm, is under `tolerance`. Returns target′solution, and
    leaves X·solution in `rows.direction`, with its curvature.
    """
    rows = work.rows
    parameters = work.parameters
    solution = parameters.solution
    remainder = parameters.remainder
    correction = parameters.correction
    count = len(solution)
    error = splat(0.0)
    fill(solution, splat(0.0))
    solve_lower(parameters.cholesky, parameters.target, count, correction)
    for _ in range(_REFINEMENTS):
        solve_upper(parameters.cholesky, count, correction)
        for column in range(count):
            solution[column] += correction[column]
        combine(shared, rows.own, solution, rows.direction)
        curve(sets, work, rows.direction)
        project(shared, rows.own, rows.curved, remainder)
        for column in range(count):
            remainder[column] = parameters.target[column] - remainder[column]
        solve_lower(parameters.cholesky, remainder, count, correction)
        error = dot(correction, correction, count)
        if not any_lane(error > tolerance):
            break
    product = dot(parameters.target, solution, count) + dot(remainder, solution, count) + error
    return where(error <= tolerance, product, np.nan)
