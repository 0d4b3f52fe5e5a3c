"""A scan pooled over imputations of the covariates, each of which knows the feature that is tested.

One imputation is fitted exactly. How the others differ from it comes from the screen's matrix products, and what the
feature says of the gaps from a first-order term. A feature that says much has every imputation updated and fitted.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Codes, Floats
from survcore.engine import block
from survcore.errors import InputError
from survcore.estimators.associations import Estimates
from survcore.estimators.design import varying
from survcore.estimators.imputation.covariates import ImputedSample
from survcore.estimators.imputation.link import Link
from survcore.estimators.imputation.pooling import pool, pool_deviates
from survcore.estimators.sample import Sample
from survcore.estimators.scanner import FeatureBlock, Options, Scanner, Scanners, one_blas_thread

# The first-order term errs by up to half of itself times the size of the move, in standard errors.
_LARGEST_ERROR = 0.2
_CELLS_PER_PART = 2**20
COMPLETE_CASE = ("n", "beta", "se", "hr", "ci_low", "ci_high", "p")


class PooledEstimates(Estimates):
    def __init__(self, first: Estimates, draws: Floats, freedom: Floats, complete: Estimates | None) -> None:
        """`draws` is the imputations' beta, se and deviate; each as imputations x contrasts x features."""
        super().__init__(first.heading, first.results)
        self.complete = complete
        self.pooled = pool(draws[0], draws[1], freedom)
        self.beta, self.se = (np.where(self.tested, each, np.nan) for each in (self.pooled.estimate, self.pooled.se))
        self.deviate = np.where(self.tested, pool_deviates(draws[2, :, 0]), np.nan)

    def columns(self, names: pd.Index, per: str) -> dict[str, Any]:
        columns = super().columns(names, per)
        scale = self.scale(per)[1]
        margin = np.where(self.tested, self.pooled.margin[0], np.nan) * scale
        with np.errstate(over="ignore"):
            low, high = np.exp([columns["beta"] - margin, columns["beta"] + margin])
        complete = dict.fromkeys(COMPLETE_CASE, np.nan)
        if self.complete is not None:
            self.complete.results[[block.SD, block.GENOTYPE]] = self.results[[block.SD, block.GENOTYPE]]
            complete = self.complete.columns(names, per)
        return columns | {
            "ci_low": np.where(self.contrary, columns["ci_low"], low),
            "ci_high": np.where(self.contrary, columns["ci_high"], high),
            "p_wald": np.where(self.contrary, 1, np.where(self.tested, self.pooled.p[0], np.nan)),
            "fmi": np.where(self.tested, self.pooled.fmi[0], np.nan),
            "mc_error": np.where(self.tested, self.pooled.mc_error[0], np.nan) * scale,
            **{f"complete_{name}": complete[name] for name in COMPLETE_CASE},
        }


class PooledScanner:
    """Stands in for a `Scanner`. The sample's rows may be stretches of follow-up, and `imputed` is by subject."""

    def __init__(
        self, sample: Sample, imputed: ImputedSample, cause: Hashable | None, model: str, options: Options
    ) -> None:
        if options.interaction in sample.covariates and sample.covariates[options.interaction].hasnans:
            raise InputError(
                f"interaction: {options.interaction!r} has gaps. Imputed without each feature's product with it, they "
                "would mix its groups and shrink the interaction. Leave those samples out."
            )
        self.sample = sample
        self.model = model
        self.options = options
        self.cause = sample.outcome.causes[sample.outcome.code(cause) - 1]
        self._subject = np.searchsorted(imputed.sample.subject, sample.subject)
        self._split = len(sample.subject) != len(imputed.sample.subject) or (np.diff(self._subject) != 1).any()
        self._frames = imputed.covariates
        self._design = sample.design(self._frames[0])
        with one_blas_thread():
            self._link = Link([self._design.matrix(frame) for frame in self._frames], imputed.known, imputed.seed)
        projected = replace(options, projected=True)
        first = Scanner(self._completed(0), cause, model, projected)
        self._scanners = [first]
        if first.projection is not None and not self._split:
            self._scanners += [
                Scanner(self._completed(k), cause, model, projected) for k in range(1, len(self._frames))
            ]
        self._approximate = len(self._scanners) > 1 and all(each.projection for each in self._scanners)
        if options.screen and not self._approximate:
            # Every imputation is then fitted exactly, and the first alone must not say which features are hits.
            self._scanners = [Scanner(self._completed(0), cause, model, replace(options, screen=None))]
        self._together = Scanners(self._scanners if self._approximate else self._scanners[:1])

    def _completed(self, number: int) -> Sample:
        frame = self._frames[number].iloc[self._subject].set_axis(self.sample.covariates.index)
        return replace(self.sample, covariates=_overlaid(self.sample.covariates, frame))

    def estimate(self, features: FeatureBlock) -> Estimates:
        screened = self._together.screen(features)
        draws = np.full((3, len(self._frames), 1 + len(self._scanners[0].subgroups), len(features.names)), np.nan)
        refitted = np.ones(len(features.names), bool)
        if self._approximate:
            first, refitted = self._approximated(features, [each for each in screened if each is not None], draws)
        else:
            first = self._scanners[0].fit_exactly(features, screened[0])
        with one_blas_thread():
            self._refit(features, np.flatnonzero(refitted & first.tested), first, draws)
        coefficients = len(self._design.names) + 1
        freedom = np.maximum(first.results[block.EVENTS] - coefficients, 1)
        freedom = freedom if first.freedom is None else np.fmin(freedom, first.freedom)
        return PooledEstimates(first, draws, freedom, self._complete_cases(features))

    def _approximated(self, features: FeatureBlock, screened: list[Floats], draws: Floats) -> tuple[Estimates, Any]:
        """Fill in `draws`. Returns the first imputation's exact results, and the features to refit in all."""
        fields = [block.CONTRASTS, block.CONTRASTS + 1, block.DEVIATE]
        beta, variance, deviate = np.array([results[fields] for results in screened]).transpose(1, 0, 2)
        shift, move = self._first_order(features.values)
        with np.errstate(invalid="ignore", divide="ignore"):
            change = shift / np.sqrt(variance)  # in the deviate
        refitted = ~(np.abs(change.mean(axis=0)) * move < _LARGEST_ERROR) | ~np.isfinite(beta + variance).all(axis=0)

        scanner = self._scanners[0]
        passes = ~(np.abs(pool_deviates(deviate + change)) < scanner.plan(1).screen)
        screened[0][block.STATUS, passes | refitted] = block.NEEDS_QUICK
        first = scanner.fit_exactly(features, screened[0])
        with np.errstate(invalid="ignore", divide="ignore"):
            se = first.se[0] * np.sqrt(variance / variance[0])
        draws[:, :, 0] = first.beta[0] + beta - beta[0] + shift, se, first.deviate + deviate - deviate[0] + change
        return first, refitted

    def _first_order(self, values: np.ndarray) -> tuple[Floats, Floats]:
        coefficients = np.mean([scanner.coefficients for scanner in self._scanners], axis=0)
        expected = np.mean([each.null.expected[np.argsort(each.sets.order)] for each in self._scanners], axis=0)
        shifts = []
        moves = []
        with one_blas_thread(), np.errstate(invalid="ignore"):  # an infinite value is named by the fit
            for part in _parts(np.arange(values.shape[1]), len(values)):
                shift, move = self._link.first_order(self._link.regress(values[:, part]), coefficients, expected)
                shifts.append(shift)
                moves.append(move)
        return np.hstack(shifts), np.concatenate(moves)

    def _by_subject(self, values: np.ndarray) -> np.ndarray:
        """A feature that varies in time counts by each subject's mean."""
        if not self._split:
            return values
        return pd.DataFrame(values).groupby(self._subject).mean().reindex(range(len(self._frames[0]))).to_numpy()

    def _refit(self, features: FeatureBlock, chosen: Codes, first: Estimates, draws: Floats) -> None:
        """Exact fits, in which the incomplete columns differ between features as a partner's do."""
        if not len(chosen):
            return
        for part in _parts(chosen, len(features.values)):
            values = features.values[:, part]
            partners = [other[:, part] for other in features.companions]
            for number, columns in enumerate(self._link.updated(self._by_subject(values))):
                companions = [*(column[self._subject] for column in columns), *partners]
                found = self._scanner_for_updates.fit_exactly(FeatureBlock(values, features.names[part], companions))
                draws[:, number, :, part] = np.transpose(
                    np.broadcast_arrays(found.beta, found.se, found.deviate), (2, 0, 1)
                )
                worse = (found.status > first.results[block.STATUS, part]) & (first.results[block.STATUS, part] < 2)
                first.results[block.STATUS, part[worse]] = found.status[worse]

    @cached_property
    def _scanner_for_updates(self) -> Scanner:
        """With only the complete columns as covariates. An interaction's modifier keeps its name."""
        modifier = self.options.interaction
        fixed = self._design.places.get(str(modifier), ()) if modifier is not None else ()
        sample = self._completed(0)
        matrix = pd.DataFrame(self._design.matrix(sample.covariates), sample.covariates.index, self._design.names)
        matrix = matrix.drop(columns=matrix.columns[[*self._link.columns, *fixed]])
        others = [name for name in sample.covariates if name not in self._frames[0] or name == modifier]
        sample = replace(sample, covariates=pd.concat([matrix, sample.covariates[others]], axis=1), splines=())
        companions = len(self._link.columns) + self.options.companions
        options = replace(self.options, companions=companions, screen=None, ph_test=False)
        return Scanner(sample, self.cause, self.model, options)

    @cached_property
    def _complete_scanner(self) -> Scanner | None:
        rows = np.flatnonzero(self.sample.covariates.notna().all(axis=1))
        if not len(rows):
            return None
        sample = self.sample.take(rows)
        sample = replace(sample, covariates=varying(sample.covariates, kept=[self.options.interaction]))
        try:
            options = replace(self.options, ph_test=False)
            return Scanner(sample, self.cause, self.model, options, rows, len(self.sample.outcome))
        except InputError:  # the complete cases alone may leave covariates collinear
            return None

    def _complete_cases(self, features: FeatureBlock) -> Estimates | None:
        scanner = self._complete_scanner
        if scanner is None:
            return None
        estimates = scanner.estimate(replace(features, max_missing=1.0))
        if self._split:  # its rows are stretches of follow-up, and `n` counts people
            seen = ~np.isnan(features.values) & self.sample.covariates.notna().all(axis=1).to_numpy()[:, None]
            estimates.results[block.COUNT] = pd.DataFrame(seen).groupby(self._subject).any().sum()
        return estimates


def _overlaid(covariates: pd.DataFrame, completed: pd.DataFrame) -> pd.DataFrame:
    """Any markers among the covariates come last, and stay."""
    return pd.concat([completed, covariates.drop(columns=completed.columns)], axis=1)


def _parts(features: Codes, rows: int) -> list[Codes]:
    return np.array_split(features, max(1, min(len(features) // 8, len(features) * rows // _CELLS_PER_PART)))


def scanner_for(
    sample: Sample, imputed: ImputedSample | None, cause: Hashable | None, model: str, options: Options
) -> Scanner | PooledScanner:
    if imputed is None:
        return Scanner(sample, cause, model, options)
    return PooledScanner(sample, imputed, cause, model, options)
