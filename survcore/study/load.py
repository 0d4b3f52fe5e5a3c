"""Turn a study file into a `Study`, or into a list of everything that is wrong with it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from survcore.errors import InputError, Problems
from survcore.study.analyses import Scan
from survcore.study.assays import DerivedAssay
from survcore.study.atlas import with_atlases
from survcore.study.faults import Place, described, faults
from survcore.study.grids import expand_grids, folded
from survcore.study.labels import label_problems
from survcore.study.schema import Study
from survcore.study.section import StudySection, repeats
from survcore.study.sources import Source
from survcore.study.yaml_file import read_yaml

__all__ = ["InvalidStudy", "load_section", "load_study", "parse_study", "read_yaml"]

_NAMED = ("records", "endpoints", "assays", "markers", "analyses")
S = TypeVar("S", bound=StudySection)


class InvalidStudy(InputError):
    """A study file with problems. `rest` is its sound part, if any, which can still be checked against the data."""

    rest: Study | None = None


def load_study(path: Path | str) -> Study:
    return parse_study(read_yaml(Path(path)), Path(path).parent)


def load_section(model: type[S], path: Path) -> S:
    """A YAML file that holds one section of a study file. Its paths are relative to it."""
    try:
        section = model.model_validate(read_yaml(path))
        problems = list(section.conflicts())
    except ValidationError as error:
        problems = described(error, model)
    if problems:
        raise InputError(*(f"{path.name}: {problem}" for problem in problems))
    _anchor(section, path.parent)
    return section


def _anchor(value: Any, folder: Path) -> None:
    """Make the path of every file within a section absolute."""
    if isinstance(value, Source):
        value.path = folder.absolute() / value.path
    if isinstance(value, StudySection):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            _anchor(inner, folder)


def parse_study(mapping: Mapping[str, Any], folder: Path) -> Study:
    """Validate the settings, and make their paths absolute from `folder`."""
    of_grids = Problems()
    mapping = with_atlases(expand_grids(mapping, of_grids))
    problems = of_grids.found
    study: Study | None
    try:
        study = Study.model_validate(mapping)
    except ValidationError as error:
        problems += described(error, Study)
        study = _without_faults(_copied(mapping), error)
    sound_samples = study is not None and not any(study.samples.conflicts())
    if study is not None:
        _anchor(study, folder)
        problems += _remove_conflicts(study, mapping)
        if not problems:  # or else a label's entry may just have been taken out
            problems += [f"labels.{problem}" for problem in dict.fromkeys(label_problems(study))]
        if not problems and not study.analyses:
            problems.append("analyses: is empty. Add an analysis.")
    if study is None or problems:
        invalid = InvalidStudy(*folded(problems, study.grids if study else {}))
        invalid.rest = None if study is None or not sound_samples else study
        raise invalid
    return study


def _remove_conflicts(study: Study, given: Mapping[str, Any]) -> list[str]:
    """List the contradictions in a well-typed study, and take out the entries that have them."""
    problems = [f"samples.{conflict}" for conflict in study.samples.conflicts()]
    if any(problem.startswith("samples.derive") for problem in problems):
        # The other sections are still checked, which must not follow a cycle.
        study.samples = study.samples.model_copy(update={"derive": dict.fromkeys(study.samples.derive, "0")})
    for names in ([*study.assays, *study.markers], [*study.analyses, *study.grids]):
        problems += [f"The name {name!r} is used twice, ignoring case." for name in repeats(map(str.lower, names))]
    listed = given.get("analyses") or {}
    unknown = [name for name, cells in study.grids.items() if not cells or not all(map(listed.__contains__, cells))]
    if unknown:
        problems.append(f"grids.{unknown[0]}: write a grid as the key `grid` of an analysis.")
    for section in _NAMED:
        problems += _remove_conflicting_entries(study, given, section)
    faulty = _removed(study, given, "analyses")
    for name, analysis in study.analyses.items():
        if isinstance(analysis, Scan):
            problems += [f"analyses.{name}.replicate_in: {each}" for each in study.unfit_replications(name, faulty)]
    return problems


def _remove_conflicting_entries(study: Study, given: Mapping[str, Any], section: str) -> list[str]:
    """The problems of one section. An entry that needs a faulty one goes too, with no message about that."""
    problems = []
    entries = getattr(study, section)
    # A derived assay comes after its origin.
    for name, entry in sorted(entries.items(), key=lambda item: isinstance(item[1], DerivedAssay)):
        if section == "analyses":
            _fill_in(study, name)
        found = list(entry.conflicts())
        if isinstance(entry, DerivedAssay):
            if entry.origin in _removed(study, given, "assays"):
                del entries[name]
            else:
                found += study.broken_origin(entry)
        if section == "endpoints":
            if set(entry.record_sources) & _removed(study, given, "records"):
                del entries[name]
            else:
                found += study.broken_searches(name)
        if section == "analyses":
            if _needs_a_faulty_entry(study, name, given):
                del entries[name]
            else:
                found += study.broken_references(name)
        problems += [f"{section}.{name}.{conflict}" for conflict in found]
        if found:
            entries.pop(name, None)
    return problems


def _fill_in(study: Study, name: str) -> None:
    """The defaults of an analysis that depend on its other keys, or on other sections."""
    analysis = study.analyses[name]
    endpoint = study.endpoints.get(analysis.endpoint)
    if analysis.has_cause and analysis.cause is None and endpoint and len(endpoint.cause_names) == 1:
        analysis.cause = endpoint.cause_names[0]
    if "models" not in analysis.model_fields_set and _rules_out_fine_gray(study, name):
        analysis.models = ["cause_specific"]


def _rules_out_fine_gray(study: Study, name: str) -> bool:
    """Matched sets give no incidence, and a value that changes is undefined after a competing event."""
    analysis = study.analyses[name]
    if analysis.design.matched or analysis.scanned_markers:
        return True
    endpoint = study.endpoints.get(analysis.endpoint)
    has_intervals = bool(endpoint and endpoint.interval_start)
    return analysis.takes_varying and (has_intervals or bool(study.varying_covariates(name)))


def _needs_a_faulty_entry(study: Study, name: str, given: Mapping[str, Any]) -> bool:
    """Whether an analysis names an entry that was taken out, and whose own problem is already listed."""
    analysis = study.analyses[name]
    sources = {*study.assays_of(name), *study.markers_of(name), *(c.partition(":")[0] for c in analysis.covariates)}
    removed = _removed(study, given, "assays") | _removed(study, given, "markers")
    return analysis.endpoint in _removed(study, given, "endpoints") or bool(sources & removed)


def _removed(study: Study, given: Mapping[str, Any], section: str) -> set[str]:
    """The names in a section of the file that were taken out of the study for their faults."""
    entries = given.get(section)
    return set(map(str, entries)) - set(getattr(study, section)) if isinstance(entries, Mapping) else set()


def _copied(value: Any) -> Any:
    """A copy in which, unlike in a deep copy, aliases no longer share anything."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _without_faults(mapping: dict[str, Any], error: ValidationError) -> Study | None:
    """The study without its unknown keys and its ill-typed entries."""
    for fault in faults(error):
        place = fault["loc"]
        if fault["type"] == "extra_forbidden":
            _remove(mapping, place)
        elif place and place[0] in (*_NAMED, "study", "labels", "paper"):
            _remove(mapping, place[:2])
    try:
        return Study.model_validate(mapping)
    except ValidationError:
        return None


def _remove(value: Any, place: Place) -> None:
    for step in place[:-1]:
        if isinstance(value, list):
            value = value[int(step)]
        elif isinstance(value, dict) and isinstance(step, str):
            value = value.get(step)
    if isinstance(value, dict):
        value.pop(place[-1], None)
