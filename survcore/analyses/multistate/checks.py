"""Verdicts on the transitions' models, each with its remedy."""

from collections.abc import Iterator

import pandas as pd

from survcore.analyses.checks import FEWEST_EVENTS_PER_COEFFICIENT, Check
from survcore.analyses.model.checks import LARGEST_SHIFT
from survcore.analyses.model.doubts import confounding_checks
from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.task import Task
from survcore.significance import LEVEL
from survcore.study.wording import examples


def verdicts(tables: dict[str, pd.DataFrame], task: Task[Multistate]) -> Iterator[Check]:
    transitions = tables["transitions"]
    tests = tables["tests"]
    influence = tables["influence"]
    if task.analysis.terms or task.analysis.principal_components:
        yield _fits(transitions)
    fitted = transitions[transitions["coefficients"] > 0]
    if len(fitted):
        yield _events(fitted)
    tests = tests[(tests["term"] != "global") & tests["p"].notna()]
    trends = tests[tests["test"] == "ph"]
    if len(trends):
        remedy = "There the ratio is an average over follow-up. A factor can be moved to `strata`."
        yield _assumption("Proportional hazards", trends, "ratio changes over time", remedy)
    bends = tests[(tests["test"] == "linearity") & ~tests["term"].isin(list(task.analysis.splines))]
    if len(bends):
        yield _assumption("Linearity", bends, "line fits worse than a curve", "Name such a term in `splines`.")
    ratios = tables["coefficients"]
    if len(ratios):
        yield from confounding_checks(ratios.assign(term=ratios["term"] + " in " + _moves(ratios)))
    if len(influence):
        yield _influence(influence)
    markov = tables["markov"].dropna(subset="p")
    if len(markov):
        entry = task.cohort.outcome.entry
        yield _markov(markov, late=entry is not None and bool(entry.std() > 0))


def _moves(rows: pd.DataFrame) -> pd.Series:
    return rows["from"] + " → " + rows["to"]


def _fits(transitions: pd.DataFrame) -> Check:
    troubled = transitions[(transitions["status"] != "ok") | (transitions["note"] != "")]
    penalty = troubled["status"].map({"firth": " Its estimates have Firth's penalty."}).fillna("")
    message = " ".join(_moves(troubled) + ": " + troubled["note"] + penalty) if len(troubled) else ""
    return Check("Fits", bool(message), message or "Every model converged.", fail=transitions["loglik"].isna().all())


def _events(fitted: pd.DataFrame) -> Check:
    each = fitted["events"] / fitted["coefficients"]
    few = each < FEWEST_EVENTS_PER_COEFFICIENT
    if not few.any():
        return Check("Events per coefficient", False, f"Each fitted transition has at least {each.min():,.1f}.")
    seen = ", ".join(f"{ratio:.1f} for {move}" for ratio, move in zip(each[few], _moves(fitted[few]), strict=True))
    advice = f"Under {FEWEST_EVENTS_PER_COEFFICIENT}, estimates are unstable: use fewer terms, or merge states."
    return Check("Events per coefficient", True, f"{seen}. {advice}")


def _assumption(name: str, tests: pd.DataFrame, fault: str, remedy: str) -> Check:
    """A term is tested in every transition, so its level is shared among them."""
    level = LEVEL / _moves(tests).nunique()
    failed = tests[tests["p"] < level]
    if failed.empty:
        return Check(name, False, f"No term's {fault} in any transition (p < {level:.2g}).")
    where = "; ".join(
        f"{examples(terms, 8)} in {move}" for move, terms in failed["term"].groupby(_moves(failed), sort=False)
    )
    return Check(name, True, f"The {fault} (p < {level:.2g}) for {where}. {remedy}")


def _influence(influence: pd.DataFrame) -> Check:
    worst = influence.loc[influence["dfbetas"].abs().idxmax()]
    shift = abs(worst["dfbetas"])
    message = (
        f"The most that one sample moves a coefficient is {shift:.2f} standard errors, for {worst['term']!r} in "
        f"{worst['from']} → {worst['to']}."
    )
    large = bool(shift > LARGEST_SHIFT)
    if large:
        message += " Check its values: the influence table names it."
    return Check("Influential samples", large, message)


def _markov(tests: pd.DataFrame, *, late: bool) -> Check:
    name = "Time in earlier states"
    level = LEVEL / len(tests)
    failed = tests[tests["p"] < level]
    if failed.empty:
        return Check(name, False, f"No rate clearly depends on when its state was reached (p < {level:.2g}).")
    unadjusted = (
        "With delayed entry, so may the unadjusted probabilities."
        if late
        else "The unadjusted probabilities do not need that, if censoring is independent of the state."
    )
    message = (
        f"The rate of {', '.join(_moves(failed))} depends on when its state was reached (p < {level:.2g}). The models "
        f"assume that it does not, so those ratios and any profiles may be off. {unadjusted} To count time from the "
        "arrival, study that transition with an endpoint's `after` and `clock: reset`."
    )
    return Check(name, True, message)
