"""The elastic net's path and the validation of risks, in CPU seconds beside their peers."""

from collections.abc import Iterator
from functools import partial
from time import process_time
from typing import Any

import numpy as np

import survcore as sc
from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r, in_scikit_survival
from benchmarks.timing import in_own_process, peak_mib, seconds

HORIZON = 2.0


def path(options: Options) -> Iterator[dict[str, Any]]:
    for correlation, alpha in ((0, 1.0), (0, 0.5), (0.5, 1.0), (0.5, 0.5)):
        random = np.random.default_rng(1)
        x = np.sqrt(1 - correlation) * random.standard_normal((500, 20_000))
        x += np.sqrt(correlation) * np.tile(random.standard_normal((500, 400)), 50)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        time, status = _events(random, np.exp(0.3 * x[:, :10].sum(axis=1)))
        outcome, data = sc.Outcome(time, status, 0), follow_up(time, status, x=x)
        row = {"features": "in modules" if correlation else "independent", "alpha": alpha}
        for model in ("fine_gray", "cause_specific"):
            sc.elastic_net(outcome, x[:, :50], cause=1, model=model)  # loads the kernels
            start = process_time()
            last = sc.elastic_net(outcome, x, cause=1, alpha=alpha, model=model).iloc[-1]
            row[model] = process_time() - start
        beta = last.reindex([f"x{number + 1}" for number in range(x.shape[1])], fill_value=0).to_numpy()
        python = in_scikit_survival(data, alpha)
        r = in_r("path", data, alpha, patience=python.seconds)
        yield row | {
            "scikit-survival": python.seconds,
            "glmnet": "slower; stopped" if r.stopped else r.seconds,
            "ratio": min(python.seconds, r.seconds) / row["cause_specific"],
            "violation": _violation(time, status, x, alpha, last.name, beta),
            "scikit-survival's": _violation(time, status, x, alpha, python.answers[0], python.answers[1:]),
        }


def validation(options: Options) -> Iterator[dict[str, Any]]:
    for size in (20_000, 100_000, 1_000_000):
        time, status, risk = data = _predicted(size)
        ours = _validated(*data, False).performance.set_index("metric").loc[["auc", "brier"], ["estimate", "se"]]
        row = {"samples": size, "seven metrics": seconds(partial(_validated, *data, False))}
        row |= in_own_process(_with_curves, size) | {"AUC, SE, Brier, SE": _listed(ours.stack())}
        if size <= 100_000:
            peer = in_r("score", follow_up(time, status, z=risk), HORIZON)
            row |= {"Score": peer.seconds, "ratio": peer.seconds / row["seven metrics"], "its": _listed(peer.answers)}
        yield row


def _events(random: np.random.Generator, rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    times = random.exponential(1 / np.array([np.full(len(rate), 0.4), rate, np.full(len(rate), 0.4)]))
    return times.min(axis=0), times.argmin(axis=0)


def _violation(
    time: np.ndarray, status: np.ndarray, x: np.ndarray, alpha: float, penalty: float, beta: np.ndarray
) -> float:
    """The worst failure of the cause-specific optimality conditions, as a share of the lasso penalty."""
    sets = (time >= time[status == 1, None]) * np.exp(x @ beta)
    slope = ((status == 1) - (sets / sets.sum(axis=1, keepdims=True)).sum(axis=0)) @ x / len(x)
    slope = (slope - penalty * (1 - alpha) * beta) / (penalty * alpha)
    return np.where(beta == 0, np.abs(slope) - 1, np.abs(slope - np.sign(beta))).max()


def _predicted(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(1)
    rate = 0.3 * np.exp(0.7 * random.standard_normal(size))
    return *_events(random, rate), rate / (rate + 0.4) * -np.expm1(-HORIZON * (rate + 0.4))


def _validated(time: np.ndarray, status: np.ndarray, risk: np.ndarray, curves: bool) -> Any:
    found = sc.validate(sc.Outcome(time, status, 0), risk, cause=1, horizon=HORIZON)
    _ = found.performance, curves and (found.calibration(), found.calibration_curve(), found.decision_curve())
    return found


def _listed(values: Any) -> str:
    return ", ".join(f"{value:.6f}" for value in values)


def _with_curves(size: int) -> dict[str, float]:
    return {"with curves": seconds(partial(_validated, *_predicted(size), True), repeats=2), "peak MiB": peak_mib()}
