"""Time the ingest of a text matrix into Parquet, beside PyArrow's own CSV read of the same file.

Each run has a process of its own, so that its peak memory is its own. Files go under TMPDIR.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.csv

from survcore.cohort.ingest import ingest
from survcore.study.load import parse_study


def write_files(folder: Path, features: int, samples: int, samples_in_rows: bool) -> None:
    """Log-scale expression with four decimals, 1% of it missing. The values recur every 500 rows."""
    ids, genes = [f"S{i}" for i in range(samples)], [f"gene{i}" for i in range(features)]
    rows, columns = (ids, genes) if samples_in_rows else (genes, ids)
    random = np.random.default_rng(1)
    lines = []
    for _ in range(min(500, len(rows), 2_000_000 // len(columns) + 1)):
        values, gaps = random.normal(8, 2, len(columns)), random.random(len(columns)) < 0.01
        lines.append("\t".join("NA" if gap else f"{value:.4f}" for value, gap in zip(values, gaps, strict=True)))
    with (folder / "matrix.tsv").open("w") as matrix:
        matrix.write("\t".join(["id", *columns]) + "\n")
        matrix.writelines(f"{name}\t{lines[row % len(lines)]}\n" for row, name in enumerate(rows))
    (folder / "samples.csv").write_text("sample,time,status\n" + "".join(f"{name},1,1\n" for name in ids))


def with_survcore(folder: Path) -> None:
    study = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "endpoints": {"death": {"time": "time", "status": "status", "censored": [0], "causes": {"death": [1]}}},
        "assays": {"rna": {"path": "matrix.tsv"}},
        "analyses": {"scan": {"kind": "scan", "assay": "rna", "endpoint": "death", "cause": "death"}},
    }
    ingest(parse_study(study, folder), "rna", folder / "rna.parquet", "benchmark")


def with_pyarrow(folder: Path) -> None:
    pyarrow.csv.read_csv(folder / "matrix.tsv", parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))


def measure(reader: Callable[[Path], None], folder: Path) -> tuple[float, float, float]:
    """Seconds of CPU, seconds on the clock, and peak MiB."""
    cpu, clock = time.process_time(), time.perf_counter()
    reader(folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.process_time() - cpu, time.perf_counter() - clock, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=60_000)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--samples-in-rows", action="store_true")
    parser.add_argument("--alone", action="store_true", help="without PyArrow's read, which holds the whole matrix")
    parser.add_argument("--repeats", type=int, default=3, help="the run with the least CPU time is shown")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        write_files(Path(name), options.features, options.samples, options.samples_in_rows)
        for reader in [with_survcore] if options.alone else [with_survcore, with_pyarrow]:
            cpu, clock, peak = min(pool.apply(measure, (reader, Path(name))) for _ in range(options.repeats))
            print(f"{reader.__name__}: {cpu:.1f} s of CPU, {clock:.1f} s on the clock, {peak:,.0f} MiB at most")


if __name__ == "__main__":
    main()
