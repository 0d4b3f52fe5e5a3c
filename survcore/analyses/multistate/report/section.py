"""What the page says about the course through several states."""

from survcore.analyses.checks import CURVES, HOPELESS
from survcore.analyses.multistate.report.diagram import diagram
from survcore.analyses.multistate.report.ratios import assumptions_part, ratios_part, with_moves
from survcore.analyses.multistate.report.states import occupancy_part, profiles_part, states_of
from survcore.estimators.grouping import EVERYONE
from survcore.report.checklists import NOTHING
from survcore.report.formats import count, duration, listed, paragraph, percent, ratio_with_interval, sentences
from survcore.report.methods import hazard_methods
from survcore.report.model.labels import step_of
from survcore.report.section import Gallery, Part, Results, Section
from survcore.report.wording import Wording
from survcore.significance import LEVEL

QUOTED = 2
MEANINGS = {
    "State probability": "Of those who began in the first state, the share that is in this state at a given time.",
    "Transition": "A hazard ratio compares rates of one move among those who are in the state that it leaves. It is "
    "not a risk ratio, and alone it does not tell how many will reach a state: that depends on every transition.",
}


def describe(results: Results) -> Section:
    analysis = results.analysis
    wording = Wording(results.analysis, results.endpoint)
    states = states_of(results)
    terms = [*analysis.terms, *wording.components]
    note = "A box counts those who were ever followed in its state, and an arrow the moves that were seen."
    parts = [
        Part("samples", "States and transitions", [Gallery([diagram(results.table("transitions"), states)], note)]),
        occupancy_part(results),
        assumptions_part(results),
    ]
    if terms:
        parts.append(ratios_part(results))
    if analysis.profiles:
        parts.append(profiles_part(results))
    associated = ""
    if terms:
        verb = "are" if len(terms) > 1 else "is"
        associated = f", and how {verb} {listed(terms, 6)} associated with each move"
    return Section(
        question=f"How do samples move through {listed(states[1:])}{associated}?",
        estimand="The probability of each state over time"
        + (", and hazard ratios from one model for each transition." if terms else "."),
        findings=sentences(_counts(results), _probabilities(results), *_ratios(results)),
        design=wording.setting(),
        meanings=MEANINGS,
        parts=parts,
        methods=_methods(results, terms),
    )


def answers(results: Results) -> dict[str, tuple[str, str]]:
    """The ratios are adjusted for each other, if there are any."""
    if results.table("coefficients").empty:
        return dict.fromkeys(("15", "16", "17"), NOTHING)
    if len(results.analysis.terms) > 1:
        return {"15": ("incidence", "the unadjusted ratios")}
    return dict.fromkeys(("16", "17"), NOTHING)


def _counts(results: Results) -> str:
    moves = [f"{count(row.events)} {row.move}" for row in with_moves(results.table("transitions")).itertuples()]
    return f"The transitions were {listed(moves, 10)}."


def _probabilities(results: Results) -> str:
    table = results.table("occupancy").dropna(subset="probability")
    rows = table[(table["group"] == EVERYONE) & table["time"].isin(results.endpoint.horizons)]
    if rows.empty or (results.table("checks")["check"] == CURVES).any():
        return ""
    last = rows["time"].max()
    shares = [f"{percent(row.probability)} in {row.state}" for row in rows[rows["time"] == last].itertuples()]
    return f"At {duration(last, results.endpoint.unit)}, the estimated shares are {listed(shares)}."


def _ratios(results: Results) -> list[str]:
    """The clearest, of those that have one meaning: no spline, and no part of an interaction."""
    rows = results.table("coefficients")
    analysis = results.analysis
    if rows.empty:
        return []
    plain = rows[~rows["spline"] & rows["variable"].isin(set(analysis.terms).difference(*analysis.interactions))]
    # They are picked from every term of every transition, so the level is shared among them all.
    is_clear = (plain["p_wald"] < LEVEL / max(len(plain), 1)) & (plain["note"].fillna("") == "")
    is_supported = plain["events"] >= HOPELESS * plain.groupby(["from", "to"])["term"].transform("size")
    clear = plain[is_clear & is_supported].sort_values("p_wald").rename(columns={"from": "source"})
    wording = Wording(analysis, results.endpoint)
    adjusted = "adjusted for the other terms" if len(analysis.terms) > 1 else ""
    return [
        f"Among those in {row.source}, {step_of(row)} goes with {ratio_with_interval(row)[0]} times the rate of "
        f"{row.to} ({wording.interval(row, adjusted)})."
        for row in clear.head(QUOTED).itertuples()
    ]


def _methods(results: Results, terms: list[str]) -> list[str]:
    analysis = results.analysis
    endpoint = results.endpoint
    moves = with_moves(results.table("transitions"))["move"]
    ran = set(results.table("tests").dropna(subset="p")["test"])
    order = [cause for cause in endpoint.tie_order if cause in endpoint.cause_names]
    return [
        paragraph(
            f"The course was described by a multi-state model [@putter2007] with the transitions {listed(moves, 200)}.",
            order and f"Events on one day were taken to follow each other at once, in the order {', '.join(order)}.",
            "State probabilities were estimated by the Aalen–Johansen method [@aalen1978], with "
            "infinitesimal-jackknife standard errors.",
            endpoint.horizons and "The expected time in each state was the area under its curve.",
        ),
        paragraph(
            terms and f"Each transition had its own baseline hazard and coefficients for {listed(terms, 500)}.",
            terms and hazard_methods(results),
            analysis.splines and f"Restricted cubic splines were used for {listed(analysis.splines, 100)}.",
            analysis.interactions and f"The interactions were {listed(map(' × '.join, analysis.interactions), 100)}.",
            (results.table("transitions")["status"] == "firth").any()
            and "Where the likelihood had no maximum, it had Firth's penalty [@heinze2001].",
            "ph" in ran and "Proportional hazards were tested by the score test for a trend over time [@grambsch1994].",
            results.table("markov")["p"].notna().any()
            and "The Markov assumption was tested by adding the time of arrival in a state to its transitions' models.",
            results.table("profiles")["probability"].notna().any()
            and "The profiles' probabilities came from these models, with intervals from influence functions.",
        ),
    ]
