"""Make a block of features ready to fit: describe them, rule out the unusable, and take out the covariates."""

import numpy as np

from survcore.engine.algebra import combine, copy, project
from survcore.engine.block import (
    CARRIER_EVENTS,
    CARRIERS,
    CONSTANT,
    COUNT,
    EVENTS,
    FILTERED,
    GENOTYPE,
    INFINITE,
    OK,
    SD,
    TOO_FEW_EVENTS,
    TOO_MISSING,
    BlockPlan,
)
from survcore.engine.dependence import follows_observation
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, Mask, splat, where
from survcore.engine.loading import (
    FeatureSource,
    Summary,
    count_carriers,
    count_samples,
    has_gaps,
    load,
    standardise,
    weigh_samples,
)
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import RiskSets
from survcore.engine.tilt import tilt_weights
from survcore.engine.workspace import Array, Workspace

_COLLINEAR = 1e-9  # the share of a feature's variance that must be left after adjustment


@kernel
def load_block(
    sets: RiskSets, null: NullModel, plan: BlockPlan, source: FeatureSource, first: int, work: Workspace, results: Array
) -> tuple[Lanes, Mask]:
    """Load, describe and standardise the own columns. Returns each lane's status, and `Summary.extreme`."""
    parameters = work.parameters
    q = null.shared.shape[1]
    complete = work.weighting.complete
    status = splat(OK)
    extreme = status < 0.0
    lowest = splat(0.0)
    for column in range(len(work.rows.own)):
        values = work.rows.own[column] if column < len(work.rows.own) - 1 else work.rows.tested[0]
        summary = load(sets, source, first, min(column, plan.feature), lowest, column > plan.feature, values)
        lowest = summary.lowest
        extreme = summary.extreme
        gaps = has_gaps(summary, values)
        if column == 0 and (gaps or not complete[0]):
            weigh_samples(sets, null, work, values, plan.trend)
            complete[0] = not gaps and not sets.knots.count
        shared_rows = len(source.counted) < len(values)
        rarer = splat(np.inf)
        if column == plan.feature:
            carriers = count_carriers(sets, source, values, summary, plan.dosages, plan.fewest_carriers)
            results[CARRIERS], results[CARRIER_EVENTS], rarer = carriers
            if shared_rows:
                results[COUNT], results[SD] = count_samples(source, values, summary)
        sd = standardise(values, summary)
        parameters.span[column] = summary.span
        parameters.reach[q + column] = summary.reach
        parameters.floor[q + column] = _COLLINEAR * sd * sd * summary.events
        if column == plan.feature:
            if not shared_rows:
                results[COUNT] = summary.count
                results[SD] = sd * summary.span
            results[EVENTS] = summary.events
            results[GENOTYPE] = where(summary.genotype, 1.0, 0.0)
            status = where(status == OK, _usability(plan, summary, results[COUNT], rarer), status)
        status = where((summary.count > 0.0) & ~(abs(summary.mean) < np.inf), INFINITE, status)
    return status, extreme


@kernel
def _usability(plan: BlockPlan, summary: Summary, count: Lanes, carriers: Lanes) -> Lanes:
    status = where(carriers < plan.fewest_carriers, FILTERED, OK)
    status = where(summary.events < plan.fewest_events, TOO_FEW_EVENTS, status)
    status = where(summary.span > 0.0, status, CONSTANT)
    return where(count < plan.fewest_samples, TOO_MISSING, status)


@kernel
def orient(sets: RiskSets, null: NullModel, plan: BlockPlan, work: Workspace) -> Mask:
    """Make the last own column orthogonal to the covariates, and tilt the weights if the risk sets allow.

    Returns the lanes whose weights should follow the feature, and cannot in these risk sets.
    """
    own = work.rows.own
    last = len(own) - 1
    nobody = splat(0.0) > 0.0
    _take_out_covariates(null, work, work.rows.tested, own[last])
    if not len(null.observation):
        return nobody
    for column in range(last):
        _take_out_covariates(null, work, own[column : column + 1], work.tilt.columns[column])
    copy(own[last], work.tilt.columns[last])
    follows = follows_observation(null, work)
    if not sets.knots.count:
        return follows
    tilt_weights(sets, work)
    return nobody


@kernel
def _take_out_covariates(null: NullModel, work: Workspace, table: Array, out: Array) -> None:
    """out = x − Z·Z′Hx, for the table's one column x and the whitened covariates Z."""
    part = work.parameters.solution
    q = null.shared.shape[1]
    project(null.curved, table, table[0], part[:q])
    for column in range(q):
        part[column] = -part[column]
    part[q] = splat(1.0)
    combine(null.shared, table, part, out)
