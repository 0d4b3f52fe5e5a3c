"""Which batch each of an assay's samples is in."""

from collections.abc import Collection

import pandas as pd

from survcore.cohort.assays.batch_effects import FEWEST_FOR_SD
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.id_matching import Match, Matcher
from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError, Problems
from survcore.readers import Matrix
from survcore.readers.cells import MISSING
from survcore.study.assays import Assay


def batch_labels(matcher: Matcher, matrix: Matrix, match: Match, table: SampleTable) -> list[str]:
    """For each matched sample, from the assay's own file or else from the samples. Empty where it has none."""
    column = matcher.assay.batch
    if not column:
        return []
    if matrix.batches:
        own = ["" if label.lower() in MISSING else label for label in matrix.batches]
        return [" + ".join(sorted({own[at] for at in found} - {""})) for found in match.columns.values()]
    problems = Problems()
    with problems.collect(f"{matcher.key}.batch (which is no column of {matcher.file})"):
        labels = table.text(column).reindex(list(match.columns))
        if labels.isna().all():
            raise InputError(f"no sample of the assay has a {column!r}.")
    problems.raise_if_any()
    return labels.fillna("").tolist()


def without_batch(store: Store, settings: Assay, name: str, known: Collection[str] = ()) -> dict[str, pd.Index]:
    """The samples whose values `within_batch` cannot correct, by reason. A model has the constants of those `known`."""
    if settings.within_batch == "none":
        return {}
    labels = pd.Series(store.batches, store.samples)
    small = (labels.map(labels.value_counts()) < FEWEST_FOR_SD) & ~labels.isin(known)
    return {
        f"No batch of {name}": store.samples[labels == ""],
        f"In a batch of {name} with under {FEWEST_FOR_SD} samples": store.samples[small],
    }
