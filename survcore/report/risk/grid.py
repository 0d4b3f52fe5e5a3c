"""The overview of a grid of risk models. They stay in the study's order, since the best of many is flattered."""

import pandas as pd

from survcore.report.formats import count, counted, duration
from survcore.report.grid import MODELS, MOST_ROWS, GridResults
from survcore.report.risk.wording import METRICS, cohort_name, figure, interval
from survcore.report.section import Block, Cell, PageTable
from survcore.results.tables import read_table
from survcore.significance import LEVEL
from survcore.study.risk import CROSS_VALIDATED, Risk

SHOWN = ("auc", "scaled_brier", "oe_ratio", "calibration_slope")
PREDICTORS = {"clinical": "terms alone", "clinical+signature": "with the signature", "gain": "the signature's gain"}


def _is_gain(predictors: str) -> bool:
    return predictors.split()[0] == "gain"


class RiskGrid(GridResults):
    method = "Each analysis was validated by itself, and no interval allows for their number."

    @property
    def question(self) -> str:
        return f"How well do the models of {count(len(self.cells))} analyses predict?"

    @property
    def ranked(self) -> list[str]:
        return self.cells

    @property
    def _held_out(self) -> pd.DataFrame:
        return self.overview[self.overview["cohort"] == CROSS_VALIDATED]

    @property
    def _sizes(self) -> pd.Series:
        return pd.Series([read_table(self.results / cell / "outcomes.parquet")["n"].max() for cell in self.cells])

    @property
    def findings(self) -> list[str]:
        rows = self._held_out[self._held_out["metric"] == "auc"].dropna(subset="estimate")
        own = rows["estimate"][~rows["predictors"].map(_is_gain).astype(bool)]
        gains = rows[rows["predictors"] == "gain"]
        if own.empty:
            return ["No model could be cross-validated; the checks say why."]
        found = [
            f"Over all models and horizons, the cross-validated AUC runs from {figure(own.min(), 'auc')} to "
            f"{figure(own.max(), 'auc')}. The highest of many is too good, so confirm a choice in an external cohort."
        ]
        if len(gains):
            raised = count(((gains["estimate"] > 0) & (gains["p_bonferroni"] < LEVEL)).sum())
            compared = counted(len(gains), "comparison")
            found.append(f"A signature clearly raises it in {raised} of {compared}, with their number allowed for.")
        return found

    def _summary(self) -> list[Block]:
        return [self._cohort(str(name), rows) for name, rows in self.overview.groupby("cohort", sort=False)]

    def _cohort(self, cohort: str, rows: pd.DataFrame) -> PageTable:
        groups = rows.groupby(["analysis", "model", "horizon", "predictors"], sort=False)
        lines = []
        for (cell, model, horizon, predictors), own in groups:
            found = {row.metric: row for row in own.itertuples()}
            analysis = self.study.analyses[cell]
            endpoint = self.study.endpoints[analysis.endpoint]
            auc = found["auc"]
            assert isinstance(analysis, Risk)
            named = PREDICTORS.get(predictors, predictors) if analysis.signature or analysis.compare else ""
            line: list[str | Cell] = [
                self._label(cell),
                Cell(MODELS[model], named),
                f"{self.words[cell].cause(str(analysis.cause))} by {duration(horizon, endpoint.unit)}",
                "" if _is_gain(predictors) else Cell(count(auc.n), f"{count(auc.events)} events"),
                *(Cell(figure(found[m].estimate, m), interval(found[m])) if m in found else "" for m in SHOWN),
            ]
            lines.append(((self.cells.index(cell), analysis.models.index(model), horizon), line))
        header = ["Analysis", "Model", "Risk of", "Samples", *(METRICS[metric] for metric in SHOWN)]
        note = "With 95% intervals. Figures are comparable only for the same endpoint, horizon and samples."
        if len(lines) > MOST_ROWS:
            note += f" These are the first {MOST_ROWS} rows."
        shown = [line for _, line in sorted(lines, key=lambda pair: pair[0])[:MOST_ROWS]]
        return PageTable(cohort_name(cohort), header, shown, ["overview"], labels=3, note=note)
