"""Does the validation tell the truth? Simulations with known risks.

python -m validation.risk [noise] [calibration] [gain] [panels]
"""

import sys

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import survcore as sc
from survcore.estimators.validation.stability import shift_column, shift_weights

HORIZON, OTHER_RATE = 3.0, 0.2
# The form of the intervals was chosen on the seeds below these, so they cannot judge it.
GAIN_SEED = 400
PANEL_SEED = 800
IDEAL = pd.Series({"oe_ratio": 1, "calibration_intercept": 0, "calibration_slope": 1})
# The log hazard ratio of a term, the number of features, that of three of them, and how the second model uses them.
GAIN_DESIGNS = {
    "a signature of noise, beside a two-level term": {"two_levels": True},
    "a signature of noise, no term, 50 clusters": {"term": 0, "families": True},
    "a signature with 3 of 20 planted": {"two_levels": True, "planted": 0.25},
    "the same, stronger": {"planted": 0.45},
    "3 of 500 planted": {"features": 500, "planted": 0.35},
    "10 more terms, all noise": {"features": 10, "use": "added"},
    "3 more terms, all planted": {"features": 3, "planted": 0.25, "use": "added"},
    "another score, as good": {"features": 1, "planted": 0.5, "use": "instead"},
    "noise against noise": {"term": 0, "features": 3, "use": "instead"},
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


def gains(
    seed: int,
    term: float = 0.5,
    two_levels: bool = False,
    features: int = 20,
    planted: float = 0,
    use: str = "signature",
    families: bool = False,
) -> pd.DataFrame:
    """A second model's gain over a first, and its own figures, in 300 samples.

    The `truth` is that of the folds' models in 6,000 others.
    """
    random = np.random.default_rng([seed, 1])
    cluster = np.arange(300) // 6 if families else None
    z = pd.DataFrame({"z": random.integers(0, 2, 6300) if two_levels else random.standard_normal(6300)})
    x = pd.DataFrame(random.standard_normal((6300, features))).add_prefix("g")
    rate = 0.2 * np.exp(term * z["z"] + planted * x.iloc[:, :3].sum(axis=1)).to_numpy()
    outcome = follow_up(random, rate[:300], 0.1)
    method = {"cause": 1, "model": "fine_gray"}
    fold = sc.cross_validate(outcome, horizons=[HORIZON], folds=5, cluster=cluster, **method)["fold"].to_numpy()
    first = z[[]] if families else z
    second = {"signature": (first, x), "added": (first.join(x), None), "instead": (x, None)}[use]
    cases = true_risk(rate[300:])
    judged, truths = [], []
    for terms, candidates in ((first, None), second):
        risks = []
        for rows in (np.flatnonzero(fold != number) for number in range(1, 6)):
            signature = {} if candidates is None else {"features": candidates.iloc[rows], "inner_folds": 3}
            model = sc.risk_model(outcome.take(rows), terms.iloc[rows], **method, **signature)
            risks.append(model.predict(terms, [HORIZON], features=candidates).to_numpy()[:, 0])
        held_out = pd.DataFrame({"risk": np.choose(fold - 1, [risk[:300] for risk in risks]), "fold": fold})
        parts = [shift_weights(fold - 1, number, 5) * risk[:300] for number, risk in enumerate(risks)]
        held_out[shift_column(HORIZON)] = np.sum(parts, axis=0)
        judged.append(sc.validate(outcome, held_out, cause=1, horizon=HORIZON, cluster=cluster))
        true_figures = [(true_auc(risk[300:], cases), true_brier(risk[300:], cases)) for risk in risks]
        truths.append(np.mean(true_figures, axis=0))
    shown = "metric in ['auc', 'brier']"
    added = judged[1].gain_over(judged[0]).query(shown).assign(truth=truths[1] - truths[0], of="gain")
    return pd.concat([added, judged[1].performance.query(shown).assign(truth=truths[1], of="own")])


def true_brier(predicted: np.ndarray, risk: np.ndarray) -> float:
    return np.mean((predicted - risk) ** 2 + risk * (1 - risk))


def true_auc(predicted: np.ndarray, risk: np.ndarray) -> float:
    rank = np.unique(predicted.round(12), return_inverse=True)[1]
    cases, controls = np.bincount(rank, risk), np.bincount(rank, 1 - risk)
    return cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum()


def gain(runs: int = 400) -> None:
    print("| second model | true gain in AUC | gain claimed | falsely | coverage | of Brier's | own AUC | own Brier |")
    print("|---" * 8 + "|")
    for label, design in GAIN_DESIGNS.items():
        rows = pd.concat(gains(GAIN_SEED + run, **design) for run in range(runs)).round(9)
        covered = rows.truth.between(rows.ci_low, rows.ci_high).groupby([rows.of, rows.metric]).mean()
        auc = rows[(rows.metric == "auc") & (rows.of == "gain")]
        shares = [(auc.ci_low > 0).mean(), ((auc.ci_low > 0) & (auc.truth <= 0)).mean(), *covered]
        print(f"| {label} | {auc.truth.mean():.3f} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def panel_study(seed: int, planted: int, max_features: int | None) -> dict[str, float]:
    """A signature of 1,000 features in 300 samples, with three risk groups."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((300, 1000))
    outcome = follow_up(random, 0.2 * np.exp(0.5 * x[:, :planted].sum(axis=1)), 0.1)
    settings = {"cause": 1, "features": x, "max_features": max_features, "model": "fine_gray", "inner_folds": 3}
    settings |= {"risk_groups": [1 / 3, 2 / 3], "horizon": HORIZON}
    held_out = sc.cross_validate(outcome, horizons=[HORIZON], folds=5, **settings)
    model = sc.risk_model(outcome, **settings)
    found = figures(outcome, held_out)
    blind = sc.cross_validate(outcome, horizons=[HORIZON], folds=5, cause=1, model="fine_gray")
    panel, nothing = (sc.validate(outcome, risks, cause=1, horizon=HORIZON) for risks in (held_out, blind))

    def separate(groups: pd.DataFrame) -> bool:
        group = groups["group"].to_numpy(int)
        if not np.ptp(group) or sc.risk_group_test(outcome, groups, cause=1).p >= 0.05:
            return False
        risks = sc.aalen_johansen(outcome, group, horizons=[HORIZON]).query("cause == 1 and time == @HORIZON")
        return risks["cif"].iloc[-1] > risks["cif"].iloc[1]

    return {
        "features": len(model.features),
        "planted ones": sum(f"x{number + 1}" in model.features for number in range(planted)),
        "AUC": found.estimate["auc"],
        "AUC clearly over 0.5": found.ci_low["auc"] > 0.5,
        "gain claimed": panel.gain_over(nothing).set_index("metric").ci_low["auc"] > 0,
        "held-out groups separate": separate(held_out),
        "apparent groups would": separate(model.groups(None, features=x).to_frame()),
    }


def panels(runs: int = 400) -> None:
    for planted, max_features in ((0, 10), (0, None), (4, 10), (4, None)):
        means = pd.DataFrame(panel_study(PANEL_SEED + run, planted, max_features) for run in range(runs)).mean()
        print(f"{planted} planted, max_features {max_features}: {means.round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("noise", "calibration", "gain", "panels"):
            {"noise": noise, "calibration": calibration, "gain": gain, "panels": panels}[part]()
