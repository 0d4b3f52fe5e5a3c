"""The scans of many outcomes against the same features, which one matrix product screens together."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.associations import with_corrections
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.counting_process import stretched
from survcore.estimators.design import varying
from survcore.estimators.multiplicity import corrections
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, positions
from survcore.estimators.scan import numeric_matrix, refuse_unless_share
from survcore.estimators.scanner import FeatureBlock, Options, Scanner, Scanners
from survcore.estimators.terms import USUAL_KNOTS

_ENDPOINTS_AT_ONCE = 25  # each holds a few copies of its covariates


def scan_endpoints(
    outcomes: Mapping[Hashable, Outcome],
    features: Any,
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    adjust: Any = None,
    splines: Any = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    censoring_groups: Any = None,
    ties: str = "efron",
    per: str = "auto",
    max_missing: float = 0.2,
    min_events: int = 5,
    ph_test: bool = True,
    threads: int = 1,
    screen: float | None = None,
    min_carriers: int = MIN_CARRIERS,
) -> pd.DataFrame:
    """The rows of `scan` for each `endpoint`, with `q_grid` and `p_bonferroni_grid` across them all.

    `outcomes` maps each endpoint's name to its outcome, which may hold only some of the samples.
    A covariate that is constant among those is left out there, with a warning.
    """
    if not isinstance(outcomes, Mapping) or not outcomes:
        raise InputError("outcomes must map each endpoint's name to its Outcome.")
    refuse_unless_share(max_missing)
    options = Options(ties, min_events, ph_test, threads, screen=screen, min_carriers=min_carriers)
    features = features.to_frame() if isinstance(features, pd.Series) else features
    values = numeric_matrix(features, "features")
    names = features.columns if isinstance(features, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    block = FeatureBlock(values, names, max_missing=max_missing)

    causes = list(dict.fromkeys(each for outcome in outcomes.values() for each in getattr(outcome, "causes", ())))

    def scanner(endpoint: Hashable) -> Scanner:
        outcome = outcomes[endpoint]
        try:
            sample = Sample.of(outcome, adjust, strata, weights, cluster, censoring_groups, allow_gaps=True)
            sample = _without_constants(sample, splines, endpoint)
            sample = stretched(_with_cause(sample, cause, causes))
            rows = positions(outcome, features, "features")[sample.subject]
            return Scanner(sample, cause, model, options, rows, len(values))
        except InputError as error:
            raise InputError(f"Endpoint {endpoint!r}: {error}") from None

    def tables() -> Iterator[pd.DataFrame]:
        endpoints = list(outcomes)
        for start in range(0, len(endpoints), _ENDPOINTS_AT_ONCE):
            some = endpoints[start : start + _ENDPOINTS_AT_ONCE]
            found = Scanners([scanner(endpoint) for endpoint in some]).estimate(block)
            for endpoint, estimates in zip(some, found, strict=True):
                yield with_corrections({"endpoint": [endpoint] * len(names), **estimates.columns(names, per)})

    table = pd.concat(tables(), ignore_index=True)
    q, bonferroni = corrections(table["p"].to_numpy(np.float64))
    return table.assign(q_grid=q, p_bonferroni_grid=bonferroni)


def _without_constants(sample: Sample, splines: Any, endpoint: Hashable) -> Sample:
    """Such as sex, in a disease of men. The others get their splines."""
    covariates = varying(sample.covariates)
    constant = [name for name in sample.covariates if name not in covariates]
    if not constant:
        return sample.with_splines(splines)
    warnings.warn(f"Endpoint {endpoint!r} is not adjusted for {constant}, which is constant there.", stacklevel=5)
    names = [splines] if isinstance(splines, str) else list(splines or ())
    knots = splines if isinstance(splines, Mapping) else dict.fromkeys(names, USUAL_KNOTS)
    curved = {name: knots[name] for name in names if name not in constant}
    return replace(sample, covariates=covariates).with_splines(curved)


def _with_cause(sample: Sample, cause: Hashable | None, known: list[Hashable]) -> Sample:
    """An endpoint without a case does not name the cause that the others have. Its rows have too few events."""
    outcome = copy(sample.outcome)
    if cause is None and not outcome.causes:
        outcome.causes = tuple(known[:1])
    elif cause in known and cause not in outcome.causes:
        outcome.causes = (*outcome.causes, cause)
    return replace(sample, outcome=outcome)
