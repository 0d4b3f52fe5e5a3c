"""A fitted model as the library hands it over: its tables as DataFrames, and its figures on a Matplotlib axis."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from survcore.errors import InputError
from survcore.estimators import comparisons, effects, regression, time_effects
from survcore.estimators.adjusted import adjusted_curves
from survcore.estimators.baselines import own_baselines
from survcore.estimators.concordance import concordance
from survcore.estimators.fit import Fit
from survcore.estimators.incidence import checked_horizons

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model(Fit):
    """Each `plot_` method draws on `ax`, or else on a new figure, and returns the axis."""

    def __init__(self, fit: Fit) -> None:
        vars(self).update(vars(fit))

    def __repr__(self) -> str:
        if not len(self.beta):
            return super().__repr__()
        ranked = self.concordance()
        overall = comparisons.global_tests(self)
        lines = [f"{row.test:<17}{row.statistic:9.2f} on {row.df} df, p = {row.p:.3g}" for row in overall.itertuples()]
        steps = [f"{term.variable} per {term.per:.4g}" for term in self.design.terms if term.per != 1]
        notes = [f"Ratios are for {', '.join(steps)}."] if steps else []
        if self.design.interactions:
            notes.append(
                "A main effect holds where its partner in an interaction is 0 or its reference: see subgroups()."
            )
        size = f"{self.events / len(self.beta):.1f} events per coefficient"
        summary = f"Harrell's C {ranked['c_index']:.3f} (SE {ranked['se']:.3f}); {size}"
        return "\n".join([super().__repr__(), *notes, "", *lines, summary])

    def side_by_side(self) -> pd.DataFrame:
        """The coefficients by `fit`: each term alone, and adjusted for the others."""
        return comparisons.ratio_table(self)

    def tests(self) -> pd.DataFrame:
        """By `test` and `term`: global tests, and those of variables, trends, interactions, linearity and PH."""
        return comparisons.model_tests(self)

    def concordance(self) -> pd.Series:
        """Harrell's C with its standard error and 95% interval."""
        return pd.Series(concordance(self))

    def over_time(self) -> pd.DataFrame:
        """Each coefficient, smoothed over follow-up."""
        return time_effects.smoothed_coefficients(self)

    def windows(self, cuts: ArrayLike | None = None, variables: Sequence[str] | str | None = None) -> pd.DataFrame:
        """Ratios between the times in `cuts`, which by default share the events equally."""
        return time_effects.window_ratios(self, cuts, [variables] if isinstance(variables, str) else variables)

    def shape(self, variable: Hashable) -> pd.DataFrame:
        """A continuous variable's ratio against its median, as a spline."""
        return effects.shape(self, comparisons.bent(self, variable), variable)

    def subgroups(self) -> pd.DataFrame:
        """For each interaction, each variable's ratios within the other's subgroups."""
        return effects.subgroup_ratios(self)

    def influential(self, count: int = effects.MOST_INFLUENTIAL) -> pd.DataFrame:
        """The samples that move each coefficient most."""
        return effects.influential_samples(self, count)

    def adjusted(
        self, by: Hashable | None = None, horizons: ArrayLike = (), *, grid: bool = True, constant_ratio: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Standardised curves for the levels of a term or stratum, and their contrasts at the horizons.

        Each level has its own baseline hazard, unless `constant_ratio` keeps a term as the model has it.
        A cause-specific model is fitted to the other causes too. Without `grid`, only the horizons are read.
        """
        self.sample.refuse_risks()
        times = checked_horizons(horizons, self.sample.outcome.time.max())
        if not grid and not len(times):
            raise InputError("With grid=False the curves are read only at the horizons. Give some.")
        fit: Fit = self
        if by in self.sample.covariates and not constant_ratio:
            sample, design = own_baselines(self.sample, self.design, by)
            fit = Fit(sample, self.cause, self.model, self.ties, design)
        fits = [fit]
        if self.model == "cause_specific":
            fits = list(regression.fit_every_cause(fit.sample, fit.ties, fit.design, known=fits).values())
        return adjusted_curves(fits, by, times, grid=grid)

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


def _figures() -> Any:
    """Matplotlib loads with the first plot."""
    from survcore.report.model import figures

    return figures


def _studied(fitter: Callable[..., Fit]) -> Callable[..., Model]:
    return wraps(fitter)(lambda *given, **named: Model(fitter(*given, **named)))


cox = _studied(regression.cox)
fine_gray = _studied(regression.fine_gray)
