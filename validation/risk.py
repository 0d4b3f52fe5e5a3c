"""Does the validation tell the truth? Simulations with known risks.

python -m validation.risk [noise] [calibration] [gain]
"""

import sys

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc

HORIZON, OTHER_RATE = 3.0, 0.2
IDEAL = pd.Series({"oe_ratio": 1, "calibration_intercept": 0, "calibration_slope": 1})
GAIN_DESIGNS = {
    "noise, beside a two-level term": (0.5, 0, False),
    "noise, no term, 50 clusters": (None, 0, True),
    "three planted features": (0.5, 0.25, False),
}


def follow_up(random: np.random.Generator, rate: np.ndarray, censoring: float, late: bool = False) -> sc.Outcome:
    """With `late`, most enter during the first 2.5 time units, and those who fail before entering are never seen."""
    size = len(rate)
    entry = random.uniform(-0.5, 2.5, size).clip(0) * late
    times = random.exponential(1 / np.array([np.full(size, censoring), rate, np.full(size, OTHER_RATE)]))
    times[0] += entry
    return sc.Outcome(
        times.min(axis=0), times.argmin(axis=0), 0, np.minimum(entry, times.min(axis=0)) if late else None
    )


def true_risk(rate: np.ndarray) -> np.ndarray:
    return rate / (rate + OTHER_RATE) * -np.expm1(-HORIZON * (rate + OTHER_RATE))


def figures(outcome: sc.Outcome, risk: np.ndarray) -> pd.DataFrame:
    return sc.validate(outcome, risk, cause=1, horizon=HORIZON).performance.set_index("metric")


def noise() -> None:
    print(
        "| planted | model | cross-validated AUC by seed | mean | apparent, mean | planted ones chosen |\n"
        + "|---" * 6
        + "|"
    )
    for planted, model, seeds in (
        (0, "cause_specific", 6),
        (0, "fine_gray", 6),
        (5, "cause_specific", 3),
        (5, "fine_gray", 3),
    ):
        held_out, apparent, found = [], [], 0
        for seed in range(seeds):
            random = np.random.default_rng(seed)
            x = random.standard_normal((400, 5000))
            outcome = follow_up(random, 0.2 * np.exp(0.5 * x[:, :planted].sum(axis=1)), 0.1)
            settings = {"cause": 1, "model": model, "features": x, "seed": seed}
            risk, fitted = (
                sc.cross_validate(outcome, horizons=[HORIZON], folds=5, **settings),
                sc.risk_model(outcome, **settings),
            )
            held_out.append(figures(outcome, risk).estimate["auc"])
            apparent.append(figures(outcome, fitted.predict(None, [HORIZON], features=x)).estimate["auc"])
            found += sum(f"x{number + 1}" in fitted.features for number in range(planted))
        each = ", ".join(f"{value:.2f}" for value in held_out)
        chosen = f"{found} of {planted * seeds}" if planted else ""
        print(
            f"| {planted} | {model} | {each} | {np.mean(held_out):.3f} | {np.mean(apparent):.3f} | {chosen} |",
            flush=True,
        )


def calibration(runs: int = 400, size: int = 3000) -> None:
    random = np.random.default_rng(1)
    rate = 0.2 * np.exp(0.8 * random.standard_normal(1_000_000))
    truth = figures(follow_up(random, rate, 0.001), true_risk(rate)).estimate
    truth[IDEAL.index] = IDEAL
    print(
        f"| design | censored by the horizon | {' | '.join(truth.index)} | wrong model caught |\n" + "|---" * 10 + "|"
    )
    for label, censoring, late in (("heavy censoring", 0.6, False), ("delayed entry", 0.2, True)):
        covered, caught, censored = [], [], []
        for _ in range(runs):
            rate = 0.2 * np.exp(0.8 * random.standard_normal(size))
            outcome = follow_up(random, rate, censoring, late)
            right, wrong = figures(outcome, true_risk(rate)), figures(outcome, -np.expm1(-HORIZON * rate))
            covered.append((right.ci_low <= truth) & (truth <= right.ci_high))
            caught.append(wrong.ci_high["oe_ratio"] < 1)
            censored.append(((outcome.codes == 0) & (outcome.time < HORIZON))[outcome.at_risk].mean())
        shares = [np.mean(censored), *np.mean(covered, axis=0), np.mean(caught)]
        print(f"| {label} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def gains(seed: int, term: float | None, planted: float, families: bool) -> pd.DataFrame:
    """What a signature from 20 features adds to a two-level term, or to none, in 300 samples.

    The `truth` is the gain of the folds' models in 10,000 other samples.
    """
    random, cluster = np.random.default_rng(seed), np.arange(300) // 6 if families else None
    z, x = random.integers(0, 2, 10_300), random.standard_normal((10_300, 20))
    rate, terms = 0.2 * np.exp((term or 0) * z + planted * x[:, :3].sum(axis=1)), pd.DataFrame({"z": z})
    outcome, terms, method = (
        follow_up(random, rate[:300], 0.1),
        terms if term else terms[[]],
        {"cause": 1, "model": "fine_gray"},
    )
    fold = sc.cross_validate(outcome, horizons=[HORIZON], folds=5, cluster=cluster, **method)["fold"].to_numpy()
    judged, aucs, cases = [], [], true_risk(rate[300:])
    for signature in (False, True):
        risks = []
        for rows in (np.flatnonzero(fold != number) for number in range(1, 6)):
            features = {"features": x[rows], "inner_folds": 3} if signature else {}
            model = sc.risk_model(outcome.take(rows), terms.iloc[rows], **method, **features)
            risks.append(model.predict(terms, [HORIZON], features=x).to_numpy()[:, 0])
        held_out = pd.DataFrame({"risk": np.choose(fold - 1, [risk[:300] for risk in risks]), "fold": fold})
        judged.append(sc.validate(outcome, held_out, cause=1, horizon=HORIZON, cluster=cluster))
        aucs.append(np.mean([true_auc(risk[300:], cases) for risk in risks]))
    return judged[1].gain_over(judged[0]).query("metric == 'auc'").assign(truth=aucs[1] - aucs[0])


def true_auc(predicted: np.ndarray, risk: np.ndarray) -> float:
    rank = np.unique(predicted.round(12), return_inverse=True)[1]
    cases, controls = np.bincount(rank, risk), np.bincount(rank, 1 - risk)
    return cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum()


def gain(runs: int = 150) -> None:
    print("| design | true gain in AUC | estimated | gain claimed | coverage |\n" + "|---" * 5 + "|")
    for label, design in GAIN_DESIGNS.items():
        rows = pd.concat(gains(seed, *design) for seed in range(runs)).round(9)
        claimed, covered = (rows.ci_low > 0).mean(), rows.truth.between(rows.ci_low, rows.ci_high).mean()
        print(
            f"| {label} | {rows.truth.mean():.3f} | {rows.estimate.mean():.3f} | {claimed:.1%} | {covered:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("noise", "calibration", "gain"):
            {"noise": noise, "calibration": calibration, "gain": gain}[part]()
