"""The command `replicate`: finished scans of several cohorts, combined."""

import re
from collections.abc import Sequence
from pathlib import Path

from survcore.analyses.replication import rank_file, read_scans
from survcore.commands.output import refuse_existing
from survcore.estimators.meta import AMBIGUOUS, NOT_POOLED, agreement, meta_analysis
from survcore.report.replication import discovery_against_replication
from survcore.results.digests import hash_of
from survcore.results.files import write_bytes, write_text
from survcore.results.tables import write_table
from survcore.study.wording import examples


def write_replication(scans: Sequence[Path], output: Path) -> list[str]:

    refuse_existing(output)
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
