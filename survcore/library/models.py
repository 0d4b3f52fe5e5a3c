"""A fitted model as the library hands it over: its tables as DataFrames, and its figures on a Matplotlib axis."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators import comparisons, effects, regression
from survcore.estimators.adjusted import adjusted_curves
from survcore.estimators.baselines import own_baselines
from survcore.estimators.fit import Fit
from survcore.estimators.imputation import examined
from survcore.estimators.imputation.fits import PooledFit
from survcore.estimators.imputation.tables import pooled_contrasts, pooled_curves
from survcore.estimators.incidence import checked_horizons

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curves = tuple[pd.DataFrame, pd.DataFrame]  # and their contrasts


class Examined(ABC):
    """Each `plot_` method draws on `ax`, or else on a new figure, and returns the axis."""

    model: str
    cause: Hashable

    @property
    def _fitted(self) -> Any:
        """The subclass, which is also a `Fit` or a `PooledFit`."""
        return self

    def _summary(self) -> list[str]:
        fit = self._fitted
        steps = [f"{term.variable} per {term.per:.4g}" for term in fit.design.terms if term.per != 1]
        notes = [f"Ratios are for {', '.join(steps)}."] if steps else []
        if fit.design.interactions:
            notes.append(
                "A main effect holds where its partner in an interaction is 0 or its reference: see subgroups()."
            )
        overall = comparisons.global_tests(fit)
        tests = [f"{row.test:<17}{row.statistic:9.2f} on {row.df} df, p = {row.p:.3g}" for row in overall.itertuples()]
        ranked = self.concordance()
        size = f"{fit.events / len(fit.beta):.1f} events per coefficient"
        return [*notes, "", *tests, f"Harrell's C {ranked['c_index']:.3f} (SE {ranked['se']:.3f}); {size}"]

    def side_by_side(self) -> pd.DataFrame:
        """The coefficients by `fit`: each term alone, and adjusted for the others."""
        return comparisons.ratio_table(self._fitted)

    def tests(self) -> pd.DataFrame:
        """By `test` and `term`: global tests, and those of variables, trends, interactions, linearity and PH."""
        return comparisons.model_tests(self._fitted)

    def concordance(self) -> pd.Series:
        """Harrell's C with its standard error and 95% interval."""
        return pd.Series(examined.ranking(self._fitted))

    def over_time(self) -> pd.DataFrame:
        """Each coefficient, smoothed over follow-up."""
        return examined.over_time(self._fitted)

    def windows(self, cuts: ArrayLike | None = None, variables: Sequence[str] | str | None = None) -> pd.DataFrame:
        """Ratios between the times in `cuts`, which by default share the events equally."""
        return examined.windows(self._fitted, cuts, [variables] if isinstance(variables, str) else variables)

    def shape(self, variable: Hashable) -> pd.DataFrame:
        """A continuous variable's ratio against its median, as a spline."""
        return effects.shape(self._fitted, comparisons.bent(self._fitted, variable), variable)

    def subgroups(self) -> pd.DataFrame:
        """For each interaction, each variable's ratios within the other's subgroups."""
        return effects.subgroup_ratios(self._fitted)

    def influential(self, count: int = effects.MOST_INFLUENTIAL) -> pd.DataFrame:
        """The samples that move each coefficient most."""
        return effects.influential_samples(self._fitted, count)

    def adjusted(
        self, by: Hashable | None = None, horizons: ArrayLike = (), *, grid: bool = True, constant_ratio: bool = False
    ) -> Curves:
        """Standardised curves for the levels of a term or stratum, and their contrasts at the horizons.

        Each level has its own baseline hazard, unless `constant_ratio` keeps a term as the model has it.
        A cause-specific model is fitted to the other causes too. Without `grid`, only the horizons are read.
        """
        sample = self._fitted.sample
        sample.refuse_risks()
        times = checked_horizons(horizons, sample.outcome.time.max())
        if not grid and not len(times):
            raise InputError("With grid=False the curves are read only at the horizons. Give some.")
        return self._adjusted(partial(_curves, by=by, times=times, grid=grid, constant_ratio=constant_ratio))

    @abstractmethod
    def _adjusted(self, curves_of: Callable[[Fit], Curves]) -> Curves: ...

    def plot_forest(self, ax: "Axes | None" = None) -> "Axes":
        return _figures().ratios(self.side_by_side(), self.model, ax)

    def plot_subgroups(self, ax: "Axes | None" = None) -> "Axes":
        return _figures().subgroups(self.subgroups(), self.model, ax)

    def plot_windows(
        self, cuts: ArrayLike | None = None, variables: Sequence[str] | str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        return _figures().windows(self.windows(cuts, variables), self.model, ax)

    def plot_over_time(self, term: str, ax: "Axes | None" = None) -> "Axes":
        return _figures().over_time(self.over_time(), term, self.model, ax)

    def plot_shape(self, variable: Hashable, ax: "Axes | None" = None) -> "Axes":
        return _figures().shape(self.shape(variable), self.model, ax)

    def plot_influence(self, ax: "Axes | None" = None) -> "Axes":
        return _figures().influence(self.influential(), ax)

    def plot_adjusted(
        self, by: Hashable | None = None, ax: "Axes | None" = None, *, constant_ratio: bool = False
    ) -> "Axes":
        return _figures().plot_curves(self.adjusted(by, constant_ratio=constant_ratio)[0], self.cause, ax)


class Model(Examined, Fit):
    """What `cox` and `fine_gray` return."""

    def __repr__(self) -> str:
        summary = self._summary() if len(self.beta) else []
        return "\n".join([super().__repr__(), *summary])

    def _adjusted(self, curves_of: Callable[[Fit], Curves]) -> Curves:
        return curves_of(self)


class PooledModel(Examined, PooledFit):
    """What they return if they imputed. `fits()` gives each imputation's own, with its residuals and baseline."""

    def __repr__(self) -> str:
        title = (
            f"Pooled over {len(self._samples)} imputations, for {self.cause}: {self.n} samples, {self.events} events"
        )
        table = self.coefficients.to_string(index=False, float_format="{:.4g}".format)
        return "\n".join([f"{title}. {self.separation}".strip(), table, *self._summary()])

    def _adjusted(self, curves_of: Callable[[Fit], Curves]) -> Curves:
        found = [curves_of(fit) for fit in self.fits()]
        curves = pooled_curves([curves.assign(model=self.model) for curves, _ in found])
        contrasts = pooled_contrasts([contrasts.assign(model=self.model) for _, contrasts in found])
        return curves.drop(columns="model"), contrasts.drop(columns="model")


def _curves(fit: Fit, *, by: Hashable | None, times: Floats, grid: bool, constant_ratio: bool) -> Curves:
    if by in fit.sample.covariates and not constant_ratio:
        sample, design = own_baselines(fit.sample, fit.design, by)
        fit = regression.fit_for_risks(sample, fit.cause, fit.model, fit.ties, design)
    fits = [fit]
    if fit.model == "cause_specific":
        fits = list(regression.fit_every_cause(fit.sample, fit.ties, fit.design, known=fits).values())
    return adjusted_curves(fits, by, times, grid=grid)


def _figures() -> Any:
    """Matplotlib loads with the first plot."""
    from survcore.report.model import figures

    return figures
