"""The tests that compare the curves of `group_by`, and who is missing from those curves."""

from typing import Any

from survcore.estimators.grouping import EVERYONE
from survcore.report.drawing import PENS
from survcore.report.formats import capital, p_text
from survcore.report.section import Results
from survcore.report.truncation import cut_note

GROUP_TESTS = {
    "logrank": ("the log-rank test", "the Cox score test with a sandwich variance"),
    "gray": ("Gray's test", "the Fine–Gray score test"),
}


def group_test_name(row: Any) -> str:
    """For a row of `tests` that compares the groups."""
    rank_test, score_test = GROUP_TESTS[row.test]
    return rank_test if row.method == "rank" else score_test


def group_test(results: Results, cause: str) -> str:
    """If the study asks for it and a model made it, the test that compares these curves of a cause."""
    if not (results.study.paper.p_values and results.analysis.kind == "model"):
        return ""
    test = "gray" if len(results.endpoint.cause_names) > 1 else "logrank"
    tests = results.table("tests").dropna(subset="p")
    for row in tests[(tests["test"] == test) & (tests["cause"] == cause)].itertuples():
        return f"{capital(group_test_name(row).removeprefix('the '))}: {p_text(row.p)}"
    return ""


def ungrouped(results: Results) -> str:
    """The cohort's note on the samples that lack a group, to stand beside each curve and table of the groups."""
    about = ", so they are in no group's curve."
    return next((note for note in results.table("notes")["message"] if note.endswith(about)), "")


def undrawn(results: Results) -> str:
    groups = set(results.table("at_risk")["group"]) - {EVERYONE}
    return cut_note(groups, len(PENS), "groups' curves")
