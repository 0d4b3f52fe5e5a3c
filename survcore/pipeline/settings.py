"""A checked study's settings as plain data, cut to what one job depends on."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from survcore.errors import InputError
from survcore.pipeline.code import code_hash
from survcore.pipeline.digests import Digests, hash_of
from survcore.study.load import InvalidStudy, parse_study
from survcore.study.schema import Study
from survcore.study.sources import Source

# An assay is stored as read; these keys apply when its features are used.
CLEANING_KEYS = (
    *("transform", "per", "winsorise", "impute"),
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

    def __init__(
        self,
        study: Study,
        folder: Path,
        digests: Digests,
        checked: dict[str, Any],
        stored: Callable[["Settings", str], Path | None] = lambda settings, assay: None,
    ) -> None:
        """`checked` remembers the last check that passed, and `stored` finds an assay that was read before.

        With them, only what has changed is checked again.
        """
        self.folder = folder
        self.all = portable_settings(study, folder)
        self.study = parse_study(self.all, folder)
        self._untitled = _without(self.all["study"], ["title"])
        key = hash_of([self.all, code_hash("survcore.cohort.check")])
        known = (file for files in checked.get("files", []) for file in files.items())
        if checked.get("key") != key or any(digests.sha256(folder / name) != sha256 for name, sha256 in known):
            checked.update(self._check(digests, checked, stored), key=key)
        self.samples: int = checked["samples"]
        self.sizes: dict[str, list[int]] = checked["sizes"]  # each assay's samples and features
        self._markers: dict[str, int] = checked["markers"]
        self._use_files(checked["files"])

    def count_samples(self, name: str) -> int:
        """At most how many samples an analysis has."""
        assays = self.study.analyses[name].scanned_assays
        return self.sizes[assays[0]][0] if assays else self.samples

    def count_features(self, name: str) -> int:
        """How many features an analysis scans."""
        analysis = self.study.analyses[name]
        if analysis.scanned_markers:
            return self._markers[name]
        if analysis.scanned_features or not analysis.scanned_assays:
            return len(analysis.scanned_features or analysis.scanned_variables)
        return self.sizes[analysis.scanned_assays[0]][1]

    def most_associations(self, name: str) -> int:
        """A feature has a row for each cause under each of two models, or of a joint model's two links."""
        causes = self.study.endpoints[self.study.analyses[name].endpoint].cause_names
        return 2 * len(causes) * self.count_features(name)

    def of_ingest(self, assay: str) -> dict[str, Any]:
        return {
            "samples": _without(self.all["samples"], ["factors", "one_per_patient"]),
            "assay": _without(self.all["assays"][assay], CLEANING_KEYS),
            "inputs": self._inputs([*self.study.samples.tables(), *self._assay_sources(assay)]),
        }

    def of_analysis(self, name: str, ignores: Iterable[str]) -> dict[str, Any]:
        """`ignores` holds keys such as "endpoint.horizons"; "assay.per" is that key of every assay used.

        The title and the endpoint's origin are words for the report alone, unless the kind's files state them.
        """

        def kept(section: str, settings: dict[str, Any]) -> dict[str, Any]:
            return _without(settings, [key.removeprefix(f"{section}.") for key in ignores])

        analysis, assays = self.all["analyses"][name], self.study.assays_of(name)
        words = [] if self.study.analyses[name].states_origin else ["origin"]
        sources = [source for assay in assays for source in self._assay_sources(assay)]
        return {
            "study": self._untitled,
            "samples": self.all["samples"],
            "analysis": kept("analysis", analysis),
            "endpoint": kept("endpoint", _without(self.all["endpoints"][analysis["endpoint"]], words)),
            "assays": {assay: kept("assay", self.all["assays"][assay]) for assay in assays},
            "markers": {markers: self.all["markers"][markers] for markers in self.study.markers_of(name)},
            "inputs": self._inputs(sources) | self.read_by_clean(name),
        }

    def read_by_clean(self, name: str) -> dict[str, Any]:
        markers = [self.study.markers[markers] for markers in self.study.markers_of(name)]
        return self._inputs([*self.study.samples.tables(), *markers, *self.study.analyses[name].own_sources])

    def _assay_sources(self, name: str) -> list[Source]:
        assay = self.study.assays[name]
        return [assay, assay.id_map] if assay.id_map else [assay]

    def _inputs(self, sources: Iterable[Source]) -> dict[str, Any]:
        return dict(sorted(file for source in sources for file in self._files[id(source)].items()))

    def _use_files(self, files: list[dict[str, Any]]) -> None:
        self._files = dict(zip(map(id, self.study.sources()), files, strict=True))
        self.inputs = self._inputs(self.study.sources())

    def _check(
        self, digests: Digests, last: dict[str, Any], stored: Callable[["Settings", str], Path | None]
    ) -> dict[str, Any]:
        from survcore.cohort.check import check_study
        from survcore.cohort.store import Store
        from survcore.readers import source_files

        study = self.study
        try:
            files = [
                {_relative(file, self.folder).as_posix(): digests.sha256(file) for file in source_files(source)}
                for source in study.sources()
            ]
        except (InputError, OSError):
            check_study(study)  # which lists the other problems too
            raise
        self._use_files(files)
        shared = [code_hash("survcore.cohort.check"), self.all["samples"], self._inputs(study.samples.tables())]
        keys = {
            "analyses": {name: hash_of([shared, self.of_analysis(name, ())]) for name in study.analyses},
            "endpoints": {name: hash_of([shared, self.all["endpoints"][name]]) for name in study.endpoints},
            "assays": {name: hash_of([shared, self.of_ingest(name)]) for name in study.assays},
        }
        passed = last.get("passed", {})
        due = {
            part: {name for name, key in named.items() if passed.get(part, {}).get(name) != key}
            for part, named in keys.items()
        }
        due["endpoints"] |= {study.analyses[name].endpoint for name in due["analyses"]}
        due["assays"] |= {assay for name in due["analyses"] for assay in study.assays_of(name)}
        # Every factor is checked, and one may stand for a feature.
        behind = (study.split(factor.column or name)[0] for name, factor in study.samples.factors.items())
        due["assays"].update(filter(None, behind))
        parts = {part: {k: v for k, v in getattr(study, part).items() if k in names} for part, names in due.items()}
        stores = {name: Store(path) for name in parts["assays"] if (path := stored(self, name))}
        summary = check_study(study.model_copy(update=parts), stores)
        return {
            "samples": summary.samples,
            "sizes": last.get("sizes", {}) | summary.sizes,
            "markers": last.get("markers", {}) | summary.markers,
            "files": files,
            "passed": keys,
        }


def _relative(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def _without(settings: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
