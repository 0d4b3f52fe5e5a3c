"""Features that an analysis reads as columns of the samples, such as a mutation to group by."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from survcore.cohort.store import Store
from survcore.errors import InputError


class FeatureTable:
    """Reads like a table of the store's samples. The values are as recorded, since cleaning depends on who is left."""

    def __init__(self, store: Store, features: Mapping[str, str]) -> None:
        """`features` gives the feature behind each column."""
        self.name, self.columns = store.file, list(features)
        self.notes: list[str] = []
        values = store.read(store.find(list(features.values())), np.arange(len(store.samples)))
        self._values = pd.DataFrame(values.T, columns=self.columns)

    def has(self, column: str) -> bool:
        return column in self.columns

    def is_numeric(self, column: str) -> bool:
        return True

    def numbers(self, column: str) -> pd.Series:
        return self._values[column]

    def text(self, column: str) -> pd.Series:
        texts = self._values[column].map(lambda x: np.format_float_positional(x, trim="-"), na_action="ignore")
        return texts.astype("str")

    ids = text

    def dates(self, column: str) -> pd.Series:
        raise InputError(f"{column!r} holds numbers, not dates.")

    def place(self, row: int, column: str) -> str:
        return f"{self.name}, {column}"
