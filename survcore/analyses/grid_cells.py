"""What the step that puts a grid together is given."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from survcore.results.pieces import Pieces
from survcore.study.schema import Study


@dataclass(frozen=True)
class GridCells:
    study: Study
    labels: dict[str, dict[str, str]]  # by analysis, the label of each key that varies
    reads: tuple[str, ...]
    table: Callable[[str, str], pd.DataFrame]  # by analysis and name
    pieces: Callable[[str, str], Pieces]  # likewise, for a table that may be too large to hold
