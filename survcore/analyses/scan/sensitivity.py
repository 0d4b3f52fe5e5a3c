"""Whether the leading features' conclusions survive other reasonable analyses."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from survcore.analyses.scan.main_fits import with_main_fits
from survcore.analyses.scan.ranking import leading_rows
from survcore.analyses.scan.refit import FEATURE, Refit, leading_refits
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.estimators.sample import Sample
from survcore.estimators.sensitivity import COLUMNS, SensitivityFits, pooled_variants
from survcore.study.analyses import Scan

IMPUTATIONS = 5  # enough for a verdict, where the scan pools more


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    top = task.analysis.sensitivity.top
    stored = task.table("refit_influence")
    refits = (with_main_fits(refit, stored) for refit in leading_refits(task, leading_rows(task, top), top))
    suprema: dict[bytes, float] = {}
    tables = [table for refit in refits for table in sensitivity_tables(refit, suprema)]
    return {"sensitivity": stacked(tables, ["feature", "model", "cause", *COLUMNS])}


def sensitivity_tables(refit: Refit, suprema: dict[bytes, float] | None = None) -> Iterator[pd.DataFrame]:
    suprema = {} if suprema is None else suprema
    imputed = refit.imputed(IMPUTATIONS)
    for model in refit.models:
        table = pooled_variants([_variants(each, model, suprema) for each in imputed])
        yield table.assign(feature=refit.feature, model=model, cause=refit.task.cause)


def _variants(refit: Refit, model: str, suprema: dict[bytes, float]) -> pd.DataFrame:
    scan = refit.task.analysis
    settings = refit.task.analysis.sensitivity
    # Each variant makes its own product with the modifier.
    covariates = refit.sample.covariates.drop(columns=f"{FEATURE}*{scan.interaction}", errors="ignore")
    sample = replace(refit.sample, covariates=covariates)
    adjustments = {name: _covariates(refit, sample, names) for name, names in settings.adjust.items()}
    scanned = refit.scanned[model]
    main = refit.main_fits.get(model)
    variants = SensitivityFits(sample, scan.cause, model, scan.ties, FEATURE, scan.interaction, scanned, suprema, main)
    return variants.table(adjustments, settings.early, settings.influential)


def _covariates(refit: Refit, sample: Sample, names: list[str]) -> pd.DataFrame:
    """The names replace `adjust` alone, so principal components and the feature's partners stay."""
    others = refit.task.cohort.other_covariates.iloc[sample.subject].set_axis(sample.covariates.index)
    both = pd.concat([sample.covariates, others], axis=1)
    kept = [name for name in sample.covariates if name not in refit.task.analysis.adjust]
    return both[[name for name in dict.fromkeys([*names, *kept]) if name in both]]
