"""Who is missing from the curves of `group_by`."""

from survcore.estimators.grouping import EVERYONE
from survcore.report.cuts import cut_note
from survcore.report.drawing import PENS
from survcore.report.section import Results


def ungrouped(results: Results) -> str:
    """The cohort's note on the samples that lack a group, to stand beside each curve and table of the groups."""
    about = f"have no {results.analysis.group_by}, so they are in no group's curve."
    return next((note for note in results.table("notes")["message"] if note.endswith(about)), "")


def undrawn(results: Results) -> str:
    groups = set(results.table("at_risk")["group"]) - {EVERYONE}
    return cut_note(groups, len(PENS), "groups' curves")
