"""Curves adjusted by direct standardisation: everyone's risk as if they were in one group, averaged."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.baselines import STRATA_AS_TERM, STRATA_TERM, group_levels
from survcore.estimators.curve import just_after
from survcore.estimators.design import refuse_late_strata
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import EVERYONE, FEWEST_EVENTS_COMPARED, group_label, too_few_clusters
from survcore.estimators.levels import usual_reference
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample
from survcore.estimators.standardisation import StandardisedRisk, Standardiser, thinned
from survcore.estimators.wald import normal_interval, two_sided

CURVE_POINTS = 100
ESTIMATES = ["cif", "se", "ci_low", "ci_high", "event_free", "event_free_low", "event_free_high"]
CURVE_COLUMNS = ["group", "cause", "time", *ESTIMATES, "note"]
CONTRAST_COLUMNS = ["measure", "group", "reference", "cause", "horizon", "estimate", "se", "ci_low", "ci_high", "p"]
FEW_CLUSTERS = "This group lies in too few clusters to show the error of a baseline of its own."
NO_EVENT = "This group has had no {} by {:g}, so that risk has no interval."


class _Population(NamedTuple):
    label: str
    covariates: pd.DataFrame
    strata: NDArray[np.integer]
    followed_to: float
    note: str
    behind_baseline: Outcome | None = None  # the group's own follow-up, if it has a baseline of its own

    def events_by(self, time: float, fits: Sequence[Fit]) -> Floats:
        """How many events of each cause its baseline rests on. A shared baseline sets no limit."""
        outcome = self.behind_baseline
        if outcome is None:
            return np.full(len(fits), np.inf)
        codes = outcome.codes[outcome.time <= just_after(time)]
        return np.array([np.count_nonzero(codes == outcome.code(fit.cause)) for fit in fits], float)


class _AtHorizon(NamedTuple):
    risk: StandardisedRisk
    lost: StandardisedRisk
    events: Floats


def adjusted_curves(
    fits: Sequence[Fit], by: Hashable | None = None, horizons: ArrayLike = (), *, grid: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves of the levels of `by`, a term or stratum, and their contrasts with the reference at the horizons.

    `fits` are as for `Standardiser`; see `own_baselines` for a term.
    With `grid`, the curves are also read at up to 100 event times.
    """
    sample = fits[0].sample
    horizons = np.unique(np.asarray(horizons, float))
    stratified = sample.strata_values is not None and by in sample.strata_values
    refuse_late_strata(sample.outcome, sample.strata, "groups or strata" if stratified else "strata")
    events = np.unique(sample.outcome.time[sample.outcome.codes > 0])
    model = Standardiser(fits, np.union1d(horizons, thinned(events, CURVE_POINTS) if grid else []))
    populations, reference = _populations(model, by)
    begin = -np.inf if sample.outcome.entry is None else sample.outcome.entry.min()
    curves = []
    kept = {}
    for group in populations:
        end = group.followed_to
        estimates = model.estimates(group.covariates, group.strata, sample.weights) if end > -np.inf else iter(())
        for time in model.times:
            if time <= end:
                risk, lost = next(estimates)
            if begin <= time <= end:
                curves += _curve_rows(model, group, time, risk, explained=time in horizons)
                if time in horizons:
                    kept[group.label, time] = _AtHorizon(risk, lost, group.events_by(time, fits))
            elif time in horizons:
                reason = f"Nobody enters before {begin:g}." if time < begin else group.note
                curves += [{"group": group.label, "cause": fit.cause, "time": time, "note": reason} for fit in fits]
    contrasts = []
    for horizon in horizons:
        for group in populations:
            if (group.label, horizon) in kept:
                rows = _contrasts(model, kept[group.label, horizon], kept.get((reference, horizon)), reference)
                contrasts += [{"group": group.label, "horizon": horizon, **row} for row in rows]
    table = pd.DataFrame(curves, columns=CURVE_COLUMNS).astype(dict.fromkeys(ESTIMATES, float))
    order = np.argsort(table.groupby(["group", "cause"], sort=False).ngroup(), kind="stable")
    return table.iloc[order].reset_index(drop=True), pd.DataFrame(contrasts, columns=CONTRAST_COLUMNS)


def _curve_rows(
    model: Standardiser, group: _Population, time: float, risk: StandardisedRisk, *, explained: bool
) -> list[dict]:
    """A baseline without events gives a risk of 0 with no error, which is no reason to be sure of it."""
    rows = model.table(time, risk, sampled=True)
    events = group.events_by(time, model.fits)
    for row, count in zip(rows, events, strict=True):
        row.update(group=group.label, note=STRATA_AS_TERM if STRATA_TERM in group.covariates else "")
        if not count:
            row.update(ci_low=np.nan, ci_high=np.nan)
        if not count and explained:
            row["note"] = NO_EVENT.format(row["cause"], time)
        if not events.any():
            row.update(event_free_low=np.nan, event_free_high=np.nan)
    return rows


def _contrasts(model: Standardiser, own: _AtHorizon, base: _AtHorizon | None, reference: str) -> Iterator[dict]:
    """The rows of one group's time lost, and of its differences and ratio against the reference's `base`."""

    def error(estimate: StandardisedRisk) -> Floats:
        return np.sqrt(np.diag(model.covariance(estimate, sampled=True)))

    def rows(measure: str, **columns: Floats) -> Iterator[dict]:
        for place, fit in enumerate(model.fits):
            about = {"measure": measure, "cause": fit.cause, "reference": None if measure == "time_lost" else reference}
            yield about | {name: values[place] for name, values in columns.items()}

    se = error(own.lost)
    low, high = normal_interval(own.lost.value, se, logged=True)
    yield from rows("time_lost", estimate=own.lost.value, se=se, ci_low=low, ci_high=high)
    if base is None or base is own:
        return
    enough = np.minimum(own.events, base.events) >= FEWEST_EVENTS_COMPARED
    above = np.where(own.risk.value > 0, own.risk.value, np.nan)
    below = np.where(base.risk.value > 0, base.risk.value, np.nan)
    ratio = above / below
    # d(a / b) = (a / b) (da / a - db / b)
    of_ratio = replace(own.risk * (ratio / above) - base.risk * (ratio / below), value=ratio)
    measures = {
        "risk_difference": own.risk - base.risk,
        "time_lost_difference": own.lost - base.lost,
        "risk_ratio": of_ratio,
    }
    for measure, estimate in measures.items():
        se = error(estimate)
        usable = np.where(enough & (se > 0), se, np.nan)
        low, high = normal_interval(estimate.value, usable, logged=estimate is of_ratio)
        deviate = np.log(ratio) * ratio / usable if estimate is of_ratio else estimate.value / usable
        yield from rows(measure, estimate=estimate.value, se=se, ci_low=low, ci_high=high, p=two_sided(deviate))


def _populations(model: Standardiser, by: Hashable | None) -> tuple[list[_Population], str]:
    """Every sample put in each level in turn, and the label of the reference."""
    sample = model.sample
    design = max((fit.design for fit in model.fits), key=lambda design: len(design.terms))
    if by is None:
        return [_population(model, EVERYONE, sample.covariates, model.strata, sample.outcome.time)], EVERYONE
    values = _group_values(sample, by)
    stratified = sample.strata_values is not None and by in sample.strata_values
    populations = []
    for level in group_levels(values):
        covariates = sample.covariates
        strata = model.strata
        if stratified:
            strata = _strata_at_level(sample, by, level)
        if by in covariates:
            covariates = covariates.copy()
            covariates[by] = level
        members = (values == level).to_numpy()
        population = _population(model, group_label(level), covariates, strata, sample.outcome.time[members])
        if stratified:
            population = population._replace(behind_baseline=sample.outcome.take(members))
        if stratified and sample.cluster is not None and too_few_clusters(sample.cluster[members]):
            population = population._replace(followed_to=-np.inf, note=FEW_CLUSTERS)
        populations.append(population)
    usual = usual_reference([population.label for population in populations], values)
    reference = next((term.reference for term in design.terms if term.variable == by), usual)
    return populations, populations[reference].label


def _group_values(sample: Sample, by: Hashable) -> pd.Series:
    if by in sample.covariates:
        return sample.covariates[by]
    if sample.strata_values is not None and by in sample.strata_values:
        return sample.strata_values[by].iloc[sample.subject]
    raise InputError(f"{by!r} is neither a term nor a stratum, so the model cannot tell its groups apart. Add it.")


def _strata_at_level(sample: Sample, by: Hashable, level: Hashable) -> NDArray[np.integer]:
    """Each sample's stratum if it had this level; -1 where there is none."""
    assert sample.strata_values is not None and sample.strata is not None
    values = sample.strata_values.iloc[sample.subject]
    codes, first = np.unique(sample.strata, return_index=True)
    moved = values.copy()
    moved[by] = level
    known = pd.MultiIndex.from_frame(values.iloc[first].astype(object))
    return np.append(codes, -1)[known.get_indexer(pd.MultiIndex.from_frame(moved.astype(object)))]


def _population(
    model: Standardiser, label: str, covariates: pd.DataFrame, strata: NDArray[np.integer], exits: Floats
) -> _Population:
    own = float(just_after(exits.max()))
    shared = model.followed_to(strata)
    note = f"Follow-up ends at {min(own, shared):g}{' in one of the strata' if shared < own else ''}."
    if shared == -np.inf:
        note = "Some strata have no sample in this group, so not everyone's risk in it is known."
    return _Population(label, covariates, strata, min(own, shared), note)
