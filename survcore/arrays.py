"""The types of arrays, as the annotations name them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]  # each item's group, cause or place, as a number from 0
Positions = NDArray[np.intp]  # to index another array with
Mask = NDArray[np.bool_]
