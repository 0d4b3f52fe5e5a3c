"""The endpoints in which a feature has the same values. They share its cleaning, and one product screens them all."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.analyses.scan.fit import feature_rows, scan_options
from survcore.analyses.task import Task
from survcore.arrays import Floats, Positions
from survcore.cohort.assays.cleaning import Counts, Verdicts, count_values, drop_by_counts, transformed
from survcore.cohort.assays.features import CleanedBlock
from survcore.cohort.assays.ranks import Ranks
from survcore.cohort.scores.stores import ScoreStore
from survcore.estimators.associations import Estimates
from survcore.estimators.scanner import FeatureBlock, Scanner, Scanners
from survcore.results.pieces import Pieces
from survcore.study.atlas import Atlas


@dataclass
class _Endpoint:
    name: str
    places: Positions  # of its samples among the atlas's
    scanners: list[Scanner]
    results: list[list[Floats]] = field(default_factory=list)  # by block and scanner, for the features that it keeps

    @cached_property
    def alone(self) -> Scanners:
        return Scanners(self.scanners)


class Alike:
    def __init__(self, task: Task[Atlas]) -> None:
        self._task = task
        self._source = task.feature_source
        self._endpoints: list[_Endpoint] = []
        # By block. The counts, and the sums of a variant's copies, have a column for each endpoint.
        self._rows: list[Positions] = []
        self._counts: list[Counts] = []
        self._copies: list[Floats] = []

    def takes(self, scan: Task) -> bool:
        """Whether this endpoint can join: cleaning learns nothing from its own samples, and its fits are not pooled."""
        if len(self._source.assays) != 1 or scan.cohort.is_pooled or (self._places(scan) < 0).any():
            return False
        assay = self._source.assays[0]
        settings = assay.settings
        learned = settings.within_batch != "none", settings.impute != "none", settings.winsorise, settings.min_variance
        return not any(learned) and not isinstance(assay.store, ScoreStore)

    def _places(self, scan: Task) -> Positions:
        """Each of the endpoint's people among the atlas's, or -1. `get_indexer` would make a string of every ID."""
        found = pc.index_in(pa.array(scan.cohort.people), pa.array(self._task.cohort.people))
        return found.fill_null(-1).to_numpy().astype(np.int64)

    @property
    def _is_ranked(self) -> bool:
        """Ranks differ between endpoints, so those share the sorting, but each has a product of its own."""
        return self._source.assays[0].settings.transform == "rank_normal"

    def add(self, name: str, scan: Task) -> None:
        places = self._places(scan)
        sample = scan.sample
        options = scan_options(self._task)
        rows = sample.subject if self._is_ranked else places[sample.subject]
        size = len(places if self._is_ranked else self._task.cohort.people)
        scanners = [Scanner(sample, cause, model, options, rows, size) for model, cause in scan.models_and_causes]
        self._endpoints.append(_Endpoint(name, places, scanners))

    def fit(self, rows: Positions) -> None:
        if not self._endpoints:
            return
        assay = self._source.assays[0]
        store = assay.store
        values = assay.raw(rows)
        counts = count_values(values, assay.settings, store.genotypes, self._count)
        self._rows.append(rows)
        self._counts.append(counts)
        if store.genotypes:
            self._copies.append(np.where(np.isnan(values), 0, values) @ self._members.astype(float))
        kept = np.array([verdicts.kept for verdicts in self._verdicts(rows, counts)])
        wanted = kept.any(axis=0)
        values = values if wanted.all() else values[wanted]
        if not self._is_ranked:
            values = transformed(values, assay.settings.transform, store.library_sizes[assay.samples])
        features = FeatureBlock(values.T, store.names_of(rows[wanted]), max_missing=assay.settings.max_missing)
        for endpoint, own, estimates in zip(self._endpoints, kept[:, wanted], self._estimates(features), strict=True):
            endpoint.results.append([each.results[:, own] for each in estimates])

    @cached_property
    def _members(self) -> np.ndarray:
        """Samples × endpoints."""
        size = len(self._task.cohort.people)
        return np.array([np.bincount(each.places, minlength=size) for each in self._endpoints], np.float32).T

    def _count(self, cells: np.ndarray) -> np.ndarray:
        """Features × endpoints: how many of its samples are marked. Single precision is exact up to 16 million."""
        counts = np.zeros((len(cells), len(self._endpoints)), int)
        some = cells.any(axis=1)
        counts[some] = cells[some].astype(np.float32) @ self._members
        return counts

    def _verdicts(self, rows: Positions, counts: Counts) -> Iterator[Verdicts]:
        """For each endpoint, which of these features its cleaning keeps."""
        assay = self._source.assays[0]
        common = assay.verdicts(rows)
        for column, endpoint in enumerate(self._endpoints):
            verdicts = common.take(np.arange(len(rows)))
            own = Counts(*(each[:, column] for each in counts))
            drop_by_counts(own, len(endpoint.places), assay.settings, verdicts)
            yield verdicts

    @cached_property
    def _all(self) -> Scanners:
        return Scanners([scanner for endpoint in self._endpoints for scanner in endpoint.scanners])

    def _estimates(self, features: FeatureBlock) -> Iterator[list[Estimates]]:
        """For each endpoint, those of each of its scanners."""
        if self._is_ranked:
            ranks = Ranks(features.values.T)
            for endpoint in self._endpoints:
                yield endpoint.alone.estimate(replace(features, values=ranks.normal_scores(endpoint.places).T))
        else:
            estimates = iter(self._all.estimate(features))
            for endpoint in self._endpoints:
                yield [next(estimates) for _ in endpoint.scanners]

    def rows(self) -> Pieces:
        if not self._endpoints:
            return
        rows = np.concatenate(self._rows)
        counts = Counts(*map(np.concatenate, zip(*self._counts, strict=True)))
        copies = np.concatenate(self._copies) if self._copies else np.zeros(counts.gaps.shape)
        for column, (endpoint, verdicts) in enumerate(zip(self._endpoints, self._verdicts(rows, counts), strict=True)):
            observed = len(endpoint.places) - counts.gaps[:, column]
            block = CleanedBlock(self._source.table(rows, verdicts, observed, copies[:, column]), self._source.per)
            names = pd.Index(block.table["feature"][verdicts.kept])
            for scanner, *results in zip(endpoint.scanners, *endpoint.results, strict=True):
                heading = scanner.heading
                fitted = pd.DataFrame(Estimates(heading, np.hstack(results)).columns(names, block.per))
                yield feature_rows(block, fitted, heading.model, str(heading.cause)).assign(endpoint=endpoint.name)
