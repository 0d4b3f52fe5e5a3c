"""The command `predict`: risks for new samples, from a stored model."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from survcore.analyses.risk.predict import new_files, predict_files
from survcore.analyses.risk.predictor import load_model
from survcore.commands.output import refuse_existing
from survcore.errors import InputError
from survcore.report.formats import counted
from survcore.results.tables import write_twin


def write_predictions(
    model: Path,
    samples: Path,
    assays: Sequence[str],
    horizons: Sequence[float],
    id_column: str | None,
    output: Path,
    predictors: Sequence[str] = (),
) -> list[str]:
    if output.suffix.lower() != ".tsv":
        raise InputError(f"--output is {output}. The predictions are tab-separated, so end its name in .tsv.")
    refuse_existing(output)
    predictor = load_model(model)
    if predictors:
        predictor = predictor.only(*predictors)
    table, notes = predict_files(predictor, new_files(predictor, samples, assays, id_column), horizons)
    write_twin(pa.Table.from_pandas(table, preserve_index=False), output)
    predicted = table.loc[table["model"].notna(), "sample"].nunique()
    none = table["sample"].nunique() - predicted
    partly = table.loc[table["model"].isna(), "sample"].nunique() - none
    far = table.loc[table["outside"].fillna("") != "", "sample"].nunique()
    among = "" if predictor.start is None else f", for those event-free at {predictor.start:g}"
    clock = f"{predictor.unit} since {predictor.origin}{among}"
    lines = [f"Wrote {output}: risks for {counted(predicted, 'sample')}, in {clock}."]
    if none:
        lines.append(f"No risk for {counted(none, 'sample')}; `note` says why.")
    if partly:
        lines.append(f"Risks from only some of the models for {counted(partly, 'sample')}; `note` says why.")
    if far:
        lines.append(f"Outside the range of the training data: {counted(far, 'sample')}; `outside` says where.")
    return lines + notes
