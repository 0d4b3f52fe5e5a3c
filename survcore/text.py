"""The type of a column of text, the same under pandas 2 and 3, and the words for yes and no."""

import numpy as np
import pandas as pd
import pyarrow as pa

# What pandas 3 calls "str". Under that name, pandas 2 turns a missing cell into the word "nan".
if pd.__version__.startswith("2.2."):
    STR = pd.StringDtype("pyarrow_numpy")
else:
    STR = pd.StringDtype("pyarrow", na_value=np.nan)

ARROW_TEXT = {pa.string(): STR, pa.large_string(): STR}

# In lower case.
YES = ("1", "1.0", "yes", "y", "true", "t")
NO = ("0", "0.0", "no", "n", "false", "f")


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=ARROW_TEXT.get)
