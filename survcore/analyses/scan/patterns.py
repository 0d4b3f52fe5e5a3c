"""Which of the leading 0/1 features occur together."""

import numpy as np
import pandas as pd

COLUMNS = ["pattern", "n", "feature", "state"]
STATES = np.array(["carrier", "absent", "missing"])


def carrier_patterns(values: pd.DataFrame) -> pd.DataFrame:
    """Each combination of states with its count, in an oncoprint's order: by the commonest feature, then the next."""
    if values.shape[1] < 2:
        return pd.DataFrame(columns=COLUMNS)
    values = values[values.sum().sort_values(ascending=False, kind="stable").index]
    codes = (1 - values).fillna(2).to_numpy(np.int8)
    patterns, counts = np.unique(codes, axis=0, return_counts=True)
    features = values.shape[1]
    return pd.DataFrame(
        {
            "pattern": np.arange(1, len(counts) + 1).repeat(features),
            "n": counts.repeat(features),
            "feature": np.tile(values.columns, len(counts)),
            "state": STATES[patterns.ravel()],
        }
    )
