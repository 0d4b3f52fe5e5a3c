"""Whole runs at the size of a biobank. Times are of the CPU, over all processes."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.commands import seconds_by_job
from benchmarks.options import Options
from benchmarks.timing import SURVCORE, usage


@dataclass(frozen=True)
class Case:
    samples: int
    features: int
    endpoints: int
    covariates: int


CASES = {
    "warm-up": Case(200, 10, 1, 2),
    "methylation-tenth": Case(1000, 85_000, 1, 4),
    "methylation": Case(1000, 850_000, 1, 4),
    "proteomics-tenth": Case(50_000, 300, 10, 15),
    "proteomics": Case(50_000, 3000, 10, 15),
    "biobank-sample": Case(500_000, 256, 1, 15),
}
BIOBANK = Case(500_000, 3000, 1000, 15)


def _write_in_parts(case: Case, folder: Path) -> None:
    """Each endpoint has about 10% events and 10% competing events. One feature in a hundred is prognostic."""
    rng, n = np.random.default_rng(1), case.samples
    ids, z, hidden = [f"s{i}" for i in range(n)], rng.normal(size=(case.covariates, n)), rng.normal(size=n)
    columns = {"id": ids} | {f"z{j}": values.round(4) for j, values in enumerate(z)}
    endpoints = {}
    for e in range(case.endpoints):
        rate = np.exp(rng.normal(scale=0.4 / case.covariates**0.5, size=case.covariates) @ z + 0.3 * hidden)
        times = np.array([rng.uniform(5, 15, n), rng.exponential(90 / rate), rng.exponential(90, n)])
        columns |= {f"time{e}": (times.min(axis=0) * 365).round(), f"status{e}": times.argmin(axis=0)}
        coding = {"censored": [0], "causes": {"disease": [1], "death": [2]}, "horizons": [1825]}
        endpoints[f"e{e}"] = {"time": f"time{e}", "status": f"status{e}", **coding}
    pyarrow.csv.write_csv(pa.table(columns), folder / "samples.csv")

    def values(features: int, rows: slice) -> np.ndarray:
        block = rng.standard_normal((features, len(hidden[rows])), np.float32)
        block[::100] += 0.5 * hidden[rows]
        return block

    def parts() -> Iterator[pa.Table]:
        if case.features > n:
            for start in range(0, case.features, 17_000):
                block = values(min(17_000, case.features - start), slice(None)).T.copy()
                yield pa.table([[f"cg{start + j}" for j in range(block.shape[1])], *block], ["probe", *ids])
        else:
            for start in range(0, n, 25_000):
                rows = slice(start, start + 25_000)
                yield pa.table(
                    [ids[rows], *values(case.features, rows)], ["id", *(f"p{j}" for j in range(case.features))]
                )

    stream = parts()
    first = next(stream)
    with pq.ParquetWriter(folder / "assay.parquet", first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for part in stream:
            writer.write_table(part)
    scan = {"kind": "scan", "assay": "x", "cause": "disease", "adjust": [f"z{j}" for j in range(case.covariates)]}
    study = {
        "samples": {"path": "samples.csv", "id": "id"},
        "endpoints": endpoints,
        "assays": {"x": {"path": "assay.parquet"}},
        "analyses": {"scan": scan | {"grid": {"endpoint": list(endpoints)}}},
    }
    (folder / "study.yaml").write_text(json.dumps(study))


def whole_runs(options: Options) -> Iterator[dict[str, Any]]:
    for name in filter(options.wants, CASES):
        case, folder = CASES[name], options.new_folder(name)
        _write_in_parts(case, folder)
        run, idle = (usage([SURVCORE, "run", "study.yaml", "--cores", "2"], folder) for _ in range(2))
        logs = "".join(log.read_text() for log in (folder / "results/logs").glob("fit.*"))
        engine = sum(map(float, re.findall(r"([\d.]+) s of the engine", logs)))
        cells, by_job = case.samples * case.features * case.endpoints, seconds_by_job(folder / "results")
        row = {
            "case": f"{name}: {case.samples:,} × {case.features:,} × {case.endpoints}",
            "seconds": run.cpu,
            "engine, µs per cell and endpoint": engine / cells * 1e6,
            "outside it": (run.cpu - engine) / cells * 1e6,
            "peak MiB": run.peak,
            "with nothing to do": idle.cpu,
            "by job": ", ".join(f"{job} {spent:.0f}" for job, spent in by_job.items() if spent >= 1),
        }
        if case.covariates == BIOBANK.covariates:
            fits = by_job["fit"] / cells * BIOBANK.samples * BIOBANK.features
            others = sum(spent for job, spent in by_job.items() if job not in ("fit", "ingest", "draw", "report"))
            each = fits + others / case.endpoints * BIOBANK.samples / case.samples
            row["a biobank's core-hours"] = each * BIOBANK.endpoints / 3600
        yield row
        shutil.rmtree(folder)
