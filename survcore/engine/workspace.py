"""The arrays that one thread reuses for block after block of fits."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from survcore.engine.bundle import Bundle
from survcore.engine.lanes import lane_array
from survcore.engine.risk_sets import Floats, RiskSets

Array = Any  # an array of lanes
POWERS = 4  # of a cubic
TILE = 64  # rows whose values are made and then used, without leaving the nearest cache


@dataclass(frozen=True)
class Weighting(Bundle):
    """The numbers in the risk sets. They differ between lanes that miss different samples."""

    sample: Array  # the case weight, or 0 where the lane misses the sample
    event: Array  # the weight of each event's term of the likelihood
    row_factor: Array  # of the weighted sweep
    event_factor: Array
    running: Array  # scratch for running sums
    lopsided: Floats  # one number: 1 while risks differ too much to subtract late entrants
    complete: Floats  # one number: 1 while every lane has every sample, and the weights need not be set again


@dataclass(frozen=True)
class Tally(Bundle):
    """By tick of a timeline."""

    count: Array  # by CENSORED, EVENT, COMPETING or ENTERING, then tick
    at_risk: Array
    curve: Array
    flow: Array  # by tick, then just before it or at it
    on_entry: Array  # the influence of entering there


@dataclass(frozen=True)
class Tilt(Bundle):
    """For weights that follow a feature. Where there are two rows to an interval, they are censoring's and entry's."""

    columns: Array  # by own column, then row: what the columns before it do not explain
    index: Array  # by row: the combination of those that the weights follow
    moments: Array  # by interval, then power of the index
    cholesky: Array  # POWERS rows to an interval
    chances: Array  # two rows to an interval, each with a cubic's coefficients
    gradient: Array
    staying: Array  # two to an interval: 1 less the group's own chance
    change: Array  # by interval: the group's factor
    inverse_change: Array
    terms: Array  # by row of the weighted sweep
    solution: Array


@dataclass(frozen=True)
class RowArrays(Bundle):
    """By row."""

    own: Array  # by column, then row: the columns that differ between lanes
    tested: Array  # a table of one column: the last own one, before it is made orthogonal to the shared ones
    base: Array  # the risk at coefficients of zero
    risk: Array
    direction: Array  # some combination of the columns
    curved: Array  # the Hessian in the linear predictor, times a direction
    residual: Array
    draws: Array  # how many draws from the pool of residuals it counts as, in the saddlepoint test
    spare: Array


@dataclass(frozen=True)
class EventArrays(Bundle):
    """By event, with one more place that rows outside every risk set write to."""

    inverse: Array  # 1 / the risk set's total risk
    hazard: Array
    mean: Array  # of a direction, over the risk set
    square: Array  # the sum of its square
    spare: Array
    clock: Array  # the time scale of the test of proportional hazards
    timed_hazard: Array


@dataclass(frozen=True)
class Cumulative(Bundle):
    """By a row's place: sums over the risk sets that hold it."""

    hazard: Array
    mean: Array  # of a direction, times the hazard
    spare: Array


@dataclass(frozen=True)
class Parameters(Bundle):
    """By coefficient: first the shared columns, then the lanes' own. The last is the one tested."""

    value: Array
    observed: Array  # each column's weighted sum over the events
    score: Array
    step: Array  # Newton's, from `value`
    taken: Array  # the step that led to `value`
    guess: Array  # a better first step than Newton's
    reach: Array  # each column's largest magnitude
    span: Array  # by own column: what it was divided by
    floor: Array  # a pivot below this counts as no information
    information: Array  # lower triangle
    cholesky: Array  # lower triangle, with the diagonal inverted, and 0 there for no information
    target: Array  # the rest is scratch for solving
    solution: Array
    remainder: Array
    correction: Array


@dataclass(frozen=True)
class Workspace(Bundle):
    weighting: Weighting
    tally: Tally
    tilt: Tilt
    rows: RowArrays
    events: EventArrays
    cumulative: Cumulative
    parameters: Parameters
    tiles: Array  # two, of TILE rows
    cluster_sums: Array


def new_weighting(sets: RiskSets) -> Weighting:
    n = len(sets.order)
    events = len(sets.event_row)
    weighted = sets.weighted
    return Weighting(
        sample=lane_array(n),
        event=lane_array(events),
        row_factor=lane_array(len(weighted.rows)),
        event_factor=lane_array(len(weighted.events)),
        running=lane_array(max(n, 2 * events, len(weighted.rows), len(weighted.events)) + 1),
        lopsided=np.zeros(1),
        complete=np.zeros(1),
    )


def new_tilt(sets: RiskSets, own: int) -> Tilt:
    n = len(sets.order)
    knots = sets.knots.count
    return Tilt(
        columns=lane_array(own, n if sets.fine_gray else 0),
        index=lane_array(n if knots else 0),
        moments=lane_array(knots + 1, 2 * POWERS - 1),
        cholesky=lane_array(POWERS * knots, POWERS),
        chances=lane_array(2 * knots, POWERS),
        gradient=lane_array(2 * knots, POWERS),
        staying=lane_array(2 * knots),
        change=lane_array(knots),
        inverse_change=lane_array(knots),
        terms=lane_array(len(sets.weighted.rows) if knots else 0),
        solution=lane_array(POWERS),
    )


def new_parameters(count: int) -> Parameters:
    names = Parameters.__dataclass_fields__
    square = ("information", "cholesky")
    return Parameters(*(lane_array(count, count) if name in square else lane_array(count) for name in names))


def new_workspace(sets: RiskSets, shared: int, own: int) -> Workspace:
    n = len(sets.order)
    events = len(sets.event_row)
    ticks = max(len(sets.pooled.carry), len(sets.censoring.carry))
    by_row = lane_array(own + len(fields(RowArrays)) - 1, n)  # in one piece, for which the system gives larger pages
    return Workspace(
        new_weighting(sets),
        Tally(lane_array(4, ticks), lane_array(ticks), lane_array(ticks), lane_array(ticks, 2), lane_array(ticks)),
        new_tilt(sets, own),
        RowArrays(by_row[:own], by_row[own : own + 1], *by_row[own + 1 :]),
        EventArrays(*(lane_array(events + 1) for _ in fields(EventArrays))),
        Cumulative(*(lane_array(events + 1 + len(sets.placed_rows)) for _ in fields(Cumulative))),
        new_parameters(shared + own),
        lane_array(2, TILE),
        lane_array(sets.cluster_count),
    )
