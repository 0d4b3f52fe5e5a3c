import re
from types import SimpleNamespace

import pandas as pd
import pytest

from survcore.report import formats
from survcore.report.scan.wording import ScanWording
from survcore.study.analyses import Scan
from survcore.study.endpoints import Endpoint


def wording(**settings):
    scan = Scan(kind="scan", endpoint="first", cause="progression", **{"assay": "rna"} | settings)
    return ScanWording(scan, Endpoint(causes={"progression": ["p"], "death": ["d"]}, unit="years", origin="diagnosis"))


def row(model, hr, low, high, **more):
    fields = {"feature": "score", "cause": "progression", "per": "sd", "status": "ok", "binary": False}
    return SimpleNamespace(model=model, hr=hr, ci_low=low, ci_high=high, **fields | more)


def test_a_cause_specific_ratio_is_a_rate_among_the_event_free():
    sentence = wording().finding(row("cause_specific", 1.5, 1.12, 2.01))
    for phrase in ("event-free", "one standard deviation", "1.50 times the rate of progression", "1.12 to 2.01"):
        assert phrase in sentence
    assert not re.search("risk|probability|incidence", sentence)


@pytest.mark.parametrize(
    ("estimate", "direction"),
    [((1.18, 1.01, 1.38), "a higher"), ((0.8, 0.7, 0.9), "a lower"), ((1.18, 0.9, 1.5), "no clear difference in the")],
)
def test_a_subdistribution_ratio_gives_only_the_direction_of_the_incidence(estimate, direction):
    sentence = wording().finding(row("fine_gray", *estimate, per="unit"))
    assert f"{direction} cumulative incidence of progression" in sentence
    assert "one unit more of score" in sentence
    assert f"subdistribution hazard ratio is {estimate[0]:.2f}" in sentence
    assert not re.search("risk|rate|times|event-free|% (higher|lower)", sentence)


def test_a_factors_level_is_compared_with_its_reference():
    words = wording(assay=None, variables=["grade"])
    level = row("cause_specific", 2.5, 1.5, 4, per="unit", binary=True, feature="grade=c")
    assert "grade=c (against its reference level) goes with 2.50 times" in words.finding(level)


def test_a_mutation_is_compared_with_its_absence():
    mutation = row("cause_specific", 2.5, 1.5, 4, per="unit", binary=True, carriers=46, carrier_events=12, n=1260)
    assert "score (1 against 0) goes with 2.50 times" in wording().finding(mutation)
    assert wording().basis(mutation).endswith("1,260, 46 carriers with 12 events")


def test_an_interaction_is_a_ratio_of_ratios():
    subgroups = {"level_0": "placebo", "level_1": "drug", "beta_0": 0, "beta_1": 0.6931}
    sentence = wording(adjust=["arm"], interaction="arm").finding(row("fine_gray", 2, 1.5, 3, **subgroups))
    assert "ratio of subdistribution hazard ratios for drug against placebo is 2.00" in sentence
    assert "1.00 at arm = placebo and 2.00 at drug" in sentence


def test_the_design_names_what_was_set_and_claims_no_cause():
    words = wording(adjust=["age", "sex"], strata=["site"], weights="w", cluster="family", feature_adjust=["cna"])
    text = " ".join([words.question(), *words.design(), *words.meanings(["fine_gray", "cause_specific"]).values()])
    for phrase in ("age, sex and the same feature in cna", "site", "by w", "family", "years since diagnosis"):
        assert phrase in text
    assert "death as a competing event" in text
    assert "neither a risk ratio nor a rate among the event-free" in text
    assert not re.search(r"\b(causes|effect|leads to|increases|reduces|protects)\b", text)


@pytest.mark.parametrize("model", ["cause_specific", "fine_gray"])
def test_a_finding_names_its_population_unit_and_adjustment(model):
    sentence = wording(adjust=["age"], strata=["site"]).finding(row(model, 1.5, 1.1, 2, status="firth"))
    assert sentence.startswith("In the cohort as a whole" if model == "fine_gray" else "Among those still event-free")
    for phrase in ("one standard deviation more", "adjusted for age, within strata of site", "Firth"):
        assert phrase in sentence
    assert "unadjusted" in wording().finding(row(model, 1.5, 1.1, 2))


@pytest.mark.parametrize(("own_p", "rival_beta", "warned"), [(0.6, 0.7, True), (0.6, -0.7, False)])
def test_an_incidence_that_only_mirrors_a_competing_cause_is_explained(own_p, rival_beta, warned):
    rows = [
        row("cause_specific", 1, 0.9, 1.1, beta=0, p=own_p, q=own_p),
        row("cause_specific", 2, 1.8, 2.2, beta=rival_beta, p=1e-9, q=1e-9, cause="death"),
        row("fine_gray", 0.8, 0.7, 0.9, beta=-0.2, p=1e-4, q=1e-3),
    ]
    text = " ".join(wording().headlines({"score": pd.DataFrame(map(vars, rows))}))
    assert ("which leaves fewer at risk of progression" in text) == warned


def test_the_first_screen_names_no_feature_that_fails_the_correction():
    rows = pd.DataFrame([vars(row("cause_specific", 1.2, 1.1, 1.3, beta=0.2, p=0.001, q=0.2))])
    assert wording().headlines({"score": rows}) == []


def test_the_tally_keeps_rates_apart_from_incidence():
    fits = [("cause_specific", "progression", 1), ("cause_specific", "death", 0), ("fine_gray", "progression", 4)]
    fits = [SimpleNamespace(model=model, cause=cause, significant=n, tested=300) for model, cause, n in fits]
    assert wording().tally(fits) == (
        "Of 300 features tested, 1 is associated with the rate of progression, none with the rate of death and 4 with "
        "the cumulative incidence of progression (q < 0.05)."
    )


def test_numbers():
    assert [formats.p_value(p) for p in (0.05, 9.99e-6, 0)] == ["0.050", "1.0×10⁻⁵", "<10⁻³⁰⁰"]
    assert formats.ratio_with_interval(row("fine_gray", 1.5, 0.0123, 12345)) == ["1.50", "0.012", "12,345"]
    assert formats.ratio_with_interval(row("fine_gray", 1.0004, 0.9999, 1.0012)) == ["1.0004", "0.9999", "1.0012"]


@pytest.mark.parametrize(("assay", "subject"), [("proteins", "proteins"), ("proteomics", "proteomics features")])
def test_an_assay_in_the_plural_names_its_features(assay, subject):
    assert wording(assay=assay).question().startswith(f"Which {subject} are")
