"""What a cohort says of its covariates' gaps without imputing them."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from survcore.cohort.cohort import Cohort
from survcore.cohort.imputed_values import fillings_table
from survcore.cohort.quality.cautions import LARGEST_SHARE_LOST, Caution
from survcore.readers import Table
from survcore.study.wording import examples

LARGEST_SHARE_IMPUTED = 0.5
LARGEST_SHARE_IN_INTERACTION = 0.1
LARGEST_SHARE_FILLED_ONCE = 0.05
_COLUMNS_READ = 500


def nothing_imputed() -> dict[str, pd.DataFrame]:
    return {
        "imputations": fillings_table(pd.DataFrame(), []),
        "missing_patterns": pd.DataFrame(columns=["lacking", "n", "events"]),
        "missing_values": pd.DataFrame(columns=["variable", "level", "group"]),
    }


def proposed_imputation(tables: Sequence[Table], used: Collection[str]) -> list[str]:
    """The line for a new study file, if adjusting for the usable columns of a table would lose many samples."""
    lost = [_share_lost(table, used) for table in tables]
    share = max(lost, default=0)
    if share <= LARGEST_SHARE_LOST:
        return []
    return [f"missing_covariates: multiple  # or drop, which would lose up to {share:.0%} of the samples"]


def _share_lost(table: Table, used: Collection[str]) -> float:
    """A column that is mostly empty is no likely covariate."""
    names = [name for name in table.columns[:_COLUMNS_READ] if name not in used]
    gaps = pd.DataFrame({name: table.text(name).isna() for name in names})
    return float(gaps.loc[:, gaps.mean() <= LARGEST_SHARE_IMPUTED].any(axis=1).mean()) if names else 0.0


def imputation_cautions(cohort: Cohort) -> Iterator[Caution]:
    gaps = cohort.recorded_covariates[cohort.incomplete].isna()
    shares = gaps.mean()
    mostly = list(shares.index[shares > LARGEST_SHARE_IMPUTED])
    if mostly:
        message = (
            f"Over half the values of {examples(mostly)} are imputed, so the results lean on the imputation's model. "
            "Compare the complete cases, and name variables that predict it in `auxiliary`."
        )
        yield Caution("Mostly imputed", message)
    paired = {name for pair in getattr(cohort.analysis, "interactions", ()) for name in pair}
    often = shares.index[shares > LARGEST_SHARE_IN_INTERACTION]
    graded = [name for name in often if name in paired and cohort.recorded_covariates[name].nunique() > 2]
    if graded:
        message = (
            f"{examples(graded)} is often imputed and stands in an interaction, which imputing draws towards none. "
            "Compare its ratio with that of the complete cases."
        )
        yield Caution("Imputed interaction", message)
    share = gaps.any(axis=1).mean()
    if cohort.analysis.missing_covariates == "single" and share > LARGEST_SHARE_FILLED_ONCE:
        message = (
            f"{share:.0%} of the samples had a gap filled once, as if the value were known. Intervals are then too "
            f"narrow, and whatever follows {examples(cohort.incomplete)} stays partly confounded. Confirm any finding "
            "with `missing_covariates: multiple`."
        )
        yield Caution("Single imputation", message)
