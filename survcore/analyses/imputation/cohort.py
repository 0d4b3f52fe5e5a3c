"""The cohort's tables of imputation: what fills the gaps, which covariates have them, and in whom."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.common_tables import OUTCOME
from survcore.analyses.imputation.covariates import impute_cohort
from survcore.cohort.cohort import Cohort
from survcore.cohort.imputed_values import fillings_table
from survcore.estimators.descriptive import table_one
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.outcome import CENSORED
from survcore.study.schema import Study

MOST_PATTERNS = 12


def imputed_tables(
    study: Study, cohort: Cohort, samples: pd.DataFrame, count: int, *, described: bool
) -> dict[str, pd.DataFrame]:
    """For a cohort that still has its gaps. The new `samples` has them filled once, beside the recorded values."""
    completed = impute_cohort(study, cohort, count)
    recorded = {f"recorded:{name}": samples[f"adjust:{name}"] for name in cohort.incomplete}
    filled = {f"adjust:{name}": completed[0][name].array for name in cohort.incomplete}
    tables = {
        "samples": samples.assign(**recorded, **filled),
        "imputations": fillings_table(cohort.covariates, completed),
    }
    if described:
        values = [_who_is_missing(cohort), *_imputed_against_observed(cohort, completed)]
        tables |= {"missing_patterns": _patterns(cohort), "missing_values": pd.concat(values, ignore_index=True)}
    return tables


def _patterns(cohort: Cohort) -> pd.DataFrame:
    """The complete samples, then the commonest patterns, then the rest."""
    gaps = cohort.recorded_covariates[cohort.incomplete].isna()
    patterns, pattern = np.unique(gaps.to_numpy(), axis=0, return_inverse=True)
    outcome = cohort.outcome
    cause = cohort.analysis.cause
    event = outcome.codes == outcome.code(cause) if cause else outcome.codes > 0
    table = pd.DataFrame(
        {
            "lacking": [", ".join(gaps.columns[row]) or "(nothing)" for row in patterns],
            "n": np.bincount(pattern.ravel()),
            "events": np.bincount(pattern.ravel(), event).astype(int),
        }
    )
    table = table.iloc[np.lexsort([-table["n"], patterns.any(axis=1)])].reset_index(drop=True)
    table.loc[MOST_PATTERNS:, "lacking"] = "(other patterns)"
    return table.groupby("lacking", sort=False, as_index=False).sum()


def _who_is_missing(cohort: Cohort) -> pd.DataFrame:
    recorded = cohort.recorded_covariates
    outcome = cohort.outcome
    status = pd.Categorical.from_codes(outcome.codes, [CENSORED, *outcome.causes])
    named = recorded.filter(cohort.analysis.covariates)
    groups = recorded.isna().any(axis=1).map({False: "complete", True: "incomplete"})
    table = table_one(named.assign(**{OUTCOME: status}), groups)
    return table[table["group"] != EVERYONE]


def _imputed_against_observed(cohort: Cohort, completed: list[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The imputations are described together, and `n` is their mean count."""
    for name in cohort.incomplete:
        recorded = cohort.recorded_covariates[name]
        parts = [recorded.dropna(), *(table[name][recorded.isna()] for table in completed)]
        values = pd.concat(parts, ignore_index=True)
        groups = pd.Series(np.where(values.index < recorded.count(), "observed", "imputed"))
        table = table_one(values.to_frame(), groups)
        imputed = table["group"] == "imputed"
        table.loc[imputed, "n"] = (table["n"][imputed] / len(completed)).round().astype(int)
        yield table[table["group"] != EVERYONE]
