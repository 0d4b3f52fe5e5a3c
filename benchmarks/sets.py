"""What gene sets add to a scan, and the memory of a polygenic score. Both go through the command line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Options
from benchmarks.timing import SURVCORE, in_own_process, usage
from survcore.simulation import simulate

SETS = {"small": (300, 2_000, 1_000), "large": (1_000, 20_000, 10_000)}  # samples, features and sets
VARIANTS = {"small": 100_000, "large": 1_000_000}
GENOTYPED = 500
OUTCOME = {"endpoint": "first", "cause": "relapse"}


def gene_sets(options: Options) -> Iterator[dict[str, Any]]:
    """Whole runs, without and with the sets, under three models and causes."""
    for size in options.sizes:
        folder = options.new_folder(size)
        samples, features, sets = SETS[size]
        in_own_process(_write_sets, folder, samples, features, sets, options.seed)
        scan = OUTCOME | {"kind": "scan", "assay": "rna", "adjust": ["age"]}
        row: dict[str, Any] = {"samples": samples, "features": features, "sets": sets}
        for label, more in (("without", {}), ("with", {"gene_sets": "sets.gmt"})):
            _write_study(folder, {"rna": {"path": "rna.parquet"}}, scan | more)
            row[label] = usage([SURVCORE, "run", "study.yaml", "--cores", 1, "--results", label], folder).cpu
        yield row | {"added": row["with"] - row["without"]}


def polygenic_score(options: Options) -> Iterator[dict[str, Any]]:
    for size in options.sizes:
        folder = options.new_folder(size)
        in_own_process(_write_score, folder, VARIANTS[size], options.seed)
        assays = {"calls": {"path": "calls.bed"}, "prs": {"from": "calls", "weights": "score.txt"}}
        _write_study(folder, assays, OUTCOME | {"kind": "model", "terms": ["age", "prs:score"]})
        for command in (["check"], ["run", "--cores", 1]):
            used = usage([SURVCORE, *command, "study.yaml"], folder)
            yield {"variants": VARIANTS[size], "command": command[0], "CPU seconds": used.cpu, "peak MiB": used.peak}


def _write_study(folder: Path, assays: dict[str, Any], analysis: dict[str, Any]) -> None:
    causes = {cause: [cause] for cause in ("relapse", "death")}
    study = {
        "samples": {"path": "samples.tsv", "id": "sample"},
        "endpoints": {"first": {"time": "time", "status": "status", "censored": ["censored"], "causes": causes}},
        "assays": assays,
        "analyses": {"main": analysis},
    }
    (folder / "study.yaml").write_text(json.dumps(study))


def _write_sets(folder: Path, samples: int, features: int, sets: int, seed: int) -> None:
    """The sets have 15 to 500 members, and about 140 on average."""
    data, random = simulate(samples, features, seed=seed), np.random.default_rng(seed)
    data.samples.to_csv(folder / "samples.tsv", sep="\t")
    data.features.reset_index().to_parquet(folder / "rna.parquet")
    names = data.features.columns.to_numpy()
    with (folder / "sets.gmt").open("w") as file:
        for number, size in enumerate(np.exp(random.uniform(np.log(15), np.log(500), sets)).astype(int)):
            print(f"set{number}", "", *names[random.choice(features, size, replace=False)], sep="\t", file=file)


def _write_score(folder: Path, variants: int, seed: int) -> None:
    """Half of the weights are of the other allele, half have no rsID, and 1% of the calls are missing."""
    samples, random = simulate(GENOTYPED, 4, seed=seed).samples, np.random.default_rng(seed)
    samples.to_csv(folder / "samples.tsv", sep="\t")
    (folder / "calls.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in samples.index))
    number = np.arange(variants)
    first = random.integers(0, 4, variants)
    a1, a2 = np.array(list("ACGT"))[[first, (first + random.integers(1, 4, variants)) % 4]]
    bim = {"chr": 1 + number * 22 // variants, "id": [f"rs{k}" for k in number], "cm": 0, "pos": 100 * number + 1}
    pd.DataFrame(bim | {"a1": a1, "a2": a2}).to_csv(folder / "calls.bim", sep="\t", header=False, index=False)
    with (folder / "calls.bed").open("wb") as file:
        file.write(bytes([0x6C, 0x1B, 1]))
        for block in np.array_split(number, variants // 10_000):
            codes = random.choice(4, (len(block), GENOTYPED // 4, 4), p=[0.09, 0.01, 0.42, 0.48]).astype(np.uint8)
            file.write(np.bitwise_or.reduce(codes << np.array([0, 2, 4, 6], np.uint8), axis=2).tobytes())
    swapped = random.random(variants) < 0.5
    weights = {
        "rsID": np.where(number % 2, bim["id"], ""),
        "chr_name": bim["chr"],
        "chr_position": bim["pos"],
        "effect_allele": np.where(swapped, a2, a1),
        "other_allele": np.where(swapped, a1, a2),
        "effect_weight": random.normal(0, 1e-3, variants),
    }
    pd.DataFrame(weights).to_csv(folder / "score.txt", sep="\t", index=False, float_format="%.6e")
