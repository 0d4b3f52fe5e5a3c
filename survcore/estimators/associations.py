"""From the engine's results to the columns of the associations table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.engine import block
from survcore.engine.lanes import WIDTH
from survcore.estimators.multiplicity import adjust_p, corrections
from survcore.estimators.sample import choose
from survcore.estimators.separated_intervals import separated_interval
from survcore.estimators.wald import held_at_one, neg_log10_two_sided, ratio_columns, two_sided
from survcore.text import STR

P_METHODS = ("likelihood_ratio", "penalised_likelihood_ratio", "saddlepoint", "score", "screen")
_SMALL_DEVIATE = 0.02  # here a difference of log likelihoods is mostly rounding, and Wald's test is the same
_CELLS_PER_PART = 2**23


@dataclass(frozen=True)
class Heading:
    """What all the rows of one scan share."""

    model: str
    cause: Hashable
    sampled: bool
    by_saddlepoint: bool
    dosages: bool
    censored_by: tuple[str, ...]
    interaction: Hashable | None
    subgroups: tuple[str, ...]


class Estimates:
    """Each feature's test, and its `beta` and `se` per unit, with a row for the tested term and for any subgroups."""

    def __init__(self, heading: Heading, results: Floats) -> None:
        self.heading = heading
        self.results = results
        status = results[block.STATUS].astype(int)
        self.status = status
        fitted = status <= block.PENALISED
        screened = status == block.SCREENED_OUT
        self.tested = fitted | screened
        self.beta = np.where(self.tested, results[block.CONTRASTS :: 2], np.nan)
        self.se = np.sqrt(np.where(self.tested, results[block.CONTRASTS + 1 :: 2], np.nan))
        self.freedom = np.where(fitted, results[block.FREEDOM], np.inf) if heading.sampled else None
        # Firth's penalty pulls towards half an event, which is more than a few carriers without events are due.
        self.contrary = (status == block.PENALISED) & (self.beta[0] * results[block.SCORE] < 0)

        root = np.copysign(np.sqrt(np.maximum(results[block.RATIO], 0)), self.beta[0])
        small = (np.abs(root) < _SMALL_DEVIATE) & (status == block.OK)
        choices = {  # in order of precedence
            "screen": (screened, results[block.DEVIATE]),
            "saddlepoint": (fitted & heading.by_saddlepoint, results[block.DEVIATE]),
            "score": (self.contrary, results[block.SCORE]),
            "penalised_likelihood_ratio": (status == block.PENALISED, root),
            "likelihood_ratio": (fitted, np.where(small, results[block.WALD], root)),
        }
        conditions, deviates = zip(*choices.values(), strict=True)
        self.deviate = np.select(conditions, deviates, np.nan)
        self.method = np.select(conditions, [P_METHODS.index(name) for name in choices], -1)

    def scale(self, per: str) -> tuple[NDArray[np.bool_], Floats]:
        """Whether each ratio is per unit, and the step that it is for."""
        choose("per", per, ("auto", "sd", "unit"))
        per_unit = self.results[block.GENOTYPE] == 1 if per == "auto" else np.full(len(self.status), per == "unit")
        return per_unit, np.where(per_unit, 1.0, self.results[block.SD])

    def columns(self, names: pd.Index, per: str) -> dict[str, Any]:
        heading = self.heading
        results = self.results
        per_unit, scale = self.scale(per)
        beta = self.beta * scale
        se = self.se * scale
        ratios = held_at_one(ratio_columns(beta[0], se[0], self.freedom), self.contrary)
        separated = (self.status == block.PENALISED) & ~self.contrary
        limits = separated_interval(beta[0, separated], se[0, separated], self.deviate[separated])
        ratios["ci_low"][separated], ratios["ci_high"][separated] = limits
        counted = (results[block.GENOTYPE] == 1) | heading.dosages
        columns = {
            "feature": names,
            "model": _words([heading.model], np.zeros(len(names), int)),
            "cause": pd.Index([heading.cause]).repeat(len(names)),
            "status": _words(block.STATUSES, self.status),
            "n": results[block.COUNT].astype(int),
            "events": results[block.EVENTS].astype(int),
            "per": _words(["sd", "unit"], per_unit),
            "scale": scale,
            **ratios,
            "p": two_sided(self.deviate),
            "neg_log10_p": neg_log10_two_sided(np.abs(self.deviate)),
            "p_method": _words(P_METHODS, self.method),
            "p_wald": two_sided(ratios["beta"] / se[0]),
            "q": np.nan,
            "p_bonferroni": np.nan,
            "ph_p": two_sided(np.sqrt(np.where(self.status <= block.PENALISED, results[block.TREND], np.nan))),
            "carriers": _counts(results[block.CARRIERS], counted),
            "carrier_events": _counts(results[block.CARRIER_EVENTS], counted),
            "censoring_weights": self._censoring_weights(),
        }
        if heading.interaction is not None:
            columns["interaction"] = str(heading.interaction)
            for index, level in enumerate(heading.subgroups):
                columns |= {f"level_{index}": level, f"beta_{index}": beta[index + 1], f"se_{index}": se[index + 1]}
        return columns

    def _censoring_weights(self) -> Any:
        groups = self.heading.censored_by
        words = [", ".join(groups) or "pooled", ", ".join([*groups, "feature"])]
        weighted = self.tested & (self.heading.model == "fine_gray")
        return _words(words, np.where(weighted, self.results[block.TILTED], -1))


def with_corrections(columns: dict[str, Any]) -> pd.DataFrame:
    q, bonferroni = corrections(columns["p"])
    return pd.DataFrame(columns | {"q": q, "p_bonferroni": bonferroni}, copy=False)


def in_parts(fit: Callable[[slice], dict[str, Any]], features: int, rows: int) -> pd.DataFrame:
    """The table for features whose values are spread over stretches of follow-up, a few at a time to bound memory."""
    size = WIDTH * max(_CELLS_PER_PART // (WIDTH * rows), 1)
    tables = [pd.DataFrame(fit(slice(start, start + size))) for start in range(0, max(features, 1), size)]
    return adjust_p(pd.concat(tables, ignore_index=True))


def _words(words: Sequence[str], codes: NDArray) -> Any:
    """A text column with the word of each code; missing for -1."""
    return pd.array(words, dtype=STR).take(codes.astype(int), allow_fill=True)


def _counts(values: Floats, known: NDArray[np.bool_]) -> Any:
    """An integer column that is missing where it is not `known`."""
    return pd.arrays.IntegerArray(np.where(known, values, 0).astype(np.int64), ~known)
