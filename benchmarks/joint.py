"""CPU time of one joint model with its standard errors: beside nlme::lme, and as the subjects grow.

python -m benchmarks.joint [FOLDER]

FOLDER holds the Mayo liver data as clinical.tsv and markers.tsv. The comparison needs Rscript with nlme.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from time import process_time

import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc
from validation.joint_designs import simulate_joint

LME = """
visits <- read.delim(commandArgs(TRUE))
fit <- function() system.time(nlme::lme(log_bilirubin ~ time, random = ~ time | sample, data = visits))
cat(median(replicate(9, sum(fit()[1:2]))))
"""


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        begin = process_time()
        work()
        times.append(process_time() - begin)
    return median(times)


def liver(folder):
    samples, visits = (pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in ("clinical", "markers"))
    samples = samples.set_index("sample")
    outcome = sc.Outcome(samples["time"], samples["status"], ["censored", "transplant"])
    settings = {"adjust": samples[["drug"]], "baseline": "weibull"}
    ours = seconds(lambda: sc.joint_model(outcome, visits, "log_bilirubin", **settings).parameters, 9)
    command = ["Rscript", "-e", "; ".join(LME.strip().splitlines()), str(folder / "markers.tsv")]
    theirs = float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    print(f"liver: joint model {ours:.3f} s, lme alone {theirs:.3f} s, ratio {ours / theirs:.2f}")
    scan = seconds(lambda: sc.scan_joint(outcome, visits, **settings), 3) / (visits.shape[1] - 2)
    print(f"liver: a scan, with its tests and Cox models, {scan:.3f} s a marker")


def growth(n):
    outcome, visits, covariates = simulate_joint(1, n)
    taken = seconds(lambda: sc.joint_model(outcome, visits, "y", adjust=covariates, baseline="weibull").parameters, 3)
    print(f"{n:>6} subjects: {taken:.3f} s, {1e6 * taken / n:.0f} µs each")


if __name__ == "__main__":
    with threadpool_limits(1):
        if sys.argv[1:]:
            liver(Path(sys.argv[1]))
        for n in (300, 3_000, 30_000):
            growth(n)
