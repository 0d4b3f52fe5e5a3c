"""What each part of the page says of the things that `disclosure` keeps from it."""

from pathlib import Path

from survcore.disclosure.curves import HEIGHTS
from survcore.disclosure.tables import WITHHELD
from survcore.report.formats import listed, paragraph
from survcore.report.section import Note, Results, Topic
from survcore.results.pieces import read_pieces, value_counts

# The tables that never leave, by the part that would show them.
_WHOLE: dict[Topic, dict[str, str]] = {
    "quality": {"qc": "histograms"},
    "incidence": {"time_in_state": "the time in each state"},
    "trajectories": {"trajectories": "the plots of trajectories"},
    "estimates": {"score": "the score for use by hand", "carrier_patterns": "any oncoprint"},
    "curves": {"contrast_curves": "the contrasts"},
    "features": {"schoenfeld": "the plots of residuals"},
    "performance": {"roc_curve": "ROC curves"},
    "calibration": {"decision_curve": "net benefit"},
    "predictions": {"profiles": "any profile's probabilities"},
    "assumptions": {"over_time": "the plots over time", "residuals": "the plots of residuals"},
}
_CURVES: dict[Topic, tuple[str, ...]] = {
    "incidence": ("incidence", "kaplan_meier", "landmark_curves", "occupancy"),
    "curves": ("adjusted",),
    "features": ("feature_incidence",),
    "predictions": ("risk_curves", "risk_group_incidence"),
}


def withheld_note(results: Results, topic: Topic) -> list[Note]:
    if not results.study.study.disclosure:
        return []
    whole = [words for table, words in _WHOLE.get(topic, {}).items() if results.path(table).exists()]
    curves = [results.table(table) for table in _CURVES.get(topic, ()) if results.path(table).exists()]
    text = paragraph(
        bool(whole) and f"`disclosure` leaves out {listed(whole)}.",
        not results.withheld
        and any(rows.filter(HEIGHTS).isna().all(axis=1).any() for rows in curves)
        and "A curve skips the times at which some group had only a few new events, and so may be short or absent.",
        topic == "estimates"
        and _withholds_ratios(results)
        and "So that nobody can be singled out, a ratio that rests on a few events is not shown.",
    )
    return [Note(text, "withheld")] if text else []


def _withholds_ratios(results: Results) -> bool:
    if results.path("subgroups").exists() and results.table("subgroups")["hr"].isna().any():
        return True
    paths = filter(Path.exists, map(results.path, ("associations", "coefficients")))
    return any(WITHHELD in value_counts(read_pieces([path], ["status"]), "status") for path in paths)
