"""Omics survival studies with competing risks."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the command line starts without the scientific stack.
_HOMES = {
    "InputError": "errors",
    "Outcome": "estimators.outcome",
    "aalen_johansen": "estimators.incidence",
    "cox": "estimators.regression",
    "fine_gray": "estimators.regression",
    "scan": "estimators.scan",
    "scan_markers": "estimators.markers",
    "simulate": "simulation",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survcore' has no attribute {name!r}")
    return getattr(import_module(f"survcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
