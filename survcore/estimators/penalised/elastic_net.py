"""The library's way to a whole path."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.estimators.carriers import MIN_CARRIERS, too_rare
from survcore.estimators.design import check_rank
from survcore.estimators.outcome import Outcome
from survcore.estimators.penalised import tuning
from survcore.estimators.penalised.path import Standardised
from survcore.estimators.sample import Sample, aligned

SMALLEST_ALPHA = 0.05


def feature_values(frame: pd.DataFrame) -> NDArray[np.floating]:
    """Features x samples."""
    if frame.columns.has_duplicates:
        raise InputError(f"Feature {frame.columns[frame.columns.duplicated()][0]!r} is given twice. Keep one.")
    text = [kind for kind in set(frame.dtypes) if not pd.api.types.is_numeric_dtype(kind)]
    if text:
        raise InputError(f"Feature {frame.columns[frame.dtypes == text[0]][0]!r} is not numeric. Leave it out.")
    values = frame.to_numpy(float, na_value=np.nan).T
    infinite = np.isinf(values).any(axis=1)
    if infinite.any():
        raise InputError(f"Feature {frame.columns[infinite][0]!r} has an infinite value. Correct it or leave it out.")
    return values


def without_rare(frame: pd.DataFrame, min_carriers: int) -> pd.DataFrame:
    if min_carriers < 2:
        return frame
    rare = too_rare(feature_values(frame), min_carriers)
    return frame.loc[:, ~rare] if rare.any() else frame


def check_alpha(alpha: float) -> None:
    if not SMALLEST_ALPHA <= alpha <= 1:
        raise InputError(f"alpha is {alpha}. Choose from {SMALLEST_ALPHA} (nearly ridge) to 1 (the lasso).")


def elastic_net(
    outcome: Outcome,
    features: Any,
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    adjust: Any = None,
    alpha: float = 0.5,
    penalties: Any = None,
    strata: Any = None,
    weights: Any = None,
    censoring_groups: Any = None,
    ties: str = "efron",
    min_carriers: int = MIN_CARRIERS,
) -> pd.DataFrame:
    """Coefficients per unit along the path: a row for each penalty, a column for each term and each chosen feature.

    `features` is samples x features, and `adjust` is not penalised. By default there are 100 penalties, falling
    from the smallest that chooses nothing to a hundredth of it. The table ends where the solutions do.
    """
    check_alpha(alpha)
    sample = Sample.of(outcome, adjust, strata, weights, None, censoring_groups)
    if not (sample.outcome.codes == outcome.code(cause)).any():
        raise InputError(f"No sample has the event {cause!r}, so its hazard cannot be modelled.")
    frame = aligned(outcome, features, "The feature table")
    frame = frame if len(sample.subject) == len(frame) else frame.iloc[sample.subject]
    design, clinical = check_rank(sample.covariates, sample.strata)
    frame = without_rare(frame, min_carriers)
    standardised = Standardised(feature_values(frame), sample.weights)
    sample = tuning.weighted_for(sample, model, standardised)
    path = tuning.Problem(sample, cause, model, ties, clinical, standardised, alpha).path()
    wanted = tuning.penalties(path.largest) if penalties is None else np.unique(np.asarray(penalties, float))[::-1]
    if penalties is not None and not (wanted > 0).all():
        raise InputError(f"penalties is {penalties!r}. Give positive numbers.")
    solutions = []
    for penalty in wanted:
        solution = path.solve(penalty)
        if solution is None or len(solution.features) > tuning.MOST_SELECTED:
            break
        solutions.append(solution)
    chosen = np.unique(np.concatenate([path.working[:0], *(solution.features for solution in solutions)]))
    table = np.zeros((len(solutions), len(design.names) + len(chosen)))
    for row, solution in zip(table, solutions, strict=True):
        row[: len(design.names)] = solution.clinical
        places = len(design.names) + np.searchsorted(chosen, solution.features)
        row[places] = solution.beta / standardised.scale[solution.features]
    index = pd.Index(wanted[: len(solutions)], name="penalty")
    return pd.DataFrame(table, index, [*design.names, *frame.columns[chosen]])
