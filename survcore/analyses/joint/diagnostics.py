"""The leading markers' parameters and residuals, and verdicts on the scan."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, checks_table, events_check
from survcore.analyses.joint.fit import leading_markers, refit, stacked
from survcore.analyses.scan.checks import fits_check, inflation_checks
from survcore.analyses.scan.confounding import confounding_checks
from survcore.analyses.scan.ranking import leading_rows
from survcore.analyses.task import Task
from survcore.cohort.joint import covariates_by_key
from survcore.estimators.design import Design
from survcore.significance import LEVEL
from survcore.study.joint import Joint
from survcore.study.wording import examples

TABLES = ("parameters", "trajectories", "residuals", "residual_quantiles", "observed_expected")
LARGEST_MEAN_RESIDUAL = 0.3
SMALLEST_DEVIATE = 3.5
LARGEST_SD_RATIO = 3.0


def run(task: Task[Joint]) -> dict[str, pd.DataFrame]:
    associations = task.table("associations")
    cause = task.cause
    fits = {marker: refit(task, marker) for marker in leading_markers(task)}
    each = {marker: {"parameters": fit.parameters, **fit.diagnostics()} for marker, fit in fits.items()}
    tables = {name: stacked((own[name].assign(feature=m) for m, own in each.items()), ["feature"]) for name in TABLES}
    leading = leading_rows(task)
    checks = [fits_check(associations["status"].value_counts(), associations["p"].count()), _events_check(task)]
    checks += inflation_checks(task.table("summary"), cause)
    checks += confounding_checks(task)
    if fits:
        examined = leading[leading["feature"].isin(list(fits))]
        checks += [_simpler_check(task, associations), _trend_check(examined), *_residual_checks(tables["residuals"])]
    return {"checks": checks_table(checks), "leading": leading, **tables}


def _events_check(task: Task[Joint]) -> Check:
    outcome = task.cohort.outcome
    joint = task.analysis
    size = len(Design.of(covariates_by_key(joint, task.cohort)["adjust"]).names) + len(joint.link.split("_"))
    events = np.bincount(outcome.codes, minlength=len(outcome.causes) + 1)[1:]
    table = pd.DataFrame({"cause": outcome.causes, "events_per_coefficient": events / size, "coefficients": size})
    return events_check(table.sort_values("cause", key=lambda cause: cause != joint.cause, kind="stable"))


def _simpler_check(task: Task[Joint], associations: pd.DataFrame) -> Check:
    fitted = associations.dropna(subset="random").drop_duplicates("feature")
    simpler = fitted["feature"][fitted["random"] != task.analysis.trajectory.random]
    if simpler.empty:
        return Check("Random effects", False, "Every fitted marker has the random effects that the study asks for.")
    message = f"{len(simpler):,} of {len(fitted):,} markers have a single random effect: {examples(simpler)}."
    return Check("Random effects", False, f"{message} See `random` and `note` in the associations table.")


def _trend_check(rows: pd.DataFrame) -> Check:
    name = "Proportional hazards"
    changing = rows[rows["ph_p"] < LEVEL / len(rows)]
    if len(changing):
        which = "; ".join(f"{examples(own.unique())} on {cause}" for cause, own in changing.groupby("cause")["feature"])
        return Check(
            name,
            True,
            f"In the joint model, α changes over time for {which}. Read it as an average, or try another `link`.",
        )
    if not rows["ph_p"].count():
        return Check(name, True, "Whether α changes over time could not be tested.")
    return Check(name, False, "No α of the leading markers clearly changes over time.")


def _residual_checks(bins: pd.DataFrame) -> Iterator[Check]:
    by_time = bins[bins["by"] == "time"]
    spreads = bins[bins["by"] == "fitted"].groupby("feature")["residual_sd"]
    least = np.maximum(LARGEST_MEAN_RESIDUAL, SMALLEST_DEVIATE / np.sqrt(by_time["subjects"]))
    bent = by_time["feature"][by_time["residual"].abs() > least].unique()
    advice = "Try `trajectory: {time: spline}`, or covariates in `by_time`."
    message = f"Residuals depart from zero at some times for {examples(bent)}. {advice}"
    yield Check("Trajectory", len(bent) > 0, message if len(bent) else "The leading markers' residuals stay near zero.")
    uneven = spreads.max().index[spreads.max() > LARGEST_SD_RATIO * spreads.min()]
    message = (
        f"The noise varies more than {LARGEST_SD_RATIO:g}-fold with the level of {examples(uneven)}, and the model "
        "takes it to be constant and normal. Try a `transform` such as log2."
    )
    yield Check(
        "Noise", len(uneven) > 0, message if len(uneven) else "The leading markers' noise is similar at all levels."
    )
