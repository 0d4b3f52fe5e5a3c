"""Refusing keys that would have no effect on a file."""

from collections.abc import Iterable

from survcore.errors import InputError
from survcore.study.sources import MatrixSource, Source, TableSource

TEXT_KEYS = ("encoding", "separator", "header_line", "decimal")
LAYOUT_KEYS = tuple(key for key in MatrixSource.model_fields if key not in Source.model_fields)
TABLE_KEYS = ("where", *(key for key in TableSource.model_fields if key not in Source.model_fields))
OPTIONAL_KEYS = tuple(
    key for key in TableSource.model_fields | MatrixSource.model_fields if key not in ("path", "format", "missing")
)


def refuse_keys(source: Source, kind: str, allowed: Iterable[str], among: Iterable[str] = LAYOUT_KEYS) -> None:
    if idle := [key for key in among if key not in allowed and getattr(source, key, None)]:
        raise InputError(
            *(f"`{key}` has no meaning for {source.path.name}, read as {kind}. Remove it." for key in idle)
        )
