"""What a model's coefficients are called in tables and sentences."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from survcore.analyses.model.checks import failing
from survcore.report.formats import listed, number, sentences, singular, telling_decimals, unit_of
from survcore.report.groups import GROUP_TESTS, group_test_name
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.study.wording import spelling


def term_label(row: Any) -> str:
    """From a row of the coefficients table."""
    if pd.notna(row.level):
        return f"{row.variable}: {row.level} vs {row.reference}"
    if row.per_sd and not row.spline:
        return f"{row.term}, per SD"
    if row.spline or pd.isna(row.per) or (row.per == 1 and not unit_of(row)):
        return row.term
    return f"{row.term}, per {_amount(row)}"


def _amount(row: Any) -> str:
    """A step in the variable's own unit, which is named in the plural."""
    return singular(unit_of(row)) if row.per == 1 else f"{number(row.per)} {unit_of(row)}".strip()


def term_labels(coefficients: pd.DataFrame) -> dict[str, str]:
    return {row.term: term_label(row) for row in coefficients.itertuples()}


def conditions(coefficients: pd.DataFrame) -> dict[str, str]:
    """Beside an interaction, a variable's own ratio holds at one value of its partner, as in "where sex is male"."""
    references = coefficients.drop_duplicates("variable").set_index("variable")["reference"]
    held: dict[str, list[str]] = {}
    for product in (name for name in references.index if "*" in name):
        for first in references.index:
            second = product.removeprefix(f"{first}*")
            if second != product and second in references.index:
                for name, other in ((first, second), (second, first)):
                    value = references[other] if pd.notna(references[other]) else 0
                    held.setdefault(name, []).append(f"{other} is {value}")
    return {name: f"where {listed(values)}" for name, values in held.items()}


def adjusted_labels(coefficients: pd.DataFrame) -> dict[str, str]:
    """For the terms of the multivariable model."""
    where = conditions(coefficients)
    return {
        row.term: ", ".join(sentences(term_label(row), where.get(str(row.variable))))
        for row in coefficients.itertuples()
    }


def step_of(row: Any) -> str:
    """What differs between those whom a ratio compares."""
    if pd.notna(row.level):
        return f"{row.variable} ({row.level} against {row.reference})"
    if row.per_sd:
        size = "" if _amount(row) in ("", "1") else f" ({_amount(row)})"
        return f"one standard deviation{size} more of {row.variable}"
    if row.per == 1:
        return f"one {_amount(row) or 'unit'} more of {row.variable}"
    return f"a step of {number(row.per)} {unit_of(row) or 'units'} up in {row.variable}"


def fits_of(results: Results) -> Iterator[tuple[Any, str]]:
    """The rows of the fits table with their titles, those for the cause of interest first."""
    wording = Wording(results.analysis, results.endpoint)
    for fit in sorted(results.table("fits").itertuples(), key=lambda fit: fit.cause != results.analysis.cause):
        yield fit, f"{wording.model(str(fit.model))}, {fit.cause}"


def points(difference: float, limits: Iterable[float] = ()) -> str:
    """In percentage points, with digits that show whether the interval's `limits` hold zero."""
    decimals = telling_decimals(1, [100 * limit for limit in limits], 0)
    return f"{100 * difference:z.{decimals}f}".replace("-", "−")


def whole_tests(tests: pd.DataFrame) -> pd.DataFrame:
    """One fit's test of each variable and interaction: the likelihood ratio where it is valid, else Wald's."""
    rows = tests[tests["test"].isin(["likelihood_ratio", "wald", "interaction"]) & (tests["term"] != "global")]
    return rows.drop_duplicates("term")


def is_adjusted(results: Results) -> bool:
    """Whether the model holds anything but `group_by`."""
    analysis = results.analysis
    others = {*map(spelling, [*analysis.terms, *analysis.strata])} - {spelling(analysis.group_by or "")}
    return bool(others or analysis.principal_components)


def misfit(results: Results, tests: pd.DataFrame) -> str:
    """A warning if the curves assume a constant ratio for the groups, and these tests of the cause reject that."""
    by = results.analysis.group_by or ""
    own = tests[tests["cause"] == results.analysis.cause]
    if not results.analysis.constant_ratio or spelling(by) not in map(spelling, failing(own, "ph")):
        return ""
    return (
        f"The ratio for {by} changes over time, so its adjusted risks, which assume one ratio, can be far off. "
        "Remove `constant_ratio`."
    )


def lacking_likelihood(results: Results) -> bool:
    """Whether some model has no likelihood ratio beside its Wald test."""
    counts = results.table("tests").query("term == 'global'")["test"].value_counts()
    return counts.get("likelihood_ratio", 0) < counts.get("wald", 0)


def group_tests(results: Results) -> list[str]:
    """The names of the tests that compared the groups' rates, and their incidence."""
    tests = results.table("tests").dropna(subset="p").itertuples()
    names = (group_test_name(row) for row in tests if row.test in GROUP_TESTS)
    return list(dict.fromkeys(names))


def ratio_rows(coefficients: pd.DataFrame) -> pd.DataFrame:
    """As a forest plot takes them. A spline's coefficients mean nothing alone."""
    rows = coefficients[~coefficients["spline"]]
    alone = rows["term"].map(term_labels(rows))
    adjusted = rows["term"].map(adjusted_labels(coefficients))
    return rows.assign(label=adjusted.where(rows["fit"] == "multivariable", alone), series=rows["fit"])


def subgroup_rows(subgroups: pd.DataFrame) -> pd.DataFrame:
    rows = subgroups.iloc[pd.factorize(subgroups["term"])[0].argsort(kind="stable")]
    within = [f"{modifier}={subgroup}" for modifier, subgroup in rows[["modifier", "subgroup"]].to_numpy()]
    return rows.assign(
        within=within,
        label=[f"{term}, where {group}" for term, group in zip(rows.get("name", rows["term"]), within, strict=True)],
    )


def window_rows(windows: pd.DataFrame, unit: str = "") -> pd.DataFrame:
    spans = [f"{begin:.4g} to {end:.4g}" for begin, end in windows[["from", "to"]].to_numpy()]
    names = windows.get("name", windows["term"])
    labels = [f"{name}; {span} {unit}".strip() for name, span in zip(names, spans, strict=True)]
    return windows.assign(span=spans, label=labels)
