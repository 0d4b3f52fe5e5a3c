"""The final models as a reader can apply them by hand."""

from collections.abc import Iterator

import pandas as pd

from survcore.report.formats import MISSING, paragraph
from survcore.report.risk.wording import RiskWording
from survcore.report.section import Block, Fold, PageTable, Results
from survcore.report.truncation import cut_note

MOST_ROWS = 60


def by_hand(results: Results, words: RiskWording) -> Iterator[Block]:
    """Only where one score gives the risk, which the cause-specific models of several causes do not."""
    analysis = results.analysis
    if results.table("score").empty:
        return
    if words.competing and "fine_gray" not in analysis.models:
        yield "`score.tsv` has each cause's score. To work a risk out by hand, add `fine_gray` to `models`."
        return
    model = "fine_gray" if words.competing else analysis.models[0]
    tables = map(results.table, ("score", "score_baselines"))
    scores, baselines = (table[table["model"] == model] for table in tables)
    blocks: list[Block] = [
        paragraph(
            "The score is the constant plus each coefficient × (value − centre). The risk by a horizon is "
            "1 − exp(−H × exp(score)), with H the cumulative hazard there.",
            "A level counts 1 if it applies and 0 if not. A feature's value is that after its assay's cleaning.",
            analysis.splines and "A spline's columns come from its knots, which `score.tsv` gives.",
        )
    ]
    title = f"The {words.model(model).replace('Cause', 'cause')} score"
    for name in words.informed:
        caption = f"{title}: {words.predictors(name)}"
        blocks.append(_score(caption, scores[scores["predictors"] == name]))
        blocks.append(_baseline(f"{caption}, cumulative hazard", words, baselines[baselines["predictors"] == name]))
    yield Fold(f"{title}, by hand", blocks, open=True, name="score")


def _score(caption: str, rows: pd.DataFrame) -> PageTable:
    lines = [
        [row.term, _precise(row.coefficient), _precise(row.centre) if row.centre else ""]
        for row in rows.head(MOST_ROWS).itertuples()
    ]
    width = 3 if rows["centre"].any() else 2
    header = ["Term", "Coefficient", "Centre"][:width]
    return PageTable(caption, header, [line[:width] for line in lines], ["score"], note=cut_note(rows, MOST_ROWS))


def _baseline(caption: str, words: RiskWording, rows: pd.DataFrame) -> PageTable:
    header = ["Stratum", *(f"H at {words.when(horizon)}" for horizon in rows["horizon"].unique())]
    lines = [
        [str(stratum) or "Everyone", *map(_precise, own["cumulative_hazard"])]
        for stratum, own in rows.groupby("stratum", sort=False)
    ]
    return PageTable(caption, header, lines, ["score_baselines"])


def _precise(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:.5g}".replace("-", "−")
