"""What must be known of a study's data before its jobs can be listed. It builds no cohort."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from survcore.cohort.assays.ingest import measure, taken_from
from survcore.cohort.assays.visits import Visits
from survcore.cohort.check import check_samples
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.follow_up import read_follow_up
from survcore.cohort.endpoints.for_each import checked_listed
from survcore.cohort.scores.definition import listings
from survcore.errors import Problems
from survcore.readers import source_files
from survcore.study.schema import Study
from survcore.study.sources import Source


class Survey:
    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def _table(self) -> SampleTable:
        return SampleTable(self.study.samples)

    def files(self, source: Source) -> list[Path]:
        return source_files(source)

    def samples(self) -> tuple[int, dict[str, str]]:
        """Their number, and for each assay a hash of what it takes from their tables."""
        problems = Problems()
        check_samples(self.study, self._table, problems)
        problems.raise_if_any()
        taken = {name: taken_from(self._table, assay) for name, assay in self.study.measured_assays.items()}
        return len(self._table), taken

    def scores(self, name: str) -> int:
        """How many a derived assay has."""
        return sum(members["score"].nunique() for _, members, _ in listings(self.study.derived_assays[name]))

    def assay(self, name: str) -> tuple[int, int]:
        """Its numbers of matched samples and of features."""
        store = measure(self.study, name, self._table)
        return len(store.samples), store.size

    def endpoints(self, atlas: str) -> list[Any]:
        return [listed.definition for listed in checked_listed(self.study, atlas, self._table)]

    def markers(self, analysis: str) -> int:
        settings = self.study.analyses[analysis]
        assert settings.scanned_markers
        nobody = np.zeros(len(self._table), bool)
        follow_up = read_follow_up(self._table, self.study.endpoints[settings.endpoint], nobody)
        visits = Visits(settings.scanned_markers, self.study.markers[settings.scanned_markers], self._table, follow_up)
        return len(visits.marker_names()[0])
