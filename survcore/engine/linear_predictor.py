"""The partial likelihood as a function of a linear predictor that is given, as penalised fits need it."""

import numpy as np
from numpy.typing import NDArray

from survcore.engine.jit import entry_point
from survcore.engine.lanes import WIDTH, lane, splat
from survcore.engine.likelihood import log_likelihood, set_hazards
from survcore.engine.risk_sets import Floats, RiskSets
from survcore.engine.single import SingleFit
from survcore.engine.sweeps import FIRST, gather
from survcore.engine.workspace import Array, Workspace

_LOWEST_PREDICTOR = -600.0

Singles = NDArray[np.float32]


class Likelihood(SingleFit):
    """A fit without columns, whose linear predictor is given. Rows are in the risk sets' order."""

    def __init__(self, sets: RiskSets) -> None:
        super().__init__(sets, np.zeros((len(sets.order), 0)))
        self.counts = self.observed
        self._exposed = sets.exposed > 0
        self._event_weights = self._work.weighting.event.floats[:, 0].copy()

    def move_to(self, predictor: Floats) -> float:
        """The log likelihood there; `expected` and `hazard` follow."""
        shifted = (predictor - predictor[self._exposed].max()).clip(_LOWEST_PREDICTOR, 0)
        return _evaluate(self.sets, self._work, np.exp(shifted)) + self.counts @ shifted

    def jumps(self, predictor: Floats) -> Floats:
        """By event: its part of the baseline hazard's jump, at a linear predictor of 0."""
        self.move_to(predictor)
        return self.hazard * np.exp(-predictor[self._exposed].max())

    def information(self, columns: Floats) -> Singles:
        """Per sample, of the rows of `columns`, as a difference of Gram matrices. It only steers the search."""
        count, size = columns.shape
        lanes = np.zeros((-(-count // WIDTH) * WIDTH, len(self._event_weights)), columns.dtype)
        rows = self._work.rows
        _means(
            self.sets, self._work, columns, rows.direction, rows.direction.floats, self._work.events.mean.floats, lanes
        )
        means = (lanes[:count] * (self.inverse * np.sqrt(self._event_weights / size))).astype(np.float32)
        spread = (columns * np.sqrt(self.expected.clip(0) / size)).astype(np.float32)
        information = spread @ spread.T
        information -= means @ means.T
        return information


@entry_point
def _evaluate(sets: RiskSets, work: Workspace, risk: Floats) -> float:
    for row in range(len(risk)):
        work.rows.risk[row] = splat(risk[row] * sets.weight[row] * sets.exposed[row])
    set_hazards(sets, work)
    return lane(log_likelihood(work), 0)


@entry_point
def _means(
    sets: RiskSets, work: Workspace, columns: Floats, lanes: Array, cells: Floats, sums: Floats, out: Floats
) -> None:
    """Each column's risk-weighted sums over the risk sets. `cells` and `sums` view the lanes that go in and out."""
    for start in range(0, len(columns), WIDTH):
        for place in range(min(WIDTH, len(columns) - start)):
            for row in range(columns.shape[1]):
                cells[row, place] = columns[start + place, row]
        gather(sets, work.weighting, work.rows.risk, lanes, FIRST, work.events.mean)
        for place in range(WIDTH):
            for event in range(out.shape[1]):
                out[start + place, event] = sums[event, place]
