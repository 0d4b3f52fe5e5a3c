"""Regression of the status at the horizon on the predicted risk, on the complementary log-log scale."""

import numpy as np

from survcore.arrays import Floats
from survcore.estimators.validation.ipcw import Estimate, InverseWeights

_MOST_STEPS = 200
_SETTLED = 1e-6
_SINGULAR = 1e-12
_EXTREME = 1e-12


def cloglog(risk: Floats) -> Floats:
    return np.log(-np.log1p(-risk.clip(_EXTREME, 1 - _EXTREME)))


def inverse_cloglog(predictor: Floats) -> Floats:
    return -np.expm1(-np.exp(np.minimum(predictor, 30)))


class Recalibration:
    """Least squares on jackknife pseudo-values. Where those are biased or undefined, on statuses weighted by mass."""

    def __init__(self, ipcw: InverseWeights) -> None:
        self.ipcw = ipcw
        self.jackknife = not ipcw.delayed and ipcw.shape[0] == 1 and not np.ptp(ipcw.weights)
        self.response = ipcw.pseudo_values() if self.jackknife else ipcw.case.astype(float)
        self.weights = np.full(len(ipcw.mass), 1 / len(ipcw.mass)) if self.jackknife else ipcw.mass

    def fit(self, offset: Floats, columns: Floats) -> list[Estimate] | None:
        """A coefficient for each row of `columns`, or None if the data determine none."""
        beta = np.zeros(len(columns))
        loss, residual, slopes, information = self._at(offset, columns)
        for _ in range(_MOST_STEPS):
            values = np.linalg.eigvalsh(information)
            if values[0] <= _SINGULAR * max(values[-1], 1e-6):
                return None
            step = np.linalg.solve(information, slopes @ (self.weights * residual))
            if np.abs(step).max() < _SETTLED:
                parts = np.linalg.inv(information) @ slopes * (self.weights * residual)
                influences = parts if self.jackknife else map(self.ipcw.influence, parts)
                return [Estimate(value, part) for value, part in zip(beta + step, influences, strict=True)]
            step /= max(1, np.abs(step).max())
            worst_allowed = loss * (1 + 1e-13)
            while True:
                loss, residual, slopes, information = self._at(offset + (beta + step) @ columns, columns)
                if not loss > worst_allowed:
                    break
                step /= 2
            beta = beta + step
        return None

    def _at(self, predictor: Floats, columns: Floats) -> tuple[float, Floats, Floats, Floats]:
        """The weighted sum of squares, the residuals, the fitted risks' derivatives, and Gauss-Newton's information."""
        hazard = np.exp(np.minimum(predictor, 30))
        free = np.exp(-hazard)
        residual = self.response - 1 + free
        slopes = columns * (hazard * free)
        return float(self.weights @ residual**2), residual, slopes, (slopes * self.weights) @ slopes.T
