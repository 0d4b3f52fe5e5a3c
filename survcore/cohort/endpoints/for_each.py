"""The endpoints that a `for_each` table lists."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.store import find_names
from survcore.cohort.clinical.identifiers import Identifiers
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.errors import InputError, Problems
from survcore.readers import read_table
from survcore.study.analyses import Scan
from survcore.study.atlas import Atlas
from survcore.study.expression import columns_of
from survcore.study.parser import Expression, parse
from survcore.study.records import CodeList, CodeSearch
from survcore.study.schema import Study
from survcore.study.wording import spelling, suggestion

MOST_ENDPOINTS = 20_000
MOST_PROBLEMS = 20
_CODES: TypeAdapter[list[str]] = TypeAdapter(CodeList)
_FILTER: TypeAdapter[str] = TypeAdapter(Expression)


class ListedEndpoint(NamedTuple):
    name: str
    codes: dict[str, list[str]]  # by source of records
    include: str | None
    label: str = ""
    category: str = ""

    @property
    def definition(self) -> list[Any]:
        """What its fits depend on, as plain data."""
        return [self.name, self.codes, self.include]

    def within(self, study: Study, endpoint: str) -> Study:
        """The study as if the endpoint were this one alone."""
        alone = study.endpoints[endpoint].with_codes(self.codes, self.include)
        return study.model_copy(update={"endpoints": {endpoint: alone}})


def read_listed(study: Study, endpoint: str) -> list[ListedEndpoint]:
    """Empty for an endpoint without `for_each`."""
    template = study.endpoints[endpoint]
    if not template.for_each or not template.listed_cause:
        return []
    problems = Problems()
    listed: dict[str, ListedEndpoint] = {}
    with problems.collect(f"endpoints.{endpoint}.for_each"):
        table = read_table(template.for_each)
        if len(table) > MOST_ENDPOINTS:
            raise InputError(f"{table.name} has {len(table):,} rows, over the limit of {MOST_ENDPOINTS:,}. Split it.")
        sources = template.first_of[template.listed_cause].records
        of_source = {source: f"codes_{source}" if table.has(f"codes_{source}") else "codes" for source in sources}
        names = ["name", *of_source.values(), *filter(table.has, ("include", "label", "category"))]
        columns = {name: table.ids(name).fillna("").str.strip().tolist() for name in names}
        for row, values in enumerate(zip(*columns.values(), strict=True)):
            if any(values) and len(problems.found) < MOST_PROBLEMS:
                with problems.collect(f"endpoints.{endpoint}.for_each: {table.place(row)}"):
                    one = _listed(study, endpoint, dict(zip(columns, values, strict=True)), of_source)
                    if listed.setdefault(spelling(one.name), one) is not one:
                        raise InputError(f"the name {one.name!r} stands twice. Give an endpoint's codes in one row.")
        if not listed and not problems.found:
            raise InputError(f"{table.name} lists no endpoint. Give each a row with its name and codes.")
    problems.raise_if_any()
    return list(listed.values())


def _listed(study: Study, endpoint: str, cells: dict[str, str], of_source: dict[str, str]) -> ListedEndpoint:
    try:
        codes = {source: _CODES.validate_python(cells[column]) for source, column in of_source.items()}
        include = _FILTER.validate_python(cells["include"]) if cells.get("include") else None
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
    codes = {source: own for source, own in codes.items() if own}
    if not cells["name"] or not codes:
        raise InputError(f"it has no {'codes' if cells['name'] else 'name'}. Fill that in, or remove the row.")
    if include and study.features_behind(list(columns_of(parse(include)))):
        raise InputError("include: it reads an assay. Put that filter in the endpoint's or the analysis's include.")
    one = ListedEndpoint(cells["name"], codes, include, cells.get("label") or cells["name"], cells.get("category", ""))
    broken = list(one.within(study, endpoint).broken_searches(endpoint))
    if broken:
        raise InputError(*broken)
    return one


def listed_searches(study: Study, endpoint: str) -> Iterator[CodeSearch]:
    for one in read_listed(study, endpoint):
        yield from one.within(study, endpoint).endpoints[endpoint].searches.values()


def checked_listed(study: Study, name: str, table: SampleTable) -> list[ListedEndpoint]:
    """An atlas's endpoints. Their names and labels stand in the report, so none may hold a sample's ID."""
    atlas = study.analyses[name]
    identifiers = Identifiers(table)
    assert isinstance(atlas, Atlas)
    listed = read_listed(study, atlas.endpoint)
    names = [one.name for one in listed]
    problems = [
        f"analyses.{name}.examine: {wanted!r} is not among the endpoints. {suggestion(wanted, names)}"
        for wanted in atlas.examine
        if wanted not in names
    ]
    problems += [
        f"endpoints.{atlas.endpoint}.for_each: {text!r} holds a sample's ID, and the report would show it. Reword it."
        for text in dict.fromkeys(text for one in listed for text in (one.name, one.label, one.category))
        if identifiers.are_in(text)
    ]
    if problems:
        raise InputError(*problems)
    return listed


def check_examined(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    scan = inputs.analysis
    assert isinstance(scan, Scan)
    if not scan.examined_features:
        return
    with problems.collect(f"{inputs.key}.examine"):
        if scan.assay:
            store = inputs.stores[scan.assay]
            names = store.names[store.find(scan.features)] if scan.features else store.names
        elif cohort.visits is not None and scan.markers:
            names = cohort.visits.columns.drop([VISIT_ID, VISIT_TIME, *cohort.time_varying])
        else:
            names = cohort.scanned_variables.columns
        find_names(scan.examined_features, names, "The scan")
