"""Which samples the IDs in a table of records stand for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.withdrawals import loose_ids
from survcore.errors import InputError
from survcore.readers.joined import RecordTable
from survcore.study.wording import examples


class RecordOwners:
    """The IDs are those of the samples' column of the same name, or else of the samples or of their patients."""

    def __init__(self, samples: SampleTable, records: RecordTable, id_column: str) -> None:
        self.size = len(samples)
        ids = records.column(id_column)
        self._cells = ids.codes
        theirs = ids.each_value().ids()
        if theirs.isna().any():
            empty = theirs.isna().to_numpy()[ids.codes] & records.kept
            if empty.any():
                raise InputError(f"{ids.place(int(empty.argmax()))}: the ID is empty. Fill it in, or delete the row.")
        if samples.has_recorded(id_column):
            options = [samples.labels(id_column)]
        else:
            options = [samples.ids.to_series(), samples.patients]
        found = [_positions(option, theirs) for option in options]
        best = int(np.argmax([np.count_nonzero(positions >= 0) for positions in found]))

        # Most IDs have one sample. A patient's further samples each take another round.
        matched = np.flatnonzero(found[best] >= 0)
        id_of_sample = found[best][matched]
        rounds = pd.Series(id_of_sample).groupby(id_of_sample).cumcount().to_numpy()
        self._samples = np.full((rounds.max(initial=0) + 1, len(theirs)), -1)
        self._samples[rounds, id_of_sample] = matched
        is_owned = self._samples[0] >= 0
        self.owned_rows = np.ones(len(records), bool) if is_owned.all() else is_owned[ids.codes]
        _refuse_mismatches(records.name, theirs[~is_owned], options[best][found[best] < 0], samples)

    def samples_of(self, rows: slice) -> Iterator[np.ndarray]:
        """For each round, these rows' samples, or -1."""
        return (samples.take(self._cells[rows]) for samples in self._samples)


def _positions(values: pd.Series, among: pd.Series) -> np.ndarray:
    return pc.index_in(pa.array(values), pa.array(among), skip_nulls=True).fill_null(-1).to_numpy()


def _refuse_mismatches(file: str, strays: pd.Series, unmatched: pd.Series, samples: SampleTable) -> None:
    """These people would silently have no events."""
    if len(unmatched) == len(samples):
        shown = samples.withdrawals.without(strays.dropna()[:50])
        raise InputError(
            f"{file}: none of its IDs is a sample's. It has {examples(shown)}; "
            f"the samples have {examples(unmatched[:50])}. Set `id` to the column with the samples' IDs."
        )
    alike = samples.withdrawals.without(strays[_positions(loose_ids(strays), loose_ids(unmatched)) >= 0])
    if alike:
        raise InputError(
            f"{file}: {len(alike):,} ID(s) differ from a sample's only in case, punctuation or zeros, such as "
            f"{examples(alike, 2)}. IDs must match exactly, so correct them."
        )
