"""Which settings may be shown to others. Numbers and fixed choices may; text may only where this module says so."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from survcore.study.assays import Assay, DerivedAssay
from survcore.study.expression import Constant, columns_of, walk
from survcore.study.labels import Labels
from survcore.study.parser import parse
from survcore.study.patterns import recorded_files
from survcore.study.section import WITHHELD, StudySection
from survcore.study.sources import FileSet, Source
from survcore.study.wording import spelling

# Their text is a label for readers, or names a column, feature, level or entry that the results name anyway.
PUBLISHED_KEYS = frozenset(
    {
        *("title", "unit", "origin", "grid", "grids", "format", "measure"),
        *("id", "by", "prefix", "patient", "name", "column", "lowest", "highest"),
        *("sample_column", "feature_column", "value_column", "annotation_columns", "batch", "panel"),
        *("time", "status", "entry", "entry_age", "origin_date", "tie_order"),
        *("onsets", "censor_at", "interval_start", "after"),
        *("encoding", "summarise", "records", "code", "codes", "date"),
        *("endpoint", "cause", "assay", "markers", "features", "variables", "feature_adjust", "principal_components"),
        *("adjust", "terms", "strata", "weights", "cluster", "censoring_groups", "group_by", "by_time"),
        *("examine", "interaction", "interactions", "per", "splines", "reference", "profiles", "covariates"),
        *("describe", "compare", "validate_by", "replicate_in", "from"),
        *("matched", "subcohort", "cohort_size", "cases", "auxiliary"),
    }
)
# These list the codes in a column. They are shown if all are plain.
CODE_KEYS = frozenset({"missing", "censored", "causes", "unknown", "event", "recode", "variant_classes"})
_PLAIN_WORD = re.compile(r"[^\W\d]+|\w{1,3}|\d{4}|(\d)\1+")
_FILE_ENDING = re.compile(  # such as .tsv, .vcf.gz or .gct.txt
    r"(\.gct(?=\.txt))?(\.[a-z][a-z0-9]{1,6}(?=\.(gz|bgz|bz2|xz|zst)$))?\.[a-z][a-z0-9]{1,6}$", re.IGNORECASE
)
MOST_KINDS_OF_ROW = 5  # a `where` with more constants may be a list of people


def is_plain(code: str) -> bool:
    """Whether it is made of words and short numbers, as `1:DECEASED` and -9999 are and a hospital number is not."""
    return all(_PLAIN_WORD.fullmatch(word) for word in re.findall(r"[^\W_]+", code)) and not re.search(r"\d-\d", code)


def keeps_a_kind_of_row(where: str, source: StudySection) -> bool:
    """As PARAMCD == 'OS' does. To leave a person out, or to list people, takes `!=`, `not`, `or` or a long list."""
    nodes = list(walk(parse(where)))
    constants = [node.text for node in nodes if isinstance(node, Constant)]
    excludes = any(getattr(node, "sign", None) == "!=" or getattr(node, "word", "and") != "and" for node in nodes)
    ids = texts_in([getattr(source, key, None) for key in ("id", "name", "sample_column")])
    names_ids = set(map(spelling, ids)) & set(map(spelling, columns_of(nodes[0])))
    if not constants:
        return True
    return not excludes and not names_ids and len(constants) <= MOST_KINDS_OF_ROW and all(map(is_plain, constants))


def shown(section: StudySection, cleared: Collection[str], *, defaults: bool = True, place: str = "") -> dict[str, Any]:
    """The section as plain data, with a placeholder for each setting that is not known to be safe.

    `cleared` holds the places, such as `analyses.main.include`, that the data have shown to name nobody.
    Paths are left as they are, for the caller to replace by `source_roles`.
    """
    settings = section.model_dump(mode="json", exclude_defaults=not defaults)
    if isinstance(section, Labels):  # they are written to be shown
        return settings
    for key in settings:
        value = getattr(section, key)
        field = type(section).model_fields[key]
        inner = dict(_sections_in(value, f"{place}{key}"))
        if inner:
            parts = [shown(part, cleared, defaults=defaults, place=f"{at}.") for at, part in inner.items()]
            if isinstance(value, dict):
                settings[key] = dict(zip(value, parts, strict=True))
            else:
                settings[key] = parts if isinstance(value, list) else parts[0]
        elif key == "derive":
            settings[key] = {name: value[name] if f"{place}{key}.{name}" in cleared else WITHHELD for name in value}
        elif key == "where" and value and keeps_a_kind_of_row(value, section):
            continue
        elif key == "include" and isinstance(section, Assay | DerivedAssay):
            continue  # it tests annotations, which the results show
        elif key not in PUBLISHED_KEYS | section.published_keys and f"{place}{key}" not in cleared:
            free = set(texts_in(value)) - set(_choices(field.annotation))
            if key == "causes":
                free -= set(value)  # the causes' names are labels
            if not all(key in CODE_KEYS and is_plain(text) for text in free):
                settings[key] = WITHHELD
    return settings


def published_texts(section: StudySection) -> Iterator[str]:
    for _, part in sections(section):
        for key in (PUBLISHED_KEYS | part.published_keys).intersection(type(part).model_fields):
            yield from texts_in(getattr(part, key))


def source_roles(section: StudySection, inputs: Collection[Path] = ()) -> dict[Path, str]:
    """Each file by its place in the study file, such as `assays.rna`. Its own name may be a person's.

    Given a run's `inputs`, the files of a pattern or a list are numbered, as in `assays.rna/3`.
    """
    sets = list(file_sets(section, inputs))
    in_sets = {id(part) for _, source, _ in sets for part in (source, *source.further_paths)}
    roles: dict[Path, str] = {}
    for place, part in sections(section):
        if isinstance(part, Source) and id(part) not in in_sets:
            roles.setdefault(part.path, place)
    for place, _, files in sets:
        numbers: dict[tuple[Path, bool], int] = {}  # files that go together share one
        for file in files:
            number = numbers.setdefault(_fileset(file), len(numbers) + 1)
            roles.setdefault(file, f"{place}/{number}")
    return roles


def is_list_of_ids(role: str) -> bool:
    """Such a file may be so short that its checksum would give its IDs away."""
    return "samples.withdrawn" in role


def file_sets(section: StudySection, inputs: Collection[Path]) -> Iterator[tuple[str, FileSet, list[Path]]]:
    """Each pattern or list, with its place and those of a run's inputs that it named."""
    for place, part in list(sections(section)):
        if isinstance(part, FileSet) and ".further_paths." not in place:
            files = recorded_files(part, inputs)
            if files and files != [part.path]:
                yield place, part, files


def file_role(file: Path, roles: dict[Path, str]) -> str:
    """A name for any file that the study reads. One that goes with a named file, as PLINK's do, shares its role."""
    beside = (role for path, role in roles.items() if _fileset(path) == _fileset(file))
    ending = _FILE_ENDING.search(file.name)
    return (roles.get(file) or next(beside, "input")) + (ending[0] if ending else "")


def _fileset(file: Path) -> tuple[Path, bool]:
    """The same for files that go together. A BGEN's may share their name with PLINK's."""
    stem = re.sub(r"(\.pvar\.zst|_s\d+\.sample|(?<=.)\.[^.]*)$", "", file.name)
    return file.parent / stem, file.suffix in (".bgen", ".sample")


def sections(section: StudySection, place: str = "") -> Iterator[tuple[str, StudySection]]:
    """The section and all those within it, each with its place."""
    yield place, section
    for key, value in section:
        for at, part in _sections_in(value, f"{place}.{key}".lstrip(".")):
            yield from sections(part, at)


def _sections_in(value: Any, place: str) -> Iterator[tuple[str, StudySection]]:
    if isinstance(value, StudySection):
        yield place, value
    elif isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value, 1)
        yield from ((f"{place}.{name}", entry) for name, entry in entries if isinstance(entry, StudySection))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)


def _choices(annotation: Any) -> Iterator[Any]:
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else _choices(argument)
