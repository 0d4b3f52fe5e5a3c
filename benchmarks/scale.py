"""Whole runs at the size of a biobank: python -m benchmarks.scale [CASE ...] [--folder DIR]

The cases need about 12 GB of disk and a quarter of an hour of CPU. Times are of the CPU, over all processes.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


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


def write_study(case: Case, folder: Path) -> None:
    """Each endpoint has about 10% events and 10% competing events. One feature in a hundred is prognostic."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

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

    def values(features: int, rows: slice) -> "np.ndarray":
        block = rng.standard_normal((features, len(hidden[rows])), np.float32)
        block[::100] += 0.5 * hidden[rows]
        return block

    def parts():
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


def timed_run(study: Path, folder: Path, cores: int = 2) -> tuple[float, float, float]:
    """Seconds of the CPU and of the clock, and the largest process's MiB."""
    command = [Path(sys.executable).with_name("survcore"), "run", study, "--cores", str(cores)]
    started = time.perf_counter()
    with (folder / "run.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit((folder / "run.log").read_text())
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024


def measure(name: str, folder: Path) -> None:
    case = CASES[name]
    # A child's peak memory starts from its parent's, so this process must stay small.
    writer = multiprocessing.Process(target=write_study, args=(case, folder))
    writer.start()
    writer.join()
    cpu, _, peak = timed_run(folder / "study.yaml", folder)
    idle, idle_clock, _ = timed_run(folder / "study.yaml", folder)
    logs = "".join(log.read_text() for log in (folder / "results/logs").glob("scan_fit.*"))
    engine = sum(map(float, re.findall(r"([\d.]+) s of the engine", logs)))
    cells = case.samples * case.features * case.endpoints
    print(
        f"{name}: {case}\n  CPU {cpu:.1f} s, of which the engine {engine:.1f} s; per cell and endpoint "
        f"{engine / cells * 1e6:.3f} µs inside and {(cpu - engine) / cells * 1e6:.3f} µs outside\n"
        f"  largest process {peak:.0f} MiB; with nothing to do {idle:.1f} s of CPU, {idle_clock:.1f} s by the clock"
    )
    by_rule: dict[str, float] = {}
    for log in (folder / "results/logs").iterdir():
        rule = log.name.split(".")[0]
        by_rule[rule] = by_rule.get(rule, 0) + float(re.findall(r"([\d.]+) s of CPU", log.read_text())[-1])
    print("  " + ", ".join(f"{rule} {seconds:.1f} s" for rule, seconds in sorted(by_rule.items())))
    if case.covariates == BIOBANK.covariates:
        fits = by_rule["scan_fit"] / cells * BIOBANK.samples * BIOBANK.features
        others = sum(by_rule.values()) - sum(by_rule[rule] for rule in ("scan_fit", "ingest", "report"))
        hours = (fits + others / case.endpoints * BIOBANK.samples / case.samples) * BIOBANK.endpoints / 3600
        print(f"  at these rates, {BIOBANK} would take {hours:.0f} core-hours")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"{', '.join(CASES)}, or a study file")
    parser.add_argument("--folder", type=Path, help="for the temporary files")
    options = parser.parse_args()
    for name in options.cases:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            if name in CASES:
                measure(name, Path(folder))
            else:
                for run in ("from nothing", "with nothing to do"):
                    cpu, clock, peak = timed_run(Path(name).absolute(), Path(folder), cores=1)
                    print(f"{name}, {run}: CPU {cpu:.1f} s, clock {clock:.1f} s, largest process {peak:.0f} MiB")


if __name__ == "__main__":
    main()
