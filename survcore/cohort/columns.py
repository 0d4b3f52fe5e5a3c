"""Read the columns that an analysis names, and refuse designs that cannot be fitted."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import declaration, factor, is_number, variable
from survcore.errors import InputError, Problems
from survcore.estimators.grouping import FEWEST_CLUSTERS, MOST_CENSORING_GROUPS, predictor_groups
from survcore.study.schema import Study
from survcore.study.wording import examples, spelling
from survcore.text import STR

MAX_LEVELS = {
    "adjust": 200,
    "sensitivity": 200,
    "variables": 200,
    "auxiliary": 200,
    "describe": 200,
    "censoring_groups": MOST_CENSORING_GROUPS,
    "group_by": 30,
    "validate_by": 100,
}
MOST_CODES = 30  # whole numbers with no more values than this are taken for codes, such as centres


def read_columns(study: Study, name: str, table: SampleTable, rows: Mask, problems: Problems) -> pd.DataFrame:
    """Every column of the samples that the analysis names, as `role:variable`."""
    analysis = study.analyses[name]
    endpoint = study.endpoints[analysis.endpoint]
    outcome = set(map(spelling, [*endpoint.time, *endpoint.outcome_columns]))

    def covariate(table: SampleTable, column: str, rows: Mask) -> pd.Series:
        for name in study.samples.variables_behind([column]):
            if spelling(name) in outcome:
                use = "it" if name == column else f"{column!r}, which is derived from it,"
                raise InputError(f"{name!r} is part of the outcome, so {use} cannot be a covariate.")
        return variable(table, column, rows)

    roles: dict[str, tuple[list[str | None], Callable[[SampleTable, str, Mask], pd.Series]]] = {
        "adjust": ([column for column in analysis.covariates if study.split(column)[0] is None], covariate),
        "variables": ([*analysis.scanned_variables], covariate),
        "sensitivity": ([*analysis.other_covariates], covariate),
        "auxiliary": ([*analysis.imputed_from], covariate),
        "describe": ([*analysis.described_variables], variable),
        "strata": ([*analysis.strata], factor),
        "weights": ([analysis.weights], _weights),
        "cluster": ([analysis.cluster], _cluster),
        "censoring_groups": ([*(analysis.censoring_groups or ())], _grouping),
        "group_by": ([analysis.group_by], factor),
        "validate_by": ([analysis.centre_column], factor),
    }
    columns = {}
    for role, (names, read) in roles.items():
        for column in (name for name in names if name and not study.samples.onset(name)):
            with problems.collect(f"analyses.{name}.{analysis.key_of(column) if role == 'adjust' else role}"):
                columns[f"{role}:{column}"] = read(table, column, rows)
    return pd.DataFrame(columns, table.ids)


def _weights(table: SampleTable, column: str, rows: Mask) -> pd.Series:
    weights = table.numbers(column)
    table.refuse(rows & (weights < 0).to_numpy(), column, "is a negative weight", "Weights must be zero or more.")
    return weights


def _cluster(table: SampleTable, column: str, rows: Mask) -> pd.Series:
    return factor(table, column, rows) if declaration(table, column) else table.text(column)


def _grouping(table: SampleTable, column: str, rows: Mask) -> pd.Series:
    if is_number(table, column):
        values = table.numbers(column)
        if values.nunique() > MOST_CODES or (values % 1 > 0).any():
            return values
    return factor(table, column, rows)


def finish_columns(columns: pd.DataFrame, key: str, covariates_key: str, problems: Problems) -> pd.DataFrame:
    """The analysed samples' columns in their final form, with the limits on their levels checked."""
    finished: dict[str, pd.Series] = {}
    groupings = {}
    for label, values in columns.items():
        role, _, name = label.partition(":")
        is_factor = isinstance(values.dtype, pd.CategoricalDtype)
        values = values.cat.remove_unused_categories() if is_factor else values
        if role == "censoring_groups":
            groupings[name] = predictor_groups(values).astype(STR)
        else:
            finished[label] = values
    if groupings:
        first, *others = groupings.values()
        crossed = first.str.cat(others, sep=", ") if others else first
        finished[f"censoring_groups:{', '.join(groupings)}"] = crossed.astype("category")
    for label, values in finished.items():
        role, _, name = label.partition(":")
        with problems.collect(f"{key}.{covariates_key if role == 'adjust' else role}"):
            _check_levels(role, name, values)
    return pd.DataFrame(finished, columns.index)


def _check_levels(role: str, name: str, values: pd.Series) -> None:
    count = values.nunique()
    if role == "variables" and isinstance(values.dtype, pd.CategoricalDtype) and count < 2:
        raise InputError(f"{name!r} has {count} level(s), {examples(values.cat.categories)}, and a scan needs two.")
    if role == "validate_by" and count < 2:
        raise InputError(f"{name!r} has only one level among the samples, so none can be held out.")
    if role == "cluster" and count < FEWEST_CLUSTERS:
        raise InputError(
            f"{name!r} has {count} clusters, and a sandwich variance needs at least {FEWEST_CLUSTERS}. "
            "Put it in strata instead."
        )
    if role == "strata" and count > max(10, 0.9 * len(values)):
        raise InputError(f"{name!r} has {count} values in {len(values)} samples, which leaves nothing to compare.")
    if isinstance(values.dtype, pd.CategoricalDtype) and count > MAX_LEVELS.get(role, np.inf):
        raise InputError(
            f"{name!r} has {count} levels ({examples(values.cat.categories, 3)}); the limit is {MAX_LEVELS[role]}. "
            "Merge levels in samples.factors, or choose another column."
        )
