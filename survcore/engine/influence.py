"""The engine's single fit, with each row's influence on the baseline hazard."""

from functools import cached_property

import numpy as np

from survcore.engine.risk_sets import Floats
from survcore.engine.single import SingleFit


class InfluenceFit(SingleFit):
    @cached_property
    def observed(self) -> Floats:
        """Only the listed events count: a window of follow-up lists fewer than its censoring weights need."""
        rows = self.sets.event_row
        return np.bincount(rows, self.sets.weight[rows], len(self.sets.order)).astype(float)

    def on_baseline(self, by_jump: Floats) -> tuple[Floats, Floats]:
        """Each row's influence on sums of the baseline's jumps times `by_jump` (events x sums), at fixed coefficients.

        Also the part of each sum that falls on each row, which gives the derivative in the coefficients.
        """
        work = self._work
        rows = self.sets.event_row
        inverse = self.inverse
        # These are the score residuals of a column of ones that is not centred on its risk sets' means.
        work.events.inverse.floats[:] = 0.0
        work.rows.direction.floats[:] = 1.0
        clock = work.events.clock.floats[:-1]
        results = [work.rows.residual.floats, work.rows.curved.floats]
        influence, exposure = self._in_lanes(by_jump * inverse[:, None], clock, results, residuals=True)
        work.events.inverse.floats[:-1] = inverse[:, None]
        if len(self.sets.tie_bounds):
            influence[rows] += by_jump * self._tie_excess[:, None]
        return influence, exposure

    def through_weights(self) -> Floats:
        """By row: how much its censoring and entry lower the retained rows' expected number of events."""
        influence = self.on_baseline(1 / self.inverse[:, None])[0][:, 0]
        return influence - (self.observed - self.expected)

    @cached_property
    def _tie_excess(self) -> Floats:
        """Under Efron's method, tied events share their risk sets equally."""
        first = np.ones(len(self.sets.event_row), bool)
        first[self.sets.tied_events] = False
        tie = np.cumsum(first) - 1
        inverse = self.inverse
        return self.sets.weight[self.sets.event_row] * ((np.bincount(tie, inverse) / np.bincount(tie))[tie] - inverse)
