"""Do gene-set tests keep their level when a set's members are correlated? No feature has an effect, but where said.

python -m validation.gene_sets
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr
from threadpoolctl import threadpool_limits

import survcore as sc

SETS, SIZE, FEATURES = 20, 25, 2000
MEMBERS = {f"set{k}": [f"x{k * SIZE + j + 1}" for j in range(SIZE)] for k in range(SETS)}
DESIGNS = {
    "independent members": {"within": 0},
    "correlation 0.05": {"within": 0.05},
    "correlation 0.3": {},
    "0.3, and 0.3 among all features": {"shared": 0.3},
    "correlated only through a covariate": {"within": 0, "through_covariate": 0.5},
    "0.3, only in those at high risk": {"high_risk_only": True},
    "0.3, Fine–Gray": {"model": "fine_gray"},
    "0.3, 10% of values missing": {"missing": 0.1},
    "0.3, in families with a shared frailty": {"families": True},
    "0.3, interaction": {"interaction": "z"},
    "0.3, 5,000 samples": {"samples": 5000},
    "0.3, 60 samples": {"samples": 60},
}


def study(
    seed: int,
    samples: int = 300,
    within: float = 0.3,
    shared: float = 0,
    through_covariate: float = 0,
    high_risk_only: bool = False,
    missing: float = 0,
    families: bool = False,
    effect: float = 0,
    **settings: str,
) -> pd.DataFrame:
    """The sets' tests, with the p-value of a pre-ranked test, which takes the members as independent."""
    random = np.random.default_rng(seed)
    z = random.standard_normal(samples)
    family = np.arange(samples) // (3 if families else 1)
    pathways = random.standard_normal((samples, SETS))[family]
    common = np.sqrt(within) * pathways * (z[:, None] > 0 if high_risk_only else 1)
    common += through_covariate * z[:, None] * random.choice([-1, 1], SETS)
    x = np.sqrt(1 - within) * random.standard_normal((samples, FEATURES))
    x[:, : SETS * SIZE] += common.repeat(SIZE, axis=1)
    x += np.sqrt(shared / (1 - shared)) * random.standard_normal((samples, 1))
    frailty = families * random.standard_normal(samples)[family]
    rate = 0.2 * np.exp(z + frailty + effect * pathways[:, 0])
    times = random.exponential(1 / np.array([np.full(samples, 0.2), rate, np.full(samples, 0.1)]))
    outcome = sc.Outcome(times.min(axis=0), times.argmin(axis=0), 0)
    x[random.random(x.shape) < missing] = np.nan
    design = {"adjust": pd.DataFrame({"z": z}), "cluster": family if families else None}
    table = sc.gene_set_test(outcome, x, MEMBERS, cause=1, **design, **settings)
    inflation = 1 + (SIZE - 1) * table["correlation"]
    outside = SIZE / (FEATURES - SIZE)
    independent = table["statistic"] * np.sqrt((inflation + outside) / (1 + outside))
    return table.assign(pre_ranked=2 * stdtr(FEATURES - 2, -independent.abs()))


def main(runs: int = 100) -> None:
    print("| members | p < 0.05 | p < 0.005 | pre-ranked, p < 0.05 |\n" + "|---" * 4 + "|")
    for label, design in DESIGNS.items():
        rows = pd.concat(study(seed, **design) for seed in range(runs))
        shares = [(rows.p < 0.05).mean(), (rows.p < 0.005).mean(), (rows.pre_ranked < 0.05).mean()]
        print(f"| {label} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
    planted = pd.concat(study(seed, effect=0.4).query("set == 'set0'") for seed in range(runs))
    print(f"\nA set with a log hazard ratio of 0.4 per SD has q < 0.05 in {(planted.q < 0.05).mean():.0%} of studies.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
