"""The commands that use finished results: `predict` and `replicate`. Neither overwrites anything."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from survcore.errors import InputError
from survcore.report.formats import counted
from survcore.results.digests import hash_of
from survcore.results.files import write_bytes, write_text
from survcore.results.tables import write_table, write_twin
from survcore.study.wording import examples


def _refuse_existing(output: Path) -> None:
    if output.exists() and not (output.is_dir() and not any(output.iterdir()) and not output.suffix):
        raise InputError(f"{output} exists. Remove it, or choose another --output.")


def write_predictions(
    model: Path, samples: Path, assays: Sequence[str], horizons: Sequence[float], id_column: str | None, output: Path
) -> list[str]:
    from survcore.analyses.risk.predict import new_files, predict_files
    from survcore.analyses.risk.predictor import load_model

    if output.suffix.lower() != ".tsv":
        raise InputError(f"--output is {output}. The predictions are tab-separated, so end its name in .tsv.")
    _refuse_existing(output)
    predictor = load_model(model)
    table, notes = predict_files(predictor, new_files(predictor, samples, assays, id_column), horizons)
    write_twin(pa.Table.from_pandas(table, preserve_index=False), output)
    predicted, none = (table.loc[rows, "sample"].nunique() for rows in (table["model"].notna(), table["model"].isna()))
    far = table.loc[table["outside"].fillna("") != "", "sample"].nunique()
    among = "" if predictor.start is None else f", for those event-free at {predictor.start:g}"
    clock = f"{predictor.unit} since {predictor.origin}{among}"
    lines = [f"Wrote {output}: risks for {counted(predicted, 'sample')}, in {clock}."]
    lines += [f"No risk for {counted(none, 'sample')}; `note` says why."] * bool(none)
    lines += [f"Outside the range of the training data: {counted(far, 'sample')}; `outside` says where."] * bool(far)
    return lines + notes


def write_replication(scans: Sequence[Path], output: Path) -> list[str]:
    from survcore.analyses.replication import rank_file, read_scans
    from survcore.estimators.meta import AMBIGUOUS, NOT_POOLED, agreement, meta_analysis
    from survcore.report.replication import discovery_against_replication

    _refuse_existing(output)
    tables = read_scans(scans)
    combined = meta_analysis(tables)
    summary = agreement(combined)
    lines = [f"Wrote {output}. The discovery cohort is {scans[0]}."]
    stamp = hash_of([table["beta"].fillna(0).tolist() for table in tables.values()])
    for name, table in (("meta_analysis", combined), ("agreement", summary)):
        write_table(table, output / f"{name}.parquet", stamp, twin=True)
    for number, row in enumerate(summary.itertuples(), 1):
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", f"{number}_{row.model}_{row.cause}")[:80]
        own = combined[(combined["model"] == row.model) & (combined["cause"] == row.cause)]
        panel = discovery_against_replication(f"{row.model}, {row.cause}", own)
        write_text(rank_file(combined, row.model, row.cause), output / f"{name}.rnk")
        write_text(panel.svg, output / f"{name}.svg")
        write_bytes(panel.pdf, output / f"{name}.pdf")
        lines.append(
            f"{row.model}, {row.cause}: of {row.discoveries:,} discoveries, {row.retested:,} were tested again, "
            f"{row.same_sign:,} kept their sign and {row.replicated:,} replicated."
        )
    noted = combined.dropna(subset="note").drop_duplicates("feature")
    for words, what in ((NOT_POOLED, "have alleles that cannot be aligned"), (AMBIGUOUS, "are strand-ambiguous")):
        names = noted["feature"][noted["note"].str.contains(words, regex=False, na=False)]
        if len(names):
            lines.append(f"{len(names):,} variant(s) {what}: {examples(names)}. See `note` in meta_analysis.")
    return lines
