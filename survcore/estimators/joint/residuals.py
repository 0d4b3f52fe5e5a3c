"""How well a joint model describes its data, in summaries that hold no row for a subject."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survcore.estimators.grouping import quantile_codes
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.model import LOG_NOISE
from survcore.estimators.joint.posterior import Posterior
from survcore.estimators.joint.prediction import cumulative_hazards
from survcore.estimators.outcome import CENSORED

FEWEST_SUBJECTS = 5
_BINS = 8
_QUANTILES = 40
_TIMES = 10


def measurement_fits(fit: Estimation) -> pd.DataFrame:
    """Each measurement beside its subject's fitted trajectory, with the residual divided by its own SD."""
    model = fit.model
    marker = fit.marker
    n = len(fit.subjects)
    mean = np.empty((n, 2))
    covariance = np.empty((n, 2, 2))
    for block in fit.blocks:
        if block.weight[0] > 0:
            mean[block.rows], covariance[block.rows] = Posterior(block, fit.theta, fit.maximum.grid).random_effects()
    design = model.marker_design(fit.subjects, marker)
    random = design[model.fixed : -1].T
    noise = np.exp(2 * fit.theta[model.fixed + LOG_NOISE])
    fitted = fit.theta[: model.fixed] @ design[: model.fixed] + (random * mean[marker.subject]).sum(axis=1)
    # The fit follows each measurement in part, which shrinks the residual by the trajectory's posterior variance.
    variance = noise - np.einsum("ma,mab,mb->m", random, covariance[marker.subject], random)
    statuses = np.array([CENSORED, *map(str, fit.setting.outcome.causes)])
    return pd.DataFrame(
        {
            "subject": marker.subject,
            "status": statuses[fit.subjects.code[marker.subject]],
            "time": marker.time,
            "observed": marker.value,
            "fitted": model.centre + model.spread * fitted,
            "residual": (design[-1] - fitted) / np.sqrt(np.maximum(variance, 0.01 * noise)),
            "weight": fit.subjects.weight[marker.subject],
        }
    )


def summaries(fit: Estimation) -> dict[str, pd.DataFrame]:
    fits = measurement_fits(fit)
    by_status = (_binned(rows, "time").assign(status=status) for status, rows in fits.groupby("status"))
    count = min(_QUANTILES, len(fits) // FEWEST_SUBJECTS)
    shares = np.arange(1, count) / count
    quantiles = np.quantile(fits["residual"], shares, weights=fits["weight"], method="inverted_cdf")
    return {
        "trajectories": pd.concat(by_status, ignore_index=True),
        "residuals": pd.concat([_binned(fits, by).assign(by=by) for by in ("time", "fitted")], ignore_index=True),
        "residual_quantiles": pd.DataFrame({"normal": ndtri(shares), "residual": quantiles}),
        "observed_expected": _observed_expected(fit),
    }


def _binned(fits: pd.DataFrame, by: str) -> pd.DataFrame:
    count = int(np.clip(fits["subject"].nunique() // FEWEST_SUBJECTS, 1, _BINS))
    bins = quantile_codes(fits[by].to_numpy(), count)
    values = fits[["time", "observed", "fitted", "residual"]].assign(square=fits["residual"] ** 2)
    table = values.mul(fits["weight"], axis=0).groupby(bins).sum().div(fits["weight"].groupby(bins).sum(), axis=0)
    table["residual_sd"] = np.sqrt((table.pop("square") - table["residual"] ** 2).clip(0))
    table["subjects"] = fits["subject"].groupby(bins).nunique()
    table["measurements"] = fits.groupby(bins).size()
    return table[table["subjects"] >= FEWEST_SUBJECTS]


def _observed_expected(fit: Estimation) -> pd.DataFrame:
    """Each cause's events by a time, and the cumulative hazards' sum. The gap is that of the martingale residuals."""
    subjects = fit.subjects
    causes = fit.setting.outcome.causes
    times = np.linspace(subjects.entry.min(), subjects.exit.max(), _TIMES + 1)
    weights = subjects.weight * fit.mean_weight
    expected = np.zeros((len(causes), len(times)))
    for block in fit.blocks:
        if block.weight[0] > 0:
            part = subjects.take(block.rows)
            posterior = Posterior(block, fit.theta, fit.maximum.grid)
            for index, time in enumerate(times):
                hazards = cumulative_hazards(fit, posterior, part, part.entry, np.clip(time, part.entry, part.exit))
                expected[:, index] += (hazards * posterior.mass).sum(axis=2) @ weights[block.rows]
    tables = []
    for code in fit.model.hazards:
        observed = (subjects.exit <= times[:, None]) @ (weights * (subjects.code == code))
        tables.append(
            pd.DataFrame(
                {"cause": causes[code - 1], "time": times, "observed": observed, "expected": expected[code - 1]}
            )
        )
    return pd.concat(tables, ignore_index=True)
