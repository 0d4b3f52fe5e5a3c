"""False positives far in the tail, and the coverage of intervals: python -m validation.validity

Prints Markdown tables, and exits non-zero if a figure is outside its limits.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

import survcore as sc
from survcore.engine import block
from survcore.estimators.sample import Sample
from survcore.estimators.scanner import FeatureBlock, Options, Scanner, Scanners
from survcore.estimators.wald import two_sided
from validation.designs import DESIGNS, FEATURES, make_study, null_variables

ALPHA = 1e-4
FALSE_POSITIVE_LIMITS, COVERAGE_LIMITS = (0.3, 2.0), (94.0, 96.0)
MODELS = ("cause_specific", "fine_gray")
STUDIES = 100  # outcomes among which a cell's null features are shared out
EFFECT = 0.3
EFFECT_DESIGNS = ("plain", "delayed entry", "dependent censoring")
OF_PURE_NOISE = ("plain", "delayed entry", "weights")
RECOUNT = 2_000_000
FAR_ALPHA = 1e-6
FAR_LIMITS = (0.3, 1.5)
FAR_FEATURES = 10_000  # each meets every outcome
OUTCOMES_AT_ONCE = 40


def null_row(design: str, n: int, model: str, features: int) -> dict[str, float]:
    """False positives of `p` as a multiple of nominal, and how often normal features' intervals hold 0."""
    rng = np.random.default_rng([DESIGNS.index(design), n, MODELS.index(model)])
    hits, tested, covered = dict.fromkeys(FEATURES, 0), dict.fromkeys(FEATURES, 0), 0
    noise = rng.standard_normal((n, features // STUDIES))  # each outcome is new, so the noise can be reused
    for _ in range(STUDIES):
        study = make_study(design, model, n, rng)
        variables = null_variables(design, study, noise, rng)
        for kind, shape in FEATURES.items():
            table = sc.scan(
                study.outcome,
                shape(variables),
                cause=1,
                model=model,
                adjust=study.covariates,
                ph_test=False,
                **study.options,
            )
            hits[kind] += (table["p"] < ALPHA).sum()
            tested[kind] += table["p"].count()
            covered += ((table["ci_low"] < 1) & (table["ci_high"] > 1)).sum() * (kind == "normal")
    rates = pd.Series({kind: hits[kind] / tested[kind] / ALPHA for kind in FEATURES})
    if design in OF_PURE_NOISE and not rates.between(*FALSE_POSITIVE_LIMITS).all():
        # About 25 are expected, so chance alone can take a cautious test past a limit. New outcomes settle it.
        rates = far_tail(design, n, model, RECOUNT, ALPHA).set_index("features")["÷ nominal"]
    return rates.to_dict() | {"coverage": 100 * covered / tested["normal"]}


def far_tail(design: str, n: int, model: str, tests: int, alpha: float = FAR_ALPHA) -> pd.DataFrame:
    """Null p-values under `alpha`, by kind of feature, in a design whose features are pure noise.

    Only what a screen at a hundred times `alpha` lets pass is fitted. A screen loses nothing under a tenth of its own.
    """
    rng = np.random.default_rng([DESIGNS.index(design), n, MODELS.index(model), 2])
    noise = rng.standard_normal((FAR_FEATURES, n)).T
    features = {kind: shape(noise) for kind, shape in FEATURES.items()}
    options = Options(ph_test=False, screen=100 * alpha)
    counts = {kind: np.zeros(2, int) for kind in FEATURES}
    for _ in range(-(-tests // (FAR_FEATURES * OUTCOMES_AT_ONCE))):
        studies = [make_study(design, model, n, rng) for _ in range(OUTCOMES_AT_ONCE)]
        samples = [Sample.of(each.outcome, each.covariates, None, each.options.get("weights")) for each in studies]
        scanners = Scanners([Scanner(sample, 1, model, options) for sample in samples])
        for kind, values in features.items():
            screened = scanners.screen(_block(values))
            for scanner, results in zip(scanners.scanners, screened, strict=True):
                passed = results[block.STATUS] != block.SCREENED_OUT
                p = two_sided(scanner.fit_exactly(_block(values[:, passed])).deviate)
                counts[kind] += [(~passed).sum() + np.isfinite(p).sum(), (p < alpha).sum()]
    table = pd.DataFrame(counts, ["tests", "false positives"]).T.rename_axis("features").reset_index()
    expected = table["tests"] * alpha
    table["÷ nominal"] = table["false positives"] / expected
    table["Poisson error"] = np.sqrt(table["false positives"]) / expected
    return pd.DataFrame({"design": design, "samples": n, "model": model}, table.index).join(table)


def _block(values: np.ndarray) -> FeatureBlock:
    return FeatureBlock(values, pd.RangeIndex(values.shape[1]))


def effect_row(design: str, n: int, model: str, repeats: int) -> dict[str, float]:
    """A real effect, in a new study each time."""
    rng, rows = np.random.default_rng([DESIGNS.index(design), n, MODELS.index(model), 1]), []
    for _ in range(repeats):
        study = make_study(design, model, n, rng, EFFECT)
        table = sc.scan(
            study.outcome, study.exposure, cause=1, model=model, adjust=study.covariates, per="unit", **study.options
        )
        rows.append(
            (
                table["beta"][0],
                table["se"][0],
                table["ci_low"][0] < np.exp(EFFECT) < table["ci_high"][0],
                table["ph_p"][0],
            )
        )
    beta, se, covered, ph_p = np.array(rows).T
    return {
        "mean beta": beta.mean(),
        "mean se / SD": se.mean() / beta.std(),
        "coverage": 100 * covered.mean(),
        "% ph_p < 0.05": 100 * (ph_p < 0.05).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    parser.add_argument("--features", type=int, default=300_000, help="null features of each kind")
    parser.add_argument("--repeats", type=int, default=4000, help="studies with a real effect, at the fewest samples")
    parser.add_argument("--far-tests", type=int, default=20_000_000, help="of each kind at 1e-6, in the plain design")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    with_effect = [design for design in EFFECT_DESIGNS if design in options.designs]
    parts = [
        (null_row, options.features, list(product(options.designs, options.samples, MODELS))),
        (effect_row, options.repeats, list(product(with_effect, [min(options.samples)], MODELS))),
    ]
    failed = False
    with ProcessPoolExecutor(options.processes) as pool:
        for row, size, cells in parts:
            if not (size and cells):
                continue
            table = pd.DataFrame(pool.map(row, *zip(*cells, strict=True), [size] * len(cells)))
            failed |= not table.filter(FEATURES).stack().between(*FALSE_POSITIVE_LIMITS).all()
            failed |= not table["coverage"].between(*COVERAGE_LIMITS).all()
            named = pd.DataFrame(cells, columns=["design", "samples", "model"]).join(table)
            print(named.to_markdown(index=False, floatfmt=".2f"), end="\n\n", flush=True)
        if options.far_tests and "plain" in options.designs:
            cells = product(["plain"], options.samples, MODELS, [options.far_tests])
            table = pd.concat(pool.map(far_tail, *zip(*cells, strict=True)))
            failed |= not table["÷ nominal"].between(*FAR_LIMITS).all()
            print(table.to_markdown(index=False, floatfmt=".2f"))
    raise SystemExit("Some figures are outside their limits." if failed else 0)


if __name__ == "__main__":
    main()
