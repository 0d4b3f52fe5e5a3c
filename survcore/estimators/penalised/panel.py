"""A small panel of features, as Meinshausen's (2007) relaxed lasso gives it.

A penalty that keeps noise out also shrinks real effects, so cross-validation prefers a weak one, and many features.
If the chosen features may be refitted with less shrinkage, it can prefer the few that matter.
"""

import numpy as np

from survcore.arrays import Floats
from survcore.engine.single import SingleFit
from survcore.estimators.penalised.path import PenaltyPath, Rows, Solution

SHRINKAGES = (1.0, 0.75, 0.5, 0.25, 0.0)  # from the penalised coefficients to the refitted ones
LARGEST_PANEL = 100


class Panels:
    """The panels of at most `most` features along one path."""

    def __init__(self, path: PenaltyPath, clinical: Floats, most: int) -> None:
        self.path = path
        self.clinical = clinical
        self.most = most
        self._refits: dict[bytes, Floats | None] = {}

    def blends(self, solution: Solution) -> list[Solution]:
        """One for each of the `SHRINKAGES`. A step that passes the limit keeps its largest coefficients."""
        kept = np.argsort(-np.abs(solution.beta), kind="stable")[: self.most]
        kept = kept[np.argsort(solution.features[kept])]
        features = solution.features[kept]
        penalised = np.append(solution.clinical, solution.beta[kept])
        key = features.tobytes()
        if key not in self._refits:
            self._refits[key] = self._refit(features)
        refitted = self._refits[key]
        change = 0 if refitted is None else refitted - penalised
        terms = len(solution.clinical)
        blends = (penalised + (1 - shrinkage) * change for shrinkage in SHRINKAGES)
        return [Solution(solution.penalty, blend[:terms], features, blend[terms:]) for blend in blends]

    def _refit(self, features: Rows) -> Floats | None:
        """Firth's estimates stand in where a rare feature separates the events."""
        columns = np.hstack([self.clinical, self.path.features.exact(features).T])[self.path.rows]
        if len(features):
            for firth in (False, True):
                fit = SingleFit(self.path.likelihood.sets, columns, firth=firth)
                if fit.converged and not fit.diverges:
                    return fit.coefficients
        return None
