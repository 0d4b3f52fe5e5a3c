"""How the models did in each centre that they had not seen."""

from collections.abc import Iterator

import pandas as pd

from survcore.report.formats import MISSING, count, paragraph
from survcore.report.risk import plots
from survcore.report.risk.wording import METRICS, RiskWording, estimate_cell, figure
from survcore.report.section import Block, Cell, Fold, Gallery, PageTable, Results
from survcore.study.risk import CLINICAL

SHOWN = {metric: METRICS[metric] for metric in ("auc", "oe_ratio", "calibration_slope")} | {"gain_auc": "Gain in AUC"}


def centres(results: Results, words: RiskWording) -> Iterator[Block]:
    analysis = results.analysis
    figures, spread = (_shown(results.table(name), words) for name in ("centres", "centre_spread"))
    yield paragraph(
        f"Each {analysis.validate_by} was predicted by models that were trained on the others. The mean is that of a "
        f"random-effects model, and 95% of new ones should lie in the interval for a new {analysis.validate_by}.",
        f"These are the figures of {words.first_model}.",
    )
    judged = figures.dropna(subset="estimate")["horizon"]
    for horizon in sorted(judged.unique(), reverse=True):
        own = figures[figures["horizon"] == horizon]
        summary = spread[spread["horizon"] == horizon]
        by = f"{analysis.cause} by {words.when(horizon)}"
        known = own.dropna(subset="estimate")
        panels = []
        for metric, ideal in (("auc", 0.5), ("oe_ratio", 1)):
            rows = known[known["metric"] == metric]
            if len(rows):
                title = f"{SHOWN[metric]} by {analysis.validate_by}, {by}"
                panels.append(plots.by_centre(title, SHOWN[metric], rows, ideal))
        tables = [
            _table(words, f"{words.predictors(str(name))}: {by}", rows, summary[summary["predictors"] == name])
            for name, rows in own.groupby("predictors", sort=False)
        ]
        blocks: list[Block] = [Gallery(panels), *tables]
        yield from blocks if horizon == judged.max() else [Fold(f"At {words.when(horizon)}", blocks)]


def _shown(table: pd.DataFrame, words: RiskWording) -> pd.DataFrame:
    own = table[(table["model"] == words.analysis.models[0]) & table["predictors"].isin(words.informed)]
    return own.assign(series=own["predictors"].map(words.predictors))


def _table(words: RiskWording, caption: str, figures: pd.DataFrame, spread: pd.DataFrame) -> PageTable:
    is_clinical = (figures["predictors"] == CLINICAL).all()
    metrics = [metric for metric in SHOWN if metric in METRICS or not is_clinical]
    lines: list[list[str | Cell]] = []
    for centre, rows in figures.groupby("centre", sort=False):
        found = {row.metric: row for row in rows.itertuples()}
        size = Cell(count(found["auc"].n), f"{count(found['auc'].events)} events")
        cells = [estimate_cell(found.get(metric)) for metric in metrics]
        lines.append([str(centre), size if found["auc"].n else "not judged", *cells])
    summary = {row.metric: row for row in spread.itertuples()}
    lines.append(["Mean", "", *(estimate_cell(summary.get(metric), strong=True) for metric in metrics)])
    ranges = []
    for metric in metrics:
        row = summary.get(metric)
        if row and pd.notna(row.new_low):
            ranges.append(f"{figure(row.new_low, metric)} to {figure(row.new_high, metric)}")
        else:
            ranges.append(MISSING)
    lines.append([f"A new {words.analysis.validate_by}", "", *ranges])
    header = [words.analysis.validate_by, "Samples", *(SHOWN[metric] for metric in metrics)]
    return PageTable(caption, header, lines, ["centres", "centre_spread"])
