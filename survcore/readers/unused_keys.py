"""Refusing keys that would have no effect on a file."""

from collections.abc import Iterable

from survcore.errors import InputError
from survcore.study.sources import MatrixSource, Source, TableSource

TEXT_KEYS = ("encoding", "separator", "header_line", "decimal")
# These hold for a file in any format.
_GENERAL = (
    *("path", "format", "missing", "below_limit", "above_limit", "further_paths", "differing_features", "batch"),
    "variant_classes",  # a new cohort inherits it, whether or not its file is a mutation list
)
LAYOUT_KEYS = tuple(key for key in MatrixSource.model_fields if key not in (*Source.model_fields, *_GENERAL))
TABLE_KEYS = ("where", *(key for key in TableSource.model_fields if key not in Source.model_fields))
OPTIONAL_KEYS = tuple(key for key in TableSource.model_fields | MatrixSource.model_fields if key not in _GENERAL)


def refuse_keys(source: Source, kind: str, allowed: Iterable[str], among: Iterable[str] = LAYOUT_KEYS) -> None:
    idle = [key for key in among if key not in allowed and getattr(source, key, None)]
    if idle:
        raise InputError(
            *(f"`{key}` has no meaning for {source.path.name}, read as {kind}. Remove it." for key in idle)
        )
