"""Fuller adjustments than a model has, and which of its ratios they explain away.

A model leaves confounding where it takes a curved effect for a line, or people of unknown level for alike.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.arrays import Codes, Floats, Mask
from survcore.estimators.design import group_codes, varying
from survcore.estimators.grouping import MOST_DISCRETE_VALUES
from survcore.estimators.levels import means_unknown
from survcore.estimators.sample import Sample
from survcore.estimators.terms import quantile_knots, spline_basis
from survcore.estimators.wald import Z_95

LEAST_UNKNOWN = 0.05  # the share of samples
MOST_UNKNOWN = 0.8  # beyond it, too few are left to compare with
LEAST_SHRINKAGE = 0.2  # of the log ratio
MOST_WIDENING = 1.5  # of its standard error, beyond an unrelated feature's: over half of the information is gone


@dataclass(frozen=True)
class Adjustment:
    condition: str  # completes "it does not hold once ..."
    advice: str
    sample: Sample
    rows: Codes | slice  # those of the model's own sample that it has
    variables: tuple[Hashable, ...] = ()  # the covariates that it treats in another way


def is_discrete(values: pd.Series) -> bool:
    return values.nunique() <= MOST_DISCRETE_VALUES


def straight_covariates(sample: Sample) -> list[Hashable]:
    """The numbers that are fitted as lines, and have enough values to bend."""
    spared = {*sample.varying, *(term.variable for term in sample.splines)}
    numbers = sample.covariates.select_dtypes("number")
    return [name for name, values in numbers.items() if name not in spared and values.nunique() > 2]


def bends(values: pd.Series) -> pd.DataFrame:
    """What a spline adds to a line or, with few values, what a factor does. The columns are uncorrelated."""
    numbers = values.to_numpy(float)
    if is_discrete(values):
        further = numbers[:, None] == np.unique(numbers)[1:-1]
    else:
        further = spline_basis(numbers, quantile_knots(numbers))[:, 1:]
    basis = np.linalg.qr(np.column_stack([np.ones(len(numbers)), numbers - numbers.mean(), further]))[0]
    names = [f"({values.name}: bend {number})" for number in range(further.shape[1])]
    return pd.DataFrame(basis[:, 2:] * np.sqrt(len(numbers)), values.index, names)


def with_curves(sample: Sample, names: Sequence[Hashable], takes_splines: bool = True) -> Adjustment:
    covariates = sample.covariates
    curved = pd.concat([covariates, *(bends(covariates[name]) for name in names)], axis=1)
    discrete = ", ".join(str(name) for name in names if is_discrete(covariates[name]))
    continuous = ", ".join(str(name) for name in names if not is_discrete(covariates[name]))
    curve = f"Name {continuous} in `splines`." if takes_splines else f"Adjust for the square of {continuous} too."
    steps = []
    if continuous:
        steps.append(curve)
    if discrete:
        steps.append(f"Declare {discrete} in `samples.factors`.")
    condition = f"the effect of {' and '.join(map(str, names))} may bend"
    advice = " ".join(steps)
    return Adjustment(condition, advice, replace(sample, covariates=curved), slice(None), tuple(names))


def without_unknown(sample: Sample) -> Iterator[Adjustment]:
    """For each covariate or stratum with a level such as `Unknown`, within which it adjusts for nothing."""
    for name, values in sample.predictors.select_dtypes("category").items():
        levels = values.cat.categories
        unknown = values.isin([level for level in levels if means_unknown(level, levels)]).to_numpy()
        if LEAST_UNKNOWN <= unknown.mean() <= MOST_UNKNOWN:
            rows = np.flatnonzero(~unknown)
            known = sample.take(rows)
            advice = f"List that level under `missing` in `samples.factors.{name}`."
            known = replace(known, covariates=varying(known.covariates))
            yield Adjustment(f"the samples whose {name} is unknown are left out", advice, known, rows, (name,))


def within_batches(sample: Sample, batches: pd.Series) -> Adjustment:
    """`batches` has a code for each subject."""
    columns = [batches.to_numpy()[sample.subject], *([] if sample.strata is None else [sample.strata])]
    stratified = replace(sample, strata=group_codes(np.column_stack(columns)))
    condition = f"samples are compared within each {batches.name}"
    advice = f"Put {batches.name} in `strata`, or set the assay's `batch` and `within_batch`."
    return Adjustment(condition, advice, stratified, slice(None))


def usual_widening(sample: Sample, adjustment: Adjustment, cause: Hashable) -> float:
    """The factor by which fewer samples, or finer strata, widen the interval even of an unrelated feature."""
    left = _information(adjustment.sample, cause)
    return float(np.sqrt(_information(sample, cause) / left)) if left else np.inf


def _information(sample: Sample, cause: Hashable) -> float:
    """On a feature with a variance of 1, an event among m samples gives 1 - 1/m."""
    outcome = sample.outcome
    strata = np.zeros(len(outcome)) if sample.strata is None else sample.strata
    remaining = pd.Series(outcome.time).groupby(strata).rank(method="max", ascending=False).to_numpy()
    return float(np.sum(1 - 1 / remaining[outcome.codes == outcome.code(cause)]))


def moved(beta: Floats, se: Floats, adjusted_beta: Floats, adjusted_se: Floats, widening: float) -> Mask:
    """Which ratios an adjustment takes towards 1 by more than chance, or leaves unusually little information on.

    Without confounding, the difference has the variance adjusted_se² - se² (Hausman 1978).
    `widening` is the `usual_widening`.
    """
    shrinkage = (beta - adjusted_beta) * np.sign(beta)
    by_chance = Z_95 * np.sqrt(np.maximum(adjusted_se**2 - se**2, 0))
    is_informed = adjusted_se < MOST_WIDENING * widening * se
    return (shrinkage > np.maximum(LEAST_SHRINKAGE * np.abs(beta), by_chance)) | ~is_informed
