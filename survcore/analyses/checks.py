"""Verdicts on a cohort and its design, which hold for any kind of analysis."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from survcore.estimators.diagnostics import FEW_SAMPLES
from survcore.study.wording import examples
from survcore.text import STR

FEWEST_EVENTS_PER_COEFFICIENT = 10
HOPELESS = 2
DOMINANT_SHARE = 0.2
LARGEST_WEIGHT = 20
CURVES = "Unadjusted curves"  # where it is raised, no summary quotes them
CONFOUNDING = "Confounding"  # the check whose caution stands beside the findings in every summary


class Check(NamedTuple):
    check: str
    caution: bool
    message: str
    fail: bool = False  # the result cannot be used as it stands

    @property
    def verdict(self) -> str:
        if self.fail:
            return "fail"
        return "caution" if self.caution else "pass"


def checks_table(checks: list[Check]) -> pd.DataFrame:
    rows = [(check.check, check.verdict, check.message) for check in checks]
    return pd.DataFrame(rows, columns=["check", "verdict", "message"], dtype=STR)


def events_check(per_coefficient: pd.DataFrame) -> Check:
    """The first row is the cause of interest, and only that can fail."""
    few = per_coefficient["events_per_coefficient"].min() < FEWEST_EVENTS_PER_COEFFICIENT
    seen = ", ".join(f"{row.events_per_coefficient:,.1f} for {row.cause}" for row in per_coefficient.itertuples())
    advice = (
        f" Under {FEWEST_EVENTS_PER_COEFFICIENT}, estimates are unstable: use fewer covariates or merge rare causes."
    )
    size = per_coefficient["coefficients"].iloc[0]
    return Check(
        "Events per coefficient",
        few,
        f"{seen}, with {size} coefficient(s) in each model.{advice if few else ''}",
        fail=per_coefficient["events_per_coefficient"].iloc[0] < HOPELESS,
    )


def weights_check(spread: dict[str, float], n_samples: int, grouped: bool) -> Check:
    name = "Fine–Gray weights"
    if not spread["samples"]:
        idle = " So `censoring_groups` changes no ratio." if grouped else ""
        return Check(name, False, f"No sample stays in a risk set after a competing event, so none is weighted.{idle}")
    heaviest = min(FEW_SAMPLES, spread["samples"])
    # In a small cohort any five samples are a large share.
    dominated = (
        spread["heaviest_share"] > max(DOMINANT_SHARE, 2 * heaviest / n_samples)
        or spread["max_weight"] > LARGEST_WEIGHT
    )
    message = (
        f"The weights of samples kept after a competing event ({spread['samples']:,}) run from "
        f"{spread['min_weight']:.2g} to {spread['max_weight']:.3g}. The heaviest "
        f"{heaviest} hold {spread['heaviest_share']:.1%} of the risk sets."
    )
    advice = (
        " So a few samples dominate. Rely on the cause-specific results or, with delayed entry, set a later `start`."
    )
    return Check(name, dominated, message + (advice if dominated else ""))


def censoring_check(tests: pd.DataFrame, named: list[str] | None, weighted: bool) -> Check:
    """`named` is the study's own `censoring_groups`, and `weighted` says whether censoring weights are used."""
    name = "Censoring"
    found = tests[tests["depends"]]
    if found.empty:
        tested = tests.loc[tests["p"].notna(), "variable"].unique()
        within = " within the censoring groups" if named else ""
        seen = f"No clear dependence{within} on {examples(tested, 8)}."
        return Check(name, False, seen if len(tested) else "Too few censored samples, or no covariate, to test.")
    seen = " ".join(
        f"{process.capitalize()} depends on {variable}: its rates differ {rate_ratio:.1f}-fold."
        for process, variable, rate_ratio in found[["process", "variable", "rate_ratio"]].to_numpy()
    )
    if not weighted:
        return Check(name, False, f"{seen} No model here uses censoring weights, so there is nothing to set.")
    if named is not None:
        remedy = "Remove `censoring_groups`, so that they follow the data."
        return Check(name, True, f"{seen} The censoring weights assume otherwise. {remedy}")
    if found["groups"].max() == 1:
        return Check(name, True, f"{seen} The samples are too few to estimate the censoring weights in groups.")
    return Check(name, False, f"{seen} The censoring weights allow for that, but not the unadjusted curves.")


def judged_models(fits: pd.DataFrame) -> dict[str, str]:
    """The names of the models among these rows. With one cause Fine-Gray repeats Cox, and the report leaves it out."""
    models = set(fits["model"])
    if "cause_specific" in models and fits["cause"].nunique() == 1:
        return {"cause_specific": "Cox"}
    names = {"cause_specific": "cause-specific", "fine_gray": "Fine–Gray"}
    return {model: name for model, name in names.items() if model in models}


def by_model(rows: pd.DataFrame, column: str, models: Mapping[str, str]) -> str:
    """The values of a column with the model that each is in, as in "'age' in the Fine–Gray model"."""
    own = rows[rows["model"].isin(models)].drop_duplicates([column, "model"])
    where = own.groupby(column, sort=False)["model"].agg(
        lambda found: "both models" if len(found) > 1 else f"the {models[found.iloc[0]]} model"
    )
    return "; ".join(f"{examples(names.index, 8)} in {place}" for place, names in where.groupby(where, sort=False))
