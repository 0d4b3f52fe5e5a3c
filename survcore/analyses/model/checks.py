"""Verdicts on a model's assumptions, each with its remedy."""

from collections.abc import Iterator

import pandas as pd

from survcore.analyses.checks import Check, by_model, judged_models
from survcore.significance import LEVEL

LARGEST_SHIFT = 0.5  # in standard errors


def failing(tests: pd.DataFrame, test: str) -> list[str]:
    """The terms that fail a test in any of the fits."""
    return _failures(tests, test)["term"].unique().tolist()


def _failures(tests: pd.DataFrame, test: str) -> pd.DataFrame:
    return tests[(tests["test"] == test) & (tests["term"] != "global") & (tests["p"] < LEVEL)]


def verdicts(tables: dict[str, pd.DataFrame], cause: str) -> Iterator[Check]:
    """The assumptions are judged for the cause of interest."""
    yield _fits(tables["fits"], cause)

    def of_cause(name: str) -> pd.DataFrame:
        return tables[name][tables[name]["cause"] == cause]

    tests = of_cause("tests")
    influence = of_cause("influence")
    terms = of_cause("coefficients")
    tested = set(tests.loc[tests["p"].notna(), "test"])
    models = judged_models(tables["fits"])
    if "ph" in tested:
        changing = by_model(_failures(tests, "ph"), "term", models)
        message = (
            f"For {cause}, the ratio changes over time (p < {LEVEL}) for {changing}. There the single ratio is an "
            "average over follow-up. Report the ratios within windows, or move a factor to `strata`. In a large study "
            "a trivial change is significant, so see the plots."
        )
        steady = f"No ratio for {cause} clearly changes over time."
        yield Check("Proportional hazards", bool(changing), message if changing else steady)
    if "linearity" in tested:
        bends = _failures(tests, "linearity")
        bending = by_model(bends[~bends["term"].isin(terms.loc[terms["spline"], "variable"])], "term", models)
        message = f"A curve fits better than a line (p < {LEVEL}) for {bending}. Name such a term in `splines`."
        straight = f"For {cause}, no term that enters as a line clearly bends."
        yield Check("Linearity", bool(bending), message if bending else straight)
    if len(influence):
        worst = influence.loc[influence["dfbetas"].abs().idxmax()]
        shift = abs(worst["dfbetas"])
        message = f"The most that one sample moves a coefficient of {cause} is {shift:.2f} standard errors, "
        message += f"for {worst['term']!r}."
        if shift > LARGEST_SHIFT:
            message += " Check its values: the influence table names it. A skewed term may need a transform."
        yield Check("Influential samples", shift > LARGEST_SHIFT, message)


def _fits(fits: pd.DataFrame, cause: str) -> Check:
    firth = " So the likelihood has no finite maximum, and the estimates have Firth's penalty."
    troubles = [
        f"{'Fine–Gray' if fit.model == 'fine_gray' else 'Cause-specific'} model of {fit.cause}: {fit.note}"
        + (firth if fit.status == "firth" else "")
        for fit in fits[fits["note"] != ""].itertuples()
    ]
    unfitted = fits.loc[fits["cause"] == cause, "loglik"].isna().all()
    return Check("Fits", bool(troubles), " ".join(troubles) or "Every model converged.", fail=bool(unfitted))
