"""One model, fitted by the scan's own kernels. For residuals, the lanes hold its columns."""

from dataclasses import replace

import numpy as np

from survcore.engine.jit import entry_point
from survcore.engine.lanes import WIDTH, any_lane, lane, splat
from survcore.engine.likelihood import evaluate, log_likelihood
from survcore.engine.newton import EXACT, FIRTH, NO_INFORMATION, QUICK, maximise, prepare
from survcore.engine.risk_sets import EVENT, Floats, RiskSets
from survcore.engine.sandwich import add_residuals, clear_residuals, finish_residuals
from survcore.engine.trend import curve_in_time
from survcore.engine.weighting import set_clock, set_weights
from survcore.engine.workspace import Workspace, new_parameters, new_workspace

_COLLINEAR = 1e-10  # an eigenvalue of the standardised columns' information, per event
SPENT = 1e-8  # the share of its information that a direction keeps on its way to infinity


class SingleFit:
    """A fit of `columns`, in the risk sets' order. Directions without information get a coefficient of 0."""

    def __init__(self, sets: RiskSets, columns: Floats, *, firth: bool = False) -> None:
        self.sets = sets
        self.centre = columns.mean(axis=0)
        self.columns = columns - self.centre
        self._work = new_workspace(sets, 0, 0)
        self._work.weighting.sample.floats[:] = sets.weight[:, None]
        self._work.rows.base.floats[:] = (sets.weight * sets.exposed)[:, None]
        _weigh(sets, self._work)
        self.clock = self._work.events.clock.floats[:-1, 0].copy()
        self.null_loglik = _fit(sets, np.zeros((len(columns), 0)), self._work, EXACT)[0]

        # Whitening makes the result, and the tests for lost information, independent of units and correlations.
        scale = np.abs(self.columns).max(axis=0, initial=0)
        scale[scale == 0] = 1
        sd = scale * (self.columns / scale).std(axis=0)
        standard = np.diag(1 / np.where(sd > 0, sd, 1))
        self.basis = standard @ self.whitening(self.columns @ standard, _COLLINEAR * len(sets.event_row))
        white = self.columns @ self.basis
        self._work = replace(self._work, parameters=new_parameters(white.shape[1]))
        parameters = self._work.parameters
        parameters.observed.floats[:] = (self.observed @ white)[:, None]
        parameters.reach.floats[:] = np.abs(white).max(axis=0)[:, None]
        parameters.floor.floats[:] = NO_INFORMATION
        if not firth:  # steps with the information at zero are cheap, and leave Newton little to do
            parameters.information.floats[:] = np.eye(white.shape[1])[..., None]
            if not _fit(sets, white, self._work, QUICK)[1]:
                parameters.value.floats[:] = 0
        self.loglik, self.converged = _fit(sets, white, self._work, FIRTH if firth else EXACT)
        self.coefficients = self.basis @ parameters.value.floats[:, 0]
        lower = np.tril(parameters.information.floats[..., 0])
        self.white_information = lower + np.tril(lower, -1).T
        self.lopsided = float(self._work.weighting.lopsided[0])
        # The pivots alone would miss a direction that is spread over several columns, as a reference level's is.
        values, vectors = np.linalg.eigh(np.nan_to_num(self.white_information))
        self.unbounded = self.basis @ vectors[:, values < SPENT]  # directions of the coefficients, as columns
        self.diverges = bool(self.unbounded.size)

    @property
    def observed(self) -> Floats:
        """Each row's weighted count of events."""
        return self.sets.weight * (self.sets.kind == EVENT)

    @property
    def risk(self) -> Floats:
        return self._work.rows.risk.floats[:, 0].copy()

    @property
    def expected(self) -> Floats:
        return self._work.rows.risk.floats[:, 0] * self._work.cumulative.hazard.floats[self.sets.row_place, 0]

    @property
    def inverse(self) -> Floats:
        """By event: 1 / the total risk of its risk set."""
        return self._work.events.inverse.floats[:-1, 0].copy()

    @property
    def hazard(self) -> Floats:
        """By event: its part of the baseline hazard's jump, for columns at their `centre`."""
        return self._work.events.hazard.floats[:-1, 0].copy()

    @property
    def retention(self) -> tuple[Floats, Floats]:
        """The two factors of the Fine-Gray weights, by row and by event of the weighted sweep."""
        weighting = self._work.weighting
        return weighting.row_factor.floats[:, 0].copy(), weighting.event_factor.floats[:, 0].copy()

    def curvature(self, columns: Floats, emphasis: Floats | float = 1.0) -> Floats:
        """The Hessian in the linear predictor, with each event weighted by `emphasis`, times the columns."""
        return self._each_column(columns, emphasis, self._work.rows.curved.floats, residuals=False)

    def score_residuals(self, columns: Floats, emphasis: Floats | float = 1.0) -> Floats:
        """Each row's influence on the score of each column times `emphasis`, estimated weights included."""
        return self._each_column(columns, emphasis, self._work.rows.residual.floats, residuals=True)

    def means(self, columns: Floats) -> Floats:
        """By event: each column's mean over the risk set, averaged over Efron's ties."""
        return self._each_column(columns, 1.0, self._work.events.mean.floats[:-1], residuals=True)

    def whitening(self, columns: Floats, floor: float) -> Floats:
        """The combinations of the columns whose information is the identity, less those with under `floor`."""
        values, vectors = np.linalg.eigh(columns.T @ self.curvature(columns))
        return vectors[:, values > floor] / np.sqrt(values[values > floor])

    def _each_column(self, columns: Floats, emphasis: Floats | float, result: Floats, *, residuals: bool) -> Floats:
        self._work.events.clock.floats[:-1] = np.reshape(emphasis, (-1, 1))
        return self._in_lanes(columns, self._work.rows.direction.floats, [result], residuals=residuals)[0]

    def _in_lanes(self, columns: Floats, lanes: Floats, results: list[Floats], *, residuals: bool) -> list[Floats]:
        """Differentiate with the columns in `lanes`, a few at a time, and collect what that leaves in `results`."""
        found = [np.empty((len(result), columns.shape[1])) for result in results]
        for start in range(0, columns.shape[1], WIDTH):
            part = columns[:, start : start + WIDTH]
            lanes[:, : part.shape[1]] = part
            _differentiate(self.sets, self._work, residuals)
            for out, result in zip(found, results, strict=True):
                out[:, start : start + WIDTH] = result[:, : part.shape[1]]
        return found


@entry_point
def _weigh(sets: RiskSets, work: Workspace) -> None:
    set_clock(sets, work.weighting.sample, work.tally, work.events.clock)
    set_weights(sets, work.weighting, work.tally)


@entry_point
def _fit(sets: RiskSets, shared: Floats, work: Workspace, method: int) -> tuple[float, bool]:
    parameters = work.parameters
    count = shared.shape[1]
    evaluate(sets, shared, work)
    penalty = prepare(sets, shared, work, method, count)
    converged = maximise(sets, shared, work, method, count, splat(1.0) > 0.0, penalty, np.bool_(False))[2]
    for column in range(count if any_lane(converged) else 0):
        parameters.value[column] += parameters.step[column]
    evaluate(sets, shared, work)
    return lane(log_likelihood(work), 0), any_lane(converged)


@entry_point
def _differentiate(sets: RiskSets, work: Workspace, residuals: bool) -> None:
    curve_in_time(sets, work, work.rows.direction)
    if residuals:
        clear_residuals(sets, work)
        add_residuals(sets, work, work.rows.direction, True, 1.0)
        finish_residuals(sets, work)
