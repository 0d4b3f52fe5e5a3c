"""The examined pairs of an atlas, drawn as a scan draws its leading features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from survcore.analyses.scan.ranking import EXAMINED
from survcore.report.scan.features import feature_fold, features_guide
from survcore.report.scan.sensitivity import sensitivity_part
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Block, Note, Part, Results
from survcore.results.pieces import Pieces
from survcore.study.endpoints import Endpoint


@dataclass
class Pairs(Results):
    """The atlas as a scan: of one endpoint or, with `labels`, of pairs. Its `q` is that across all endpoints."""

    only: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_endpoint(cls, atlas: Results, endpoint: str, label: str) -> Self:
        """Its label stands for the atlas's general cause, unless a competing cause is called so."""
        study = atlas.study
        if label not in atlas.endpoint.cause_names:
            causes = study.labels.causes | {study.analyses[atlas.name].cause: label}
            study = study.model_copy(update={"labels": study.labels.model_copy(update={"causes": causes})})
        return cls(study, atlas.name, atlas.folder, only=endpoint)

    def introduction(self, label: str) -> str:
        named = "" if self.analysis.cause == label else f"{self.analysis.cause} is {label}, and "
        return f"Here {named}q is corrected across all endpoints."

    @property
    def endpoint(self) -> Endpoint:
        return super().endpoint.model_copy(update={"for_each": None})

    def table(self, name: str, columns: tuple[str, ...] | None = None) -> pd.DataFrame:
        rows = super().table(name, columns)
        if "q_grid" in rows:
            rows = rows.assign(q=rows["q_grid"])
        if "endpoint" not in rows or rows.empty:
            return rows
        if self.only:
            return rows[rows["endpoint"] == self.only]
        return rows.assign(feature=rows["feature"] + " with " + rows["endpoint"].map(self.labels))

    def pieces(self, name: str, columns: Sequence[str]) -> Pieces:
        return iter([self.table("leading")])


def pair_parts(results: Results, wording: ScanWording, labels: dict[str, str]) -> list[Part]:
    """`labels` are the endpoints', by name."""
    examined = set(results.table("schoenfeld")[["endpoint", "feature"]].itertuples(index=False, name=None))
    pairs = list(results.table("leading")[["endpoint", "feature"]].drop_duplicates().itertuples(index=False, name=None))
    everything = Pairs(results.study, results.name, results.folder, labels=labels)
    blocks: list[Block] = []
    for endpoint, feature in (pair for pair in pairs if pair in examined or pair in pairs[:EXAMINED]):
        own = Pairs.of_endpoint(results, endpoint, labels[endpoint])
        fits = own.table("leading")[own.table("leading")["feature"] == feature]
        fold = feature_fold(own, ScanWording.of(own), feature, fits, first=not blocks)
        lead = own.introduction(labels[endpoint])
        title = f"{feature} with {labels[endpoint]}"
        blocks.append(replace(fold, title=title, name=title, blocks=[lead, *fold.blocks]))
    blocks = [features_guide(everything, wording), *blocks] if blocks else ["There is no fit to examine."]
    asked = sum(map(len, results.analysis.examine.values()))
    advice = (
        "A pair in `examine` is not drawn if it has no exact fit, as when the screen passed it over."
        if asked
        else "To have other pairs drawn, name them in `examine`."
    )
    return [Part("features", "Leading pairs", [*blocks, Note(advice)]), sensitivity_part(everything, wording)]
