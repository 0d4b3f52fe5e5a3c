"""The associations as rows that the page's script can search, sort, filter and open."""

from typing import Any

import pandas as pd

from survcore.report.feature_curves import packed_curves, stored_curves
from survcore.report.fit_rows import MIRRORED, OF_ONE_ENDPOINT, fit_rows, mirrors, strongest_first
from survcore.report.formats import count, counted, paragraph
from survcore.report.outline import curve_bytes, searchable_rows
from survcore.report.section import Explorer, Results
from survcore.report.wording import Wording
from survcore.results.pieces import joined, read_pieces, smallest
from survcore.results.tables import count_rows, read_columns, read_table
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.study.wording import spelling


def explorer(results: Results, wording: Wording | None = None, about: str = "") -> Explorer:
    """`about` says, in each feature's view, what its ratios are adjusted for."""
    wording = wording or Wording(results.analysis, results.endpoint)
    path = results.path("associations")
    features_in_all = int(results.table("summary")["features"].max())
    if "link" in read_columns(path):  # a joint model's summary counts each link of a marker
        features_in_all = results.table("associations", ("feature",))["feature"].nunique()
    room = searchable_rows(results.study) * features_in_all // max(count_rows(path), 1)
    # So many rows hold at least as many features as there is room for.
    ranked = smallest(read_pieces([path], ["feature", "p"]), "p", searchable_rows(results.study))
    leading = read_table(results.path("leading"), ("feature",)) if results.path("leading").exists() else ranked[:0]
    kept = pd.concat([ranked["feature"].drop_duplicates()[:room], leading["feature"]])
    rows = results.shown(joined(piece[piece["feature"].isin(kept)] for piece in read_pieces([path], OF_ONE_ENDPOINT)))
    rows = rows.assign(of_interest=rows["cause"] == results.analysis.cause, model_name=rows["model"].map(wording.model))
    rows = strongest_first(rows.assign(mirrors=mirrors(rows, rows["of_interest"])))
    content = fit_rows(rows, measure_of(results.analysis)) | carriers_step(results)
    if results.path("level_incidence").exists():
        sure = [*results.shown(leading)["feature"], *rows.loc[rows["q"] < FALSE_DISCOVERY_RATE, "feature"]]
        content |= _curves(results, content["features"], sure, curve_bytes(results.study, len(rows)))
    held = f"the {count(room)} features with the smallest p, of {count(features_in_all)}; the file has them all"
    note = paragraph(
        f"Every fit of {held if room < features_in_all else counted(features_in_all, 'feature')}.",
        f"Open a row for that feature's {'ratios, checks and curves' if content.get('drawable') else 'checks'}.",
        rows["mirrors"].any() and MIRRORED,
    )
    return Explorer(content, note, about=about)


def measure_of(analysis: Any) -> str:
    if getattr(analysis, "interaction", None):
        return "Ratio of ratios"
    return "Odds ratio" if analysis.design.matched else "Hazard ratio"


def carriers_step(results: Results) -> dict[str, Any]:
    """What the ratio of a feature with carriers is for. Of 0, 1 and 2, it also holds for 2 against 1."""
    if not getattr(results.analysis, "assay", None):
        return {}
    if "minor_allele_count" in read_columns(results.path("associations")):
        return {"carried": "per copy"}
    levels = {spelling(value): words for value, words in results.words.feature_levels().items()}
    return {"carried": f"for {levels.get('1', '1')} against {levels.get('0', '0')}"}


def _curves(results: Results, features: list[str], sure: list[str], room: float) -> dict[str, Any]:
    places = {name: place for place, name in enumerate(features)}
    rows = stored_curves(results)
    curves = packed_curves(results, rows, places, set(sure), room)
    return {"scan": True, "folder": results.name, "drawable": len(rows) > 0, "curves": {0: curves}}
