"""The paragraphs of the methods that all kinds share, from the settings and from what the run found."""

from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.outcome import CENSORED
from survcore.report.cohort import CONTROLS, follow_up, outcomes_of
from survcore.report.formats import as_code, count, counted, duration, listed, paragraph, sentences
from survcore.report.imputation import imputation_methods
from survcore.report.preparation import preparation
from survcore.report.sampled_designs import design_methods
from survcore.report.scores import score_methods
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.study.assays import Assay
from survcore.study.section import WITHHELD

TRANSFORMS = {
    "log2": "transformed to log2(x)",
    "log2p1": "transformed to log2(x + 1)",
    "log_cpm": "transformed to log2 counts per million",
    "rank_normal": "replaced by the normal scores of their ranks",
}
LIBRARY_SIZES = {
    "tmm": " (with library sizes by the trimmed mean of M-values [@robinson2010])",
    "median_of_ratios": " (with library sizes by the median of ratios [@anders2010])",
}
WITHIN_BATCH = {
    "centre": "centred within each batch",
    "standardise": "given the same mean and standard deviation in each batch",
}
STUDENT = "Intervals for ratios used Student's t, with degrees of freedom from the spread of the influences."
PAST_LIMIT = {"half": "set to half that limit", "limit": "set to that limit", "missing": "taken as missing"}
AFTER_GAP = {
    "count": "An event counted also if it came after the last visit.",
    "censor": "Follow-up was censored where the records of any cause ended, also if an event came later.",
}


def population(results: Results) -> str:
    """A clause to follow the number of samples."""
    include = results.analysis.include
    if include is None:
        return ""
    return " that pass a filter" if include == WITHHELD else f" with {as_code(include)}"


def shared_methods(results: Results) -> list[str]:
    study = results.study
    fitted = study.fitted_assays_of(results.name)
    data = [
        _assay(results.words.assay(name), study.measured_assays[name], results)
        for name in fitted
        if name in study.measured_assays
    ]
    data += [
        score_methods(results.words.assay(name), results.words.settings(study.derived_assays[name]))
        for name in fitted
        if name in study.derived_assays
    ]
    data += [
        f"The markers of {results.words.assay(name)} were {TRANSFORMS[study.markers[name].transform]}."
        for name in study.markers_of(results.name)
        if study.markers[name].transform in TRANSFORMS
    ]
    return sentences(
        _cohort(results), design_methods(results), preparation(results), imputation_methods(results), paragraph(*data)
    )


def _cohort(results: Results) -> str:
    analysis = results.analysis
    endpoint = results.endpoint
    outcomes = outcomes_of(results)
    steps = results.table("flow").query("kind == 'sample'")
    total, kept = steps["remaining"].iloc[[0, -1]]
    reasons = [f"{_lower(str(row.step))}, {count(row.excluded)}" for row in steps.itertuples() if row.excluded]
    verbs = dict.fromkeys((CENSORED, CONTROLS), "were")
    ends = [f"{count(n)} {verbs.get(status, 'had')} {status}" for status, n in outcomes[["status", "count"]].values]
    bound = "at most " if results.study.study.disclosure else ""  # the total is then a sum of rounded counts
    source = "cohort" if analysis.design.case_cohort else "files"
    outcome = f"{analysis.cause}{Wording(analysis, endpoint).rivals}" if analysis.cause else "each event"
    if analysis.design.matched:
        ended = "In the sets"
    elif analysis.cause:
        ended = "By the end of follow-up"
    else:
        ended = "As a first event"
    median = follow_up(results)
    return paragraph(
        f"We analysed {counted(kept, 'sample')}{population(results)}"
        + (f", of {bound}{count(total)} in the {source} (left out: {'; '.join(reasons)})." if reasons else "."),
        f"The outcome was the time in {endpoint.unit} from {endpoint.origin} to {outcome}.",
        endpoint.enters_late and "Samples joined the risk sets at their entry (left truncation).",
        endpoint.start is not None
        and f"The analysis was conditional on being event-free at {duration(endpoint.start, endpoint.unit)}.",
        endpoint.first_of and endpoint.after_gap and AFTER_GAP[endpoint.after_gap],
        endpoint.end is not None and f"Follow-up was censored at {duration(endpoint.end, endpoint.unit)}.",
        endpoint.end_date and f"Follow-up was censored on {endpoint.end_date}.",
        f"{ended}, {listed(ends)}" + (", whatever endpoints they had met before." if endpoint.for_each else "."),
        median and f"Median follow-up, by the reverse Kaplan–Meier method [@schemper1996], was {median}.",
        results.withheld
        or (endpoint.for_each and "Each endpoint then left out those not at risk of it.")
        or "Cumulative incidence was estimated by the Aalen–Johansen method [@aalen1978]"
        + (f", overall and by {analysis.group_by}," if analysis.group_by else ",")
        + " with infinitesimal-jackknife standard errors and 95% intervals on the complementary log-log scale.",
        results.study.markers_of(results.name) and "It also counted any samples left out for having no measurement.",
    )


def _lower(reason: str) -> str:
    return reason[:1].lower() + reason[1:]


def _assay(name: str, assay: Assay, results: Results) -> str:
    steps = sentences(
        TRANSFORMS.get(assay.transform, "") + LIBRARY_SIZES.get(assay.library_size, ""),
        WITHIN_BATCH.get(assay.within_batch),
        assay.winsorise and f"winsorised at {100 * assay.winsorise:g}% in each tail",
        assay.impute != "none" and f"imputed, where missing, by the feature's {assay.impute}",
    )
    filters = sentences(
        assay.include and f"had {as_code(assay.include)}",
        f"were missing in at most {100 * assay.max_missing:g}% of the samples",
        assay.min_count
        and f"reached {assay.min_count:g} in {100 * (assay.min_count_share or 0.5):g}% of the observed samples",
        f"had at least {counted(assay.min_carriers, 'carrier')}"
        if assay.min_carriers
        else f"differed from their lowest and their highest value in at least {MIN_CARRIERS} samples",
        assay.min_variance and f"had a variance of at least {assay.min_variance:g}",
    )
    scanned = name in results.analysis.features_by_assay
    return paragraph(
        assay.below_limit and f"In {name}, a value below a limit of detection was {PAST_LIMIT[assay.below_limit]}.",
        assay.above_limit and f"In {name}, a value above a limit was {PAST_LIMIT[assay.above_limit]}.",
        f"The {name} data were {listed(steps) or 'used as given'}.",
        scanned and f"Features were fitted if they {listed(filters)}.",
    )


def _weighting(results: Results) -> str:
    named = results.analysis.censoring_groups
    if named is not None:
        return f"were estimated within {listed(named)}" if named else ""
    if results.endpoint.for_each:
        return "followed, for each endpoint, whatever its censoring or entry depended on"
    tests = results.table("censoring")
    found = tests.loc[tests["depends"] & (tests["groups"] > 1), "variable"].unique().tolist()
    return f"were estimated within groups of {listed(found)}, on which {processes(results)} depended" if found else ""


def processes(results: Results) -> str:
    """What Fine–Gray's weights are the chances of."""
    return "censoring or entry" if results.endpoint.enters_late else "censoring"


def spline_methods(results: Results) -> str:
    described = []
    for name, knots in results.analysis.splines.items():
        if isinstance(knots, int):
            described.append(f"{name} ({knots} knots, at quantiles)")
        else:
            described.append(f"{name} (knots at {listed(f'{knot:g}' for knot in knots)})")
    return f"Restricted cubic splines were used for {listed(described, 100)}." if described else ""


def hazard_methods(results: Results) -> str:
    """How the cause-specific and Fine–Gray models were fitted."""
    analysis = results.analysis
    endpoint = results.endpoint
    ties = {"efron": "Efron's [@efron1977]", "breslow": "Breslow's [@breslow1974]"}[analysis.ties]
    cox = (
        "Cause-specific hazards were modelled by Cox regression [@cox1972], with the other causes as censored and "
        if len(endpoint.cause_names) > 1
        else "The hazard was modelled by Cox regression [@cox1972], with "
    )
    if analysis.design.matched:
        return (
            "Each case was compared with its own controls by conditional logistic regression, fitted as a Cox model "
            "[@cox1972] with a stratum for each set."
        )
    weights = sentences(
        endpoint.enters_late and "allowed for delayed entry [@geskus2011]",
        "fine_gray" in analysis.models and _weighting(results),
    )
    return paragraph(
        "cause_specific" in analysis.models and f"{cox}{ties} method for ties.",
        "fine_gray" in analysis.models
        and f"The subdistribution hazard of {analysis.cause} was modelled by Fine–Gray regression [@fine1999], with "
        "Breslow's [@breslow1974] method for ties and a sandwich variance that allows for the estimated weights.",
        "fine_gray" in analysis.models and weights and f"Its weights {listed(weights)}.",
        results.repeats_cox and "With no competing event, the Fine–Gray model is the same model, and is not shown.",
        analysis.strata and f"Baseline hazards were stratified by {listed(analysis.strata)}.",
        analysis.weights and f"Samples were weighted by {analysis.weights}.",
        analysis.design.case_cohort and STUDENT,
        (analysis.weights or analysis.cluster)
        and "Standard errors were sandwich estimates [@lin1989]"
        + (f", clustered by {analysis.cluster}." if analysis.cluster else ".")
        + f" {STUDENT}",
    )
