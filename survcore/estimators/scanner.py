"""What the scans of assays and of markers share: the covariate-only fit, and the table of results."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from survcore.engine import block
from survcore.engine.dispatch import scan_features, source_of
from survcore.engine.influence import InfluenceFit
from survcore.engine.lanes import WIDTH
from survcore.engine.loading import Source
from survcore.engine.null_model import null_model, separated_groups, unfitted_null
from survcore.errors import InputError
from survcore.estimators.carriers import MIN_CARRIERS, too_rare
from survcore.estimators.design import Design, check_rank, group_codes
from survcore.estimators.multiplicity import adjust_p, corrections
from survcore.estimators.sample import Sample, choose
from survcore.estimators.wald import Floats, held_at_one, neg_log10_two_sided, ratio_columns, two_sided

P_METHODS = ("likelihood_ratio", "penalised_likelihood_ratio", "saddlepoint", "score")
_CELLS_PER_PART = 2**23
_SMALL_DEVIATE = 0.02  # here a difference of log likelihoods is mostly rounding, and Wald's test is the same


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> Any:
    """BLAS's own threads would oversubscribe a job, and change the order of its sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


def fewest_samples(n: int, max_missing: float) -> float:
    return max(n * (1 - max_missing - 1e-12), 1.0)


@dataclass(frozen=True)
class Options:
    ties: str = "efron"
    min_events: int = 5
    ph_test: bool = True
    threads: int = 1
    interaction: Hashable | None = None
    screen: float | None = None
    min_carriers: int = MIN_CARRIERS
    dosages: bool = False

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise InputError(f"threads is {self.threads}. Give 1 or more.")
        if self.screen is not None and not 0 < self.screen <= 1:
            raise InputError(f"screen is {self.screen}. Give a p-value above 0 and at most 1.")


class Scanner:
    def __init__(self, sample: Sample, cause: Hashable | None, model: str, options: Options) -> None:
        self.options, ties, interaction = options, options.ties, options.interaction
        self.sets = sets = sample.risk_sets(cause, model, ties)
        self.model, self.cause = model, sample.outcome.causes[sample.outcome.code(cause) - 1]
        self.min_events, self.screen = max(options.min_events, 1), options.screen
        self.sampled, self.sandwich = sample.sampled, sample.sampled or sets.fine_gray
        self.by_saddlepoint = not sample.likelihood_holds(sets)
        self.interaction = interaction
        adaptive = sample.censored_by is None
        if sets.fine_gray and len(sets.weighted.rows):
            sample = sample.within(sample.weighting)
        self.censored_by = sample.censored_by or ()
        with one_blas_thread():
            design, covariates = check_rank(sample.covariates, sample.strata)
            if interaction is not None:
                self.modifier, self.subgroups = _modifier(design, sample.covariates, interaction)
            self.null = unfitted_null(sets)
            if len(sets.event_row) >= self.min_events:
                fit = InfluenceFit(sets, covariates[sets.order])
                if (limits := separated_groups(fit)).size:
                    groups = [limits[np.argsort(sets.order)], *([] if sample.strata is None else [sample.strata])]
                    sample = replace(sample, strata=group_codes(np.column_stack(groups)))
                    self.sets = sets = sample.risk_sets(cause, model, ties)
                    fit = InfluenceFit(sets, covariates[sets.order])
                pool_by = _circumstances(sample, self.cause)[sets.order] if self.by_saddlepoint or self.screen else None
                self.null = null_model(fit, pool_by, adaptive=adaptive)

    def fit(
        self,
        values: NDArray,
        names: pd.Index,
        companions: Sequence[NDArray],
        per: str,
        max_missing: float,
        sd: Floats | None = None,
        rare: NDArray[np.bool_] | bool = False,
    ) -> dict[str, Any]:
        """The columns of the associations table, for a matrix with a row for each of the sample's.

        Where a subject has several rows, `sd` replaces the SD over them, and `rare` marks too few carriers.
        """
        choose("per", per, ("auto", "sd", "unit"))
        n, feature = len(values), len(companions)
        contrasts = [[1.0]] if self.interaction is None else [[0, 1.0], *([1, at] for at in self.subgroups.values())]
        plan = block.Plan(
            contrasts=np.pad(contrasts, ((0, 0), (feature, 0))),
            feature=feature,
            fewest_samples=fewest_samples(n, max_missing),
            fewest_events=float(self.min_events),
            fewest_carriers=float(self.options.min_carriers if self.options.min_carriers > 1 else 0),
            dosages=self.options.dosages,
            sandwich=self.sandwich,
            sampled=self.sampled,
            trend=bool(self.options.ph_test),
            screen=float(-ndtri(self.screen / 2)) if self.screen else 0.0,
        )
        in_place = plan.contrasts.shape[1] == 1 and values.dtype == np.float64 and values.flags.forc

        def fetch(features: NDArray[np.int64]) -> Source:
            if in_place:
                return source_of(values[:, :, None], features)
            return source_of(self._own_columns([*companions, values], features), np.arange(len(features)))

        results = scan_features(self.sets, self.null, plan, fetch, len(names), self.options.threads)
        if (infinite := results[block.STATUS] == block.INFINITE).any():
            raise InputError(f"Feature {names[infinite][0]!r} has an infinite value. Correct it, or make it missing.")
        if sd is not None:
            results[block.SD] = sd
        if self.interaction is not None and len(levels := np.unique(self.modifier)) == 2:
            for level in levels:  # each subgroup's ratio needs its own carriers
                rare = rare | too_rare(values[self.modifier == level].T, self.options.min_carriers)
        tested = np.isin(results[block.STATUS], (block.OK, block.PENALISED, block.SCREENED_OUT))
        results[block.STATUS, tested & rare] = block.FILTERED
        return self._columns(results, names, per)

    def _own_columns(self, matrices: Sequence[NDArray], features: NDArray[np.int64]) -> Floats:
        consecutive = features[-1] - features[0] + 1 == len(features)
        chosen = slice(features[0], features[-1] + 1) if consecutive else features
        shape = len(matrices[0]), len(features), len(matrices) + (self.interaction is not None)
        own = np.empty(shape, order="F" if matrices[-1].flags.f_contiguous else "C")
        for column, matrix in enumerate(matrices):
            own[:, :, column] = matrix[:, chosen]
        if self.interaction is not None:
            with np.errstate(invalid="ignore"):  # centred, or the product would nearly copy the modifier
                own[:, :, -1] = (own[:, :, -2] - np.fmin.reduce(own[:, :, -2])) * self.modifier[:, None]
        if own.shape[2] > 1:
            own[np.isnan(own[:, :, : len(matrices)]).any(axis=2)] = np.nan
        return own

    @property
    def _weightings(self) -> list[str | None]:
        """What Fine-Gray's weights follow, in an untilted row and in a tilted one."""
        if not self.sets.fine_gray:
            return [None]
        return [", ".join(self.censored_by) or "pooled", ", ".join([*self.censored_by, "feature"])]

    def _columns(self, results: Floats, names: pd.Index, per: str) -> dict[str, Any]:
        status = results[block.STATUS].astype(int)
        fitted, screened = status <= block.PENALISED, status == block.SCREENED_OUT
        results[block.RATIO :, ~fitted] = np.nan
        per_unit = results[block.GENOTYPE] == 1 if per == "auto" else np.full(len(names), per == "unit")
        scale = np.where(per_unit, 1.0, results[block.SD])
        beta, se = results[block.CONTRASTS :: 2] * scale, np.sqrt(results[block.CONTRASTS + 1 :: 2]) * scale
        # Firth's penalty pulls towards half an event, which is more than a few carriers without events are due.
        contrary = (status == block.PENALISED) & (beta[0] * results[block.SCORE] < 0)
        ratios = ratio_columns(beta[0], se[0], results[block.FREEDOM] if self.sampled else None)
        ratios = held_at_one(ratios, contrary)
        counted = (results[block.GENOTYPE] == 1) | self.options.dosages

        by_saddlepoint = screened | (fitted & self.by_saddlepoint)
        deviate = np.sqrt(np.maximum(results[block.RATIO], 0))
        deviate = np.where((deviate < _SMALL_DEVIATE) & (status == block.OK), results[block.WALD], deviate)
        deviate = np.where(contrary, results[block.SCORE], deviate)
        method = np.select([by_saddlepoint, contrary, fitted], [2, 3, status], -1)
        deviate = np.abs(np.where(by_saddlepoint, results[block.DEVIATE], deviate))
        columns = {
            "feature": names,
            "model": _words([self.model], np.zeros(len(names), int)),
            "cause": pd.Index([self.cause]).repeat(len(names)),
            "status": _words(block.STATUSES, status),
            "n": results[block.COUNT].astype(int),
            "events": results[block.EVENTS].astype(int),
            "per": _words(["sd", "unit"], per_unit.astype(int)),
            "scale": scale,
            **ratios,
            "p": two_sided(deviate),
            "neg_log10_p": neg_log10_two_sided(deviate),
            "p_method": _words(P_METHODS, method),
            "p_wald": two_sided(ratios["beta"] / se[0]),
            "q": np.nan,
            "p_bonferroni": np.nan,
            "ph_p": two_sided(np.sqrt(results[block.TREND])),
            "carriers": _counts(results[block.CARRIERS], counted),
            "carrier_events": _counts(results[block.CARRIER_EVENTS], counted),
            "censoring_weights": _words(self._weightings, np.where(fitted | screened, results[block.TILTED], -1)),
        }
        if self.interaction is not None:
            columns["interaction"] = str(self.interaction)
            for index, level in enumerate(self.subgroups):
                columns |= {f"level_{index}": level, f"beta_{index}": beta[index + 1], f"se_{index}": se[index + 1]}
        return columns


def with_corrections(columns: dict[str, Any]) -> pd.DataFrame:
    q, bonferroni = corrections(columns["p"])
    return pd.DataFrame(columns | {"q": q, "p_bonferroni": bonferroni}, copy=False)


def in_parts(fit: Callable[[slice], dict[str, Any]], features: int, rows: int) -> pd.DataFrame:
    """The table for features whose values are spread over stretches of follow-up, a few at a time to bound memory."""
    size = WIDTH * max(_CELLS_PER_PART // (WIDTH * rows), 1)
    tables = [pd.DataFrame(fit(slice(start, start + size))) for start in range(0, max(features, 1), size)]
    return adjust_p(pd.concat(tables, ignore_index=True))


def _words(words: Sequence[str | None], codes: NDArray) -> Any:
    return pd.array(words, dtype="str").take(codes.astype(int), allow_fill=True)


def _counts(values: Floats, known: NDArray[np.bool_]) -> Any:
    return pd.arrays.IntegerArray(values.astype(np.int64), ~known)


def _modifier(design: Design, covariates: pd.DataFrame, name: Hashable) -> tuple[Floats, dict[str, float]]:
    """The column that multiplies the feature, and its value in the two subgroups to report."""
    term = next((term for term in design.terms if term.variable == name), None)
    if term is None:
        raise InputError(f"interaction is {name!r}. Name one of the covariates in adjust: {list(covariates)}.")
    if len(term.names) > 1:
        raise InputError(f"interaction {name!r} has {len(term.names) + 1} levels. Merge them into two, or compare two.")
    values = term.columns(covariates)[:, 0]
    if term.levels:
        return values, {str(term.levels[term.reference]): 0.0, str(term.levels[term.compared[0]]): 1.0}
    mean, distinct = values.mean(), np.unique(values)
    points = distinct if len(distinct) == 2 else mean + np.array([-1, 1]) * values.std(ddof=1)
    return values - mean, {f"{point:.6g}": point - mean for point in points}


def _circumstances(sample: Sample, cause: Hashable) -> Floats:
    """Besides the covariates, what makes a sample's event likelier to be seen: its entry and its groups.

    Its residual also grows with its weight.
    """
    outcome = sample.outcome
    seen = outcome.codes == outcome.code(cause)
    columns = [np.zeros(len(outcome)) if outcome.entry is None else outcome.entry - outcome.entry.mean()]
    columns.append(columns[0] ** 2)
    for codes in (sample.strata, sample.censoring_groups):
        if codes is not None:
            columns.append(np.bincount(codes, seen)[codes] / np.bincount(codes)[codes])
    if sample.weights is not None:
        columns.append(sample.weights**2)
    return np.column_stack(columns)
