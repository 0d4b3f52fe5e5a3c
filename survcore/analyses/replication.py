"""A scan's results for use beyond its own study: in a meta-analysis, and by gene-set tools."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from survcore.errors import InputError
from survcore.estimators.meta import ranked_list
from survcore.results.pieces import PIECE_ROWS
from survcore.results.tables import read_table
from survcore.text import STR

RANKING_COLUMNS = ("feature", "beta", "neg_log10_p")


def rank_file(table: pd.DataFrame, model: str, cause: str) -> str:
    return "".join(ranked_lines([table[(table["model"] == model) & (table["cause"] == cause)]]))


def ranked_lines(pieces: Iterable[pd.DataFrame]) -> Iterator[str]:
    """The RNK format: a name, a tab and a score on each line. A name can neither break a line nor start a formula."""
    scores = pd.concat(map(ranked_list, pieces)).sort_index().sort_values(ascending=False, kind="stable")
    for start in range(0, len(scores), PIECE_ROWS):
        part = scores.iloc[start : start + PIECE_ROWS]
        names = part.index.astype(STR).str.replace(r"\s+", " ", regex=True)
        names = names.str.replace(r'^( ?[=+\-@"])', r"'\1", regex=True)
        yield "".join(f"{name}\t{score:.8g}\n" for name, score in zip(names.tolist(), part.tolist(), strict=True))


def read_scans(paths: Sequence[Path]) -> dict[str, pd.DataFrame]:
    """The associations of each scan, given as its folder, its table, or a results folder with only one."""
    scans = {}
    for path in paths:
        found = [path] if path.is_file() else [*path.glob("associations.parquet"), *path.glob("*/associations.parquet")]
        if len(found) != 1:
            choices = f"Choose one of {sorted(str(file.parent) for file in found)}."
            raise InputError(f"{path} has {len(found)} scans. {choices if found else 'Name the folder of one.'}")
        if str(path) in scans:
            raise InputError(f"{path} is given twice. A cohort can count only once.")
        try:
            scans[str(path)] = read_table(found[0])
        except (OSError, pa.ArrowInvalid):
            raise InputError(f"{found[0]} is not a Parquet table. Give a scan's associations.parquet.") from None
        if "endpoint" in scans[str(path)] and "q_grid" in scans[str(path)]:
            raise InputError(f"{path} has many endpoints. Give a scan of one.")
        if "analysis" in scans[str(path)] and "q_grid" in scans[str(path)]:
            raise InputError(f"{path} is a grid. Name the folder of one of its analyses.")
    return scans
