"""What a cohort says of its covariates' gaps without imputing them."""

from collections.abc import Iterator

import pandas as pd

from survcore.cohort.cautions import Caution
from survcore.cohort.cohort import Cohort
from survcore.cohort.fillings import fillings_table
from survcore.study.wording import examples

LARGEST_SHARE_IMPUTED, LARGEST_SHARE_FILLED_ONCE = 0.5, 0.05


def nothing_imputed() -> dict[str, pd.DataFrame]:
    return {
        "imputations": fillings_table(pd.DataFrame(), []),
        "missing_patterns": pd.DataFrame(columns=["lacking", "n", "events"]),
        "missing_values": pd.DataFrame(columns=["variable", "level", "group"]),
    }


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
