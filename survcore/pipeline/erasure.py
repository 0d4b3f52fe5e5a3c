"""Deletes what earlier runs wrote about people who have since withdrawn.

It comes before any job, so that it holds also for a run that fails or makes only one table.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from survcore.cohort import VISIT_ID
from survcore.cohort.clinical.new_samples import table_like_trained
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.withdrawals import Withdrawals
from survcore.errors import InputError
from survcore.pipeline.folder import SUMMARIES, is_inside, outdated
from survcore.pipeline.plan import REMOVED, Plan
from survcore.results.declaration import SAMPLE_COLUMNS
from survcore.results.digests import Digests, hash_of
from survcore.results.files import WORK, read_record, write_json
from survcore.study.risk import Risk

SHORTEST_ID_IN_TEXT = 5  # a shorter one cannot be told from a count or a level, so only columns of IDs are searched
_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+")


def erase_withdrawn(plan: Plan) -> list[Path]:
    """The files that were deleted. The search is made once for each list of people."""
    ids = _withdrawn_ids(plan)
    record = plan.results / WORK / "withdrawn.json"
    key = hash_of(sorted(ids))
    if read_record(record).get("erased") == key:
        return []
    search = _Search(ids)
    found = [path for path in _earlier_files(plan) if search.finds(path)]
    # A table's twin and a figure's other formats say the same.
    found += [path.with_suffix(ending) for path in found for ending in (".tsv", ".svg", ".pdf", ".png")]
    found = [path for path in dict.fromkeys(found) if path.is_file()]
    edited = [path for path in found if _is_edited(plan, path)]
    doomed = [path for path in dict.fromkeys([*found, *_made_anew(plan)]) if not _is_edited(plan, path)]
    for path in doomed:
        path.unlink()
    if edited:
        remedy = "It was edited, so survcore leaves it to you: delete it, or take the person out."
        raise InputError(*(f"{path} names someone who withdrew. {remedy}" for path in edited))
    write_json({"erased": key}, record)
    return doomed


def _withdrawn_ids(plan: Plan) -> frozenset[str]:
    study = plan.study
    tables = [SampleTable(study.samples)] if study.samples.withdrawn else []
    for analysis in study.analyses.values():
        cohorts = analysis.external.values() if isinstance(analysis, Risk) else ()
        tables += [table_like_trained(each.samples, study.samples) for each in cohorts if each.samples.withdrawn]
    return frozenset().union(*(table.withdrawals.ids for table in tables))


def _earlier_files(plan: Plan) -> Iterator[Path]:
    results = plan.results
    written = [results / name for name in plan.written if is_inside(name)]
    paths = [*written, *(outdated(results / name) for name in SUMMARIES), *results.glob("logs/*.log")]
    paths += [copy for folder in {path.parent for path in written} for copy in folder.glob("*.edited-*")]
    paths += [
        path for folder in (REMOVED, f"{WORK}/analyses", f"{WORK}/history") for path in (results / folder).rglob("*")
    ]
    return (path for path in dict.fromkeys(paths) if _is_own_file(results, path))


def _made_anew(plan: Plan) -> Iterator[Path]:
    """Stores hold people by position, and pages in forms that no search is sure to find. A run makes them again."""
    results = plan.results
    paths = [path for name in SUMMARIES for path in (results / name, outdated(results / name))]
    paths += [
        path for name in ("assays/*", "records/*", "analyses/*/fragments.json") for path in (results / WORK).glob(name)
    ]
    return (path for path in paths if _is_own_file(results, path))


def _is_own_file(results: Path, path: Path) -> bool:
    """And not a link to something elsewhere."""
    return path.is_file() and path.resolve() == results.resolve() / path.relative_to(results)


def _is_edited(plan: Plan, path: Path) -> bool:
    name = path.relative_to(plan.results)
    if name.parts[0] in (WORK, REMOVED, "logs"):
        return False
    return Digests().sha256(path) not in plan.written.get(name.as_posix().replace(".outdated.", "."), ())


class _Search:
    def __init__(self, ids: frozenset[str]) -> None:
        self._any = Withdrawals(ids=ids)
        self._long = Withdrawals(ids=frozenset(name for name in ids if len(name) >= SHORTEST_ID_IN_TEXT))

    def finds(self, path: Path) -> bool:
        try:
            if path.suffix == ".parquet":
                return self._in_table(path)
            if path.suffix in (".xlsx", ".docx"):
                with zipfile.ZipFile(path) as book:
                    return any(self._in_text(book.read(name)) for name in book.namelist())
        except (pa.ArrowException, zipfile.BadZipFile):
            return True  # what cannot be searched cannot be cleared
        return path.suffix not in (".pdf", ".png") and self._in_text(path.read_bytes())

    def _in_table(self, path: Path) -> bool:
        with pq.ParquetFile(path) as file:
            for field in file.schema_arrow:
                if self._any.ids and pa.types.is_list(field.type):  # such a cell holds people by position
                    return True
                people = self._any if field.name in (*SAMPLE_COLUMNS, VISIT_ID) else self._long
                kind = getattr(field.type, "value_type", field.type)
                if people.ids and (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
                    cells = file.read([field.name]).column(0).cast(pa.large_string()).unique()
                    if any(map(people.are_in, cells.to_pylist())):
                        return True
        return False

    def _in_text(self, content: bytes) -> bool:
        return bool(self._long.ids) and self._long.are_in(_DECIMAL.sub(" ", content.decode(errors="replace")))
