"""Join a table of annotations, such as a platform's probes, to an assay's features."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.alleles import ALLELES, without_versions
from survcore.readers import Block, Matrix, read_table
from survcore.readers.annotations import describes_features, standard_annotations, unread_note
from survcore.study.assays import AnnotationTable
from survcore.study.wording import examples

_JUDGED_COLUMNS = 30
_NO_VALUE = "---"  # Affymetrix's


def annotated(matrix: Matrix, source: AnnotationTable, key: str) -> Iterator[Block]:
    """The table's values replace the file's own, but for alleles: only the file can say which one it counts."""
    table = read_table(source)
    declared = list(map(table.find, source.annotation_columns))
    candidates = [table.find(source.feature_column)] if source.feature_column else table.columns[:_JUDGED_COLUMNS]
    keys = {column: without_versions(pd.Index(table.ids(column))) for column in candidates}
    columns = [column for column in table.columns if column in declared or describes_features(column)]
    cells = {column: table.text(column).replace(_NO_VALUE, None) for column in columns}
    described = standard_annotations(cells, len(table))
    by_feature = None
    count = matched = 0
    first: list[str] = []
    for block in matrix.blocks():
        names = without_versions(pd.Index(block.features))
        first = first or block.features[:5]
        column = _key_column(keys, names) if by_feature is None else None
        if column:
            by_feature = _one_row_each(described, keys[column])
            if not count and column in by_feature and column not in declared:
                by_feature = by_feature.drop(columns=column)  # it would only repeat the names
            unread = set(table.columns) - {*columns, column}
            if len(unread):
                matrix.notes.append(unread_note(table.name, len(unread)))
        found = (described[:0] if by_feature is None else by_feature).reindex(names).reset_index(drop=True)
        count += len(names)
        matched += 0 if by_feature is None else int((by_feature.index.get_indexer(names) >= 0).sum())
        yield block._replace(annotations=_overlaid(block.annotations, found))
    if not matched:
        raise InputError(
            f"{key}.annotations: {table.name} has none of the features, such as {examples(first)}. "
            f"Its column {candidates[0]!r} has {examples(table.ids(candidates[0]).dropna())}."
        )
    matrix.notes.append(f"{table.name} describes {matched:,} of the {count:,} features.")


def _key_column(keys: dict[str, pd.Index], names: pd.Index) -> str | None:
    matches = {column: int(names.isin(cells).sum()) for column, cells in keys.items()}
    return max(matches, key=matches.__getitem__) if any(matches.values()) else None


def _one_row_each(described: pd.DataFrame, features: pd.Index) -> pd.DataFrame:
    """A feature with several rows, as BioMart gives, gets each column's distinct values, or its first number."""
    rows = described.set_axis(features)[features.notna()]
    single = rows[~rows.index.duplicated()].copy()
    repeated = rows[rows.index.duplicated(keep=False)]
    for column in repeated.columns.drop(["chromosome", "position"], errors="ignore"):
        distinct = repeated[column].dropna().rename("value").rename_axis("feature").reset_index().drop_duplicates()
        joined = (distinct["value"] + ";").groupby(distinct["feature"]).sum().str[:-1]
        single.loc[joined.index, column] = joined
    return single


def _overlaid(own: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    both = own.copy()
    for column, cells in found.items():
        if column not in own:
            both[column] = cells
        elif column not in ALLELES:
            both[column] = cells.where(np.asarray(cells.notna()), own[column])
    return both
