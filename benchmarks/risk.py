"""Time the elastic-net path and the validation beside their peers.

python -m benchmarks.risk [path] [validation] [memory]

Needs Rscript with glmnet and riskRegression, and scikit-survival, in this Python or in the one that $PEER_PYTHON names.
Prints Markdown tables of CPU seconds on one thread.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

import survcore as sc
from benchmarks.scan import seconds
from survcore.estimators.validation.validate import Validation

HORIZON, R_START_UP = 2.0, 3
SCIKIT_SURVIVAL = """
import sys, time
import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv
data = np.fromfile(sys.argv[2]).reshape(-1, int(sys.argv[3])).T
model = CoxnetSurvivalAnalysis(l1_ratio=float(sys.argv[5]), alpha_min_ratio=0.01)
start = time.process_time()
model.fit(data[:, 2:], Surv.from_arrays(data[:, 1] == 1, data[:, 0]))
np.r_[time.process_time() - start, model.alphas_[-1], model.coef_[:, -1]].tofile(sys.argv[4])
"""


def peer(name: str, data: np.ndarray, setting: float, patience: float | None = None) -> np.ndarray | None:
    """Its seconds and its answers; None if it used up `patience` seconds of CPU."""
    command = ["Rscript", str(Path(__file__).with_name("risk_peers.R"))]
    if name == "scikit-survival":
        command = [os.environ.get("PEER_PYTHON", sys.executable), "-c", SCIKIT_SURVIVAL]

    def limit() -> None:
        if patience:
            resource.setrlimit(resource.RLIMIT_CPU, (int(patience), int(patience)))

    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "data"), Path(folder, "out")
        data.T.tofile(given)
        arguments = map(str, (name, given, len(data), out, setting))
        alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        run = subprocess.run([*command, *arguments], env=alone, preexec_fn=limit)
        if run.returncode > 0:
            sys.exit(f"{name} failed.")
        return None if run.returncode else np.fromfile(out)


def follow_up(random: np.random.Generator, rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    times = random.exponential(1 / np.array([np.full(len(rate), 0.4), rate, np.full(len(rate), 0.4)]))
    return times.min(axis=0), times.argmin(axis=0)


def violation(
    time: np.ndarray, status: np.ndarray, x: np.ndarray, alpha: float, penalty: float, beta: np.ndarray
) -> float:
    """The worst failure of the cause-specific optimality conditions, as a share of the lasso penalty."""
    sets = (time >= time[status == 1, None]) * np.exp(x @ beta)
    slope = ((status == 1) - (sets / sets.sum(axis=1, keepdims=True)).sum(axis=0)) @ x / len(x)
    slope = (slope - penalty * (1 - alpha) * beta) / (penalty * alpha)
    return np.where(beta == 0, np.abs(slope) - 1, np.abs(slope - np.sign(beta))).max()


def path() -> None:
    print(
        "| features | alpha | survcore | Fine–Gray | scikit-survival | glmnet | ratio | violation | scikit-survival's |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for correlation, alpha in ((0, 1.0), (0, 0.5), (0.5, 1.0), (0.5, 0.5)):
        random = np.random.default_rng(1)
        x = np.sqrt(1 - correlation) * random.standard_normal((500, 20_000))
        x += np.sqrt(correlation) * np.tile(random.standard_normal((500, 400)), 50)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        time, status = follow_up(random, np.exp(0.3 * x[:, :10].sum(axis=1)))
        outcome, data = sc.Outcome(time, status, 0), np.column_stack([time, status, x])
        took = {}
        for model in ("fine_gray", "cause_specific"):
            sc.elastic_net(outcome, x[:, :50], cause=1, model=model)  # loads the kernels
            start = process_time()
            last = sc.elastic_net(outcome, x, cause=1, alpha=alpha, model=model).iloc[-1]
            took[model] = process_time() - start
        weighted, ours = took.values()
        beta = last.reindex([f"x{number + 1}" for number in range(x.shape[1])], fill_value=0).to_numpy()
        python = peer("scikit-survival", data, alpha)
        r = peer("glmnet", data, alpha, python[0] + R_START_UP)
        best = python[0] if r is None else min(python[0], r[0])
        print(
            f"| {'in modules' if correlation else 'independent'} | {alpha} | {ours:.2f} | {weighted:.2f} "
            f"| {python[0]:.2f} | {'slower; stopped' if r is None else f'{r[0]:.2f}'} | {best / ours:.1f}× "
            f"| {violation(time, status, x, alpha, last.name, beta):.1e} "
            f"| {violation(time, status, x, alpha, python[1], python[2:]):.1e} |",
            flush=True,
        )


def predicted(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(1)
    rate = 0.3 * np.exp(0.7 * random.standard_normal(size))
    return *follow_up(random, rate), rate / (rate + 0.4) * -np.expm1(-HORIZON * (rate + 0.4))


def validated(time: np.ndarray, status: np.ndarray, risk: np.ndarray, curves: bool) -> Validation:
    found = sc.validate(sc.Outcome(time, status, 0), risk, cause=1, horizon=HORIZON)
    _ = found.performance, curves and (found.calibration(), found.calibration_curve(), found.decision_curve())
    return found


def validation() -> None:
    data = predicted(100_000)
    theirs = peer("score", np.column_stack(data), HORIZON)
    print(f"| what | seconds | ratio |\n|---|---|---|\n| Score: AUC and Brier | {theirs[0]:.2f} | |")
    for label, curves in (("all seven metrics", False), ("and the three curves", True)):
        ours = seconds(lambda: validated(*data, curves))  # noqa: B023
        print(f"| survcore: {label} | {ours:.2f} | {theirs[0] / ours:.1f}× |")
    print("\n| samples | tool | AUC | SE | Brier | SE |" + "\n" + "|---" * 6 + "|")
    for size in (20_000, 100_000):
        data = predicted(size)
        ours = validated(*data, False).performance.set_index("metric").loc[["auc", "brier"], ["estimate", "se"]]
        for tool, values in (("survcore", ours.stack()), ("Score", peer("score", np.column_stack(data), HORIZON)[1:])):
            print(f"| {size:,} | {tool} | {' | '.join(f'{value:.6f}' for value in values)} |")


def memory() -> None:
    for size in (100_000, 1_000_000):
        code = (
            f"import time; from benchmarks.risk import *; data = predicted({size}); start = time.process_time();"
            "validated(*data, True); peak = Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0];"
            "print(f'{time.process_time() - start:.1f} s, {int(peak) / 1024:.0f} MiB for the whole process')"
        )
        print(f"{size:,} samples:", subprocess.check_output([sys.executable, "-c", code], text=True).strip())


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("path", "validation", "memory"):
            {"path": path, "validation": validation, "memory": memory}[part]()
