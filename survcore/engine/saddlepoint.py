"""A score test that is right in the tails, with case weights, clusters and estimated weights too.

The score is about a sum of leverage times martingale residual. Holding the leverages fixed and drawing the residuals
from their pool gives its null distribution, whose tail Barndorff-Nielsen's r* approximates. For the cumulant
generating function K(t) = Σᵢ Kᵢ(t·leverageᵢ), and the tilt t at which K′(t) is the score s:

    r = √(2·(t·s − K(t)))        r* = r + log(t·√K″(t) / r) / r
"""

import math

from survcore.engine.algebra import dot, fill
from survcore.engine.jit import inlined, kernel
from survcore.engine.lanes import WIDTH, Lanes, Mask, lane, larger, splat, sqrt, where, with_lane
from survcore.engine.likelihood import expected_events
from survcore.engine.null_model import NullModel
from survcore.engine.residual_pool import NODES, ResidualPool
from survcore.engine.risk_sets import EVENT, RiskSets
from survcore.engine.sandwich import subcohort_rebate, sum_of_squares
from survcore.engine.workspace import Array, Workspace

# The sandwich counts as much as the working variance at this many effective units, times the residuals' kurtosis.
_TRUST = 200.0
_CHANCE = 2.5  # standard errors by which the sandwich may differ from the working variance, and not refute it
_NORMAL_SHARE = 0.005  # of the variance; with it every score has a saddlepoint
_CENTRE = 0.5  # within this many standard deviations r* is unstable, and not needed
_TAIL = 2.0
_DOMINANT = 0.5  # short of the tail, normal is close enough unless z times the largest standardised term passes this


@kernel
def score_deviate(
    sets: RiskSets, null: NullModel, work: Workspace, direction: Array, score: Lanes, active: Mask
) -> Lanes:
    """The normal deviate with the score's tail probability. `rows.curved` holds the direction's curvature."""
    pool = null.pool
    rows = work.rows
    n = len(work.rows.risk)
    terms = rows.spare
    sums = work.weighting.running[: pool.cells]
    sizes = rows.residual[: pool.cells]
    # A row's leverage is its distance from the means of the risk sets that it meets. Those depend on how long it
    # lasts, which is the very thing to be drawn, so they are averaged over its cell.
    fill(sums, splat(0.0))
    fill(sizes, splat(0.0))
    for row in range(n):
        expected = expected_events(sets, work, row)
        present = expected > 0.0
        sums[pool.row_cell[row]] += where(present, direction[row] - rows.curved[row] / expected, 0.0)
        sizes[pool.row_cell[row]] += where(present, 1.0, 0.0)
    for cell in range(pool.cells):
        sums[cell] /= sizes[cell]
    _set_draws(sets, null, work)
    largest = untilted = splat(0.0)
    for row in range(n):
        expected = expected_events(sets, work, row)
        leverage = where(expected > 0.0, (direction[row] - sums[pool.row_cell[row]]) * pool.row_factor[row], 0.0)
        one_draw = leverage * pool.row_sd[row]
        terms[row] = one_draw * sqrt(rows.draws[row])  # the row's standard deviation in the score, signed
        rows.residual[row] = leverage * (work.weighting.sample[row] * (sets.kind[row] == EVENT) - expected)
        largest = larger(largest, abs(one_draw))
        untilted += rows.draws[row] * leverage * leverage * (pool.row_residual[row] * pool.row_residual[row])
    independent = dot(terms, terms, n)
    working = independent + pool.correlation * (sum_of_squares(sets, work, terms) - independent)
    working = larger(working, 0.1 * independent)
    if sets.knots.count:  # the pool's residuals were made without the weights that follow the feature
        working += larger(dot(rows.residual, rows.residual, n) - untilted, 0.0)
    rebate = subcohort_rebate(sets, rows.residual)
    working = larger(working - rebate, 0.1 * independent)
    sandwich = sum_of_squares(sets, work, rows.residual) - rebate
    for row in range(n):
        rows.residual[row] = terms[row] * terms[row]
    fourth = sum_of_squares(sets, work, rows.residual)
    units = independent * independent / fourth
    skewness = dot(rows.residual, terms, n) / sqrt(independent * dot(rows.residual, rows.residual, n))
    # A skewed feature's sandwich grows with its score, which is no sign that the working variance is wrong.
    allowed = (_CHANCE + abs(skewness * score) / sqrt(working)) * sqrt(pool.kurtosis / units)
    excess = (sandwich / working - 1.0) / allowed
    trust = larger(1.0 - 1.0 / (excess * excess), units / (_TRUST * pool.kurtosis + units))
    variance = working + (sandwich - working) * trust

    deviate = score / sqrt(variance)
    skewed = (abs(deviate) > _CENTRE) & (abs(deviate) * largest > _DOMINANT * sqrt(independent))
    wanted = where(active & (skewed | (abs(deviate) > _TAIL)), 1.0, 0.0)
    for row in range(n):
        terms[row] /= sqrt(rows.draws[row])  # of one draw again
    for j in range(WIDTH):
        if lane(wanted, j):
            corrected = _r_star(pool, terms, rows.draws, j, lane(score, j), lane(independent, j), lane(variance, j))
            deviate = with_lane(deviate, j, corrected)
    return deviate


@kernel
def _set_draws(sets: RiskSets, null: NullModel, work: Workspace) -> None:
    """The pool knows the shared covariates alone. A lane's other columns, such as an interaction's main effect, make
    some rows' events likelier. Such a row counts as more draws, since its residual varies more but jumps no further.
    """
    draws = work.rows.draws
    pool = null.pool
    fill(draws, splat(1.0))
    if len(work.rows.own) == 1:
        return
    for row in range(len(draws)):
        hazard_ratio = expected_events(sets, work, row) / null.expected[row]
        before = splat(pool.row_chance[row])
        # With steady hazards, the ratio multiplies the odds that the event comes before any other exit.
        after = hazard_ratio * before / (1.0 - before + hazard_ratio * before)
        growth = _residual_variance(after, pool.oversampling) / _residual_variance(before, pool.oversampling)
        draws[row] = where(growth > 0.0, growth, 1.0)


@kernel
def _residual_variance(chance: Lanes, oversampling: float) -> Lanes:
    """Of a sampled row with this chance of the event. If cases are sampled as others are, it is that chance."""
    no_event = 1.0 - chance
    in_cohort = chance + (oversampling - 1.0) * chance * chance * no_event
    sampled = chance + no_event / oversampling
    return in_cohort / sampled


@inlined
def _row_cumulants(pool: ResidualPool, row: int, at: float, draws: float) -> tuple[float, float, float]:
    """K, K′ and K″ of the sum of a row's draws."""
    node = pool.row_class[row] * NODES + min(int((at / (1 + abs(at)) + 1) * (NODES / 2)), NODES - 1)
    offset = at - pool.cumulants[node, 0]
    second = pool.cumulants[node, 3]
    value = pool.cumulants[node, 1] + offset * (pool.cumulants[node, 2] + 0.5 * offset * second)
    first = pool.cumulants[node, 2] + offset * second
    if draws >= 1.0:
        return draws * value, draws * first, draws * second
    # Less than one draw is a chance of a whole one. Scaling K would put a single event beyond what can happen.
    tilted = draws / (draws + (1.0 - draws) * math.exp(-value))
    return value + math.log(draws / tilted), tilted * first, tilted * (second + (1.0 - tilted) * first * first)


@kernel
def _r_star(
    pool: ResidualPool, terms: Array, draws: Array, j: int, score: float, independent: float, variance: float
) -> float:
    """Variance beyond that of independent terms acts as if each came in that many identical copies."""
    sign = math.copysign(1.0, score)
    target = abs(score)
    drawn = 1 - _NORMAL_SHARE
    normal = _NORMAL_SHARE * independent
    low = 0.0
    high = math.inf
    tilt = target / independent
    value = slope = curvature = 0.0
    for _ in range(100):
        value = slope = curvature = 0.0
        for row in range(len(terms)):
            term = sign * lane(terms[row], j)
            own, first, second = _row_cumulants(pool, row, tilt * term, lane(draws[row], j))
            value += own
            slope += term * first
            curvature += term * term * second
        value = drawn * value + 0.5 * normal * tilt * tilt
        slope = drawn * slope + normal * tilt
        curvature = drawn * curvature + normal
        step = (target - slope) / curvature
        if abs(step) < 0.01 * tilt and step * step * curvature < 0.001:
            break
        low, high = (tilt, high) if step > 0 else (low, tilt)
        tilt = tilt + step if low < tilt + step < high else 0.5 * (low + high)
    copies = variance / independent
    step = (target - slope) / curvature
    root = math.sqrt(max(2 * (tilt * target - value) + step * step * curvature, 1e-300) / copies)
    return sign * max(root + math.log((tilt + step) * math.sqrt(curvature / copies) / root) / root, 0.0)
