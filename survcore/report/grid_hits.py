"""The hits of a grid's analyses: to search, to map and to open."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from survcore.report.atlas.heat_map import COLUMNS as MAPPED
from survcore.report.atlas.heat_map import heat_maps
from survcore.report.explorer import carriers_step, measure_of
from survcore.report.feature_curves import packed_curves, stored_curves
from survcore.report.fit_rows import OF_ONE_ENDPOINT
from survcore.report.formats import capital, listed
from survcore.report.hits import features_in_turn, hit_fits, hit_places, hits_content, hits_note, in_turn
from survcore.report.section import Block, Explorer, Results, feature_labels
from survcore.report.vocabulary import Vocabulary
from survcore.results.pieces import Pieces, read_pieces
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.study.schema import Study

MODELS = {"cause_specific": "cause-specific", "fine_gray": "Fine–Gray", "joint": "joint"}
MOST_CURVES = 10_000
NAMED = 5


def leading_hits(hits: pd.DataFrame) -> str:
    """Each analysis's strongest comes before any second strongest. A mirrored ratio is no finding."""
    own = in_turn(hits[~hits["mirrors"]].drop_duplicates(["endpoint", "feature"]))
    if own.empty:
        return "Each hit only mirrors a competing cause." if len(hits) else ""
    names = own["feature"].unique()[:NAMED]
    return f"The leading {'hits are' if len(names) > 1 else 'hit is'} {listed(names)}."


@dataclass
class GridHits:
    study: Study
    name: str
    results: Path
    labels: dict[str, str]  # of its analyses, in order

    def __post_init__(self) -> None:
        rows, self.total = hit_fits(self._pieces)
        self.fits = rows.assign(model_name=rows["model"].map({key: capital(name) for key, name in MODELS.items()}))

    def _pieces(self) -> Pieces:
        words = {cell: Vocabulary(self.study, cell) for cell in self.labels}
        causes = {cell: self.study.analyses[cell].cause for cell in self.labels}
        for rows in read_pieces([self.results / self.name / "associations.parquet"], ["analysis", *OF_ONE_ENDPOINT]):
            rows = rows.rename(columns={"analysis": "endpoint"})
            rows = rows.assign(of_interest=rows["cause"] == rows["endpoint"].map(causes), stored=rows["feature"])
            if len(rows) and any(each.in_use for each in words.values()):
                rows = pd.concat([words[str(cell)].table(own) for cell, own in rows.groupby("endpoint")])
            yield rows

    @cached_property
    def hits(self) -> pd.DataFrame:
        """Strongest first, with the features named as a reader knows them."""
        rows = self.fits[self.fits["q"] < FALSE_DISCOVERY_RATE]
        return rows.assign(feature=feature_labels(rows["feature"], rows["symbol"])) if "symbol" in rows else rows

    @cached_property
    def _analyses(self) -> pd.DataFrame:
        """The endpoint is an analysis's category, if something else varies too."""
        places = [self.study.grids[self.name][cell] for cell in self.labels]
        categories = [place.get("endpoint", "") if len(place) > 1 else "" for place in places]
        return pd.DataFrame(
            {"endpoint": list(self.labels), "label": list(self.labels.values()), "category": categories}
        )

    @property
    def _measure(self) -> str:
        analyses = [self.study.analyses[cell] for cell in self.labels]
        measures = {"Ratio" if getattr(each, "interactions", None) else measure_of(each) for each in analyses}
        return "Ratio" if len(measures) > 1 else measures.pop()

    def blocks(self) -> list[Block]:
        if not self.total:
            return []
        content = hits_content(self.fits, self._analyses, self._measure, "Analysis") | self._curves()
        about = "Each q is corrected across the whole grid, and given for the analysis's cause of interest."
        blocks: list[Block] = [Explorer(content, hits_note(self.fits, self.total), ["hits"], "Search the hits", about)]
        for model, rows in self.hits.drop_duplicates(["endpoint", "feature", "model"]).groupby("model"):
            top = rows.drop_duplicates("endpoint").set_index("endpoint")[["feature", "hr"]].add_prefix("top_")
            top["significant_grid"] = rows.groupby("endpoint").size()
            analyses = self._analyses.join(top, "endpoint", "inner")
            features = features_in_turn(rows, MAPPED)
            blocks += heat_maps(analyses, features, rows, self._measure, "analysis", MODELS.get(str(model), str(model)))
        return blocks

    def _curves(self) -> dict[str, Any]:
        sources = {cell: Results(self.study, cell, self.results / cell) for cell in self.labels}
        if not all(source.path("level_incidence").exists() for source in sources.values()):
            return {}
        stored = in_turn(self.hits).drop_duplicates(["endpoint", "stored"])[:MOST_CURVES].groupby("endpoint")["stored"]
        wanted = dict(list(stored))
        curves = {}
        drawable = False
        for cell, places in hit_places(self.fits, map(str, wanted)).items():
            rows = stored_curves(sources[cell])
            drawable |= len(rows) > 0
            rows = rows[rows["feature"].isin(wanted[cell])]
            curves[list(sources).index(cell)] = packed_curves(sources[cell], rows, places, places, 0)
        first, *others = map(carriers_step, sources.values())
        step = first if all(other == first for other in others) else {}
        return {"scan": True, "drawable": drawable, "curves": curves} | step
