"""Chooses the penalty by cross-validated partial likelihood."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.engine.given import Likelihood
from survcore.estimators.censoring import processes
from survcore.estimators.folds import assign_folds
from survcore.estimators.penalised.path import Path, Solution, Standardised
from survcore.estimators.sample import Sample
from survcore.estimators.wald import Floats

STEPS, SMALLEST_SHARE = 100, 0.01
PATIENCE, CLEARLY_WORSE = 8, 2.0  # the search ends this many steps, and this much log likelihood, past the best
LONGEST_PLATEAU, NEGLIGIBLE = 25, 0.05  # or after this many steps that gain no more than this
MOST_SELECTED = 2000
_CLEAR_DEVIATE = 3.5


@dataclass(frozen=True)
class Problem:
    """`clinical` is samples x unpenalised terms."""

    sample: Sample
    cause: Hashable | None
    model: str
    ties: str
    clinical: Floats
    features: Standardised
    alpha: float

    def path(self, rows: np.ndarray | None = None) -> Path:
        rows = np.arange(len(self.clinical)) if rows is None else rows
        sets = self.sample.take(rows).risk_sets(self.cause, self.model, self.ties)
        return Path(sets, rows[sets.order], self.clinical, self.features, self.alpha)

    def predictor(self, solution: Solution) -> Floats:
        return self.clinical @ solution.clinical + solution.beta @ self.features.exact(solution.features)


def weighted_for(sample: Sample, model: str, features: Standardised) -> Sample:
    """With Fine-Gray's censoring groups settled, so that no feature is chosen for following censoring or entry."""
    if model != "fine_gray" or sample.censored_by is not None:
        return sample
    scores = {}
    for process in processes(sample.outcome, sample.weights):
        residuals = process.weights * (process.happened - process.expected(np.zeros(len(sample.outcome), int)))
        deviates = features.single @ residuals.astype(np.float32) / (np.linalg.norm(residuals) or 1)
        # The limit grows with the number of features, so that noise alone gives no score.
        clear = np.abs(deviates) > np.sqrt(_CLEAR_DEVIATE**2 + 2 * np.log(max(len(deviates), 1)))
        if clear.any():
            scores[f"features that predict {process.name}"] = np.where(clear, deviates, 0) @ features.single
    return sample.within(sample.groups_following(pd.DataFrame(scores)))


def penalties(largest: float) -> Floats:
    return largest * np.geomspace(1, SMALLEST_SHARE, STEPS)


def tune(problem: Problem, folds: int, seed: int) -> tuple[Solution, pd.DataFrame]:
    """The best solution, and the search: penalty, features, and the held-out log likelihood less that of the first.

    A fold scores the likelihood of all samples less that of its training samples, as Verweij and van Houwelingen's.
    """
    sample, whole = problem.sample, problem.path()
    events = sample.outcome.codes == sample.outcome.code(problem.cause)
    weights = np.ones(len(events)) if sample.weights is None else sample.weights / sample.weights.mean()
    fold = assign_folds(sample, folds, seed)
    paths = [problem.path(np.flatnonzero(fold != k)) for k in range(folds) if events[fold != k].any()]
    judge = Likelihood(whole.likelihood.sets)
    solutions, scores = [], []
    for penalty in penalties(whole.largest):
        found = [solution for path in (whole, *paths) if (solution := path.solve(penalty))]
        if len(found) <= len(paths) or len(found[0].features) > MOST_SELECTED:
            break
        solutions.append(found[0])
        held_out = (
            judge.move_to(problem.predictor(solution)[whole.rows]) - path.loglik * weights[path.rows].mean()
            for path, solution in zip(paths, found[1:], strict=True)
        )
        scores.append(np.nan_to_num(sum(held_out), nan=-np.inf))
        past = len(scores) > np.argmax(scores) + PATIENCE and scores[-1] < max(scores) - CLEARLY_WORSE
        if past or max(scores) < max(scores[:-LONGEST_PLATEAU], default=-np.inf) + NEGLIGIBLE:
            break
    if not solutions:
        solutions, scores = [Solution(whole.largest, whole.start, whole.working[:0], np.zeros(0))], [0.0]
    best = int(np.argmax(scores))
    search = {
        "penalty": [solution.penalty for solution in solutions],
        "features": [len(solution.features) for solution in solutions],
        "loglik_gain": np.array(scores) - scores[0],
        "chosen": np.arange(len(scores)) == best,
    }
    return solutions[best], pd.DataFrame(search)
