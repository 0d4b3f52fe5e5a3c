"""How far the unadjusted curves are off, where those who are censored early differ in their risk."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analyses.checks import CURVES, Check
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators.curve import Curve
from survcore.estimators.regression import fit_every_cause
from survcore.estimators.risk import Hazard, cause_specific_risk
from survcore.estimators.sample import Sample

# A bias must pass both.
LARGEST_SHARE = 0.05  # of the incidence
LARGEST_SHIFT = 0.5  # in standard errors
LATE_SHARE = 0.9  # without a horizon, they are compared when this share of the samples has left


def curve_checks(task: Task) -> Iterator[Check]:
    """A caution if the curves differ from those that allow for the censoring groups.

    Late entrants stand for another population, so with delayed entry there is nothing to compare with.
    """
    sample = task.sample
    outcome = sample.outcome
    enters_late = outcome.entry is not None and np.ptp(outcome.entry) > 0
    if outcome.withheld or outcome.gaps is not None or enters_late or sample.weighting.codes is None:
        return
    horizons = [horizon for horizon in task.endpoint.horizons if horizon <= outcome.time.max()]
    time = max(horizons, default=float(np.quantile(outcome.time, LATE_SHARE)))
    curves = Curve.of(sample).at(np.array([time])).set_index("cause")
    try:
        averaged = _averaged_over_groups(sample, time)
    except InputError:
        return
    allowed = np.maximum(LARGEST_SHARE * curves["cif"], LARGEST_SHIFT * curves["se"])
    excess = ((curves["cif"] - averaged).abs() / allowed).dropna()
    if excess.max() > 1:
        cause = excess.idxmax()
        message = (
            f"Censoring depends on {', '.join(sample.weighting.variables)}, and so does the outcome. The unadjusted "
            f"curves do not allow for that: at {time:.4g} {task.endpoint.unit} they give {curves['cif'][cause]:.1%} "
            f"for {cause}, against about {averaged[cause]:.1%} with it allowed for. Quote a model's adjusted risks."
        )
        yield Check(CURVES, True, message)


def _averaged_over_groups(sample: Sample, time: float) -> pd.Series:
    """Each cause's mean risk under Cox models of the censoring groups, of which some may have ended by then."""
    groups = pd.DataFrame({"group": pd.Categorical(sample.weighting.codes)}, sample.covariates.index)
    grouped = replace(sample, covariates=groups, strata=None, strata_values=None, splines=())
    fits = fit_every_cause(grouped, "breslow", None, 1)
    hazards = {cause: Hazard(fit.linear_predictor(groups), fit.baseline()) for cause, fit in fits.items()}
    risks = {cause: cause_specific_risk(sample.outcome, hazards, cause, [time], None)[:, 0] for cause in hazards}
    return pd.Series({cause: np.average(risk, weights=sample.weights) for cause, risk in risks.items()})
