"""Verdicts on a model's assumptions, each with its remedy."""

from collections.abc import Iterator

import pandas as pd

from survcore.analyses.checks import Check
from survcore.study.wording import examples

LEVEL = 0.05
LARGEST_SHIFT = 0.5  # in standard errors


def failing(tests: pd.DataFrame, test: str) -> list[str]:
    """The terms that fail a test in any of the fits."""
    rows = tests[(tests["test"] == test) & (tests["term"] != "global") & (tests["p"] < LEVEL)]
    return rows["term"].unique().tolist()


def verdicts(tables: dict[str, pd.DataFrame], cause: str) -> Iterator[Check]:
    """The assumptions are judged for the cause of interest."""
    yield _fits(tables["fits"], cause)
    tests, influence, terms = (
        tables[name][tables[name]["cause"] == cause] for name in ("tests", "influence", "coefficients")
    )
    tested = set(tests.loc[tests["p"].notna(), "test"])
    if "ph" in tested:
        changing = failing(tests, "ph")
        message = (
            f"The ratio changes over time for {examples(changing, 8)} (p < {LEVEL}), so the single ratio is an average "
            "over follow-up. Report the ratios within windows, or move a factor to `strata`. In a large study a "
            "trivial change is significant, so see the plots."
        )
        yield Check(
            "Proportional hazards", bool(changing), message if changing else "No ratio clearly changes over time."
        )
    if "linearity" in tested:
        splines = set(terms.loc[terms["spline"], "variable"])
        bending = [term for term in failing(tests, "linearity") if term not in splines]
        message = (
            f"A curve fits better than a line for {examples(bending, 8)} (p < {LEVEL}). Name such a term in `splines`."
        )
        yield Check("Linearity", bool(bending), message if bending else "No term that enters as a line clearly bends.")
    if len(influence):
        worst = influence.loc[influence["dfbetas"].abs().idxmax()]
        shift = abs(worst["dfbetas"])
        message = f"The most that one sample moves a coefficient is {shift:.2f} standard errors, for {worst['term']!r}."
        advice = " Check its values: the influence table names it. A skewed term may need a transform."
        yield Check("Influential samples", shift > LARGEST_SHIFT, message + advice * bool(shift > LARGEST_SHIFT))


def _fits(fits: pd.DataFrame, cause: str) -> Check:
    firth = " So the likelihood has no finite maximum, and the estimates have Firth's penalty."
    troubles = [
        f"{'Fine–Gray' if fit.model == 'fine_gray' else 'Cause-specific'} model of {fit.cause}: {fit.note}"
        + (firth if fit.status == "firth" else "")
        for fit in fits[fits["status"] != "ok"].itertuples()
    ]
    unfitted = fits.loc[fits["cause"] == cause, "loglik"].isna().all()
    return Check("Fits", bool(troubles), " ".join(troubles) or "Every model converged.", fail=bool(unfitted))
