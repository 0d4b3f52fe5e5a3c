"""What an analysis's data show to be safe to share: some of its settings, and some of the words in its notes."""

import re
from collections.abc import Iterator
from itertools import chain

import pandas as pd

from survcore.cohort.clinical.identifiers import Identifiers
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.readers import source_files
from survcore.readers.paths import has_many_files, label_of
from survcore.study.expression import ColumnName, Comparison, Constant, Membership, Node, columns_of
from survcore.study.parser import parse
from survcore.study.sharing import file_role, is_plain, published_texts, source_roles, texts_in
from survcore.study.sources import FileSet, Source
from survcore.study.wording import spelling
from survcore.text import STR

_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
# What instruments and counters write, and notes quote.
_TOOLS_WORDS = re.compile(r"warn(ing)?|fail(ed)?|excluded|\w+_(ctrl|control)|(raw/)?x|(n_|__)[a-z_]+", re.IGNORECASE)
_BOUND = re.compile(r"[-+]?\d{0,4}(\.\d*)?([eE]-\d+)?|[1-9]\d?0+|\d{4}-\d\d-\d\d")
UNSHOWN = "'…'"


def cleared_settings(inputs: Inputs, identifiers: Identifiers) -> pd.DataFrame:
    """The places of the filters, derived variables and factors, if they name only groups of people."""
    samples = inputs.study.samples
    variables = samples.variables_behind(inputs.study.variables_of(inputs.name))
    expressions = {
        f"{inputs.key}.include": inputs.analysis.include,
        f"endpoints.{inputs.analysis.endpoint}.include": inputs.endpoint.include,
        **{f"samples.derive.{name}": samples.derive[name] for name in samples.derived_behind(variables)},
    }
    places = [place for place, text in expressions.items() if text and _names_groups(parse(text), inputs, identifiers)]
    used = set(map(spelling, [*variables, *published_texts(inputs.analysis)]))
    for name, factor in samples.factors.items():
        if spelling(name) not in used:
            continue
        values = list(texts_in([factor.levels, factor.merge, factor.missing]))
        if inputs.table.has(factor.column or name) and _are_groups(name, values, inputs, identifiers):
            places += [f"samples.factors.{name}.{key}" for key in ("levels", "merge", "missing")]
    return pd.DataFrame({"setting": places}, dtype=STR)


def _names_groups(node: Node, inputs: Inputs, identifiers: Identifiers) -> bool:
    """Whether every constant in an expression is a group's label or a plain bound, and so singles nobody out."""
    is_id = spelling(inputs.table.settings.id) in map(spelling, columns_of(node))
    match node:
        case Membership(ColumnName(name), constants):
            return _are_groups(name, [constant.text for constant in constants], inputs, identifiers)
        case Comparison(ColumnName(name), sign, Constant(text, _)):
            is_bound = (sign not in ("==", "!=") or text == "0") and not is_id and _BOUND.fullmatch(text)
            return bool(is_bound) or _are_groups(name, [text], inputs, identifiers)
        case Comparison() | Membership():
            # The constants are compared with no one column, so only their own form can clear them.
            constants = tuple(part for part in node.parts if isinstance(part, Constant))
            if is_id or not all(_BOUND.fullmatch(c.text) for c in constants):
                return False
        case Constant(text, _):
            return not identifiers.are_in(text)
    return all(_names_groups(part, inputs, identifiers) for part in node.parts)


def _are_groups(variable: str, texts: list[str], inputs: Inputs, identifiers: Identifiers) -> bool:
    column = inputs.table.settings.column_of(variable)
    cells = inputs.table.labels(column)
    if not identifiers.holds_groups(cells) or identifiers.personal(cells, texts):
        return False
    shares = cells.value_counts()
    present = {spelling(value) for value in shares.index[shares > 1]}
    return all(spelling(text) in present or is_plain(text) for text in texts)


def shared_notes(notes: list[str], inputs: Inputs, cohort: Cohort) -> pd.DataFrame:
    """The notes with each file named by its role, and with only those quoted words that the results show anyway."""
    study = inputs.study
    roles = source_roles(inputs.study)
    names: dict[str, set[str]] = {}
    for source in _sources(inputs):
        if isinstance(source, FileSet) and has_many_files(source):
            names.setdefault(label_of(source), set()).add(roles[source.path])
            continue  # notes do not name its single files
        for file in source_files(source):
            names.setdefault(file.name, set()).add(roles.get(file) or file_role(file, roles))
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    files = re.compile(rf"(?<![\w.'])({longest_first})(?![\w'])")
    sections = (study.samples, inputs.analysis, inputs.endpoint, *study.records.values())
    known = {*chain.from_iterable(map(published_texts, sections)), *inputs.endpoint.cause_names}
    variables = pd.concat([cohort.covariates, cohort.strata, cohort.groups, cohort.other_covariates], axis=1)
    known.update(level for _, values in variables.select_dtypes("category").items() for level in values.cat.categories)
    known.update(study.samples.variables_behind(study.variables_of(inputs.name)))
    known.update(marker for part in inputs.measured for marker in part.values)

    def quoted(match: re.Match[str]) -> str:
        word = match[0][1:-1]
        is_feature = any(store.positions([word])[0] >= 0 for store in inputs.stores.values())
        return match[0] if word in known or is_feature or _TOOLS_WORDS.fullmatch(word) else UNSHOWN

    by_role = (files.sub(lambda match: " or ".join(sorted(names[match[0]])), note) for note in notes)
    return pd.DataFrame({"message": [_QUOTED.sub(quoted, note) for note in by_role]}, dtype=STR)


def _sources(inputs: Inputs) -> Iterator[Source]:
    study = inputs.study
    yield from study.samples.tables()
    yield from (table for name in inputs.endpoint.record_sources for table in study.records[name].tables())
    yield from (study.markers[name] for name in study.markers_of(inputs.name))
    for name in study.assays_of(inputs.name):
        yield from study.assays[name].sources()
