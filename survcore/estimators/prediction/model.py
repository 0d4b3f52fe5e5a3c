"""A model of absolute risk as plain data, which predicts for samples that it has not seen."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Final, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.design import Design
from survcore.estimators.incidence import checked_horizons
from survcore.estimators.prediction.imputer import DRAWS, Imputer
from survcore.estimators.prediction.risk_groups import CutPoints
from survcore.estimators.risk import Hazard, risk_until, warn_of_short_strata
from survcore.estimators.sample import named_columns
from survcore.text import STR

CLINICAL: Final = "clinical"
WITH_SIGNATURE: Final = "clinical+signature"
STRATUM: Final = "(stratum)"  # how an imputer names a sample's place among the strata
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Weight:
    """A feature adds `beta` times its distance from `mean`, so a missing value adds nothing."""

    feature: Hashable
    beta: float
    mean: float
    sd: float


@dataclass(frozen=True)
class CauseModel:
    """The linear predictor is `intercept` + the design's columns times `beta` + the signature."""

    cause: Hashable
    intercept: float
    beta: tuple[float, ...]
    signature: tuple[Weight, ...]
    baseline_stratum: tuple[int, ...]
    baseline_time: tuple[float, ...]
    baseline_jump: tuple[float, ...]

    def hazard(self, columns: Floats, features: pd.DataFrame) -> Hazard:
        values = features[[weight.feature for weight in self.signature]].to_numpy(float)
        distances = np.nan_to_num(values - [weight.mean for weight in self.signature])
        predictor = self.intercept + columns @ self.beta + distances @ [weight.beta for weight in self.signature]
        jumps = {"stratum": self.baseline_stratum, "time": self.baseline_time, "hazard": self.baseline_jump}
        return Hazard(predictor, pd.DataFrame(jumps))


@dataclass(frozen=True)
class Stratum:
    levels: tuple[str, ...]
    followed_to: float


@dataclass(frozen=True)
class RiskModel:
    model: Literal["cause_specific", "fine_gray"]
    predictors: str  # CLINICAL, WITH_SIGNATURE, or the name of a model that is compared with them
    cause: Hashable
    design: Design
    ranges: tuple[tuple[Hashable, float, float], ...]  # of each numeric covariate, in training
    stratified_by: tuple[Hashable, ...]
    strata: tuple[Stratum, ...]
    hazards: tuple[CauseModel, ...]
    cut_points: CutPoints | None = None
    imputer: Imputer | None = None  # with one, a sample with gaps gets its mean risk over their plausible values

    def __post_init__(self) -> None:
        for part in self.hazards:
            lengths = {len(part.baseline_stratum), len(part.baseline_time), len(part.baseline_jump)}
            if len(part.beta) != len(self.design.names) or len(lengths) > 1 or min(part.baseline_jump, default=-1) < 0:
                raise InputError(f"the coefficients or baseline of {part.cause!r} do not fit the design")
        if self.cause not in self.causes or {len(each.levels) for each in self.strata} != {len(self.stratified_by)}:
            raise InputError("the cause or the strata do not fit the hazards")

    def __repr__(self) -> str:
        table = pd.DataFrame({part.cause: part.beta for part in self.hazards}, self.design.names)
        chosen = f", and {len(self.features)} features" if self.predictors == WITH_SIGNATURE else ""
        rows = table.to_string(float_format="{:.4g}".format) if len(table) else ""
        return f"Risk of {self.cause} by the {self.model} model: {len(table)} terms{chosen}\n{rows}".strip()

    @property
    def causes(self) -> list[Hashable]:
        return [part.cause for part in self.hazards]

    @property
    def features(self) -> list[Hashable]:
        return list(dict.fromkeys(weight.feature for part in self.hazards for weight in part.signature))

    @property
    def signature(self) -> pd.DataFrame:
        """cause, feature, `beta` per standard deviation, and `beta_unit` per unit."""
        rows = [
            (part.cause, each.feature, each.beta * each.sd, each.beta)
            for part in self.hazards
            for each in part.signature
        ]
        table = pd.DataFrame(rows, columns=["cause", "feature", "beta", "beta_unit"])
        return table.astype({"beta": float, "beta_unit": float})

    def predict(
        self, covariates: Any, horizons: ArrayLike, *, features: Any = None, strata: Any = None, cause: Any = None
    ) -> pd.DataFrame:
        """Samples x horizons: the probability of the model's cause, or of another `cause`, by then.

        A horizon past the end of follow-up is refused. Past that of a sample's own stratum, its risk is missing, with
        a warning. The strata may be columns of `covariates`.
        """
        times = checked_horizons(horizons, max(stratum.followed_to for stratum in self.strata))
        risks = self.known_risks(covariates, times, features=features, strata=strata, cause=cause)
        warn_of_short_strata(risks.isna().any(axis=1).sum())
        return risks

    def groups(self, covariates: Any, *, features: Any = None, strata: Any = None) -> pd.Series:
        """Each sample's risk group, from 1 for the lowest."""
        if self.cut_points is None:
            raise InputError("This model has no risk groups. Fit it with risk_groups and a horizon.")
        risks = self.predict(covariates, [self.cut_points.horizon], features=features, strata=strata)
        return self.cut_points.groups(risks.iloc[:, 0])

    def score_table(self, horizons: ArrayLike) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The model as a reader can apply it by hand: each cause's score, and its baseline at the horizons.

        A score is the sum of `coefficient` * (value - `centre`). If the model has one score, the risk is
        1 - exp(-`cumulative_hazard` * exp(score)).
        """
        rows: list[tuple[Hashable, str, str, float, float]] = []
        baselines = []
        steps = self._steps()
        for part in self.hazards:
            rows.append((part.cause, "constant", "constant", part.intercept, 0.0))
            terms = zip(self.design.names, part.beta / steps, strict=True)
            rows += [(part.cause, "term", name, beta, 0.0) for name, beta in terms]
            rows += [(part.cause, "feature", str(each.feature), each.beta, each.mean) for each in part.signature]
            jumps = np.array(part.baseline_jump)
            for number, stratum in enumerate(self.strata):
                label = ", ".join(map("{}={}".format, self.stratified_by, stratum.levels))
                for horizon in np.ravel(horizons).astype(float):
                    due = (np.array(part.baseline_stratum) == number) & (part.baseline_time <= just_after(horizon))
                    hazard = jumps[due].sum() if horizon <= stratum.followed_to else np.nan
                    baselines.append((part.cause, label, horizon, hazard))
        return (
            pd.DataFrame(rows, columns=["cause", "part", "term", "coefficient", "centre"]),
            pd.DataFrame(baselines, columns=["cause", "stratum", "horizon", "cumulative_hazard"]),
        )

    def _steps(self) -> Floats:
        """How many units of its variables each of the design's columns stands for."""
        steps = np.ones(len(self.design.names))
        places = self.design.places
        for term in self.design.terms:
            steps[places[str(term.variable)]] = term.per
        for first, second in self.design.interactions:
            steps[places[f"{first}*{second}"]] = self.design.term(first).per * self.design.term(second).per
        return steps

    def known_risks(
        self, covariates: Any, horizons: ArrayLike, *, features: Any = None, strata: Any = None, cause: Any = None
    ) -> pd.DataFrame:
        """As `predict`, for a caller that itself accounts for the risks that are missing."""
        features = joined_assays(features)[0]
        frame = named_columns(features if covariates is None else covariates)
        times = np.asarray(horizons, float)
        cause = self.cause if cause is None else cause
        if cause not in self.causes:
            raise InputError(f"cause is {cause!r}. This model gives the risk of {self.causes}.")
        codes = self.stratum_codes(frame if strata is None else _beside(frame, strata, "strata"))
        values = self._feature_values(frame, features)
        ends = np.array([stratum.followed_to for stratum in self.strata])[codes]
        risks = np.zeros((len(frame), len(times)))
        for rows, completed, draws in self._completions(frame, codes):
            columns = self.design.matrix(completed)
            hazards = {part.cause: part.hazard(columns, values.iloc[rows]) for part in self.hazards}
            np.add.at(risks, rows, risk_until(ends[rows], hazards, cause, times, codes[rows]) / draws)
        return pd.DataFrame(risks, frame.index, pd.Index(times, name="horizon"))

    def _completions(self, frame: pd.DataFrame, codes: NDArray[np.intp]) -> Iterator[tuple[NDArray, pd.DataFrame, int]]:
        """Rows, their complete covariates, and how often each stands there: once, or for each draw of its gaps."""
        gaps = self.imputer.gaps(frame) if self.imputer else np.zeros(len(frame), bool)
        if not gaps.all():
            yield np.flatnonzero(~gaps), frame[~gaps], 1
        waiting = np.flatnonzero(gaps)
        for start in range(0, len(waiting), _ROWS_AT_ONCE):
            rows = waiting[start : start + _ROWS_AT_ONCE].repeat(DRAWS)
            yield rows, self.completed(frame.iloc[rows], np.arange(len(rows)), codes[rows]), DRAWS

    def completed(self, frame: pd.DataFrame, draw: NDArray, codes: NDArray[np.intp] | None = None) -> pd.DataFrame:
        """With each row's gaps filled by that draw of the imputer. `codes` are the rows' places among the strata."""
        assert self.imputer
        stratum = (self.stratum_codes(frame) if codes is None else codes).astype(str)
        return self.imputer.completed(frame.assign(**{STRATUM: stratum}), draw % DRAWS).drop(columns=STRATUM)

    def stratum_codes(self, frame: pd.DataFrame, *, refuse: bool = True) -> NDArray[np.intp]:
        """Each row's place among `strata`. Without `refuse`, it is -1 for one that is not there."""
        if not self.stratified_by:
            return np.zeros(len(frame), np.intp)
        absent = [name for name in self.stratified_by if name not in frame]
        if absent:
            raise InputError(f"The samples lack {absent[0]!r}, by which the model is stratified.")
        given = pd.MultiIndex.from_frame(frame[list(self.stratified_by)].astype(str))
        codes = pd.MultiIndex.from_tuples([stratum.levels for stratum in self.strata]).get_indexer(given)
        if refuse and (codes < 0).any():
            row = int(codes.argmin())
            where = ", ".join(f"{name}={level}" for name, level in zip(self.stratified_by, given[row], strict=True))
            raise InputError(
                f"Sample {frame.index[row]} is in the stratum {where}, for which the model has no baseline "
                f"({(codes < 0).sum()} such). Leave these samples out."
            )
        return codes

    def knows(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """Which rows have a stratum and levels that the model has seen."""
        factors = [(frame[term.variable], term.levels) for term in self.design.terms if term.levels is not None]
        seen = [values.isin(levels) | (values.isna() & bool(self.imputer)) for values, levels in factors]
        return np.all([self.stratum_codes(frame, refuse=False) >= 0, *seen], axis=0)

    def outside(self, covariates: pd.DataFrame) -> pd.Series:
        """For each row, the covariates that lie outside their range in training; empty if none does."""
        flags = np.full(len(covariates), "", object)
        for name, low, high in self.ranges:
            if name in covariates:  # or else the design refuses it by name
                flags[((covariates[name] < low) | (covariates[name] > high)).to_numpy()] += f", {name}"
        return pd.Series(flags, covariates.index, STR).str.removeprefix(", ")

    def _feature_values(self, frame: pd.DataFrame, features: Any) -> pd.DataFrame:
        given = frame[[]] if features is None else _beside(frame, features, "features")
        absent = [name for name in self.features if name not in given]
        if absent:
            raise InputError(f"The features lack {len(absent)} that the model uses: {absent[:10]}.")
        values = given[self.features]
        if values.columns.has_duplicates:
            raise InputError(f"Feature {values.columns[values.columns.duplicated()][0]!r} is given twice. Keep one.")
        numbers = pd.DataFrame({name: pd.to_numeric(values[name], errors="coerce") for name in values}, frame.index)
        wrong = (values.notna() & ~np.isfinite(numbers.astype(float))).any()
        if wrong.any():
            raise InputError(f"Feature {wrong.idxmax()!r} has a value that is not a finite number. Correct it.")
        return numbers


def joined_assays(features: Any) -> tuple[Any, pd.Series | None]:
    """A mapping of assays as one table, with columns named `assay:feature`, and each column's assay."""
    if not (isinstance(features, Mapping) and features and all(np.ndim(each) == 2 for each in features.values())):
        return features, None
    frames = {name: named_columns(table).add_prefix(f"{name}:") for name, table in features.items()}
    first = next(iter(frames.values()))
    joined = pd.concat([_beside(first, frame, name) for name, frame in frames.items()], axis=1)
    return joined, pd.Series([name for name, frame in frames.items() for _ in frame], joined.columns)


def _beside(frame: pd.DataFrame, values: Any, name: str) -> pd.DataFrame:
    """A row of `values` for each of the frame's: by label if they have labels, else in order."""
    other = named_columns(values)
    if not isinstance(values, pd.DataFrame | pd.Series) or other.index.equals(frame.index):
        if len(other) != len(frame):
            raise InputError(f"{name} has {len(other)} rows and the covariates {len(frame)}. Give a row to a sample.")
        return other.set_axis(frame.index)
    if other.index.has_duplicates or not frame.index.isin(other.index).all():
        raise InputError(f"{name} must have one row for each sample of the covariates. Give both the same index.")
    return other.loc[frame.index]
