"""Omics survival studies with competing risks."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the command line starts without the scientific stack.
_HOMES = {
    "InputError": "errors",
    "Outcome": "estimators.outcome",
    "aalen_johansen": "estimators.incidence",
    "cox": "library",
    "fine_gray": "library",
    "gray_test": "estimators.rank_tests",
    "kaplan_meier": "estimators.descriptive",
    "log_log": "estimators.descriptive",
    "logrank_test": "estimators.rank_tests",
    "median_times": "estimators.descriptive",
    "plot_curves": "report.model.figures",
    "plot_log_log": "report.model.figures",
    "scan": "estimators.scan",
    "scan_markers": "estimators.markers",
    "simulate": "simulation",
    "table_one": "estimators.descriptive",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survcore' has no attribute {name!r}")
    return getattr(import_module(f"survcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
