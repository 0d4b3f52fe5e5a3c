"""Fits several endpoints from one reading of the features, with one matrix product to screen them all."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.analyses.scan.fit import feature_rows, scan_options
from survcore.analyses.task import Task
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.cleaning import TOO_MISSING, Verdicts, drop_sparse
from survcore.cohort.assays.features import CleanedBlock, Features
from survcore.cohort.assays.ranks import Ranks
from survcore.cohort.assays.store import Store
from survcore.engine.block import COUNT
from survcore.estimators.associations import Estimates
from survcore.estimators.scanner import FeatureBlock, Scanner, Scanners
from survcore.results.pieces import Pieces
from survcore.study.assays import Assay
from survcore.study.atlas import Atlas


@dataclass
class _Endpoint:
    name: str
    places: np.ndarray  # of its samples among the atlas's
    scanners: list[Scanner]
    results: list[list[np.ndarray]] = field(default_factory=list)  # by block and scanner
    unread: list[np.ndarray] = field(default_factory=list)  # by block: how often each filtered feature was observed

    @cached_property
    def alone(self) -> Scanners:
        return Scanners(self.scanners)


class Together:
    def __init__(self, task: Task[Atlas]) -> None:
        self.task = task
        self.endpoints: list[_Endpoint] = []
        assays = task.feature_source.assays
        self._is_possible = len(assays) == 1 and _is_cleaned_alike(assays[0])
        # Ranks differ between endpoints, so those share the sorting, but each has a product of its own.
        self._is_ranked = self._is_possible and assays[0].settings.transform == "rank_normal"

    def add(self, name: str, scan: Task) -> bool:
        """False if the endpoint's features would differ from the atlas's, or its fits are pooled: it reads its own."""
        people = self.task.cohort.people
        places = people.get_indexer(scan.cohort.people)
        if not self._is_possible or scan.cohort.is_pooled or (places < 0).any():
            return False
        sample = scan.sample
        options = scan_options(self.task)
        rows, size = (sample.subject, len(places)) if self._is_ranked else (places[sample.subject], len(people))
        scanners = [Scanner(sample, cause, model, options, rows, size) for model, cause in scan.models_and_causes]
        self.endpoints.append(_Endpoint(name, places, scanners))
        return True

    def rows(self, shard: tuple[int, int]) -> Pieces:
        if not self.endpoints:
            return
        task = self.task
        source = Features(task.study, task.name, task.cohort, task.stores)
        assay = source.assays[0]
        settings = assay.settings
        left_to_each = {"max_missing": 1.0, **({"transform": "none"} if self._is_ranked else {})}
        assay.settings = settings.model_copy(update=left_to_each)
        tables = []
        for block in source.blocks(*shard):
            assert block.values is not None
            tables.append(block.table)
            features = FeatureBlock(block.values.to_numpy(), block.values.columns, max_missing=settings.max_missing)
            unread = assay.store.names.get_indexer(block.table["feature"][block.table["status"].notna()])
            observed = ~np.isnan(assay.store.read(unread, assay.samples))
            observed[assay.store.features["into"].to_numpy()[unread] != unread] = False
            for endpoint, estimates in zip(self.endpoints, self._estimates(features), strict=True):
                endpoint.results.append([each.results for each in estimates])
                endpoint.unread.append(observed[:, endpoint.places].sum(axis=1))
        whole = CleanedBlock(pd.concat(tables, ignore_index=True), source.per)
        for endpoint in self.endpoints:
            for scanner, *results in zip(endpoint.scanners, *endpoint.results, strict=True):
                yield _table(endpoint, Estimates(scanner.heading, np.hstack(results)), whole, settings)

    @cached_property
    def _all(self) -> Scanners:
        return Scanners([scanner for endpoint in self.endpoints for scanner in endpoint.scanners])

    def _estimates(self, features: FeatureBlock) -> Iterator[list[Estimates]]:
        """For each endpoint, those of each of its scanners."""
        if self._is_ranked:
            ranks = Ranks(features.values.T)
            for endpoint in self.endpoints:
                yield endpoint.alone.estimate(replace(features, values=ranks.normal_scores(endpoint.places).T))
        else:
            estimates = iter(self._all.estimate(features))
            for endpoint in self.endpoints:
                yield [next(estimates) for _ in endpoint.scanners]


def _is_cleaned_alike(assay: CleanAssay) -> bool:
    """Whether a value, or its order, is the same among any samples. Allele frequencies and derived assays are not."""
    settings = assay.settings
    store = assay.store
    steps = settings.within_batch != "none", settings.impute != "none", settings.winsorise
    filters = settings.min_count, settings.min_carriers, settings.min_variance
    return type(store) is Store and not store.genotypes and not any([*steps, *filters])


def _table(endpoint: _Endpoint, estimates: Estimates, block: CleanedBlock, settings: Assay) -> pd.DataFrame:
    heading = estimates.heading
    results = estimates.results
    table = block.table.copy()
    read = table["status"].isna().to_numpy()
    table.loc[read, "n"] = results[COUNT].astype(int)
    table.loc[~read, "n"] = np.concatenate(endpoint.unread)
    verdicts = Verdicts(len(table))
    samples = len(endpoint.places)
    drop_sparse(samples - table["n"].to_numpy(), samples, settings, verdicts)
    sparse = ~verdicts.kept & (read | (table["status"] == TOO_MISSING).to_numpy())
    table.loc[sparse, "status"] = verdicts.status[sparse]
    table.loc[sparse, "reason"] = verdicts.reason[sparse]
    names = pd.Index(table["feature"][read & ~sparse])
    fitted = pd.DataFrame(Estimates(heading, results[:, ~sparse[read]]).columns(names, block.per))
    rows = feature_rows(replace(block, table=table), fitted, heading.model, str(heading.cause))
    return rows.assign(endpoint=endpoint.name)
