"""Multiple imputation beside R's mice, alone and with a scan."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r
from benchmarks.scan import coxph_fit, scan
from benchmarks.studies import Study, make_study
from benchmarks.timing import seconds
from survcore.estimators.imputation.covariates import IMPUTATIONS, impute_variables
from survcore.estimators.sample import Sample

# samples, covariates, features
SHAPES = {"small": [(600, 4, 20_000), (2_500, 6, 3_000)], "large": [(20_000, 12, 3_000)]}
MISSING = 0.4  # of the samples lack some covariate


def with_gaps(study: Study, incomplete: int) -> pd.DataFrame:
    """The first covariates have gaps. Of those, every third is binary and the second has four levels."""
    terms, rng = study.terms, np.random.default_rng(3)
    for place, name in enumerate(terms.columns[:incomplete]):
        if place == 1 or place % 3 == 2:
            terms[name] = np.digitize(terms[name], [-0.7, 0, 0.7] if place == 1 else [0.5])
        terms[name] = terms[name].mask(rng.random(len(terms)) < 1 - (1 - MISSING) ** (1 / incomplete))
    return terms


def _as_factors(terms: pd.DataFrame) -> pd.DataFrame:
    return terms.astype({name: "category" for name, values in terms.items() if values.nunique() < 5})


def _mice(study: Study, terms: pd.DataFrame, count: int) -> float:
    return in_r("mice", follow_up(study.time, study.status, z=terms.to_numpy()), count).seconds


def scans(options: Options) -> Iterator[dict[str, Any]]:
    """Seconds. R's are those of mice and of one warm-started loop for each imputation, which never sees the feature."""
    for shape in (options.vary(str(shape), *shape) for size in options.sizes for shape in SHAPES[size]):
        study = make_study(*shape)
        study.features[:, :3] += study.covariates[:, :1]  # these need every imputation refitted
        terms = with_gaps(study, shape[1] // 2)
        row: dict[str, Any] = {"samples × covariates × features": " × ".join(f"{size:,}" for size in shape)}
        for model in ("fine_gray", "cause_specific"):
            ours = seconds(partial(scan, study, model, adjust=_as_factors(terms), missing_covariates="multiple"))
            row |= {model: ours, f"{model}, in complete scans": ours / seconds(partial(scan, study, model))}
        peer = _mice(study, terms, IMPUTATIONS) + IMPUTATIONS * shape[2] * coxph_fit(study).seconds
        yield row | {"R": peer, "ratio": peer / ours}


def cohort(options: Options) -> Iterator[dict[str, Any]]:
    """Seconds for five imputations, as mice makes by default."""
    study = make_study(50_000, 15, 1)
    for incomplete in (1, 6, 15):
        terms = with_gaps(study, incomplete)
        sample = Sample.of(study.outcome, _as_factors(terms))
        ours = seconds(partial(impute_variables, sample, sample.covariates, 5, 1), repeats=2)
        peer = _mice(study, terms, 5)
        yield {"incomplete covariates": incomplete, "survcore": ours, "mice": peer, "ratio": peer / ours}
