"""Runs the leukaemia and breast examples, and sets their main numbers against R's.

`--data` is a folder with mds_ipssm/ and metabric/, each with the clinical.tsv and features.parquet that its example
names. R needs survival, cmprsk, mice, Hmisc and riskRegression. It fails if a difference passes its limit.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

EXAMPLES = Path(__file__).parents[1] / "config/examples"
DATA_SETS = {"leukaemia": "mds_ipssm", "breast": "metabric"}
GENES = 5  # `crr` and `mice` are slow, so they get only the leading genes
# R knows only pooled censoring weights and imputes otherwise, so these twins make an exact comparison possible.
AS_IN_R = {"censoring_groups": [], "missing_covariates": "drop"}
TWINS = {"leukaemia": ["genes", "scores"], "breast": ["panel"]}


class Difference(NamedTuple):
    what: str
    values: Any
    limit: float


class Paper:
    def __init__(self, name: str, data: Path, folder: Path) -> None:
        self.name = name
        self.data = data / DATA_SETS[name]
        self.folder = folder / name

    def run(self, cores: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for file in (self.data / "clinical.tsv", self.data / "features.parquet", EXAMPLES / "pathways.gmt"):
            shutil.copyfile(file, self.folder / file.name)
        study = yaml.safe_load((EXAMPLES / f"{self.name}.yaml").read_text(encoding="utf-8"))
        for analysis in TWINS[self.name]:
            study["analyses"][f"{analysis}_as_in_r"] = study["analyses"][analysis] | AS_IN_R
        (self.folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        command = [sys.executable, "-m", "survcore", "run", "study.yaml", "--cores", str(cores)]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "results" / f"{name}.parquet")

    def ask_r(self, genes: pd.Series) -> None:
        pd.read_parquet(self.folder / "features.parquet").to_csv(self.folder / "features.csv", index=False)
        genes.to_csv(self.folder / "genes.csv", index=False)
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), self.name], cwd=self.folder, check=True)

    def beside_r(self, ours: pd.DataFrame, name: str, keys: list[str]) -> pd.DataFrame:
        """R's columns end in `_r`. Every row of R's must have one of ours."""
        theirs = pd.read_csv(self.folder / f"r_{name}.csv", dtype={"time": float, "horizon": float})
        both = ours.merge(theirs, on=keys, suffixes=("", "_r"), validate="1:1")
        assert len(both) == len(theirs), name
        return both


def in_standard_errors(rows: pd.DataFrame) -> pd.Series:
    return pd.concat([rows["beta"] - rows["beta_r"], rows["se"] - rows["se_r"]]) / pd.concat([rows["se_r"]] * 2)


def multivariable(paper: Paper, analysis: str) -> pd.DataFrame:
    """R's terms go by their place in the model."""
    rows = paper.table(f"{analysis}/coefficients").query("fit == 'multivariable'")
    return rows.assign(place=rows.groupby(["model", "cause"]).cumcount() + 1)


def incidence(paper: Paper, analysis: str) -> Difference:
    rows = paper.beside_r(paper.table(f"{analysis}/incidence"), "incidence", ["group", "cause", "time"])
    return Difference("cumulative incidence", rows["cif"] - rows["cif_r"], 1e-9)


def prediction(paper: Paper, analysis: str, cohort: str) -> Iterator[Difference]:
    """R fits the models of the terms itself, and judges our risks of all the models."""
    keys = ["model", "predictors", "horizon"]
    predictions = paper.table(f"{analysis}/predictions").query("cohort == @cohort")
    predictions = predictions[predictions["cause"] == paper.table(f"{analysis}/performance")["cause"].iloc[0]]
    for model, rows in paper.beside_r(predictions, "risks", [*keys, "sample"]).groupby("model"):
        yield Difference(f"{cohort} risks, {model}", rows["risk"] - rows["risk_r"], 1e-6)
    for name in ("performance", "gain"):
        ours = paper.table(f"{analysis}/{name}").query("cohort == @cohort and metric == 'auc'")
        rows = paper.beside_r(ours, name, keys)
        yield Difference(f"{cohort} AUC, {name}", rows["estimate"] - rows["estimate_r"], 1e-5)
        if rows["se"].notna().any():
            yield Difference(f"{cohort} AUC, {name}: relative standard error", rows["se"] / rows["se_r"] - 1, 0.01)


def leukaemia(paper: Paper) -> Iterator[Difference]:
    keys = ["feature", "model", "cause"]
    paper.table("scores_as_in_r/predictions").to_csv(paper.folder / "predictions.csv", index=False)
    paper.ask_r(paper.table("genes/leading")["feature"].drop_duplicates().head(GENES))
    for model, rows in paper.beside_r(paper.table("genes_as_in_r/associations"), "scan", keys).groupby("model"):
        yield Difference(f"complete-case scan, {model}, in standard errors", in_standard_errors(rows), 1e-5)
    pooled = {
        "scan": paper.beside_r(paper.table("genes/associations"), "pooled_scan", keys),
        "model": paper.beside_r(multivariable(paper, "tp53"), "pooled_model", ["model", "cause", "place"]),
    }
    for name, both in pooled.items():
        for model, rows in both.groupby("model"):
            gap = rows["beta"] - rows["beta_r"]
            yield Difference(f"imputed {name}, {model}, in standard errors", gap / rows["se_r"], 0.25)
            yield Difference(f"imputed {name}, {model}: relative standard error", rows["se"] / rows["se_r"] - 1, 0.05)
            if model == "cause_specific":  # Fine-Gray's weights follow age here, which R's do not
                error = np.hypot(rows["mc_error"], rows["mc_error_r"])
                yield Difference(f"imputed {name}, {model}, in Monte Carlo errors", gap / error, 3.5)
    yield incidence(paper, "tp53")
    yield from prediction(paper, "scores_as_in_r", "apparent")
    default, plain = (paper.table(f"{name}/gain").query("metric == 'auc'") for name in ("scores", "scores_as_in_r"))
    yield Difference("gain in AUC, default against pooled weights", default["estimate"] - plain["estimate"], 0.005)


def breast(paper: Paper) -> Iterator[Difference]:
    paper.table("panel_as_in_r/predictions").to_csv(paper.folder / "predictions.csv", index=False)
    scan = paper.table("expression/associations")
    ranked = scan.query("model == 'fine_gray'").sort_values("p")
    paper.ask_r(ranked.groupby(ranked["censoring_weights"] == "pooled").head(GENES)["feature"])
    both = paper.beside_r(scan, "scan", ["feature", "model", "cause"])
    is_followed = (both["model"] == "fine_gray") & (both["censoring_weights"] != "pooled")
    for model, rows in both[~is_followed].groupby("model"):
        yield Difference(f"scan, {model}, in standard errors", in_standard_errors(rows), 1e-5)
    # These differ by design, so the limit only guards against a gross fault.
    yield Difference("scan, weights that follow the gene, in standard errors", in_standard_errors(both[is_followed]), 1)
    both = paper.beside_r(multivariable(paper, "candidate"), "model", ["model", "cause", "place"])
    for model, rows in both.groupby("model"):
        yield Difference(f"model, {model}, in standard errors", in_standard_errors(rows), 1e-5)
    yield incidence(paper, "expression")
    yield from prediction(paper, "panel_as_in_r", "held_back")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="a folder for the studies and their results")
    parser.add_argument("--papers", nargs="+", choices=list(DATA_SETS), default=list(DATA_SETS))
    parser.add_argument("--cores", type=int, default=1)
    options = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.papers:
            paper = Paper(name, options.data, (options.keep or Path(scratch)).resolve())
            paper.run(options.cores)
            for what, values, limit in {"leukaemia": leukaemia, "breast": breast}[name](paper):
                largest = np.abs(values.to_numpy(float)).max()
                verdict = "" if largest <= limit else f"over {limit:g}"
                failures += bool(verdict)
                print(f"{name:<11}{what:<62}{len(values):>6} values  {largest:.1e}  {verdict}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
