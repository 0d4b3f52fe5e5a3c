"""A study's settings as plain data, cut to what one job depends on, and the sizes of its data."""

import json
import os
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survcore.analyses.costs import Size
from survcore.errors import InputError
from survcore.pipeline.code import code_hash
from survcore.results.digests import Digests, hash_of
from survcore.study.load import InvalidStudy, parse_study
from survcore.study.schema import Study
from survcore.study.sources import Source

if TYPE_CHECKING:
    from survcore.cohort.sizes import Survey

# An assay is stored as read; these keys apply when its features are used.
CLEANING_KEYS = (
    *("transform", "per", "winsorise", "impute", "within_batch", "include"),
    *("max_missing", "min_count", "min_count_share", "min_carriers", "min_variance"),
)


def parse_or_list_all_problems(mapping: dict[str, Any], folder: Path) -> Study:
    """A faulty study file is also checked against the data, as far as it can be."""
    try:
        return parse_study(mapping, folder)
    except InvalidStudy as error:
        from survcore.cohort.check import with_data_problems

        raise with_data_problems(error) from None


def portable_settings(study: Study, folder: Path) -> dict[str, Any]:
    portable = study.model_copy(deep=True)
    for source in portable.sources():
        source.path = _relative(source.path, folder)
    settings = json.loads(json.dumps(portable.model_dump(mode="json"), sort_keys=True))
    settings["analyses"] = {name: settings["analyses"][name] for name in study.analyses}  # the report's order
    return settings


class Settings:
    """Mappings are sorted and paths are relative, so that neither reordered keys nor a moved folder changes a job."""

    def __init__(self, study: Study, folder: Path, memo: dict[str, Any]) -> None:
        """`memo` is an earlier run's. It only saves time: with it, an idle run opens no data and imports no reader."""
        self.folder = folder
        self.all = portable_settings(study, folder)
        self.study = parse_study(self.all, folder)
        self.digests = Digests(memo.get("digests"))
        self._earlier: dict[str, Any] = memo.get("answers", {})
        self._answers: dict[str, Any] = {}
        self._listing_of = cache(_listing)
        study.paper.refuse_lacking_software()
        try:
            self._measure()
        except (InputError, OSError):
            from survcore.cohort.check import check_study

            check_study(self.study)  # which lists the other problems too
            raise

    @property
    def memo(self) -> dict[str, Any]:
        return {"digests": self.digests.known, "answers": self._answers}

    @cached_property
    def _survey(self) -> "Survey":
        from survcore.cohort.sizes import Survey

        return Survey(self.study)

    def _recall(self, question: Any, find: Callable[["Survey"], Any]) -> Any:
        """An earlier run's answer to the same question or, failing that, what `find` reads from the data."""
        key = hash_of([question, code_hash("survcore.cohort.sizes")])
        if key not in self._answers:
            self._answers[key] = self._earlier[key] if key in self._earlier else find(self._survey)
        return self._answers[key]

    def _measure(self) -> None:
        study = self.study
        self._files = {id(source): self._files_of(source) for source in study.sources()}
        self.inputs = self.checksums(study.sources())
        tables = self.checksums(study.samples.tables())
        self.samples, self._sample_hashes = self._recall([self.all, tables], lambda survey: survey.samples())
        used = dict.fromkeys(assay for name in study.analyses for assay in study.assays_of(name))
        self.sizes: dict[str, list[int]] = {name: self._assay_size(name) for name in used}  # samples and features
        self._endpoints = {name: self._list_endpoints(name) for name in study.analyses}
        self._markers = {name: self._count_markers(name) for name in study.analyses}

    def _list_endpoints(self, name: str) -> list[Any]:
        lists = self.lists_of([name])
        if not lists:
            return []
        question = [name, self.all, lists, self.checksums(self.study.samples.tables())]
        return self._recall(question, lambda survey: survey.endpoints(name))

    def lists_of(self, analyses: Iterable[str]) -> dict[str, str]:
        """The checksums of their endpoints' `for_each` tables."""
        endpoints = (self.study.endpoints[self.study.analyses[name].endpoint] for name in analyses)
        return self.checksums(endpoint.for_each for endpoint in endpoints if endpoint.for_each)

    def _files_of(self, source: Source) -> dict[str, str]:
        """Which files a source stands for can depend on what lies beside it. A pattern's are never remembered."""

        def find(survey: "Survey") -> list[str]:
            return [str(_relative(file, self.folder)) for file in survey.files(source)]

        if source.path.exists():
            question = [str(_relative(source.path, self.folder)), source.format, self._listing_of(source.path.parent)]
            names = self._recall(question, find)
        else:
            names = find(self._survey)
        return {name: self.digests.sha256(self.folder / name) or "" for name in names}

    def _assay_size(self, name: str) -> list[int]:
        derived = self.study.derived_assays.get(name)
        if derived:
            scores = self._recall(self.of_ingest(name), lambda survey: survey.scores(name))
            return [self._assay_size(derived.origin)[0], scores]
        return self._recall(self.of_ingest(name), lambda survey: survey.assay(name))

    def _count_markers(self, name: str) -> int:
        analysis = self.study.analyses[name]
        if not analysis.scanned_markers or analysis.scanned_features:
            return 0
        question = [self.all["markers"][analysis.scanned_markers], self.read_by_clean(name)]
        return self._recall(question, lambda survey: survey.markers(name))

    def size(self, name: str) -> Size:
        """At most how many samples and features an analysis has."""
        analysis = self.study.analyses[name]
        samples = self.samples
        features = self._markers[name] or len(analysis.scanned_variables)
        if analysis.scanned_assays:
            samples = self.sizes[analysis.scanned_assays[0]][0]
            features = sum(self.sizes[assay][1] for assay in analysis.features_by_assay)
        causes = len(getattr(analysis, "causes", ()) or self.study.endpoints[analysis.endpoint].cause_names)
        fits = causes * ("cause_specific" in analysis.models) + ("fine_gray" in analysis.models)
        covariates = len(analysis.covariates) + sum(analysis.principal_components.values())
        features = len(analysis.scanned_features or ()) or features
        return Size(samples, features, covariates, max(fits, 1), analysis, endpoints=self._endpoints[name])

    def most_associations(self, name: str) -> int:
        """A feature has a row for each cause under each of two models, or of a joint model's two links."""
        causes = self.study.endpoints[self.study.analyses[name].endpoint].cause_names
        return 2 * len(causes) * self.size(name).features

    def of_ingest(self, name: str) -> dict[str, Any]:
        """Of the samples, an assay needs little more than the IDs. A derived one needs its origin."""
        derived = self.study.derived_assays.get(name)
        return {
            "samples": self.of_ingest(derived.origin) if derived else self._sample_hashes[name],
            "assay": {key: value for key, value in self.all["assays"][name].items() if key not in CLEANING_KEYS},
            "inputs": self.checksums(self.study.assays[name].sources()),
            "counts": not derived and self.study.measured_assays[name].holds_counts,
        }

    def of_analysis(self, name: str, ignores: Iterable[str]) -> dict[str, Any]:
        """`ignores` holds sections, or keys such as "endpoint.horizons"; "assay.per" is that key of every assay used.

        The title and `disclosure` are for the report alone. So is the origin, unless the kind's files state it.
        """
        ignored = {*ignores, "study.title", "study.disclosure"}
        if not self.study.analyses[name].states_origin:
            ignored.add("endpoint.origin")

        def kept(section: str, settings: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in settings.items() if ignored.isdisjoint([section, f"{section}.{key}"])}

        analysis = self.all["analyses"][name]
        return {
            "study": kept("study", self.all["study"]),
            "samples": kept("samples", self.all["samples"]),
            "columns": kept(
                "samples", {key: rule.model_dump() for key, rule in self.study.samples.column_rules().items()}
            ),
            "records": {each: kept("records", self.all["records"][each]) for each in self._records_of(name)},
            "analysis": kept("analysis", analysis),
            "endpoint": kept("endpoint", self.all["endpoints"][analysis["endpoint"]]),
            "assays": {each: kept("assay", self.all["assays"][each]) for each in self.study.assays_of(name)},
            "markers": {each: kept("markers", self.all["markers"][each]) for each in self.study.markers_of(name)},
        }

    def read_by_ingest(self, name: str) -> dict[str, str]:
        return self.checksums([*self.study.samples.tables(), *self.study.assays[name].sources()])

    def read_by_clean(self, name: str) -> dict[str, str]:
        markers = [self.study.markers[markers] for markers in self.study.markers_of(name)]
        records = [table for each in self._records_of(name) for table in self.study.records[each].tables()]
        return self.checksums(
            [*self.study.samples.tables(), *markers, *records, *self.study.analyses[name].own_sources]
        )

    def _records_of(self, name: str) -> list[str]:
        return self.study.endpoints[self.study.analyses[name].endpoint].record_sources

    def checksums(self, sources: Iterable[Source]) -> dict[str, str]:
        return dict(sorted(file for source in sources for file in self._files[id(source)].items()))


def _listing(folder: Path) -> str:
    return hash_of(sorted(entry.name for entry in os.scandir(folder) if entry.is_file()))


def _relative(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path
