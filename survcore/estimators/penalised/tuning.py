"""Chooses the penalty by cross-validated partial likelihood."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.engine.linear_predictor import Likelihood
from survcore.estimators.censoring import processes
from survcore.estimators.folds import assign_folds
from survcore.estimators.penalised.panel import SHRINKAGES, Panels
from survcore.estimators.penalised.path import PenaltyPath, Solution, Standardised
from survcore.estimators.sample import Sample

STEPS = 100
SMALLEST_SHARE = 0.01
# The search ends this many steps, and this much log likelihood, past the best.
PATIENCE = 8
CLEARLY_WORSE = 2.0
# Or after this many steps that gain no more than this.
LONGEST_PLATEAU = 25
NEGLIGIBLE = 0.05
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
    factors: Floats | None = None  # of each feature's penalty

    def path(self, rows: np.ndarray | None = None) -> PenaltyPath:
        rows = np.arange(len(self.clinical)) if rows is None else rows
        sets = self.sample.take(rows).risk_sets(self.cause, self.model, self.ties)
        factors = np.ones(len(self.features.scale)) if self.factors is None else self.factors
        return PenaltyPath(sets, rows[sets.order], self.clinical, self.features, self.alpha, factors)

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


def tune(problem: Problem, folds: int, seed: int, most: int | None = None) -> tuple[Solution, pd.DataFrame]:
    """The best solution, and the search: penalty, features, and the held-out log likelihood less that of the first.

    A fold scores the likelihood of all samples less that of its training samples, as Verweij and van Houwelingen's.
    With `most`, the solution is a panel of no more features, and the folds also choose how far to shrink it.
    """
    sample = problem.sample
    events = sample.outcome.codes == sample.outcome.code(problem.cause)
    weights = np.ones(len(events)) if sample.weights is None else sample.weights / sample.weights.mean()
    fold = assign_folds(sample, folds, seed)
    whole = problem.path()
    paths = [whole, *(problem.path(np.flatnonzero(fold != k)) for k in range(folds) if events[fold != k].any())]
    panels = [Panels(path, problem.clinical, most) for path in paths] if most else []
    judge = Likelihood(whole.likelihood.sets)

    def held_out(path: PenaltyPath, solution: Solution) -> float:
        predictor = problem.predictor(solution)
        trained = path.likelihood.move_to(predictor[path.rows]) if most else path.loglik
        return judge.move_to(predictor[whole.rows]) - trained * weights[path.rows].mean()

    solutions = []
    scores = []
    shrinkages = []
    for penalty in penalties(whole.largest):
        attempts = (path.solve(penalty) for path in paths)
        found = [solution for solution in attempts if solution]
        if len(found) < len(paths) or len(found[0].features) > MOST_SELECTED:
            break
        # Each choice has a solution for the whole sample, and then one for each fold.
        choices = list(zip(*map(Panels.blends, panels, found), strict=True)) if most else [tuple(found)]
        totals = np.nan_to_num([sum(map(held_out, paths[1:], choice[1:])) for choice in choices], nan=-np.inf)
        choice = int(np.argmax(totals))
        solutions.append(choices[choice][0])
        scores.append(totals[choice])
        shrinkages.append(SHRINKAGES[choice])
        if _is_past_best(scores) or (most and len(found[0].features) > most):
            break
    if not solutions:
        solutions = [Solution(whole.largest, whole.start, whole.working[:0], np.zeros(0))]
        scores = [0.0]
        shrinkages = [1.0]
    best = int(np.argmax(scores))
    search = {
        "penalty": [solution.penalty for solution in solutions],
        "features": [len(solution.features) for solution in solutions],
        "shrinkage": shrinkages,
        "loglik_gain": np.array(scores) - scores[0],
        "chosen": np.arange(len(scores)) == best,
    }
    return solutions[best], pd.DataFrame(search)


def _is_past_best(scores: list[float]) -> bool:
    best = max(scores)
    is_falling = len(scores) > np.argmax(scores) + PATIENCE and scores[-1] < best - CLEARLY_WORSE
    best_long_ago = max(scores[:-LONGEST_PLATEAU], default=-np.inf)
    return bool(is_falling or best < best_long_ago + NEGLIGIBLE)


def tune_by_assay(
    problem: Problem, assays: Mapping[str, slice], folds: int, seed: int, most: int | None = None
) -> tuple[Solution, pd.DataFrame]:
    """As `tune`, with a penalty for each run of features. Their ratios are those of each assay's best alone.

    Under one penalty, a large assay of noise would either flood the signature or shut a small assay out.
    """
    if len(assays) < 2:
        return tune(problem, folds, seed, most)
    alone = np.zeros(len(problem.features.scale))
    searches = []
    for name, features in assays.items():
        solution, search = tune(replace(problem, features=problem.features.take(features)), folds, seed)
        alone[features] = solution.penalty
        searches.append(search.assign(assay=name))
    # An assay whose features are all constant needs no penalty to keep them out.
    factors = np.maximum(alone / alone[alone > 0].min(initial=np.inf), 1)
    solution, search = tune(replace(problem, factors=factors), folds, seed, most)
    return solution, pd.concat([search, *searches], ignore_index=True)
