"""The Cox models of every cause together, and the weights behind a Fine-Gray model."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from survcore.engine.single import SingleFit
from survcore.estimators.design import Design
from survcore.estimators.empty_levels import without_unexposed
from survcore.estimators.fit import Fit
from survcore.estimators.sample import Sample


def fit_for_risks(sample: Sample, cause: Hashable, model: str, ties: str, design: Design | None = None) -> Fit:
    """A model that gives a hazard to every level, also to one that is never at risk at the cause's events."""
    sets = sample.risk_sets(cause, model, "breslow" if model == "fine_gray" else ties)
    design = without_unexposed(design or sample.design(), [sample], sets, for_risks=True)
    return Fit(sample, cause, model, ties, design, sets)


def fit_every_cause(
    sample: Sample, ties: str, design: Design | None = None, min_events: int = 5, known: Iterable[Fit] = ()
) -> dict[Hashable, Fit]:
    """The cause-specific model of each cause that occurs."""
    fits = {fit.cause: fit for fit in known}
    return {
        cause: fits.get(cause) or fit_for_risks(sample, cause, "cause_specific", ties, own)
        for cause, own in designs_by_cause(sample, design, min_events).items()
    }


def designs_by_cause(sample: Sample, design: Design | None, min_events: int) -> dict[Hashable, Design | None]:
    """For each cause that occurs; under `min_events`, without covariates."""
    outcome = sample.outcome
    events = np.bincount(outcome.codes, minlength=len(outcome.causes) + 1)[1:]
    return {
        cause: design if count >= min_events else Design(())
        for cause, count in zip(outcome.causes, events, strict=True)
        if count
    }


def retained_weights(sample: Sample, cause: Hashable | None) -> pd.DataFrame:
    """The Fine-Gray weights of each sample that stays in some risk set after its competing event.

    `max_weight` and `min_weight` are its extremes over the later events. `share` is its part of the weighted risk set,
    without covariates, averaged over all events.
    """
    sets = sample.risk_sets(cause, "fine_gray")
    fit = SingleFit(sets, np.zeros((len(sets.order), 0)))
    sweep = sets.weighted
    by_row, by_event = fit.retention
    later = pd.DataFrame({"factor": by_event, "share": by_event * fit.hazard[sweep.events] / fit.observed.sum()})[::-1]
    runs = later.groupby(np.cumsum(sweep.event_carry[::-1] == 0))
    columns = {
        "max_weight": runs["factor"].cummax(),
        "min_weight": runs["factor"].cummin(),
        "share": runs["share"].cumsum(),
    }
    table = pd.DataFrame({name: values.to_numpy()[::-1][sweep.row_reach] * by_row for name, values in columns.items()})
    table["share"] *= sets.weight[sweep.rows]
    rows = sets.order[sweep.rows]
    return table.set_axis(sample.outcome.index[rows]).iloc[np.argsort(rows)]
