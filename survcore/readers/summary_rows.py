"""Rows that stand among an assay's features, but sum up something else."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.readers.grid import is_summary

# The reads that STAR, HTSeq, featureCounts and HUMAnN gave to no feature. R puts an X before a leading underscore.
UNASSIGNED = re.compile(
    r"N_(?:unmapped|multimapping|noFeature|ambiguous)"
    r"|(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|Unassigned_[A-Za-z_]+|UNMAPPED"
)
_TOTAL = re.compile(r"total|lib(?:rary)?[ ._]?size", re.IGNORECASE)
_LIKELY = "(?i)total|size|sum|mean|average"
_JUDGED_SAMPLES = 20


class Totals:
    """Finds a feature that is the sum or the mean of the rest. A real one may have such a name, so numbers decide."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0.0
        self._counts: np.ndarray | int = 0
        self._suspects: dict[int, np.ndarray] = {}

    def add(self, names: list[str], places: np.ndarray, values: np.ndarray) -> None:
        """`values` are features × samples, and `places` say where each feature stands in the file."""
        values = values[:, :_JUDGED_SAMPLES]
        self._sums = self._sums + np.nansum(values, axis=0)
        self._counts = self._counts + np.isfinite(values).sum(axis=0)
        likely = pc.match_substring_regex(pa.array(names, pa.string()), _LIKELY)
        for row in pc.indices_nonzero(likely).to_pylist():
            if is_summary(names[row]) or _TOTAL.search(names[row]):
                self._suspects[int(places[row])] = values[row].copy()

    def find(self, fewest_others: int) -> int | None:
        """The place of such a feature, if there is one."""
        for place, own in self._suspects.items():
            seen = np.isfinite(own) & (self._counts > fewest_others)
            total = (self._sums - own)[seen]
            mean = total / (np.asarray(self._counts)[seen] - 1)
            if own[seen].any() and any(np.allclose(own[seen], summary, rtol=1e-3) for summary in (total, mean)):
                return place
        return None
