"""The library's calls for samples that were chosen by their outcome."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.design import group_codes
from survcore.estimators.matched import MATCHED, set_cases, signs_of_sampling
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import aligned
from survcore.estimators.subcohort import WEIGHT, design_weights, sampled_causes


def case_cohort(
    outcome: Outcome,
    subcohort: Any,
    cohort_size: int | Mapping[Hashable, int],
    *,
    strata: Any = None,
    cases: Sequence[Hashable] | None = None,
) -> pd.DataFrame:
    """The design of a case-cohort sample. Pass it to any call as `weights`, whose variance is then the design's.

    `subcohort` is true for its members. If it was drawn within `strata`, `cohort_size` has the size of each.
    `cases` lists the causes whose every event was taken: by default, those with events outside the subcohort.
    """
    member = aligned(outcome, subcohort, "subcohort").iloc[:, 0]
    if not member.isin((0, 1)).all():
        raise InputError("subcohort must be true or false, or 1 or 0, for every sample.")
    if (strata is None) == isinstance(cohort_size, Mapping):
        raise InputError("Give cohort_size as one number or, with strata, as a mapping from each stratum to its size.")
    sizes = pd.Series(cohort_size)
    stratum = pd.Series(0, outcome.index) if strata is None else aligned(outcome, strata, "strata").iloc[:, 0]
    strays = stratum[~stratum.isin(sizes.index)]
    if len(strays):
        raise InputError(f"cohort_size lacks the stratum {strays.iloc[0]!r}, of sample {strays.index[0]}. Add it.")
    if signs_of_sampling(outcome, None, weighted=False):
        raise InputError("The cases enter just before their event. Give their true entries: they weigh 1 throughout.")
    in_subcohort = member.to_numpy(bool)
    if cases is None:
        numbers = range(1, len(outcome.causes) + 1)
        status = pd.Series(outcome.codes).map(dict(zip(numbers, outcome.causes, strict=True)))
        cases = sampled_causes(status, outcome.causes, in_subcohort, stratum, sizes)
    case = np.isin(outcome.codes, [outcome.code(cause) for cause in cases])
    weights = design_weights(case, in_subcohort, stratum, sizes)
    outside = weights.index[weights[WEIGHT] == 0]
    if len(outside):
        raise InputError(
            f"{len(outside):,} sample(s), such as {outside[0]}, are neither cases nor in the subcohort. Leave them out."
        )
    return weights


def matched_outcome(outcome: Outcome, sets: Any) -> Outcome:
    """Each set's earliest event as its case, and the rest as its controls. Fit it with `strata=sets`.

    The estimates are those of conditional logistic regression, and absolute risks are refused.
    """
    codes = group_codes(aligned(outcome, sets, "sets"), "sets")
    earliest, case = set_cases(codes, outcome.time, outcome.codes > 0)
    matched = copy(outcome)
    matched.time = np.where(np.isfinite(earliest), earliest, outcome.time)
    matched.codes = np.where(case, outcome.codes, 0)
    matched.entry = None
    matched.withheld = MATCHED
    return matched
