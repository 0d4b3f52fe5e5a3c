"""A table of repeated measurements, with a row for each sample and time."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.errors import InputError


def numeric_columns(visits: pd.DataFrame, markers: Sequence[Hashable]) -> Floats:
    for name in markers:
        if name not in visits or visits[name].dtype.kind not in "biuf":
            raise InputError(f"The visits have no numeric column {name!r}. Convert it, or leave it out.")
    return visits[list(markers)].to_numpy(float, na_value=np.nan)


def whose_and_when(samples: pd.Index, visits: pd.DataFrame, id: Hashable, time: Hashable) -> tuple[NDArray, Floats]:
    """For each visit: the place of its sample among `samples`, or -1, and its time."""
    for name in (id, time):
        if name not in visits:
            raise InputError(f"The visits have no column {name!r}. Name their columns with id= and time=.")
    if samples.has_duplicates:
        raise InputError(f"The outcome has sample {samples[samples.duplicated()][0]} twice. Keep one.")
    numeric = visits[time].dtype.kind in "iuf"
    when = visits[time].to_numpy(float, na_value=np.nan) if numeric else np.full(len(visits), np.nan)
    if not np.isfinite(when).all():
        first = visits.iloc[int(np.isfinite(when).argmin())]
        raise InputError(
            f"A visit of sample {first[id]} has {time!r} = {first[time]}. Give every visit a numeric time."
        )
    return samples.get_indexer(visits[id]), when
