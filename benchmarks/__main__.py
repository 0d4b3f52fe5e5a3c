"""Time survcore beside its peers, and print Markdown tables. Without parts: readers, kinds, commands and scan."""

import argparse
import os
import pkgutil
import tempfile
from pathlib import Path

from benchmarks.options import SIZES, Options

PARTS = {
    "readers": ("readers:formats", "each file format, beside the library that parses it"),
    "kinds": ("kinds:kinds", "each kind of analysis: the library, its peer, survcore run and snakemake"),
    "features": ("features:features", "each design and option: the library, survcore run and snakemake"),
    "commands": ("commands:commands", "each command"),
    "scan": ("scan:untuned", "the scan beside its fastest peers, on shapes drawn from the seed"),
    "first-run": ("commands:first_run", "the demo, with and without compiled kernels"),
    "metabric": ("metabric:whole_study", "the METABRIC scan beside R's loop; needs --data"),
    "scan-targets": ("scan:targets", "the scan beside its fastest peers, on four fixed shapes"),
    "scan-variants": ("scan:variants", "the cost of ties, entry, strata, gaps and the rest"),
    "scan-threads": ("scan:threads", "the gain from a second thread"),
    "scan-arithmetic": ("scan:arithmetic", "operations a second"),
    "scan-memory": ("scan:memory", "peak memory at up to 500,000 samples"),
    "genotypes": ("genotypes:one_more_variant", "one more variant of a screened PLINK run, beside coxph.fit"),
    "ingest": ("readers:tenfold", "large text matrices, 1,000 files of one sample, and long tables"),
    "records": ("records:endpoints", "a thousand endpoints from 2 and from 20 million coded records"),
    "imputed-scan": ("imputation:scans", "a scan pooled over 20 imputations, beside mice and a loop of coxph.fit"),
    "imputation": ("imputation:cohort", "imputing 50,000 samples of 15 covariates, beside mice"),
    "gene-sets": ("sets:gene_sets", "what 10,000 gene sets add to a scan of 20,000 features"),
    "polygenic": ("sets:polygenic_score", "a model with a score of a million variants"),
    "incidence": ("incidence:curves_and_risks", "Aalen-Johansen curves and combined risks"),
    "onset-scan": ("course:onset_scans", "a gene × transplant scan, beside a loop of agreg.fit on split rows"),
    "occupancy": ("course:occupancy", "state probabilities with standard errors, beside survfit"),
    "model": ("model:beside_r", "one fit, and adjusted curves"),
    "model-memory": ("model:memory", "whole adjusted curves at up to 100,000 samples"),
    "path": ("risk:path", "the elastic net's path"),
    "validation": ("risk:validation", "AUC, Brier score and the rest at up to 1,000,000 samples"),
    "joint": ("joint:growth", "one joint model as the subjects grow"),
    "liver": ("joint:liver", "a joint model of the Mayo liver data; needs --data"),
    "report": ("report:million_features", "a report on a million features, opened in Chromium"),
    "atlas": ("atlas:one_more_disease", "one more disease against 3,000 proteins, beside a loop of coxph.fit"),
    "scale": ("scale:whole_runs", "whole runs at a biobank's size; 12 GB of disk"),
}
SURVEY = ("readers", "kinds", "commands", "scan")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:<17}{what}" for name, (_, what) in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--seed", type=int, default=1, help="draws the inputs' shapes")
    parser.add_argument("--size", choices=SIZES, help="only inputs of this size")
    parser.add_argument("--only", nargs="+", default=(), metavar="CASE", help="only these formats, kinds or cases")
    parser.add_argument("--data", type=Path, help="a folder of public data")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    # Before any import of a BLAS, whose idle threads would count as CPU time. Peers and runs inherit it.
    os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"))
    for name in given.parts or SURVEY:
        with tempfile.TemporaryDirectory() as folder:
            sizes = (given.size,) if given.size else SIZES
            options = Options(Path(folder), given.seed, sizes, tuple(given.only), given.data)
            print(f"\n{name}: {PARTS[name][1]}\n\n{table(name, options)}", flush=True)


def table(name: str, options: Options) -> str:
    """A part yields rows, each a dictionary."""
    part = pkgutil.resolve_name(f"benchmarks.{PARTS[name][0]}")
    rows = list(part(options))
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(column)) for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


if __name__ == "__main__":
    main()
