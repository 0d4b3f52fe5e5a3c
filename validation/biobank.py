"""Runs config/examples/biobank.yaml, and compares its numbers with those that R derives from the raw records.

A folder as the argument keeps the run, or reuses one.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

EXAMPLE = Path(__file__).parents[1] / "config/examples/biobank.yaml"
SURVCORE = [sys.executable, "-m", "survcore"]


def run_both(folder: Path) -> None:
    if not (folder / "biobank").exists():
        subprocess.run([*SURVCORE, "init", "--biobank"], cwd=folder, check=True)
    shutil.copy(EXAMPLE, folder)
    subprocess.run([*SURVCORE, "run", EXAMPLE.name, "--cores", "1"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)


def from_survcore(results: Path) -> dict[str, pd.Series]:
    """Named and indexed as in the R script."""

    def table(name: str, rows: str, *keys: str) -> pd.DataFrame:
        chosen = pd.read_parquet(results / f"{name}.parquet").query(rows)
        return chosen.set_index(chosen[list(keys)].agg(" ".join, axis=1))

    endpoints = table("atlas/endpoints", "n > 0", "endpoint")
    found = {
        "atlas cases": endpoints["cases"],
        "atlas at risk": endpoints["n"],
        "stroke outcomes": table("stroke/outcomes", "n > 0", "status")["count"],
        "incidence": table("stroke/incidence", "time == 10", "group", "cause")["cif"],
    }
    sampled = table("metabolites/associations", "model == 'cause_specific' and cause == 'stroke'", "feature")
    fits = {"cch": sampled[["beta", "se"]].div(sampled["scale"], axis=0)}
    for model in ("cause_specific", "fine_gray"):
        own = f"model == '{model}' and cause != 'death'"
        fits[f"atlas {model}"] = table("atlas/associations", own, "endpoint", "feature")
        fits[f"stroke {model}"] = table("stroke/coefficients", f"{own} and fit == 'multivariable'", "term")
        clinical = f"{own} and cohort == 'apparent' and predictors == 'clinical'"
        found[f"risk {model}"] = table("prediction/predictions", clinical, "sample")["risk"]
    return found | {f"{name} {column}": rows[column] for name, rows in fits.items() for column in ("beta", "se")}


def differences(folder: Path) -> pd.DataFrame:
    """The largest of each kind: in standard errors for a coefficient, and otherwise relative."""
    in_r = pd.read_csv(folder / "r.tsv", sep="\t", dtype={"key": object}).set_index("key")
    theirs = {str(what): rows["value"] for what, rows in in_r.groupby("what")}
    largest = {}
    for what, ours in from_survcore(folder / "results").items():
        expected = theirs[what]
        unit = theirs[what.replace("beta", "se")]
        gaps = (ours[expected.index] - expected).abs() / unit
        largest[what] = {"compared": len(gaps), "difference": gaps.max(skipna=False)}
    return pd.DataFrame.from_dict(largest, orient="index")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        folder.mkdir(exist_ok=True)
        run_both(folder)
        print(differences(folder).to_string(float_format="{:.1e}".format))
