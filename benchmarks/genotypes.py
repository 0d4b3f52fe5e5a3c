"""What one more variant of a PLINK file costs a whole screened run, beside a loop over R's coxph.fit."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Options
from benchmarks.scan import coxph_fit, require_agreement
from benchmarks.studies import Study, make_study, write_study
from benchmarks.timing import SURVCORE, usage

SAMPLES, COVARIATES, CHROMOSOMES = 50_000, 15, 4
FEW, MANY = 2_000, 102_000  # variants
MISSING = 0.005
_CODES = np.array([3, 2, 0, 1], np.uint8)  # for 0, 1 and 2 copies, and a gap


def write_genotypes(folder: Path, study: Study, variants: int, seed: int) -> None:
    """Frequencies are from 1% to 50%. The samples are in another order than in the clinical table."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(study.time))
    # Each variant is a stretch of a long random sequence, since drawing every call would take longer than the run.
    sequences = []
    for frequency in np.linspace(0.01, 0.5, 25):
        calls = rng.binomial(2, frequency, 20 * len(order))
        sequences.append(_packed(np.where(rng.random(len(calls)) < MISSING, 3, calls)))
    width = len(order) // 4
    for chromosome, numbers in enumerate(np.array_split(np.arange(variants), CHROMOSOMES), 1):
        stem = folder / f"chr{chromosome}"
        stem.with_suffix(".fam").write_text("".join(f"0 S{sample} 0 0 0 -9\n" for sample in order))
        stem.with_suffix(".bim").write_text("".join(f"{chromosome} rs{n} 0 {100 * n + 1} G A\n" for n in numbers))
        with stem.with_suffix(".bed").open("wb") as bed:
            bed.write(bytes([108, 27, 1]))
            for number in numbers:
                if number < study.features.shape[1]:
                    bed.write(_packed(study.features[order, number].astype(int)))
                else:
                    start = rng.integers(19 * width)
                    bed.write(sequences[number % len(sequences)][start : start + width])


def _packed(calls: np.ndarray) -> bytes:
    return (_CODES[calls].reshape(-1, 4) @ np.array([1, 4, 16, 64], np.uint8)).tobytes()


def genotype_study(folder: Path, variants: int, seed: int) -> Study:
    """Its features are the first variants, on which R is timed. One cause, since R fits only one."""
    study = make_study(SAMPLES, COVARIATES, 0, seed)
    scan = {"kind": "scan", "assay": "x", "adjust": list(study.terms), "models": ["cause_specific"], "screen": 0.001}
    path = write_study(folder, study, {"scan": scan})
    settings = json.loads(path.read_text()) | {"assays": {"x": {"path": "chr*.bed"}}}
    settings["endpoints"]["first"] |= {"censored": [0, 2], "causes": {"relapse": [1]}}
    path.write_text(json.dumps(settings))
    study = replace(study, features=np.random.default_rng(seed).binomial(2, 0.3, (SAMPLES, 20)).astype(float))
    write_genotypes(folder, study, variants, seed)
    return study


def one_more_variant(options: Options) -> Iterator[dict[str, Any]]:
    """The first run only compiles the kernels."""
    runs, peers = {}, []
    for name, variants in (("warm-up", FEW), ("few", FEW), ("many", MANY)):
        folder = options.new_folder(name)
        study = genotype_study(folder, variants, options.seed)
        runs[name] = usage([SURVCORE, "run", "study.yaml", "--cores", "1"], folder)
        peers.append(coxph_fit(study))
    require_agreement(pd.read_parquet(folder / "results/scan/associations.parquet"), peers[-1].answers)
    each = (runs["many"].cpu - runs["few"].cpu) / (MANY - FEW)
    in_r = float(np.median([peer.seconds for peer in peers]))
    yield {
        "case": f"{SAMPLES:,} × {MANY:,}",
        "seconds": runs["many"].cpu,
        "peak MiB": runs["many"].peak,
        "ms for one more variant": 1000 * each,
        "coxph.fit": 1000 * in_r,
        "ratio": in_r / each,
        "results, share of the .bed": _bytes(folder.glob("results/**/*")) / _bytes(folder.glob("*.bed")),
    }


def _bytes(paths: Iterator[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
