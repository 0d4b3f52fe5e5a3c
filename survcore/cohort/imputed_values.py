"""How imputations are stored: only what fills the gaps, by variable, then imputation, then sample."""

import numpy as np
import pandas as pd

from survcore.text import STR


def fillings_table(recorded: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A `value` is a number, or a level's place."""
    names = []
    values = [np.zeros(0)]
    for name, gaps in recorded.isna().items():
        if not gaps.any():
            continue
        for table in tables:
            own = table[name][gaps]
            names.append(name)
            values.append((own.cat.codes if isinstance(own.dtype, pd.CategoricalDtype) else own).to_numpy(float))
    variable = pd.Series(names, dtype=STR).astype("category").repeat(list(map(len, values[1:])))
    return pd.DataFrame({"variable": variable.array, "value": np.concatenate(values)})


def completed_tables(recorded: pd.DataFrame, fillings: pd.DataFrame) -> list[pd.DataFrame]:
    """The reverse of `fillings_table`: the covariates as each imputation completes them."""
    columns: dict[str, list] = {}
    for name, values in fillings.groupby("variable", observed=True)["value"]:
        own = recorded[name]
        gaps = own.isna().to_numpy()
        columns[str(name)] = [_filled(own, gaps, each) for each in values.to_numpy().reshape(-1, gaps.sum())]
    imputations = zip(*columns.values(), strict=True)
    return [recorded.assign(**dict(zip(columns, filled, strict=True))) for filled in imputations]


def _filled(recorded: pd.Series, gaps: np.ndarray, values: np.ndarray) -> pd.Series:
    filled = recorded.copy()
    is_factor = isinstance(recorded.dtype, pd.CategoricalDtype)
    filled[gaps] = recorded.cat.categories[values.astype(int)] if is_factor else values
    return filled
