"""How a fit's ratios change over follow-up: smoothed, and within windows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.arrays import Floats
from survcore.engine.risk_sets import EVENT
from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.terms import USUAL_KNOTS, quantile_knots, spline_basis
from survcore.estimators.wald import Z_95

POINTS = 60
EVENTS_PER_KNOT = 15
SHOWN_SHARE = 0.98  # the last few events would stretch the curve over a time that they say little about
MOST_WINDOWS = 3
EVENTS_PER_WINDOW = 30
SMOOTH_COLUMNS = ["term", "time", "beta", "ci_low", "ci_high", "overall"]
WINDOW_COLUMNS = ["term", "from", "to", "events", "beta", "se", "hr", "ci_low", "ci_high", "p_wald", "status"]


def smoothed_coefficients(fit: Fit) -> pd.DataFrame:
    """β(t) with a 95% band: a spline in the rank of time through the scaled Schoenfeld residuals."""
    table = fit.schoenfeld().to_numpy()
    time = table[:, 0]
    residuals = table[:, 1:]
    rank = pd.Series(time).rank(pct=True).to_numpy()
    distinct = len(np.unique(time))
    if distinct < 3:
        return pd.DataFrame(columns=SMOOTH_COLUMNS)
    events = fit.schoenfeld_sample
    weights = np.ones(len(time)) if events.weights is None else events.weights
    count = min(USUAL_KNOTS, distinct - 1, len(time) // EVENTS_PER_KNOT)
    basis = np.column_stack([np.ones(len(rank)), spline_basis(rank, quantile_knots(rank, count) if count > 2 else ())])
    solver = np.linalg.solve(basis.T @ (basis * weights[:, None]), basis.T * weights).T
    slopes = solver.T @ residuals
    errors = (residuals - basis @ slopes) * np.sqrt(len(rank) / (len(rank) - basis.shape[1]))

    evenly_spaced = np.linspace(0, SHOWN_SHARE * len(time), POINTS).astype(int)
    shown = np.unique(np.searchsorted(time, time[evenly_spaced]))  # the first event at each of those times
    tables = []
    for column, term in enumerate(fit.design.names):
        influence = events.independent(solver * errors[:, column, None])
        beta = basis[shown] @ slopes[:, column]
        covariance = influence.T @ influence
        variance = ((basis[shown] @ covariance) * basis[shown]).sum(axis=1)
        margin = Z_95 * np.sqrt(variance.clip(0))
        values = (term, time[shown], beta, beta - margin, beta + margin, fit.beta[column])
        tables.append(pd.DataFrame(dict(zip(SMOOTH_COLUMNS, values, strict=True))))
    return pd.concat(tables, ignore_index=True)


def even_cuts(fit: Fit) -> Floats:
    """Round times that split the events into two or three about equal parts."""
    times = fit.sample.outcome.time[fit.event_rows]
    parts = int(np.clip(len(times) // EVENTS_PER_WINDOW, 2, MOST_WINDOWS))
    exact = np.unique(np.quantile(times, np.arange(1, parts) / parts))
    interquartile_range = np.ptp(np.quantile(times, [0.25, 0.75]))
    digits = 1 - int(np.floor(np.log10(interquartile_range or 1)))  # two significant digits of that range
    cuts = np.unique(exact.round(digits))
    events_in_window = np.diff(np.searchsorted(np.sort(times), cuts, "right"), prepend=0)
    return cuts[(events_in_window > 0) & (cuts < times.max())]


def window_ratios(fit: Fit, cuts: ArrayLike | None = None, variables: Sequence[str] | None = None) -> pd.DataFrame:
    """The ratios of `variables` (by default all) in each window (`from`, `to`]; the other terms keep one ratio."""
    outcome = fit.sample.outcome
    design = fit.design
    edges = even_cuts(fit) if cuts is None else np.unique(np.asarray(cuts, float))
    window = np.searchsorted(just_after(edges), outcome.time)
    events = np.bincount(window[fit.event_rows], minlength=len(edges) + 1)
    limits = np.array([outcome.first_entry, *edges, outcome.time.max()])
    if not events.all():
        where = f"after {edges[-1]:g}" if events[:-1].all() else f"in the window up to {edges[events.argmin()]:g}"
        raise InputError(f"No sample has the event {fit.cause!r} {where}. Move or remove that time.")
    varying = _columns(design, list(design.places) if variables is None else variables)

    # Each window is a stratum that holds a copy of every sample, and counts only its own events.
    row, own = np.divmod(np.arange(len(outcome) * len(events)), len(events))
    matrix = design.matrix(fit.sample.covariates)
    matrix -= matrix.mean(axis=0)
    columns = {name: matrix[row, column] for column, name in enumerate(design.names) if column not in varying}
    for column in varying:
        for place, end in enumerate(limits[1:]):
            columns[f"{design.names[column]} up to {end:.12g}"] = matrix[row, column] * (own == place)
    copies = fit.weighted_sample.take(row)
    elsewhere = (copies.outcome.codes == outcome.code(fit.cause)) & (window[row] != own)
    counted = copy(copies.outcome)
    counted.codes = np.where(elsewhere, 0, counted.codes)
    strata = own if copies.strata is None else copies.strata * len(events) + own
    stacked = replace(copies, outcome=counted, covariates=pd.DataFrame(columns, counted.index), strata=strata)
    sets = stacked.risk_sets(fit.cause, fit.model, fit.ties)
    # To Fine-Gray's censoring weights, an event in another window is still an event.
    sets = replace(sets, kind=np.where(elsewhere[sets.order], EVENT, sets.kind).astype(sets.kind.dtype))
    split = Fit(stacked, fit.cause, fit.model, fit.ties, sets=sets)

    table = split.coefficients.tail(len(varying) * len(events)).reset_index(drop=True)
    number = np.tile(np.arange(len(events)), len(varying))
    about = {"from": limits[number], "to": limits[number + 1], "events": events[number], "status": split.status}
    return table.assign(term=np.repeat(np.array(design.names)[varying], len(events)), **about)[WINDOW_COLUMNS]


def _columns(design: Design, variables: Sequence[str]) -> list[int]:
    """An interaction that varies takes its main effects along, or the result would depend on the references."""
    places = design.places
    wanted = set(map(str, variables))
    unknown = wanted - set(places)
    if unknown:
        raise InputError(f"{min(unknown)!r} is not in the model. Choose from {list(places)}.")
    wanted |= {str(name) for a, b in design.interactions if f"{a}*{b}" in wanted for name in (a, b)}
    return [int(column) for name, columns in places.items() if name in wanted for column in columns]
