"""The whole METABRIC scan on one core, report included, beside the R loop that does only its fits."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r
from benchmarks.timing import SURVCORE, usage

ADJUST = ["age", "er", "grade", "nodes"]
CAUSES = ["cancer_death", "other_death"]
RUNS = 3


def whole_study(options: Options) -> Iterator[dict[str, Any]]:
    clinical, features = options.data_file("clinical.tsv"), options.data_file("features.parquet")
    outcome = {"time": "time", "status": "status", "censored": ["censored"], "horizons": [60, 120]}
    scan = {"kind": "scan", "assay": "rna", "endpoint": "death", "cause": CAUSES[0], "adjust": ADJUST, "group_by": "er"}
    study = {
        "samples": {"path": str(clinical), "id": "sample", "factors": {"grade": {"levels": [1, 2, 3]}}},
        "endpoints": {"death": outcome | {"causes": {cause: [cause] for cause in CAUSES}}},
        "assays": {"rna": {"path": str(features)}},
        "analyses": {"scan": scan},
    }
    runs = []
    for number in range(RUNS):  # each in a new folder, so that nothing is remembered
        folder = options.new_folder(str(number))
        (folder / "study.yaml").write_text(json.dumps(study))
        runs.append(usage([SURVCORE, "run", "study.yaml", "--cores", "1"], folder))
    ours = min(runs)

    samples = pd.read_csv(clinical, sep="\t", index_col="sample").dropna(subset=["time", "status", *ADJUST])
    values = pd.read_parquet(features)
    values = (values.set_index("sample") if "sample" in values else values).loc[samples.index]
    design = pd.get_dummies(samples[ADJUST].astype({"grade": "category"}), drop_first=True)
    status = pd.Index(["censored", *CAUSES]).get_indexer(samples["status"])
    scaled = (values / values.std()).to_numpy(float)
    peer = in_r("usual_loop", follow_up(samples["time"], status, z=design.to_numpy(float), x=scaled))

    found = pd.read_parquet(folder / "results/scan/associations.parquet").set_index(["feature", "model", "cause"])
    fits = [("cause_specific", CAUSES[0]), ("cause_specific", CAUSES[1]), ("fine_gray", CAUSES[0])]
    found = found.loc[[(feature, *fit) for feature in values for fit in fits]]
    # crr always pools its weights, so fits whose weights follow censoring are meant to differ.
    comparable = found["censoring_weights"].fillna("").isin(["", "pooled"])
    distance = np.abs(found["beta"] - peer.answers) / found["se"]
    yield {
        "CPU": ours.cpu,
        "clock": ours.clock,
        "R's loop": peer.seconds,
        "ratio": peer.seconds / ours.cpu,
        "largest difference, in SEs": float(distance[comparable].max()),
    }
