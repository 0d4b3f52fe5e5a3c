"""Each sample's part in the score along one direction, and the sandwich variance that they make.

The variance of a contrast c′β is c′I⁻¹·(Σᵢ uᵢ·uᵢ′)·I⁻¹c, for the rows' score residuals uᵢ. That is the sum of the
squared residuals of the single direction v = X·I⁻¹c, first summed within any clusters:

    residualᵢ = (vᵢ − v̄ₑ)·weightᵢ, if row i is event e;  − (Hv)ᵢ;  + ψᵢ

ψᵢ is Fine and Gray's term for the row's influence on the censoring weights.
"""

from survcore.engine.algebra import dot, fill
from survcore.engine.jit import kernel
from survcore.engine.lanes import Lanes, carry_on, larger, splat, where
from survcore.engine.likelihood import expected_events
from survcore.engine.risk_sets import CENSORED, COMPETING, ENTERING, EVENT, RiskSets
from survcore.engine.sweeps import FIRST, ZEROTH, accumulate_events, accumulate_rows
from survcore.engine.tilt import add_tilt_influence
from survcore.engine.workspace import Array, Workspace

_IF_CENSORED, _ON_EXIT = range(2)


@kernel
def add_residuals(sets: RiskSets, work: Workspace, direction: Array, timed: bool, sign: float) -> None:
    """Add sign times the score residuals of a direction, or of it times the clock, whose curvature is at hand.

    For Fine-Gray, the part that comes through the censoring weights waits for `finish_residuals`.
    """
    events = work.events
    weighting = work.weighting
    out = work.rows.residual
    if sets.fine_gray:
        _add_flow(sets, work, direction, events.timed_hazard if timed else events.hazard, sign)
    for row in range(len(out)):
        out[row] -= sign * work.rows.curved[row]
    for tie in range(len(sets.tie_bounds)):  # tied events are each compared with the mean of their means
        total = weight = splat(0.0)
        for event in range(sets.tie_bounds[tie, 0], sets.tie_bounds[tie, 1]):
            total += weighting.event[event] * events.mean[event]
            weight += weighting.event[event]
        for event in range(sets.tie_bounds[tie, 0], sets.tie_bounds[tie, 1]):
            events.mean[event] = where(weight > 0.0, total / weight, 0.0)
    for event in range(len(sets.event_row)):
        row = sets.event_row[event]
        size = weighting.sample[row] * events.clock[event] if timed else weighting.sample[row]
        out[row] += sign * size * (direction[row] - events.mean[event])


@kernel
def clear_residuals(sets: RiskSets, work: Workspace) -> None:
    fill(work.rows.residual, splat(0.0))
    fill(work.tilt.terms, splat(0.0))
    if sets.fine_gray:
        for tick in range(len(sets.censoring.carry)):
            work.tally.flow[tick, 0] = work.tally.flow[tick, 1] = splat(0.0)


@kernel
def _add_flow(sets: RiskSets, work: Workspace, direction: Array, hazards: Array, sign: float) -> None:
    """Fine and Gray's q(u), as its changes along the timeline.

    q(u) sums the score's terms for retained samples that left before u and events from u on. So a term comes in
    at its sample's tick and goes out at its event's. Weights that follow a feature need each sample's terms instead.
    """
    events = work.events
    weighting = work.weighting
    weighted = sets.weighted
    risk = work.rows.risk
    flow = work.tally.flow
    line = sets.censoring
    running = work.weighting.running
    for centring in range(2):  # (direction - mean) is two products, each a sweep
        for event in range(len(sets.event_row)):
            hazard = sign * hazards[event]
            events.spare[event] = -(hazard * events.mean[event]) if centring else hazard
        accumulate_events(sets, weighting, events.spare)
        for k in range(len(weighted.rows)):
            row = weighted.rows[k]
            size = risk[row] if centring else risk[row] * direction[row]
            term = size * weighting.row_factor[k] * running[weighted.row_reach[k]]
            if sets.knots.count:
                work.tilt.terms[k] += term
            else:
                flow[line.exit_tick[row], 1] += term
        if sets.knots.count:
            continue
        accumulate_rows(sets, weighting, risk, direction, ZEROTH if centring else FIRST)
        for k in range(len(weighted.events)):
            size = events.spare[weighted.events[k]] * weighting.event_factor[k]
            flow[line.event_tick[k], line.event_on_tick[k]] -= size * running[weighted.event_reach[k]]


@kernel
def finish_residuals(sets: RiskSets, work: Workspace) -> None:
    """Add each sample's influence on the score through the estimated chances of censoring and of entry.

    ψᵢ = ∫ q(u) / Y(u) dMᵢ(u), for the number at risk Y and the row's censoring martingale M. Entry adds its like.
    """
    if not sets.fine_gray:
        return
    if sets.knots.count:
        add_tilt_influence(sets, work)
        return
    line = sets.censoring
    tally = work.tally
    lightest = sets.lightest
    out = work.rows.residual
    q = compensator = splat(0.0)
    for tick in range(len(line.carry) - 1):
        q = carry_on(q, line.carry[tick], tally.flow[tick, 0])
        each = 1.0 / larger(tally.at_risk[tick], lightest)
        compensator = carry_on(compensator, line.carry[tick], -q * (each * each * tally.count[CENSORED, tick]))
        if_censored = q * each
        q += tally.flow[tick, 1]
        # The flow has been used, and its place is at hand.
        tally.flow[tick, _IF_CENSORED] = if_censored
        tally.flow[tick, _ON_EXIT] = compensator
        if sets.has_entry:
            leaving = tally.count[CENSORED, tick] + tally.count[EVENT, tick] + tally.count[COMPETING, tick]
            staying = tally.at_risk[tick] - leaving
            entering = q / larger(tally.at_risk[tick + 1], lightest)
            compensator += where(staying > 0.5 * lightest, entering * tally.count[ENTERING, tick] / staying, 0.0)
            tally.on_entry[tick] = compensator + entering
    for row in range(len(out)):
        tick = line.exit_tick[row]
        influence = tally.flow[tick, _IF_CENSORED] * (sets.kind[row] == CENSORED) + tally.flow[tick, _ON_EXIT]
        if sets.has_entry:
            influence -= tally.on_entry[line.entry_tick[row]]
        out[row] += work.weighting.sample[row] * influence


@kernel
def sandwich_variance(sets: RiskSets, work: Workspace) -> Lanes:
    """From the finished residuals."""
    return sum_of_squares(sets, work, work.rows.residual) - subcohort_rebate(sets, work.rows.residual)


@kernel
def sum_of_squares(sets: RiskSets, work: Workspace, values: Array) -> Lanes:
    """Over clusters, if there are any, and else over rows."""
    if sets.cluster_count == 0:
        return dot(values, values, len(values))
    sums = work.cluster_sums
    fill(sums, splat(0.0))
    for row in range(len(values)):
        sums[sets.cluster[row]] += values[row]
    return dot(sums, sums, len(sums))


@kernel
def subcohort_rebate(sets: RiskSets, values: Array) -> Lanes:
    """What `sum_of_squares` overstates, since each stratum of a subcohort has a fixed size."""
    rebate = splat(0.0)
    first = 0
    for stratum in range(len(sets.drawn_ends)):
        total = splat(0.0)
        for row in sets.drawn_rows[first : sets.drawn_ends[stratum]]:
            total += values[row]
        rebate += sets.drawn_rebate[stratum] * total * total
        first = int(sets.drawn_ends[stratum])
    return rebate


@kernel
def degrees_of_freedom(sets: RiskSets, work: Workspace) -> Lanes:
    """After `sum_of_squares` of the residuals: as many normal residuals would make a sandwich as steady as this."""
    values = work.cluster_sums if sets.cluster_count else work.rows.residual
    each = 1.0 / dot(values, values, len(values))
    fourth = splat(0.0)
    for k in range(len(values)):
        share = values[k] * values[k] * each
        fourth += share * share
    return 3.0 / fourth


@kernel
def effective_units(sets: RiskSets, work: Workspace) -> Lanes:
    """How many clusters, or rows, hold the information of the direction whose curvature is at hand.

    A sandwich sees only what varies between them, so it misses the error of a feature that lies in very few.
    """
    rows = work.rows
    total = splat(0.0)
    for row in range(len(rows.spare)):
        expected = expected_events(sets, work, row)
        rows.spare[row] = where(expected > 0.0, rows.curved[row] * rows.curved[row] / expected, 0.0)
        total += rows.spare[row]
    return total * total / sum_of_squares(sets, work, rows.spare)
