"""Curves adjusted by direct standardisation: everyone's risk as if they were in one group, averaged."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.design import refuse_late_strata
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import EVERYONE, group_label, too_few_clusters
from survcore.estimators.sample import Sample
from survcore.estimators.standardisation import Estimate, Standardiser, thinned
from survcore.estimators.wald import Z_95, Floats, two_sided

CURVE_POINTS, MOST_GROUPS = 100, 30
ESTIMATES = ["cif", "se", "ci_low", "ci_high", "event_free", "event_free_low", "event_free_high"]
CURVE_COLUMNS = ["group", "cause", "time", *ESTIMATES, "note"]
CONTRAST_COLUMNS = ["measure", "group", "reference", "cause", "horizon", "estimate", "se", "ci_low", "ci_high", "p"]
FEW_CLUSTERS = "This group lies in too few clusters to show the error of a baseline of its own."


class _Population(NamedTuple):
    label: str
    covariates: pd.DataFrame
    strata: NDArray[np.integer]
    followed_to: float
    note: str


def adjusted_curves(
    fits: Sequence[Fit], by: Hashable | None = None, horizons: ArrayLike = (), *, grid: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves of the levels of `by`, a term or stratum, and their contrasts with the reference at the horizons.

    `fits` are as for `Standardiser`. With `grid`, the curves are also read at up to 100 event times.
    """
    sample, horizons = fits[0].sample, np.unique(np.asarray(horizons, float))
    refuse_late_strata(sample.outcome, sample.strata)
    events = np.unique(sample.outcome.time[sample.outcome.codes > 0])
    model = Standardiser(fits, np.union1d(horizons, thinned(events, CURVE_POINTS) if grid else []))
    populations, reference = _populations(model, by)
    begin = -np.inf if sample.outcome.entry is None else sample.outcome.entry.min()
    curves, kept = [], {}
    for label, covariates, strata, end, note in populations:
        estimates = model.estimates(covariates, strata, sample.weights) if end > -np.inf else iter(())
        for time in model.times:
            if time <= end:
                risk, lost = next(estimates)
            if begin <= time <= end:
                curves += [row | {"group": label, "note": ""} for row in model.table(time, risk, sampled=True)]
                if time in horizons:
                    kept[label, time] = risk, lost
            elif time in horizons:
                reason = f"Nobody enters before {begin:g}." if time < begin else note
                curves += [{"group": label, "cause": fit.cause, "time": time, "note": reason} for fit in fits]
    contrasts = [
        {"group": group.label, "horizon": horizon, **row}
        for horizon in horizons
        for group in populations
        if (group.label, horizon) in kept
        for row in _contrasts(model, kept[group.label, horizon], kept.get((reference, horizon)), reference)
    ]
    table = pd.DataFrame(curves, columns=CURVE_COLUMNS).astype(dict.fromkeys(ESTIMATES, float))
    order = np.argsort(table.groupby(["group", "cause"], sort=False).ngroup(), kind="stable")
    return table.iloc[order].reset_index(drop=True), pd.DataFrame(contrasts, columns=CONTRAST_COLUMNS)


def _contrasts(
    model: Standardiser, own: tuple[Estimate, Estimate], base: tuple[Estimate, Estimate] | None, reference: str
) -> Iterator[dict]:
    def rows(measure: str, value: Floats, estimate: Estimate, *, logged: bool) -> Iterator[dict]:
        """With `logged`, `estimate` has the derivatives of the value's logarithm, where the interval is symmetric."""
        se, compared = np.sqrt(np.diag(model.covariance(estimate, sampled=True))), measure != "time_lost"
        with np.errstate(all="ignore"):
            centre = np.log(value) if logged else value
            limits = np.array([centre - Z_95 * se, centre + Z_95 * se])
            limits, p = np.exp(limits) if logged else limits, two_sided(centre / se) if compared else se * np.nan
        columns = zip(model.fits, value, se * value if logged else se, *limits, p, strict=True)
        for fit, middle, error, low, high, chance in columns:
            about = {"measure": measure, "cause": fit.cause, "reference": reference if compared else None}
            yield about | {"estimate": middle, "se": error, "ci_low": low, "ci_high": high, "p": chance}

    risk, lost = own
    yield from rows("time_lost", lost.value, lost * (1 / np.where(lost.value > 0, lost.value, np.inf)), logged=True)
    if base is None or base is own:
        return
    for measure, difference in (("risk_difference", risk - base[0]), ("time_lost_difference", lost - base[1])):
        yield from rows(measure, difference.value, difference, logged=False)
    above, below = (np.where(each.value > 0, each.value, np.nan) for each in (risk, base[0]))
    yield from rows("risk_ratio", above / below, risk * (1 / above) - base[0] * (1 / below), logged=True)


def _populations(model: Standardiser, by: Hashable | None) -> tuple[list[_Population], str]:
    """Every sample put in each level in turn, and the label of the reference."""
    sample = model.sample
    design = max((fit.design for fit in model.fits), key=lambda design: len(design.terms))
    if by is None:
        return [_population(model, EVERYONE, sample.covariates, model.strata, sample.outcome.time)], EVERYONE
    values, stratified = _values(sample, by), by not in sample.covariates
    levels = values.astype("category").cat.remove_unused_categories().cat.categories
    if len(levels) > MOST_GROUPS:
        raise InputError(f"{by!r} has {len(levels)} values, and adjusted curves compare at most {MOST_GROUPS} groups.")
    populations = []
    for level in levels:
        covariates, strata = sample.covariates, model.strata
        if stratified:
            strata = _moved(sample, by, level)
        else:
            covariates = covariates.copy()
            covariates[by] = level
        members = (values == level).to_numpy()
        population = _population(model, group_label(level), covariates, strata, sample.outcome.time[members])
        if stratified and sample.cluster is not None and too_few_clusters(sample.cluster[members]):
            population = population._replace(followed_to=-np.inf, note=FEW_CLUSTERS)
        populations.append(population)
    reference = next((term.reference for term in design.terms if term.variable == by), 0)
    return populations, populations[reference].label


def _values(sample: Sample, by: Hashable) -> pd.Series:
    if by in sample.covariates:
        return sample.covariates[by]
    if sample.strata_values is not None and by in sample.strata_values:
        return sample.strata_values[by].iloc[sample.subject]
    raise InputError(f"{by!r} is neither a term nor a stratum, so the model cannot tell its groups apart. Add it.")


def _moved(sample: Sample, by: Hashable, level: Hashable) -> NDArray[np.integer]:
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
    own, shared = float(just_after(exits.max())), model.followed_to(strata)
    note = f"Follow-up ends at {min(own, shared):g}{' in one of the strata' if shared < own else ''}."
    if shared == -np.inf:
        note = "Some strata have no sample in this group, so not everyone's risk in it is known."
    return _Population(label, covariates, strata, min(own, shared), note)
