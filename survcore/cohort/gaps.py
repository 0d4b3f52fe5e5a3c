"""Which covariates are missing, in whom, and what was put in their place."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.cohort.cautions import Caution
from survcore.cohort.cohort import Cohort
from survcore.cohort.status import CENSORED
from survcore.estimators.descriptive import TABLE_ONE_COLUMNS, table_one
from survcore.estimators.grouping import EVERYONE
from survcore.study.wording import examples

OUTCOME = "(outcome)"
MOST_PATTERNS = 12
LARGEST_SHARE_IMPUTED, LARGEST_SHARE_FILLED_ONCE = 0.5, 0.05


def gap_tables(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Both are empty if nothing was imputed."""
    if not cohort.incomplete:
        return {
            "missing_patterns": pd.DataFrame(columns=["lacking", "n", "events"]),
            "missing_values": pd.DataFrame(columns=TABLE_ONE_COLUMNS),
        }
    values = pd.concat([_who_is_missing(cohort), *_imputed_against_observed(cohort)], ignore_index=True)
    return {"missing_patterns": _patterns(cohort), "missing_values": values}


def _patterns(cohort: Cohort) -> pd.DataFrame:
    """The complete samples, then the commonest patterns, then the rest."""
    gaps = cohort.recorded_covariates[cohort.incomplete].isna()
    patterns, pattern = np.unique(gaps.to_numpy(), axis=0, return_inverse=True)
    event = cohort.outcome.codes == cohort.outcome.code(cohort.analysis.cause)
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
    recorded, outcome = cohort.recorded_covariates, cohort.outcome
    status = pd.Categorical.from_codes(outcome.codes, [CENSORED, *outcome.causes])
    named = recorded.filter(cohort.analysis.covariates)
    groups = recorded.isna().any(axis=1).map({False: "complete", True: "incomplete"})
    table = table_one(named.assign(**{OUTCOME: status}), groups)
    return table[table["group"] != EVERYONE]


def _imputed_against_observed(cohort: Cohort) -> Iterator[pd.DataFrame]:
    """The imputations are described together, and `n` is their mean count."""
    for name in cohort.incomplete:
        recorded = cohort.recorded_covariates[name]
        parts = [recorded.dropna(), *(table[name][recorded.isna()] for table in cohort.imputations)]
        values = pd.concat(parts, ignore_index=True)
        groups = pd.Series(np.where(values.index < recorded.count(), "observed", "imputed"))
        table = table_one(values.to_frame(), groups)
        imputed = table["group"] == "imputed"
        table.loc[imputed, "n"] = (table["n"][imputed] / len(cohort.imputations)).round().astype(int)
        yield table[table["group"] != EVERYONE]


def imputation_cautions(cohort: Cohort) -> Iterator[Caution]:
    gaps = cohort.recorded_covariates[cohort.incomplete].isna()
    shares = gaps.mean()
    if mostly := list(shares.index[shares > LARGEST_SHARE_IMPUTED]):
        message = (
            f"Over half the values of {examples(mostly)} are imputed, so the results lean on the imputation's model. "
            "Compare the complete cases, and name variables that predict it in `auxiliary`."
        )
        yield Caution("Mostly imputed", message)
    share = gaps.any(axis=1).mean()
    if cohort.analysis.missing_covariates == "single" and share > LARGEST_SHARE_FILLED_ONCE:
        message = (
            f"{share:.0%} of the samples had a gap filled once, as if the value were known. Intervals are then too "
            f"narrow, and whatever follows {examples(cohort.incomplete)} stays partly confounded. Confirm any finding "
            "with `missing_covariates: multiple`."
        )
        yield Caution("Single imputation", message)
