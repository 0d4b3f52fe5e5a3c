"""Fits several endpoints from one reading of the features, with one matrix product to screen them all."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.analyses.scan.fit import feature_rows, scan_options
from survcore.analyses.task import Task
from survcore.cohort.assays import CleanAssay
from survcore.cohort.cleaning import TOO_MISSING, Verdicts, drop_sparse
from survcore.cohort.features import Block, Features
from survcore.cohort.store import Store
from survcore.engine.block import COUNT
from survcore.estimators.associations import Estimates
from survcore.estimators.scanner import FeatureBlock, Scanner, Scanners
from survcore.results.pieces import Pieces
from survcore.study.assays import Assay
from survcore.study.atlas import Atlas


@dataclass
class _Fit:
    endpoint: str
    members: np.ndarray  # which of the atlas's samples the endpoint has
    scanner: Scanner
    results: list[np.ndarray]  # by block
    unread: list[np.ndarray]  # likewise, how often each feature that cleaning left out was observed


class Together:
    def __init__(self, task: Task[Atlas]) -> None:
        self.task = task
        self.fits: list[_Fit] = []
        assays = task.feature_source.assays
        self._is_possible = len(assays) == 1 and _is_cleaned_alike(assays[0])

    def add(self, endpoint: str, scan: Task) -> bool:
        """False if the endpoint's features would differ from the atlas's, or its fits are pooled: it reads its own."""
        people = self.task.cohort.people
        places = people.get_indexer(scan.cohort.people)
        if not self._is_possible or scan.cohort.is_pooled or (places < 0).any():
            return False
        members = np.bincount(places, minlength=len(people)) > 0
        rows, options = places[scan.sample.subject], scan_options(self.task)
        self.fits += [
            _Fit(endpoint, members, Scanner(scan.sample, cause, model, options, rows, len(people)), [], [])
            for model, cause in scan.models_and_causes
        ]
        return True

    def rows(self, shard: tuple[int, int]) -> Pieces:
        if not self.fits:
            return
        task = self.task
        source = Features(task.study, task.name, task.cohort, task.stores)
        assay = source.assays[0]
        settings = assay.settings
        assay.settings = settings.model_copy(update={"max_missing": 1.0})  # each endpoint applies it
        scanners, tables = Scanners([fit.scanner for fit in self.fits]), []
        for block in source.blocks(*shard):
            assert block.values is not None
            tables.append(block.table)
            features = FeatureBlock(block.values.to_numpy(), block.values.columns, max_missing=settings.max_missing)
            unread = assay.store.names.get_indexer(block.table["feature"][block.table["status"].notna()])
            observed = ~np.isnan(assay.store.read(unread, assay.samples))
            observed[assay.store.features["into"].to_numpy()[unread] != unread] = False
            for fit, estimates in zip(self.fits, scanners.estimate(features), strict=True):
                fit.results.append(estimates.results)
                fit.unread.append(observed[:, fit.members].sum(axis=1))
        whole = Block(pd.concat(tables, ignore_index=True), source.per)
        for fit in self.fits:
            yield _table(fit, whole, settings)


def _is_cleaned_alike(assay: CleanAssay) -> bool:
    """Whether a value is the same among any samples. Allele frequencies and derived assays are of the samples too."""
    settings, store = assay.settings, assay.store
    steps = settings.within_batch != "none", settings.impute != "none", settings.winsorise
    filters = settings.min_count, settings.min_carriers, settings.min_variance
    is_stored = type(store) is Store and not store.genotypes
    return is_stored and settings.transform != "rank_normal" and not any([*steps, *filters])


def _table(fit: _Fit, block: Block, settings: Assay) -> pd.DataFrame:
    heading, table = fit.scanner.heading, block.table.copy()
    results = np.hstack(fit.results)
    read = table["status"].isna().to_numpy()
    table.loc[read, "n"] = results[COUNT].astype(int)
    table.loc[~read, "n"] = np.concatenate(fit.unread)
    verdicts = Verdicts(len(table))
    samples = int(fit.members.sum())
    drop_sparse(samples - table["n"].to_numpy(), samples, settings, verdicts)
    sparse = ~verdicts.kept & (read | (table["status"] == TOO_MISSING).to_numpy())
    table.loc[sparse, "status"] = verdicts.status[sparse]
    table.loc[sparse, "reason"] = verdicts.reason[sparse]
    names = pd.Index(table["feature"][read & ~sparse])
    fitted = pd.DataFrame(Estimates(heading, results[:, ~sparse[read]]).columns(names, block.per))
    rows = feature_rows(replace(block, table=table), fitted, heading.model, str(heading.cause))
    return rows.assign(endpoint=fit.endpoint)
