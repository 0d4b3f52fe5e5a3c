"""Sentences on what changes during follow-up, for every kind of analysis."""

from survcore.report.formats import listed, paragraph, sentences
from survcore.report.section import Results


def _split(results: Results) -> tuple[list[str], list[str]]:
    """The onsets among the covariates, and the others that vary."""
    onsets = list(results.onsets)
    return onsets, [name for name in results.varying if name not in onsets]


def course_design(results: Results) -> list[str]:
    endpoint = results.endpoint
    (onsets, others) = _split(results)
    return sentences(
        endpoint.after and f"Only those whose first event was {endpoint.after} are studied, from then on.",
        *(
            f"A sample has {name} only strictly after its time, so the wait counts as time without it."
            for name in onsets
        ),
        others and f"At each time, the last earlier value of {listed(others)} is used.",
        endpoint.interval_start and "A sample is at risk only within its intervals, and counts once.",
        endpoint.censor_at
        and f"Follow-up is censored at {listed(endpoint.censor_at)}. Risks are then those of a world without it, and "
        "hold only if those who have it would have fared like those who have not yet.",
    )


def course_methods(results: Results) -> str:
    endpoint = results.endpoint
    (onsets, others) = _split(results)
    by = results.changing_group
    return paragraph(
        endpoint.after
        and f"Samples whose first event was {endpoint.after} were at risk from then on; another event on the same day "
        "was taken to follow it at once.",
        endpoint.interval_start and "Follow-up was given as (start, stop] intervals, and each sample was counted once.",
        endpoint.censor_at and f"Follow-up was censored at {listed(endpoint.censor_at)}.",
        *(f"The covariate {name} was time-dependent: 0 up to its time, and 1 strictly after." for name in onsets),
        others and f"For {listed(others)}, the last value strictly before each time was used.",
        by
        and len(results.table("landmark_curves")) > 0
        and f"Incidence by {by} was described by landmark analysis [@anderson1983], with the log-rank test, and by the "
        "method of Simon and Makuch [@simon1984], with the Mantel–Byar test [@mantel1974].",
    )
