"""A proteome against many diseases, from coded records to the report.

`python -m benchmarks.atlas FOLDER` writes the study of a thousand diseases, for `survcore run`.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import seconds_by_job
from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r
from benchmarks.timing import SURVCORE, usage

SAMPLES, PROTEINS, COVARIATES, DISEASES = 50_000, 3000, 15, 1000
FACTORS = 50  # each protein follows one and each disease one, so that 2% of the pairs are associated
DAYS = 365.25
CHUNK, FEW = 25, 8  # the diseases of a screened case, and of an exact one
CASES = {  # each with the analysis's keys, and the share of values that is missing
    "exact": ({}, 0),
    "screened": ({"screen": 0.001}, 0),
    "exact-gaps": ({}, 0.05),
    "screened-gaps": ({"screen": 0.001}, 0.05),
    "exact-fine-gray": ({"models": ["fine_gray"]}, 0),
    "screened-fine-gray": ({"models": ["fine_gray"], "screen": 0.001}, 0),
}


def write_biobank(
    folder: Path, diseases: int, missing: float = 0, samples: int = SAMPLES, proteins: int = PROTEINS
) -> None:
    """A disease has 0.2% to 10% incident cases, some prevalent ones and repeated records. One in 20 is of men."""
    rng, ids = np.random.default_rng(1), 1_000_001 + np.arange(samples)
    z, factors = rng.normal(size=(COVARIATES, samples)).round(3), rng.normal(size=(FACTORS, samples))
    z[0] = z[0] > 0
    recruited = np.datetime64("2007-01-01") + rng.integers(0, 1400, samples)
    end = np.datetime64("2022-10-31")
    died = recruited + np.ceil(DAYS * rng.exponential(130 / np.exp(0.5 * z[1])).clip(max=99)).astype(int)
    people = {
        "eid": ids,
        "recruited": recruited,
        "ends": end,
        "died": np.where(died <= end, died, np.datetime64("NaT")),
    }
    pd.DataFrame(people | {f"z{j}": values for j, values in enumerate(z)}).to_csv(folder / "samples.csv", index=False)

    columns = {"eid": ids}
    for protein in range(proteins):
        values = 0.6 * factors[protein % FACTORS] + 0.2 * z[protein % COVARIATES] + 0.8 * rng.normal(size=samples)
        gaps = np.random.default_rng(protein).uniform(size=samples) < missing
        columns[f"P{protein}"] = np.where(gaps, np.nan, values).astype(np.float32)
    pq.write_table(pa.table(columns), folder / "proteins.parquet", use_dictionary=False)

    listed, records = [], []
    for disease in range(diseases):
        code, of_men = f"{chr(65 + disease // 100)}{disease % 100:02d}", disease % 20 == 19
        risk = np.exp(rng.normal(scale=0.1, size=COVARIATES) @ z + 0.5 * factors[disease % FACTORS])
        risk *= z[0] if of_men else 1
        rate = 0.002 * 50 ** rng.uniform() / 13 * risk / risk.mean() + 1e-9
        day = recruited - 1000 + np.ceil(DAYS * rng.exponential(1 / rate).clip(max=99)).astype(int)
        for later in (0, 30, 400):
            seen = day + later <= np.minimum(died, end)
            records.append(pd.DataFrame({"eid": ids[seen], "code": f"{code}{later % 7}", "day": day[seen] + later}))
        listed.append((f"disease_{disease}", code, "z0 == 1" * of_men, f"Disease {code}", f"Chapter {code[0]}"))
    pd.concat(records).sort_values("eid").to_csv(folder / "records.csv", index=False)
    table = pd.DataFrame(listed, columns=["name", "codes", "include", "label", "category"])
    table.to_csv(folder / "diseases.tsv", sep="\t", index=False)


def write_study(folder: Path, keys: dict[str, Any], diseases: str = "diseases.tsv") -> None:
    endpoint = {"for_each": diseases, "origin_date": "recruited", "time": "ends", "unit": "years", "horizons": [10]}
    endpoint |= {"first_of": {"disease": {"records": ["hospital"]}, "death": {"time": "died"}}}
    endpoint |= {"tie_order": ["disease", "death"], "exclude_prevalent": True}
    atlas = {"kind": "scan", "assay": "proteins", "endpoint": "diseases", "cause": "disease", "causes": ["disease"]}
    atlas |= {"models": ["cause_specific"], "adjust": [f"z{j}" for j in range(COVARIATES)]}
    if keys.get("models") == ["fine_gray"]:
        del atlas["causes"]
    study = {
        "samples": {"path": "samples.csv", "id": "eid"},
        "records": {"hospital": {"path": "records.csv", "id": "eid", "code": "code", "date": "day"}},
        "endpoints": {"diseases": endpoint},
        "assays": {"proteins": {"path": "proteins.parquet"}},
        "analyses": {"atlas": atlas | keys},
    }
    (folder / "study.yaml").write_text(json.dumps(study, indent=1))


def _coxph_fit(folder: Path, diseases: int, features: int = 8) -> float:
    """Seconds for one disease's fits, from a few proteins of a few diseases. Its estimates must be ours."""
    people = pd.read_csv(folder / "samples.csv", index_col="eid", parse_dates=["recruited", "ends", "died"])
    records = pd.read_csv(folder / "records.csv", parse_dates=["day"])
    x = pd.read_parquet(folder / "proteins.parquet", columns=[f"P{j}" for j in range(features)]).to_numpy(float)
    ours = pd.read_parquet(folder / "results/atlas/associations.parquet", filters=[("feature", "==", "P0")])
    spent = []
    for disease, row in enumerate(ours.itertuples()):
        if disease >= diseases:
            break
        first = records[records["code"].str.startswith(f"A{disease:02d}")].groupby("eid")["day"].min()
        day = first.reindex(people.index).fillna(people["died"]).fillna(people["ends"])
        time = (day - people["recruited"]).dt.days.to_numpy()
        kept, z = time > 0, people.filter(regex="^z").to_numpy()
        peer = in_r("warm_loop", follow_up(time[kept], people.index.isin(first.index)[kept], z=z[kept], x=x[kept]))
        if row.status == "ok" and abs(row.beta / row.scale - peer.answers[0]) > 1e-4 * row.se:
            raise SystemExit("R's estimate differs from ours, so the times are not of the same job.")
        spent.append(peer.seconds / features * PROTEINS)
    return float(np.mean(spent))


def one_more_disease(options: Options) -> Iterator[dict[str, Any]]:
    """The CPU time of every job that grows with the diseases, over their number. It includes their fixed costs."""
    for missing in sorted({missing for name, (_, missing) in CASES.items() if options.wants(name)}):
        folder = options.new_folder(f"missing-{missing}")
        write_biobank(folder, CHUNK, missing)
        pd.read_csv(folder / "diseases.tsv", sep="\t")[:FEW].to_csv(folder / "few.tsv", sep="\t", index=False)
        for name, (keys, own) in CASES.items():
            if own != missing or not options.wants(name):
                continue
            count, listing = (CHUNK, "diseases.tsv") if "screen" in keys else (FEW, "few.tsv")
            write_study(folder, keys, listing)
            shutil.rmtree(folder / "results/logs", ignore_errors=True)
            run = usage([SURVCORE, "run", "study.yaml", "--cores", "1", "--", "results/atlas/hits.tsv"], folder)
            by_job = seconds_by_job(folder / "results")
            each = sum(spent for job, spent in by_job.items() if job not in ("ingest", "clean")) / count
            row = {"case": name, "diseases": count, "seconds for each": each, "peak MiB": run.peak}
            if not missing and "models" not in keys:
                peer = _coxph_fit(folder, FEW)
                row |= {"coxph.fit": peer, "times faster": peer / each}
            print(row, file=sys.stderr, flush=True)
            yield row
        shutil.rmtree(folder)


if __name__ == "__main__":
    place = Path(sys.argv[1])
    place.mkdir(parents=True, exist_ok=True)
    write_biobank(place, DISEASES)
    write_study(place, {"screen": 0.001})
