"""The features that an analysis scans, cleaned, in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.arrays import Floats, Positions
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.clean_assay import CleanAssay, in_blocks
from survcore.cohort.assays.cleaning import TOO_MISSING, Verdicts
from survcore.cohort.assays.store import Store, find_names
from survcore.cohort.clinical.missing_codes import code_notes
from survcore.cohort.cohort import Cohort
from survcore.study.schema import Study
from survcore.text import STR


@dataclass(frozen=True)
class CleanedBlock:
    table: pd.DataFrame  # every feature: feature, status and reason (missing if kept), note, n, annotations
    per: str
    values: pd.DataFrame | None = None  # samples × kept features; None for markers
    adjust: list[pd.DataFrame] | None = None  # for feature_adjust, shaped like `values`
    visits: pd.DataFrame | None = None  # for markers: those kept, and the time-varying covariates

    @property
    def kept(self) -> list[str]:
        return self.table["feature"][self.table["status"].isna()].tolist()


class Features:
    def __init__(self, study: Study, name: str, cohort: Cohort, stores: Mapping[str, Store]) -> None:
        analysis = study.analyses[name]
        self._variables = pd.DataFrame()  # those of the samples, if they are what is scanned
        self.ids = cohort.outcome.index
        self.visits = cohort.visits
        self.assays: list[CleanAssay] = []
        for assay in analysis.scanned_assays:
            store = stores[assay].as_partner_of(self.assays[0].store) if self.assays else stores[assay]
            self.assays.append(CleanAssay(store, study.assays[assay], cohort.people))
        if self.assays:
            self.assays[0] = self.assays[0].for_testing()
        self._screened = bool(getattr(analysis, "screen", None))
        self.markers = analysis.scanned_markers
        self._wanted = analysis.scanned_features
        self._own_names = pd.Index([])  # an assay's are in its store
        if self.assays:
            self.per = self.assays[0].per
        elif self.markers and self.visits is not None:
            self._own_names = self.visits.columns.drop([VISIT_ID, VISIT_TIME, *cohort.time_varying])
            self.per = study.markers[self.markers].per
        else:
            self._variables = cohort.scanned_variables
            self._own_names = self._variables.columns
            self.per = "auto"

    @property
    def names(self) -> pd.Index:
        return self.assays[0].store.names if self.assays else self._own_names

    def names_of(self, rows: Positions) -> pd.Index:
        return self.assays[0].store.names_of(rows) if self.assays else self._own_names[rows]

    @cached_property
    def rows(self) -> Positions:
        """Of the features to scan."""
        if not self.assays:
            return np.arange(len(self._own_names))
        return pd.unique(self.find(self._wanted)) if self._wanted else np.arange(self.assays[0].store.size)

    def blocks(self, shard: int = 0, n_shards: int = 1) -> Iterator[CleanedBlock]:
        """The blocks of one shard, counted from 0. A shard without features has one empty block."""
        if self.markers and self.visits is not None:
            height = len(self.visits)
        else:
            height = len(self.ids) * max(1, len(self.assays))
        decoder = self.assays[0].decoder if self._screened and len(self.assays) == 1 else None
        cells = decoder.block_cells if decoder else None
        return map(self.block, in_blocks(np.array_split(self.rows, n_shards)[shard], height, cells))

    def rows_to_hold(self, shard: int, n_shards: int) -> Iterator[Positions]:
        """A shard in blocks that can be held for all the assays' samples, and not only for this cohort's."""
        height = sum(len(assay.store.samples) for assay in self.assays) or len(self.ids)
        return in_blocks(np.array_split(self.rows, n_shards)[shard], height)

    def named(self, names: Sequence[str]) -> CleanedBlock:
        block = self.block(pd.unique(self.find(names)))
        return block if block.values is None else replace(block, values=block.values.astype(float))

    def find(self, names: Sequence[str]) -> Positions:
        if self.assays:
            return self.assays[0].store.locate(list(names))
        return find_names(list(names), self._own_names, "The scan")

    def block(self, rows: Positions) -> CleanedBlock:
        names = self.names_of(rows)
        if self.markers and self.visits is not None:
            return self._marker_block(names, self.visits)
        if self.assays:
            main, *others = self.assays
            values, verdicts, observed, copies = main.read_for_scan(rows)
            cleaned = verdicts.kept.copy()
            partners = [_partners(other, names, verdicts) for other in others]
            if not verdicts.kept[cleaned].all():
                values = values[verdicts.kept[cleaned]]
            table = self.table(rows, verdicts, observed, copies)
        else:
            columns = self._variables[names]
            verdicts = Verdicts(len(rows))
            partners = []
            values = columns.to_numpy(float).T
            observed = columns.count().to_numpy()
            verdicts.drop(observed == 0, TOO_MISSING, "Never observed")
            table = _table(names, verdicts, code_notes(columns, "samples"), observed)
            values = values[verdicts.kept]
        kept = slice(None) if verdicts.kept.all() else verdicts.kept
        matrices = [values, *(cells[kept] for cells in partners)]
        frames = [pd.DataFrame(cells.T, self.ids, names[kept], copy=False) for cells in matrices]
        return CleanedBlock(table, self.per, frames[0], frames[1:] or None)

    def table(self, rows: Positions, verdicts: Verdicts, observed: np.ndarray, copies: Floats) -> pd.DataFrame:
        """`CleanedBlock.table` for these features of the scanned assay."""
        main = self.assays[0]
        table = _table(main.store.names_of(rows), verdicts, main.notes(rows), observed)
        annotations = main.scanned_annotations(rows, observed, copies)
        annotations = annotations.rename(columns={name: f"annotation_{name}" for name in table})
        return pd.concat([table, annotations.reset_index(drop=True)], axis=1)

    def _marker_block(self, names: pd.Index, visits: pd.DataFrame) -> CleanedBlock:
        verdicts = Verdicts(len(names))
        columns = visits[names]
        subjects = columns.notna().groupby(visits[VISIT_ID]).any().sum().to_numpy(int)
        verdicts.drop(subjects == 0, TOO_MISSING, "Never observed")
        table = _table(names, verdicts, code_notes(columns, f"markers.{self.markers}"), subjects)
        return CleanedBlock(table, self.per, visits=visits.drop(columns=self.names.difference(names[verdicts.kept])))


def _partners(other: CleanAssay, names: pd.Index, verdicts: Verdicts) -> Floats:
    """The features of these names in another assay. A feature whose partner is unusable is not fitted."""
    rows = other.store.names.get_indexer(names)
    present = rows >= 0
    usable = np.zeros(len(names), bool)
    values = np.full((len(names), len(other.samples)), np.nan)
    values[present], theirs, _ = other.read(rows[present])
    usable[present] = theirs.kept
    alignment = other.store.alignment
    if alignment:
        reason = f"Its alleles cannot be aligned with those in {other.store.key}"
        verdicts.drop(names.isin(alignment.problems.index), TOO_MISSING, reason)
    verdicts.drop(~present, TOO_MISSING, f"Not in {other.store.key}")
    verdicts.drop(~usable, TOO_MISSING, f"Fails the filters of {other.store.key}")
    return values


def _table(names: pd.Index, verdicts: Verdicts, notes: Sequence[str | None], observed: np.ndarray) -> pd.DataFrame:
    text = {"feature": names, "status": verdicts.status, "reason": verdicts.reason, "note": notes}
    return pd.DataFrame(text, dtype=STR).assign(n=observed)
