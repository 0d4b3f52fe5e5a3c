"""Fits one shard of the features, under every model and cause."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any

import pandas as pd

from survcore.analyses.imputation.tasks import for_scans
from survcore.analyses.scan.factors import Fitter, fit_levels
from survcore.analyses.task import Task
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.features import CleanedBlock
from survcore.estimators.counting_process import stretched
from survcore.estimators.imputation.covariates import imputed_covariates
from survcore.estimators.markers import scan_markers
from survcore.estimators.scan import prepare_scan
from survcore.estimators.scanner import Options
from survcore.study.analyses import Scan
from survcore.text import STR

logger = logging.getLogger("survcore")

# What cleaning says of each feature; the block's other columns are the assay's annotations.
CLEANING_COLUMNS = ("feature", "status", "n", "reason", "note")
BlockFitter = Callable[[CleanedBlock], list[pd.DataFrame]]


def run(task: Task[Scan]) -> dict[str, pd.DataFrame]:
    # `map` lets go of each block, so that the next can have its memory.
    tables = map(block_fitter(task), task.feature_source.blocks(*task.shard))
    return {"fits": pd.concat(chain.from_iterable(tables), ignore_index=True)}


def block_fitter(task: Task[Scan]) -> BlockFitter:
    """Makes the covariate-only fits. The result gives a block's rows under each model and cause."""
    prepared = cache(partial(_prepare, task))
    fitters = {fit: prepared(*fit, 0) for fit in task.models_and_causes}
    if any(len(columns) > 1 for columns in task.cohort.scanned_factors.values()):
        fitters = {
            (model, cause): partial(fit_levels, task, fitter=prepared, model=model, cause=cause)
            for model, cause in fitters
        }
    return partial(_fit_block, fitters)


def _fit_block(fitters: Mapping[tuple[str, str], Fitter], block: CleanedBlock) -> list[pd.DataFrame]:
    tables = []
    for (model, cause), fitter in fitters.items():
        started = time.process_time()
        fitted = fitter(block)
        spent = time.process_time() - started
        logger.info("%s, %s: %d features in %.3f s of the engine", model, cause, len(fitted), spent)
        tables.append(feature_rows(block, fitted, model, cause))
    return tables


def feature_rows(block: CleanedBlock, fitted: pd.DataFrame, model: str, cause: str) -> pd.DataFrame:
    """A row for every feature of the block, also for those that cleaning kept from the fit."""
    cleaned = block.table.reset_index(drop=True)
    kept = cleaned["status"].isna()
    fitted = fitted.set_axis(cleaned.index[kept]).astype({"events": "Int64"})
    rows = fitted.reindex(cleaned.index).assign(feature=cleaned["feature"], model=model, cause=cause)
    rows["status"] = rows["status"].where(kept, cleaned["status"])
    rows["n"] = rows["n"].where(kept, cleaned["n"]).astype("int64")
    annotations = cleaned.drop(columns=list(CLEANING_COLUMNS))
    taken = [*rows, "link", "term"]  # by these two, a table is known as a joint model's or as coefficients
    annotations = annotations.rename(columns={name: f"annotation_{name}" for name in taken})
    return pd.concat([rows, cleaned[["reason", "note"]].astype(STR), annotations], axis=1)


def scan_options(task: Task[Scan], other_levels: int = 0) -> Options:
    dosages = any(assay.dosages for assay in task.feature_source.assays[:1])
    return Options(**_options(task), dosages=dosages, companions=len(task.analysis.feature_adjust) + other_levels)


def _options(task: Task[Scan]) -> dict[str, Any]:
    stated = {key: getattr(task.analysis, key) for key in ("ties", "min_events", "interaction", "screen")}
    return stated | {"threads": task.threads, "min_carriers": task.min_carriers}


def _prepare(task: Task[Scan], model: str, cause: str, other_levels: int) -> Fitter:
    cohort = task.cohort
    analysis = task.analysis
    sample, imputing = for_scans(task)
    if analysis.scanned_markers:
        return lambda block: scan_markers(
            cohort.outcome,
            block.visits,
            cause=cause,
            model=model,
            id=VISIT_ID,
            time=VISIT_TIME,
            features=block.kept,
            adjust=sample.covariates,
            splines=analysis.splines,
            adjust_markers=cohort.time_varying,
            onsets=cohort.onsets,
            strata=cohort.strata,
            weights=cohort.weights,
            cluster=cohort.cluster,
            per=block.per,
            **_options(task),
            **imputing,
        )
    rows = stretched(sample, task.time_varying)
    imputed = imputed_covariates(cohort.outcome, sample, **imputing)
    scan = prepare_scan(cohort.outcome, rows, cause, model, scan_options(task, other_levels), imputed)
    return lambda block: scan(block.values, block.adjust, block.per, 1)  # cleaning has applied `max_missing`
