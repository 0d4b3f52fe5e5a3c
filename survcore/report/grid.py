"""The overview of a grid. Only its leading analyses get a section of their own."""

from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.checks import CONFOUNDING
from survcore.report.claims import objections, stands_alone
from survcore.report.fit_rows import MIRRORED
from survcore.report.formats import count, counted, listed, p_value, paragraph, ratio_text, sentences
from survcore.report.grid_hits import MODELS, GridHits, leading_hits
from survcore.report.hits import in_turn
from survcore.report.outline import IN_FULL
from survcore.report.section import Block, Cell, Note, PageTable, Section, feature_labels
from survcore.report.truncation import cut_note
from survcore.report.vocabulary import Vocabulary
from survcore.results.tables import read_table
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, RATE_TEXT
from survcore.study.schema import Study

MOST_ROWS = 100
LEADING = 15


class GridResults(ABC):
    method: str  # how the analyses were put together
    terms: tuple[str, ...] = ()  # for the glossary, beside those of its analyses

    def __init__(self, study: Study, name: str, results: Path) -> None:
        self.study = study
        self.name = name
        self.results = results
        self.cells = [cell for cell in study.analyses if cell in study.grids[name]]
        self.words = {cell: Vocabulary(study, cell) for cell in self.cells}
        self.overview = self._table("overview")
        self.in_full = self.ranked[:IN_FULL]
        self.raised = self._raised_checks()
        self.blocks: list[Block] = [
            *self._summary(),
            PageTable(
                "Checks that did not pass",
                ["Check", "Verdict", "In", "Analyses"],
                [row[:4] for row in self.raised],
                [],
                labels=3,
            ),
            Note(
                f"In full below: {listed(self.in_full)}. Every analysis has all its tables in a folder of its name; "
                "for the section of another, list it as an analysis of its own."
            ),
        ]

    @property
    @abstractmethod
    def ranked(self) -> list[str]: ...

    @abstractmethod
    def _summary(self) -> list[Block]: ...

    def within(self, cell: str, section: Section) -> Section:
        """The section of one of its analyses, as it must read beside the others."""
        return section

    @property
    def methods(self) -> str:
        labels = pd.DataFrame([self.study.grids[self.name][cell] for cell in self.cells])
        varied = listed(f"{key} ({listed(labels[key].unique(), 6)})" for key in labels)
        return f"The analysis was repeated for every combination of {varied}. {self.method}"

    @property
    def _sizes(self) -> pd.Series:
        return self.overview.get("n", pd.Series())

    @property
    def studied(self) -> str:
        sizes = self._sizes.dropna()
        if sizes.empty:
            return ""
        low = count(sizes.min())
        high = count(sizes.max())
        return f"{low if low == high else f'{low} to {high}'} samples in each analysis."

    def _table(self, name: str) -> pd.DataFrame:
        rows = read_table(self.results / self.name / f"{name}.parquet")
        if len(rows) and self.words[self.cells[0]].in_use:
            parts = [self.words[str(cell)].table(own) for cell, own in rows.groupby("analysis")]
            rows = pd.concat(parts).sort_index()
        for prefix in ("", "top_"):
            if f"{prefix}symbol" in rows:
                rows[f"{prefix}feature"] = feature_labels(rows[f"{prefix}feature"], rows[f"{prefix}symbol"])
        return rows

    def _label(self, cell: str) -> str:
        return cell.removeprefix(f"{self.name}-")

    @cached_property
    def _checks(self) -> dict[str, pd.DataFrame]:
        tables = KINDS[self.study.analyses[self.cells[0]].kind].check_tables
        return {
            cell: pd.concat([read_table(self.results / cell / f"{table}.parquet") for table in tables])
            for cell in self.cells
        }

    def _raised_checks(self) -> list[list[str]]:
        """For each check that did not pass: its name, its verdict, the analyses, their number and one's message.

        So an analysis without a section cannot hide a doubt.
        """
        raised = defaultdict(list)
        advice = {}
        for cell, checks in self._checks.items():
            for row in checks[checks["verdict"] != "pass"].drop_duplicates(["check", "verdict"]).itertuples():
                check = str(row.check), str(row.verdict)
                raised[check].append(self._label(cell))
                advice[check] = f"In {self._label(cell)}: {self.words[cell].sentence(str(row.message))}"
        return [[*check, listed(cells, 8), count(len(cells)), advice[check]] for check, cells in sorted(raised.items())]


class AssociationGrid(GridResults):
    terms = ("q",)
    method = (
        "Within each model, the p-values of the cause of interest were corrected together, across all these "
        "analyses, by the Benjamini–Hochberg procedure."
    )

    @property
    def question(self) -> str:
        return f"What stands out across {count(len(self.cells))} analyses?"

    @property
    def ranked(self) -> list[str]:
        return list(dict.fromkeys([*self._by_p["analysis"], *self.cells]))

    @property
    def _by_p(self) -> pd.DataFrame:
        return self.overview.sort_values("top_p", kind="stable")

    @property
    def findings(self) -> list[str]:
        failed = self._failed
        sound = self.overview[~self.overview["analysis"].isin(failed)]
        tallies = [self._tally(str(model), rows) for model, rows in sound.groupby("model")]
        if self._is_tainted:
            tallies = [f"Of the other tests, {count(len(self._claimed))} pass {self._correction}."]
        left_out = failed and f"No finding is claimed from {listed(map(self._label, failed), 6)}, since a check failed."
        doubts = [advice for check, verdict, *_, advice in self.raised if (check, verdict) == (CONFOUNDING, "caution")]
        tally = paragraph(left_out, *tallies) or "None of these analyses tests a feature or a term."
        hits = paragraph(leading_hits(self._claimed), *doubts)
        return sentences(tally, hits, self._hidden(self.overview, self._hits.total))

    @property
    def _is_tainted(self) -> bool:
        """Whether an analysis that failed a check has hits, which lower every q of the grid."""
        return bool(self._failed_hits.any())

    @property
    def _failed_hits(self) -> pd.Series:
        return self._hits.hits["endpoint"].isin(self._failed)

    @property
    def _correction(self) -> str:
        method = "Bonferroni's correction" if self._is_tainted else f"a false discovery rate of {RATE_TEXT}"
        return f"{method} across the grid"

    @cached_property
    def _claimed(self) -> pd.DataFrame:
        hits = self._hits.hits[~self._failed_hits]
        if not self._is_tainted:
            return hits
        tests = self.overview.groupby("model")["tested"].sum()
        return hits[stands_alone(hits["p"], hits["model"].map(tests))]

    @cached_property
    def _failed(self) -> list[str]:
        kinds = {cell: self.study.analyses[cell].kind for cell in self.cells}
        verdicts = {cell: self._checks[cell][["check", "verdict"]].to_numpy() for cell in self.cells}
        return [cell for cell in self.cells if objections(kinds[cell], verdicts[cell])]

    def _hidden(self, overview: pd.DataFrame, shown: int) -> str:
        hidden = overview["significant_grid"].sum() - shown
        if not self.study.study.disclosure or hidden <= 0:
            return ""
        return f"Disclosure withholds {counted(hidden, 'hit')} across the grid, for resting on a few people."

    @cached_property
    def _hits(self) -> GridHits:
        return GridHits(self.study, self.name, self.results, {cell: self._label(cell) for cell in self.cells})

    def within(self, cell: str, section: Section) -> Section:
        """It is shown because it has the smallest p of many, so only the q across the grid can call it a finding."""
        if len(self.cells) == 1:
            return section
        own = self.overview[self.overview["analysis"] == cell]
        hits = self._hits.hits[self._hits.hits["endpoint"] == cell]
        claimed = self._claimed[self._claimed["endpoint"] == cell]
        found = claimed["feature"].unique()
        mirrored = claimed.loc[claimed["mirrors"], "feature"].unique()
        where = f"{self._correction} {self.name}"
        finding = (
            f"For {self.words[cell].cause(str(self.study.analyses[cell].cause))}, {listed(found, 6) or 'nothing'} here"
        )
        finding += f" {'pass' if len(found) > 1 else 'passes'} {where}."
        if len(mirrored):
            finding += f" For {listed(mirrored, 6)}, the Fine–Gray ratio only mirrors a competing cause."
        hidden = self._hidden(own, len(hits))
        if hidden:
            finding = paragraph(bool(len(found)) and finding, hidden)
        elif not len(hits) and len(own) and own["top_q_grid"].notna().any():
            finding += f" The smallest q across the grid is {p_value(own['top_q_grid'].min())}."
        caveat = (
            f"This analysis is shown for its small p among {count(len(self.cells))}. Each p and q in its section "
            "ignores the other analyses, and so overstates the evidence."
        )
        return replace(section, findings=[finding], design=[*section.design, caveat])

    def _tally(self, model: str, rows: pd.DataFrame) -> str:
        found = rows["significant_grid"]
        tests = counted(rows["tested"].sum(), f"{MODELS.get(model, model)} test")
        return (
            f"{count(found.sum())} of {tests} pass a false discovery rate of {RATE_TEXT} across the grid, "
            f"in {count((found > 0).sum())} of {count(len(rows))} analyses."
        )

    def _summary(self) -> list[Block]:
        strongest = self._strongest()
        leading = [
            [
                row.feature,
                self._label(row.analysis),
                MODELS.get(row.model, row.model),
                Cell(ratio_text(row) + (" ‡" if row.mirrors else ""), strong=row.q_grid < FALSE_DISCOVERY_RATE),
                *map(p_value, (row.p, row.q_grid)),
            ]
            for row in strongest.itertuples()
        ]
        opens = list(zip(strongest["feature"], strongest["analysis"], strict=True)) if self._hits.total else []
        overview = [
            [
                self._label(row.analysis),
                MODELS.get(row.model, row.model),
                Cell(row.top_feature, f"q {p_value(row.top_q_grid)}") if pd.notna(row.top_feature) else "–",
                *map(count, (row.n, row.events, row.tested, row.significant, row.significant_grid)),
            ]
            for row in self._by_p[:MOST_ROWS].itertuples()
        ]
        tests: list[str | Cell] = ["Tested", "Analysis", "Model", "Ratio (95% CI)", "p", Cell("q", "across the grid")]
        passing = [Cell(HIT_TEXT, "within the analysis"), Cell(HIT_TEXT, "across the grid")]
        sizes: list[str | Cell] = ["Analysis", "Model", "Strongest", "Samples", "Events", "Tests", *passing]
        cut = cut_note(self.overview, MOST_ROWS, "rows, by their smallest p,")
        analyses = [self.study.analyses[cell] for cell in self.cells]
        note = paragraph(
            "Each analysis's strongest hit comes before any second strongest."
            if self._hits.total
            else f"Up to {LEADING}, of which none passes.",
            strongest["mirrors"].any() and MIRRORED,
            any(getattr(each, "interaction", None) or getattr(each, "interactions", None) for each in analyses)
            and "The row of an interaction is a ratio of ratios.",
        )
        return [
            PageTable(
                "The strongest associations", tests, leading, ["leading", "hits"], labels=3, note=note, opens=opens
            ),
            *self._hits.blocks(),
            PageTable("Each analysis", sizes, overview, ["overview"], labels=3, note=cut),
        ]

    def _strongest(self) -> pd.DataFrame:
        if not self._hits.total:
            return self._table("leading")[:LEADING].assign(mirrors=False)
        hits = in_turn(self._hits.hits.drop_duplicates(["endpoint", "feature"])).rename(
            columns={"endpoint": "analysis"}
        )
        return hits[: min(max(LEADING, hits["analysis"].nunique()), MOST_ROWS)]
