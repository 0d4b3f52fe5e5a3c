"""A failed check keeps an analysis's findings out of every summary. Its tables and figures stay."""

from collections.abc import Iterable

NOTHING_FITTED = {"Fits", "Endpoints"}  # where these fail, the findings say so and claim nothing
JUDGED_BY_VALIDATION = ("risk", "Events per coefficient")


def objections(kind: str, verdicts: Iterable[tuple[str, str]]) -> list[str]:
    """Of an analysis's checks, each with its verdict, those for which no finding is claimed."""
    failed = dict.fromkeys(check for check, verdict in verdicts if verdict == "fail")
    if NOTHING_FITTED & failed.keys():
        return []
    return [check for check in failed if (kind, check) != JUDGED_BY_VALIDATION]


def no_claim(checks: Iterable[str]) -> str:
    return f"No finding is claimed, since a check failed: {'; '.join(checks)}."
