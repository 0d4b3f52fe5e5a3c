"""The methods' paragraph on what was done to the clinical tables and the records."""

from collections.abc import Iterable, Iterator
from typing import Any

from survcore.report.formats import as_code, listed, paragraph
from survcore.report.section import Results
from survcore.study.sharing import is_plain, keeps_a_kind_of_row
from survcore.study.wording import spelling

_SUMMARIES = {"min": "lowest value", "max": "highest value", "first": "first value", "last": "last value"}
_DAYS = {"first": "first day", "middle": "middle", "last": "last day"}
MOST_CODES = 30


def preparation(results: Results) -> str:
    return paragraph(*_rows(results), *_cells(results), *_records(results), *_merged(results), *_derived(results))


def _rows(results: Results) -> Iterator[str]:
    study = results.study
    sources: list[tuple[str, Any]] = [("the clinical data", table) for table in study.samples.tables()]
    for name in results.endpoint.record_sources:
        sources += [(name, table) for table in study.records[name].tables()]
    for name in study.assays_of(results.name):
        if name in study.measured_assays:
            sources.append((results.words.assay(name), study.measured_assays[name]))
    for name, source in sources:
        if source.where:
            is_shown = study.study.show_samples or keeps_a_kind_of_row(source.where, source)
            yield (
                f"Of {name}, only rows with {as_code(source.where)} were read."
                if is_shown
                else "A table's rows were filtered."
            )
        for column, how in getattr(source, "summarise", {}).items():
            yield f"Of several rows of {column}, we took the {_SUMMARIES.get(how, how)}."


def _variables(results: Results) -> Iterable[str]:
    return results.study.samples.variables_behind(results.study.variables_of(results.name))


def _cells(results: Results) -> Iterator[str]:
    samples = results.study.samples
    used = {samples.column_of(name).casefold() for name in _variables(results)}
    for column, rule in samples.column_rules().items():
        changes = dict.fromkeys(rule.missing) | rule.recode
        if column.casefold() in used and changes:
            plain = all(is_plain(f"{old} {new}") for old, new in changes.items())
            readings = [f"{old or 'an empty cell'} as {new or 'missing'}" for old, new in changes.items()]
            yield f"In {column}, we read {listed(readings, 10)}." if plain else f"Values of {column} were recoded."
    for rule_name in dict.fromkeys(filter(None, (table.partial_dates for table in samples.tables()))):
        yield f"A date without its day or month was taken at the {_DAYS[rule_name]} of its month or year."


def _records(results: Results) -> Iterator[str]:
    endpoint = results.endpoint
    for cause, search in endpoint.searches.items():
        sources = []
        for name, codes in search.codes:
            longer = "" if results.study.records[name].match == "exact" else ", with their subcodes,"
            sources.append(f"{listed(list(codes), MOST_CODES) or 'its listed codes'}{longer} in {name}")
        yield f"The time of {cause} was that of the first record of any of {'; or '.join(sources)}."
    if endpoint.searches and endpoint.exclude_prevalent:
        yield "Those with such a record at or before entry were left out."
    if endpoint.include:
        is_shown = results.may_show(f"endpoints.{results.analysis.endpoint}.include")
        yield f"Only samples {f'with {as_code(endpoint.include)}' if is_shown else 'that pass a filter'} were at risk."


def _merged(results: Results) -> Iterator[str]:
    for name, factor in results.study.samples.factors.items():
        if factor.merge and spelling(name) in map(spelling, _variables(results)):
            label = results.words.variable(name)
            if not results.may_show(f"samples.factors.{name}.merge"):
                yield f"Levels of {label} were merged."
                continue
            merges = [f"{listed(old)} as {results.words.level(name, new)}" for new, old in factor.merge.items()]
            yield f"In {label}, we counted {'; '.join(merges)}."


def _derived(results: Results) -> Iterator[str]:
    samples = results.study.samples
    for name in samples.derived_behind(results.study.variables_of(results.name)):
        label = results.words.variable(name)
        if not results.may_show(f"samples.derive.{name}"):
            yield f"The rule that derived {label} is withheld, since it may name samples."
            continue
        summaries = results.table("derived").dropna()
        rows = summaries[summaries["variable"] == label]
        constants = [f"{as_code(str(row.summary))} was {row.value:.6g}" for row in rows.itertuples()]
        where = f", where {listed(constants, 10)}" if constants else ""
        yield f"We derived {label} as {as_code(samples.derive[name])}{where}."
