"""Each lane's weights, from the samples that it has: Efron's fractions, censoring weights, the time scale."""

from survcore.engine.jit import kernel
from survcore.engine.lanes import larger, splat, where
from survcore.engine.risk_sets import CENSORED, COMPETING, ENTERING, EVENT, RiskSets, Timeline
from survcore.engine.workspace import Array, Tally, Weighting


@kernel
def set_clock(sets: RiskSets, sample: Array, tally: Tally, clock: Array) -> None:
    """One minus Kaplan-Meier (for Fine-Gray, the incidence) just before each event: unweighted, pooled, centred."""
    _count(sets, sets.pooled, sample, False, tally)
    event_free = splat(1.0)
    incidence = splat(0.0)
    for tick in range(len(sets.pooled.carry)):
        tally.curve[tick] = incidence
        each = event_free / larger(tally.at_risk[tick], 1.0)
        incidence += each * tally.count[EVENT, tick]
        event_free -= each * (tally.count[EVENT, tick] + tally.count[COMPETING, tick])
    total = events = splat(0.0)
    for event in range(len(sets.event_row)):
        clock[event] = tally.curve[sets.pooled.event_tick[event]]
        total += clock[event] * sample[sets.event_row[event]]
        events += sample[sets.event_row[event]]
    centre = total / events
    for event in range(len(sets.event_row)):
        clock[event] -= centre


@kernel
def set_weights(sets: RiskSets, weighting: Weighting, tally: Tally) -> None:
    """Derive the other weights from `weighting.sample`. For Fine-Gray, `tally` is left with the censoring counts."""
    for event in range(len(sets.event_row)):
        weighting.event[event] = weighting.sample[sets.event_row[event]]
    if sets.fine_gray:
        _retain_competing(sets, weighting, tally)
    else:
        _share_ties(sets, weighting)


@kernel
def _share_ties(sets: RiskSets, weighting: Weighting) -> None:
    """Efron: the j-th of d tied events, from 0, has their mean weight, and a risk set without j/d of each of them.

    Sⱼ = Σ r over those at risk − (j/d)·Σ r over the tied events
    """
    place = 0
    for tie in range(len(sets.tie_bounds)):
        first = sets.tie_bounds[tie, 0]
        end = sets.tie_bounds[tie, 1]
        total = count = gone = splat(0.0)
        for event in range(first, end):
            total += weighting.event[event]
            count += where(weighting.event[event] > 0.0, 1.0, 0.0)
        each = 1.0 / larger(count, 1.0)
        for event in range(first, end):
            share = where(weighting.event[event] > 0.0, each, 0.0)
            weighting.event[event] = share * total
            weighting.row_factor[place] = splat(1.0)
            weighting.event_factor[place] = -gone
            gone += share
            place += 1


@kernel
def _retain_competing(sets: RiskSets, weighting: Weighting, tally: Tally) -> None:
    """A competing event at T keeps the weight K(t-) / K(T-), where K is the chance of being under observation.

    K(t) = Π (1 − censored / at risk) over the ticks up to t. With delayed entry, each tick also has the factor
    (those who stay + those who enter) / those who stay.
    """
    line = sets.censoring
    lightest = sets.lightest
    _count(sets, line, weighting.sample, True, tally)
    observed = splat(1.0)
    for tick in range(len(line.carry)):
        if line.carry[tick] == 0.0:
            observed = splat(1.0)
        at_risk = larger(tally.at_risk[tick], lightest)
        censored = tally.count[CENSORED, tick]
        tally.curve[tick] = where(tally.at_risk[tick] > 0.5 * lightest, observed, 0.0)
        # Where the risk set empties before others enter, one sample is taken to bridge the gap.
        factor = larger(at_risk - censored, lightest) / at_risk
        if sets.has_entry:
            staying = at_risk - censored - tally.count[EVENT, tick] - tally.count[COMPETING, tick]
            factor *= larger(tally.at_risk[min(tick + 1, len(line.carry) - 1)], lightest) / larger(staying, lightest)
        observed *= factor
    for k in range(len(sets.weighted.rows)):
        then = tally.curve[line.exit_tick[sets.weighted.rows[k]]]
        weighting.row_factor[k] = where(then > 0.0, 1.0 / then, 0.0)
    for k in range(len(sets.weighted.events)):
        weighting.event_factor[k] = tally.curve[line.event_tick[k]]


@kernel
def _count(sets: RiskSets, line: Timeline, sample: Array, weighted: bool, tally: Tally) -> None:
    """How many exit and enter at each tick, and how many are at risk just before it."""
    count = tally.count
    for tick in range(len(line.carry)):
        count[CENSORED, tick] = count[EVENT, tick] = count[COMPETING, tick] = count[ENTERING, tick] = splat(0.0)
    for row in range(len(sample)):
        size = sample[row] if weighted else where(sample[row] > 0.0, 1.0, 0.0)
        count[sets.kind[row], line.exit_tick[row]] += size
        count[ENTERING, line.entry_tick[row]] += size
    at_risk = splat(0.0)
    for tick in range(len(line.carry)):
        at_risk *= line.carry[tick]
        tally.at_risk[tick] = at_risk
        at_risk += count[ENTERING, tick] - count[CENSORED, tick] - count[EVENT, tick] - count[COMPETING, tick]
