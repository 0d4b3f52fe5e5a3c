"""Fits a chunk's endpoints a block of features at a time, so that each block is read once."""

from dataclasses import dataclass, field, replace

import pandas as pd

from survcore.analyses.atlas.alike import Alike
from survcore.analyses.scan.fit import BlockFitter, block_fitter
from survcore.analyses.task import Task
from survcore.cohort.assays.features import Features
from survcore.cohort.assays.held import HeldRows
from survcore.results.pieces import Pieces
from survcore.study.atlas import Atlas


@dataclass
class _Apart:
    """An endpoint that cleans each block on its own samples, and fits it, as a scan does."""

    name: str
    features: Features
    fit: BlockFitter
    tables: list[pd.DataFrame] = field(default_factory=list)


class Together:
    def __init__(self, task: Task[Atlas]) -> None:
        self._held = HeldRows()
        self.task = replace(task, stores={name: store.holding(self._held) for name, store in task.stores.items()})
        self.task.cohort = task.cohort
        self._alike = Alike(self.task)
        self._apart: list[_Apart] = []

    def add(self, name: str, scan: Task) -> None:
        """`scan` is an endpoint of `task`, whose stores keep what they read."""
        if self._alike.takes(scan):
            self._alike.add(name, scan)
        else:
            self._apart.append(_Apart(name, scan.feature_source, block_fitter(scan)))

    def rows(self, shard: tuple[int, int]) -> Pieces:
        if not self._apart:  # then each block has one reader, and holding it would only copy it
            self._held.room = 0
        for rows in self.task.feature_source.rows_to_hold(*shard):
            self._held.release()
            self._alike.fit(rows)
            for endpoint in self._apart:
                endpoint.tables += endpoint.fit(endpoint.features.block(rows))
        self._held.release()
        yield from self._alike.rows()
        for endpoint in self._apart:
            yield pd.concat(endpoint.tables, ignore_index=True).assign(endpoint=endpoint.name)
