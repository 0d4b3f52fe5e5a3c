"""A failed check keeps an analysis's findings out of every summary. Its tables and figures stay."""

from collections.abc import Iterable
from typing import Any

from survcore.significance import LEVEL

NOTHING_FITTED = {"Fits", "Endpoints"}  # where these fail, the findings say so and claim nothing
JUDGED_BY_VALIDATION = ("risk", "Events per coefficient")


def objections(kind: str, verdicts: Iterable[tuple[str, str]]) -> list[str]:
    """Of an analysis's checks, each with its verdict, those for which no finding is claimed."""
    failed = dict.fromkeys(check for check, verdict in verdicts if verdict == "fail")
    if NOTHING_FITTED & failed.keys():
        return []
    return [check for check in failed if (kind, check) != JUDGED_BY_VALIDATION]


def stands_alone(p: Any, tests: Any) -> Any:
    """A failed analysis's hits lower every q of its grid. Bonferroni's correction owes nothing to them."""
    return p * tests < LEVEL


def no_claim(checks: Iterable[str]) -> str:
    return f"No finding is claimed, since a check failed: {'; '.join(checks)}."
