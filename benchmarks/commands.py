"""Each command, in CPU seconds over all of its processes."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.options import Options
from benchmarks.studies import make_study, write_study
from benchmarks.timing import SURVCORE, usage

SNAKEFILE = Path(__file__).parent.parent / "Snakefile"
SHAPES = {"small": (400, 3, 500), "large": (5_000, 6, 10_000)}


def commands(options: Options) -> Iterator[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for size in options.sizes:
        samples, covariates, features = options.vary("commands", *SHAPES[size])
        folder = options.new_folder(size)
        for label, arguments in _in_turn(folder, samples, covariates, features):
            used = usage([SURVCORE, *arguments.split()], folder)
            rows.setdefault(label, {"command": label})[f"{samples:,} × {features:,}"] = used.cpu
    yield from rows.values()


def first_run(options: Options) -> Iterator[dict[str, Any]]:
    usage([SURVCORE, "init", "--demo"], options.folder)
    cache = {"NUMBA_CACHE_DIR": str(options.new_folder("kernels"))}
    for label in ("first", "later"):
        used = usage([SURVCORE, "run", "study.yaml", "--results", label, "--cores", "1"], options.folder, cache)
        yield {"run": label, "CPU": used.cpu, "clock": used.clock, "says that it compiles": "Compiling" in used.output}


def seconds_by_job(results: Path) -> dict[str, float]:
    spent: Counter[str] = Counter()
    for log in sorted((results / "logs").iterdir()):
        spent[log.name.split(".")[0]] += float(re.findall(r"([\d.]+) s of CPU", log.read_text())[-1])
    return spent


def _in_turn(folder: Path, *shape: int) -> Iterator[tuple[str, str]]:
    """Each command finds what those before it have left."""
    study = make_study(*shape)
    terms = list(study.terms)
    analyses = {"scan": {"kind": "scan", "assay": "x", "adjust": terms}, "risk": {"kind": "risk", "terms": terms}}
    write_study(folder, study, analyses)
    yield "--help", "--help"
    yield "init", "init samples.csv x.parquet --output draft.yaml"
    yield "check", "check study.yaml"
    yield "run --dry-run", "run study.yaml --dry-run"
    yield "run: a scan and a risk model", "run study.yaml --cores 1"
    yield "run: nothing to do", "run study.yaml --cores 1"
    shutil.copytree(folder / "results", folder / "before")
    write_study(folder, study, analyses | {"scan": analyses["scan"] | {"adjust": terms[1:]}})
    yield "run: after an edit of the scan", "run study.yaml --cores 1"
    yield "verify", "verify results"
    yield "verify --rerun", "verify results --rerun --cores 1"
    yield "diff", "diff before results"
    yield "bundle", "bundle results"
    yield "predict", "predict results/risk/model.json samples.csv"
    yield "replicate", "replicate before/scan results/scan"
