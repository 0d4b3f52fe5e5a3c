"""One model, fitted to each imputation and pooled."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.engine.risk_sets import RiskSets
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.pooling import pool, pool_chi_squared, pool_wald
from survcore.estimators.sample import Sample


class PooledFit:
    """Stands in for a `Fit` in ratios and Wald tests. Every imputation has the same knots, steps and references.

    Only the first fit is kept whole, since each holds several copies of the covariates. `fits` makes the rest again.
    """

    likelihood_holds = False

    def __init__(self, first: Fit, samples: Sequence[Sample], sets: Sequence[RiskSets]) -> None:
        """`samples` and `sets` are those of every imputation, from that of `first`."""
        self.first = first
        self.sample = first.sample
        self.design = first.design
        self.cause = first.cause
        self.model = first.model
        self.n = first.n
        self.events = first.events
        self.censoring_weights = first.censoring_weights
        self._samples = samples
        self._sets = sets
        used = [term.variable for term in self.design.terms]
        self._differs = any(not each.covariates[used].equals(self.sample.covariates[used]) for each in samples)

        found = [
            (fit.beta, fit.risk_beta, fit.covariance.to_numpy(), fit.loglik, fit.separation) for fit in self.fits()
        ]
        betas, risk_betas, covariances, logliks, separations = zip(*found, strict=True)
        self._betas = np.array(betas)
        self._covariances = np.array(covariances)
        self.beta = self._betas.mean(axis=0)
        self.risk_beta = np.mean(risk_betas, axis=0)
        self.loglik = float(np.mean(logliks))
        self.separation = next(filter(None, separations), "")
        self.status = "firth" if self.separation else first.status

    @classmethod
    def of(cls, samples: Sequence[Sample], cause: Hashable, model: str, ties: str, design: Design) -> Self:
        """Fine-Gray's censoring groups are chosen in the first imputation, and again in each if they rest on a gap."""
        first = samples[0]
        followed = first.covariates.filter(first.weighting.variables if model == "fine_gray" else ())
        if any(not each.covariates[followed.columns].equals(followed) for each in samples):
            sets = [each.risk_sets(cause, model, ties) for each in samples]
        else:
            sets = [first.risk_sets(cause, model, ties)] * len(samples)
            samples = [each.within(first.weighting) if model == "fine_gray" else each for each in samples]
        return cls(Fit(first, cause, model, ties, design, sets[0]), samples, sets)

    def fits(self) -> Iterator[Fit]:
        first = self.first
        yield first
        for sample, sets in zip(self._samples[1:], self._sets[1:], strict=True):
            yield Fit(sample, first.cause, first.model, first.ties, self.design, sets) if self._differs else first

    def with_design(self, design: Design, recode: Callable[[pd.DataFrame], pd.DataFrame] | None = None) -> "PooledFit":
        samples = [replace(each, covariates=recode(each.covariates)) if recode else each for each in self._samples]
        return PooledFit(self.first.with_design(design, samples[0].covariates), samples, self._sets)

    @property
    def covariance(self) -> pd.DataFrame:
        between = np.atleast_2d(np.cov(self._betas, rowvar=False))
        # Rubin's rule: T = W + (1 + 1 / m) B
        total = self._covariances.mean(axis=0) + (1 + 1 / len(self._betas)) * between
        return pd.DataFrame(total, self.design.names, self.design.names)

    @property
    def coefficients(self) -> pd.DataFrame:
        return pd.DataFrame({"term": self.design.names, **self.ratios(np.eye(len(self.beta)), with_errors=True)})

    def ratios(self, contrasts: Floats, *, with_errors: bool = False) -> pd.DataFrame:
        """As a `Fit` gives them. `with_errors` adds `fmi` and `mc_error`."""
        table = self.first.ratios(contrasts).assign(fmi=0.0, mc_error=0.0)
        # A ratio that Firth's penalty holds at 1 has no normal error to pool, nor has a contrast of nothing.
        rows = ((table["beta"] != 0) & self._differs).to_numpy()
        if rows.any():
            contrasts = contrasts[rows]
            se = np.sqrt(np.einsum("ij,mjk,ik->mi", contrasts, self._covariances, contrasts))
            pooled = pool(self._betas @ contrasts.T, se, self._complete_freedom(contrasts))
            with np.errstate(over="ignore"):
                ratios = np.exp([pooled.estimate, pooled.estimate - pooled.margin, pooled.estimate + pooled.margin])
            columns = ["beta", "se", "hr", "ci_low", "ci_high", "p_wald", "fmi", "mc_error"]
            values = [pooled.estimate, pooled.se, *ratios, pooled.p, pooled.fmi, pooled.mc_error]
            table.loc[rows, columns] = np.transpose(values)
        return table if with_errors else table.drop(columns=["fmi", "mc_error"])

    def _complete_freedom(self, contrasts: Floats) -> Floats:
        """What the data would have without gaps: by their events, or by a sandwich's few clusters."""
        freedom = np.full(len(contrasts), max(self.events - len(self.beta), 1.0))
        return np.fmin(freedom, self.first.freedom(contrasts)[0]) if self.first.sandwich else freedom

    def wald_test(self, places: NDArray[np.int64]) -> tuple[float, float]:
        """The statistic, as F times the number of coefficients, and p."""
        contrasts = np.eye(len(self.beta))[places]
        if len(places) == 1:
            row = self.ratios(contrasts).iloc[0]
            return (row["beta"] / row["se"]) ** 2, row["p_wald"]
        freedom = float(self._complete_freedom(contrasts).min())
        ratio, _, p = pool_wald(self._betas[:, places], self._covariances[:, places][:, :, places], freedom)
        return ratio * len(places), p

    def ph_test(self) -> pd.DataFrame:
        tests = [fit.ph_test() for fit in self.fits()]
        statistics = np.array([each["statistic"] for each in tests]).clip(0)
        table = tests[0]
        ratio, _, p = np.transpose([pool_chi_squared(*pair) for pair in zip(statistics.T, table["df"], strict=True)])
        return table.assign(statistic=ratio * table["df"], p=p)

    def dfbeta(self) -> Floats:
        return sum((fit.dfbeta() for fit in self.fits()), np.zeros(1)) / len(self._samples)


AnyFit = Fit | PooledFit
