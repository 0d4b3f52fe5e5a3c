"""Whether results may be shared. Release 0.1.0 copied any level, annotation and file name into its report."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from survcore.audit.results import FinishedRun
from survcore.audit.settings import withheld_part
from survcore.readers.annotations import describes_features
from survcore.results.tables import read_columns, read_table
from survcore.study.sharing import is_plain, shown, texts_in

# The last of that release's own columns in `associations`. The assay's annotations follow it.
_BEFORE_ANNOTATIONS = "note"
_OWN_COLUMNS = ("q", "p_bonferroni", "imputation_quality", "uniprot")


def is_screened(results: FinishedRun) -> bool:
    """A run screens what it writes. Results from before it did pass only if all that they copied is plain words."""
    if any(name.endswith("/cleared_settings.parquet") for name in results.manifest.outputs):
        return True
    return all(map(is_plain, _copied_texts(results))) and all(map(describes_features, _annotations(results)))


def _copied_texts(results: FinishedRun) -> Iterator[str]:
    study = results.study()
    withheld = withheld_part(study.model_dump(mode="json"), shown(study, ()))
    yield from set(texts_in(withheld)) - {*study.analyses, *study.assays, *study.endpoints}
    yield from (PurePosixPath(name).name for name in results.manifest.inputs)
    for name in filter(results.has, results.tables):
        if name.endswith("/variables.parquet"):
            yield from read_table(results.folder / name)["level"].dropna()


def _annotations(results: FinishedRun) -> Iterator[str]:
    for name in filter(results.has, results.tables):
        columns = read_columns(results.folder / name) if name.endswith("/associations.parquet") else []
        if _BEFORE_ANNOTATIONS in columns and "link" not in columns:
            yield from set(columns[columns.index(_BEFORE_ANNOTATIONS) + 1 :]) - set(_OWN_COLUMNS)
