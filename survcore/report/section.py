"""What a kind of analysis gives the page. All text is plain: the page escapes it, and sets `this` as code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from survcore.estimators.matched import MATCHED
from survcore.report.drawing import Panel
from survcore.report.vocabulary import Vocabulary
from survcore.results.pieces import Pieces, read_pieces, value_counts
from survcore.results.tables import cleared_in, read_columns, read_table
from survcore.study.endpoints import Endpoint
from survcore.study.schema import Study
from survcore.study.section import WITHHELD
from survcore.text import STR

# In the order of the page. The reporting checklists point to parts by their topic.
Topic = Literal[
    "samples",
    "quality",
    "incidence",
    "trajectories",
    "estimates",
    "curves",
    "features",
    "performance",
    "calibration",
    "predictions",
    "assumptions",
    "sensitivity",
    "checks",
]


@dataclass
class Results:
    """One analysis, and its tables on disk. Its settings and tables have the study's labels in place of names."""

    study: Study
    name: str
    folder: Path
    _read: dict[Any, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(self.study, self.name)

    @cached_property
    def repeats_cox(self) -> bool:
        """With one cause, Fine–Gray is the Cox model again. The page then leaves it to the files."""
        return len(self.endpoint.cause_names) == 1 and len(self.study.analyses[self.name].models) == 2

    @cached_property
    def analysis(self) -> Any:
        """As the page may describe it."""
        analysis = self.words.settings(self.study.analyses[self.name])
        if analysis.include and not self.may_show(f"analyses.{self.name}.include"):
            analysis = analysis.model_copy(update={"include": WITHHELD})
        if self.changing_group:
            analysis = analysis.model_copy(update={"group_by": None})
        return analysis.model_copy(update={"models": ["cause_specific"]}) if self.repeats_cox else analysis

    @cached_property
    def changing_group(self) -> str:
        """The study's `group_by` if it changes during follow-up. It then has curves of its own, and no others."""
        name = self.study.analyses[self.name].group_by
        return self.words.variable(name) if name and len(read_table(self.path("landmark_groups"))) else ""

    @property
    def varying(self) -> list[str]:
        """The covariates that change during follow-up."""
        return self.table("variables").query("varies")["variable"].unique().tolist()

    @property
    def onsets(self) -> dict[str, str]:
        """Those of `varying` that are onsets, each with the name that the study file gives it."""
        names = read_table(self.path("variables")).query("varies")["variable"].unique()
        return {self.words.term(name): name for name in names if self.study.samples.onset(name)}

    @property
    def endpoint(self) -> Endpoint:
        return self.words.settings(self.study.endpoints[self.study.analyses[self.name].endpoint])

    @cached_property
    def withheld(self) -> str:
        """Why there is no absolute risk, if the samples were chosen by their outcome and cannot be weighted back."""
        cautions = self.table("cohort_checks")
        undeclared = cautions.loc[cautions["check"] == "Undeclared design", "message"]
        return MATCHED if self.analysis.design.matched else next(iter(undeclared), "")

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def table(self, name: str, columns: tuple[str, ...] | None = None) -> pd.DataFrame:
        if (name, columns) not in self._read:
            rows = self.shown(read_table(self.path(name), columns))
            # The plots and the search of all features use the symbols in their own ways.
            self._read[name, columns] = rows if name == "associations" else self.labelled(rows)
        return self._read[name, columns]

    def pieces(self, name: str, columns: Sequence[str]) -> Pieces:
        """As `table`, for one that may be too large to hold."""
        return map(self.shown, read_pieces([self.path(name)], list(dict.fromkeys(["model", *columns]))))

    def counts(self, name: str, column: str) -> pd.Series:
        return value_counts(self.pieces(name, [column]), column)

    @cached_property
    def _labels(self) -> dict[str, str]:
        for table in ("leading", "signature"):
            if self.path(table).exists() and "symbol" in read_columns(self.path(table)):
                rows = read_table(self.path(table), ("feature", "symbol"))
                return dict(zip(rows["feature"], feature_labels(rows["feature"], rows["symbol"]), strict=True))
        return {}

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With the leading features named as a reader knows them."""
        if not self._labels or "feature" not in rows:
            return rows
        return rows.assign(feature=rows["feature"].map(self._labels).fillna(rows["feature"]))

    @property
    def notes_table(self) -> str:
        return "notes" if self.study.study.show_samples else "shared_notes"

    def may_show(self, setting: str) -> bool:
        return self.study.study.show_samples or setting in cleared_in(self.folder.parent, [self.name])

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.repeats_cox and "model" in rows:
            rows = rows[rows["model"] != "fine_gray"].reset_index(drop=True)
        return self.words.table(rows)


def feature_labels(features: pd.Series, symbols: pd.Series) -> pd.Series:
    """As in `TP53 (ENSG00000141510)`. A symbol alone may stand for several features."""
    symbols = symbols.astype(STR)
    return features.mask(symbols.notna() & (symbols != features), symbols + " (" + features.astype(STR) + ")")


def of_fit(table: pd.DataFrame, fit: Any) -> pd.DataFrame:
    """The rows for one model and cause."""
    return table[(table["model"] == fit.model) & (table["cause"] == fit.cause)]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # in small print beneath
    strong: bool = False
    flag: str = ""  # a word or two that warn


@dataclass(frozen=True)
class PageTable:
    caption: str
    header: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]  # a table with none is not shown
    sources: Sequence[str]  # the result tables behind it, by name
    labels: int = 1  # the leading columns that hold words; a repeated first label is shown once
    note: str = ""
    opens: Sequence[tuple[str, str]] = ()  # for each row, the feature that a click opens, and any endpoint


@dataclass(frozen=True)
class Gallery:
    panels: Sequence[Panel]
    note: str = ""


@dataclass(frozen=True)
class Note:
    text: str
    flag: str = ""


@dataclass(frozen=True)
class Explorer:
    """Rows to search, sort and filter. The page's script draws them, so a `Table` beside it shows the first few."""

    content: dict[str, Any]
    note: str
    sources: Sequence[str] = ("associations",)
    title: str = "Explore all results"
    about: str = ""  # heads the view of each feature


@dataclass(frozen=True)
class Fold:
    """Blocks under a heading that opens and closes. All are open in print."""

    title: str
    blocks: Sequence["Block"]
    open: bool = False
    name: str = ""  # begins the names of its figures' files
    detail: str = ""  # in small print beside the title


Block = str | Note | PageTable | Gallery | Explorer | Fold  # a string is a paragraph


@dataclass(frozen=True)
class Part:
    topic: Topic
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    """The page adds the parts that all kinds share: samples, quality, incidence and the verdicts of the checks."""

    question: str
    estimand: str  # one sentence for its card: what is estimated, per what, adjusted for what
    findings: Sequence[str]  # a few sentences for its card
    design: Sequence[str]  # sentences that open the section
    meanings: dict[str, str]  # how to read each measure, by its name
    parts: Sequence[Part]
    methods: Sequence[str]  # paragraphs on what ran, in the past tense; "[@key]" cites from references.py
    checklist: Literal["REMARK", "TRIPOD+AI"] = "REMARK"
    headline: str = ""  # for the summary of the whole study, if the first finding does not suffice
