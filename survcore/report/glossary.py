"""What the first screen explains, once for the whole study."""

from collections.abc import Iterable

from survcore.analyses import KINDS
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.significance import FALSE_DISCOVERY_RATE, RATE_TEXT

TERMS = {
    "hazard ratio": "Compares rates of an event among those who have not yet had it. 1 is no difference, 2 twice the "
    "rate, and 0.5 half. It is not a ratio of risks.",
    "cause-specific hazard ratio": "Compares rates of one event among those who have had no event yet. 1 is no "
    "difference, 2 twice the rate, and 0.5 half. It is not a ratio of risks.",
    "subdistribution hazard ratio": "From the Fine–Gray model. Above 1, a larger share ends up having the event. "
    "That may merely mean that fewer have a competing event first.",
    "odds ratio": "Compares each case with its own matched controls. 1 is no difference.",
    "q": f"The false discovery rate. Among all findings with q under {FALSE_DISCOVERY_RATE}, "
    f"about {RATE_TEXT} at most are expected to be chance.",
    "AUC": "How often one who has the event got a higher predicted risk than one who does not. 0.5 is chance, and 1 "
    "perfect.",
    "O/E and slope": "Both are 1 if predicted risks match the observed ones.",
}


def terms_of(results: Results) -> list[str]:
    """Those that an analysis's findings use."""
    tables = KINDS[results.analysis.kind].results
    if "performance" in tables:
        return ["AUC", "O/E and slope"]
    wording = Wording(results.analysis, results.endpoint)
    terms = list(map(wording.measure, results.analysis.models))
    return [*terms, "q"] if "associations" in tables else terms


def glossary(terms: Iterable[str]) -> dict[str, str]:
    used = set(terms)
    if "cause-specific hazard ratio" in used:  # which then says the same
        used.discard("hazard ratio")
    return {term if term == "q" else term[0].upper() + term[1:]: TERMS[term] for term in TERMS if term in used}
