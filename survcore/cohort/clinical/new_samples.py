"""Samples that a model was not trained on, read so that their variables mean what the model's do."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor
from survcore.errors import InputError, Problems
from survcore.study.assays import Assay, AssayFile
from survcore.study.risk import NewSamples
from survcore.study.samples import Samples
from survcore.study.wording import examples, spelling

Levels = Mapping[str, Sequence[str] | None]  # by variable; None for a number


def level_meant(value: str, levels: Collection[str]) -> str | None:
    """The level that a value is, exactly or, if only one fits, in another spelling."""
    if value in levels:
        return value
    alike = [level for level in levels if spelling(level) == spelling(value)]
    return alike[0] if len(alike) == 1 else None


def read_variables(table: SampleTable, variables: Levels, rows: Mask) -> pd.DataFrame:
    """Among `rows`, a level that the model has not seen is refused."""
    columns = {}
    problems = Problems()
    for name, levels in variables.items():
        with problems.collect():
            if levels is None:
                columns[name] = table.numbers(name)
                continue
            given = factor(table, name, rows)
            meanings = {value: level_meant(value, levels) for value in given.cat.categories}
            columns[name] = given.astype(object).map(meanings)
            unseen = given[rows & given.notna() & columns[name].isna()]
            if len(unseen):
                raise InputError(
                    f"{name!r} has {examples(unseen.unique(), 10)} in {table.settings.path.name}, as for sample "
                    f"{unseen.index[0]!r}, but the model has seen only {examples(levels, 20)}. "
                    "Recode these samples or leave them out."
                )
    problems.raise_if_any()
    table.derived.refuse_faults(variables, rows)
    return pd.DataFrame(columns, table.ids)


def table_like_trained(file: NewSamples, trained: Samples) -> SampleTable:
    """A new clinical table, with the settings that are about the values and not about the file.

    If it has a column named as a derived variable, that stands for it.
    """
    inherited = {
        "id": file.id or trained.id,
        "factors": trained.factors | file.factors,
        "onsets": trained.onsets | file.onsets,
        "missing": [*trained.missing, *file.missing],
        "columns": trained.column_rules() | file.columns,
        "partial_dates": file.partial_dates or trained.partial_dates,
    }
    table = SampleTable(
        Samples.model_validate(dict(file) | inherited), optional_rules=set(trained.column_rules()) - set(file.columns)
    )
    derive = {name: text for name, text in trained.derive.items() if not table.has(name)} | file.derive
    table.settings = table.settings.model_copy(update={"derive": derive})
    conflicts = list(table.settings.conflicts())
    if conflicts:
        raise InputError(*(f"samples.{conflict}" for conflict in conflicts))
    return table


def like_trained(file: AssayFile, trained: Assay) -> Assay:
    """A new file of an assay, with the settings that are about the values and not about the file."""
    inherited: dict[str, Any] = {
        "missing": [*trained.missing, *file.missing],
        "measure": file.measure or (trained.measure if file.path.suffix == trained.path.suffix else None),
    }
    inherited |= {key: getattr(file, key) or getattr(trained, key) for key in ("below_limit", "above_limit")}
    # A batch is needed only to correct for it.
    inherited["batch"] = file.batch or (trained.batch if trained.within_batch != "none" else None)
    inherited["variant_classes"] = file.variant_classes or trained.variant_classes
    if file.repeated_features == "refuse":
        inherited["repeated_features"] = trained.repeated_features
    if file.flagged_features == "drop":
        inherited["flagged_features"] = trained.flagged_features
    own = {key: getattr(file, key) for key in AssayFile.model_fields}
    # The model's features are chosen already.
    return trained.model_copy(update=own | inherited | {"include": None})


def raw_values(store: Store, features: Sequence[str], ids: pd.Index) -> pd.DataFrame:
    """Samples x features as the file has them."""
    samples = store.samples.get_indexer(ids)
    values = store.read(store.find(features), samples) if features else np.zeros((0, len(ids)))
    return pd.DataFrame(values.T, ids, list(features))


def refuse_empty(values: pd.DataFrame, file: str) -> None:
    empty = values.columns[values.isna().all()]
    if len(values) and len(empty):
        raise InputError(f"{file} has no value of {len(empty)} feature(s) that the model uses: {examples(empty, 10)}.")
