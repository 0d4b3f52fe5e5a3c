"""How a scan was done, from its settings and from the fits that it made."""

from survcore.report.formats import capital, count, counted, listed, paragraph
from survcore.report.methods import hazard_methods, processes, spline_methods
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Results
from survcore.significance import HIT_TEXT

TESTS = {
    "likelihood_ratio": "the likelihood-ratio test",
    "penalised_likelihood_ratio": "the penalised likelihood-ratio test",
    "saddlepoint": "a score test with a saddlepoint approximation [@bi2020]",
    "score": "the score test",
    "screen": "the screen's score test",
}
VARIANTS = {
    "unadjusted": "without covariates",
    "adjusted": "with the covariate set {name}",
    "rank_normal": "as normal scores of the ranks",
    "spline": "as restricted cubic splines",
    "without_early": "without {early}",
    "without_influential": "without the most influential samples ({share:g}% of those not at the commonest value)",
}


def scan_methods(results: Results, wording: ScanWording, pers: list[str]) -> list[str]:
    scan = results.analysis
    summary = results.table("summary")
    used = results.counts("associations", "p_method")
    tests = [
        TESTS.get(str(name), str(name)) + (f" ({counted(n, 'fit')})" if len(used) > 1 else "")
        for name, n in used.items()
    ]
    covered = summary["features"].iloc[0]
    tested = summary["tested"].max()
    firth = summary["firth"].sum()
    weights = results.counts("associations", "censoring_weights")
    followed = sum(n for by, n in weights.items() if str(by).split(", ")[-1] == "feature")
    family = "across all endpoints" if results.endpoint.for_each else "and cause"
    fitting = paragraph(
        f"The scan covered {wording.count_features(covered)}, "
        f"{wording.adjustment}, as a linear term {wording.scale(pers)}, on the samples that had its value.",
        0 < tested < covered and f"Of these, {count(tested)} passed the filters and could be fitted.",
        wording.varying and "A marker was a time-varying covariate, with its last value strictly before each time.",
        spline_methods(results),
        scan.variables and "A factor's levels were fitted together, each against the first.",
        scan.interaction and f"The term tested was its product with {scan.interaction}.",
        hazard_methods(results),
        followed
        and f"{capital(processes(results))} depended on {counted(followed, 'feature')}; for each, the Fine–Gray "
        "weights also followed that feature, through piecewise regressions on it.",
        f"A fit needed at least {counted(scan.min_events, 'event')}.",
        scan.screen
        and f"Features whose score test left room for a p below {scan.screen:g} were fitted in full; the others "
        "have its approximate estimate and p.",
        firth and f"In {counted(firth, 'fit')} with no finite maximum, Firth's penalty was used [@heinze2001].",
        tests
        and f"P-values came from {listed(tests)}, and were adjusted within each model {family} by the "
        f"Benjamini–Hochberg method [@benjamini1995]; {HIT_TEXT} was called significant. Intervals are Wald's, at 95%.",
        firth and "Those of penalised fits instead approximate the profile likelihood's, and agree with their tests.",
    )
    examined, varied = (
        len(results.table(name).filter(["endpoint", "feature"]).drop_duplicates())
        for name in ("schoenfeld", "sensitivity")
    )
    variants = _variants(results)
    horizons = [
        f"{horizon:g}" for horizon in results.table("calibration").dropna(subset="observed")["horizon"].unique()
    ]
    checking = paragraph(
        examined
        and "Proportional hazards were tested by a score test for a trend in time [@grambsch1994]. Residuals "
        f"were plotted for the {_leading(results, examined)}.",
        horizons
        and f"Predicted incidence at {listed(horizons)} {results.endpoint.unit} was compared with Aalen–Johansen "
        "estimates in the same data (apparent calibration).",
        variants and f"Sensitivity analyses refitted the {_leading(results, varied)} {listed(variants, 20)}.",
    )
    return [fitting, checking]


def _leading(results: Results, number: int) -> str:
    if results.endpoint.for_each:
        named = " or named in the study" if results.analysis.examine else ""
        return f"{counted(number, 'pair')} with the smallest p{named}"
    return f"{'feature' if number == 1 else counted(number, 'feature')} with the smallest p"


def _variants(results: Results) -> list[str]:
    settings = results.analysis.sensitivity
    early = "the start of each sample's follow-up (a tenth of the events)"
    if settings.early is not None:
        early = f"the first {settings.early:g} {results.endpoint.unit} of each sample's follow-up"
    ran = results.table("sensitivity").dropna(subset="p").itertuples()
    fields = {"share": 100 * settings.influential, "early": early}
    phrases = (VARIANTS[row.variant].format(name=row.detail, **fields) for row in ran if row.variant != "main")
    return list(dict.fromkeys(phrases))
