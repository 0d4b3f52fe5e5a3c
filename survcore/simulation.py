"""A seeded competing-risks omics study whose truths are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.errors import InputError

FADES_AT = 18.0
RELAPSE_RATE = 0.009
DEATH_RATE = 0.007
MODULE_SIZE = 10
MODULE_CORRELATION = 0.3
# Log hazard ratios per SD. Relapse's changes from `relapse_early` to `relapse_late` at month FADES_AT.
PLANTED = {
    "relapse_driver": {"relapse_early": 0.5, "relapse_late": 0.5, "death": 0.0},
    "death_driver": {"relapse_early": 0.0, "relapse_late": 0.0, "death": 1.3},
    "fading": {"relapse_early": 1.0, "relapse_late": 0.0, "death": 0.0},
}
MONTHS_BETWEEN_VISITS = 12
MARKER_NOISE = 0.8


@dataclass(frozen=True)
class SimulatedStudy:
    """`truth` has the log hazard ratios of the planted features. The rest have none."""

    samples: pd.DataFrame
    features: pd.DataFrame
    visits: pd.DataFrame
    truth: pd.DataFrame


def simulate(n_samples: int = 1500, n_features: int = 300, seed: int = 1) -> SimulatedStudy:
    """Patients followed for up to 120 months until `relapse`, `death` before relapse, or independent censoring.

    `samples` has time, status, age, sex and stage. Three features are planted among correlated noise:
    `relapse_driver` raises the rate of relapse. `death_driver` raises only the rate of death, so it lowers the
    incidence of relapse while leaving its rate alone. `fading` raises the rate of relapse for 18 months only.
    `visits` has two yearly markers: `tumour_marker` is a noisy reading of `relapse_driver`, and `bystander` is noise.
    """
    if n_samples < 2 or n_features < len(PLANTED):
        raise InputError(
            f"Cannot simulate {n_samples} samples and {n_features} features. "
            f"Ask for at least 2 samples and {len(PLANTED)} features."
        )
    # Separate streams keep the patients the same whatever the number of features.
    patients, noise, clinic = np.random.default_rng(seed).spawn(3)
    index = pd.Index([f"P{number:05d}" for number in range(1, n_samples + 1)], name="sample")
    truth = pd.DataFrame.from_dict(PLANTED, orient="index").rename_axis("feature")
    planted = patients.standard_normal((n_samples, len(truth)))
    samples = _follow_up(patients, planted, truth).set_axis(index)

    scores = np.hstack([planted, _coexpressed(noise, n_samples, n_features - len(truth))])
    values = noise.uniform(6, 12, n_features) + noise.uniform(0.5, 1.5, n_features) * scores
    names = [*truth.index, *(f"gene_{number:04d}" for number in range(1, n_features - len(truth) + 1))]
    visits = _visits(clinic, samples["time"], planted[:, truth.index.get_loc("relapse_driver")])
    return SimulatedStudy(samples, pd.DataFrame(values.round(3), index, names), visits, truth)


def _follow_up(random: np.random.Generator, planted: NDArray[np.float64], truth: pd.DataFrame) -> pd.DataFrame:
    size = len(planted)
    age = random.normal(62, 10, size).clip(25, 95).round()
    male = random.random(size) < 0.5
    stage = random.choice(3, size, p=[0.35, 0.4, 0.25])
    relapse_rate = RELAPSE_RATE * np.exp(0.01 * (age - 62) + 0.4 * (stage - 1))
    early, late = (relapse_rate * np.exp(planted @ truth[f"relapse_{when}"].to_numpy()) for when in ("early", "late"))
    death_rate = DEATH_RATE * np.exp(0.05 * (age - 62) + 0.25 * (male - 0.5) + planted @ truth["death"].to_numpy())

    relapse = random.exponential(1 / early)
    relapse = np.where(relapse <= FADES_AT, relapse, FADES_AT + random.exponential(1 / late))
    censoring = np.minimum(random.uniform(60, 120, size), random.exponential(400, size))
    times = np.column_stack([censoring, relapse, random.exponential(1 / death_rate)])
    return pd.DataFrame(
        {
            "time": np.ceil(times.min(axis=1) * 100) / 100,
            "status": np.array(["censored", "relapse", "death"])[times.argmin(axis=1)],
            "age": age.astype(int),
            "sex": np.where(male, "male", "female"),
            "stage": np.array(["I", "II", "III"])[stage],
        }
    )


def _visits(random: np.random.Generator, follow_up: pd.Series, driver: NDArray[np.float64]) -> pd.DataFrame:
    """Everyone's `tumour_marker` drifts alike, so a unit of its true value has the hazard ratio of the driver's SD."""
    schedule = np.arange(0, follow_up.max(), MONTHS_BETWEEN_VISITS)
    patient, visit = np.nonzero(schedule < follow_up.to_numpy()[:, None])
    time = schedule[visit]
    true = {
        "tumour_marker": 5 + driver[patient] + 0.01 * time,
        "bystander": 5 + random.standard_normal(len(follow_up))[patient],
    }
    measured = {name: random.normal(level, MARKER_NOISE).round(3) for name, level in true.items()}
    return pd.DataFrame({"sample": follow_up.index[patient], "time": time, **measured})


def _coexpressed(random: np.random.Generator, n_samples: int, n_features: int) -> NDArray[np.float64]:
    """Standard normal columns, correlated within modules as genes are."""
    module = np.arange(n_features) // MODULE_SIZE
    shared = random.standard_normal((n_samples, n_features // MODULE_SIZE + 1))[:, module]
    own = random.standard_normal((n_samples, n_features))
    return np.sqrt(MODULE_CORRELATION) * shared + np.sqrt(1 - MODULE_CORRELATION) * own
