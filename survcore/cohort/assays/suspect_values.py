"""Recognise values that are probably not measurements on the scale that they seem to be."""

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats


def look_like_counts(lowest: Floats, highest: Floats, whole: NDArray[np.bool_]) -> bool:
    """Whether features with these ranges are counts, or abundances that were never logged."""
    observed = ~np.isnan(lowest)
    if not observed.any() or (lowest[observed] < 0).mean() > 0.1:
        return False
    top = highest[observed].max()
    like_counts = top >= 100 and whole[observed].mean() >= 0.9
    like_abundances = top >= 1000 and observed.sum() >= 100
    return bool(like_counts or like_abundances)


def counts_note(key: str) -> str:
    return f"The values look like raw counts; if they are, set transform: log_cpm or log2p1 in {key}."
