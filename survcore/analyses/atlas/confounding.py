"""Whether an atlas's hits hold under fuller adjustments, in the endpoints that have the most."""

from collections import Counter
from collections.abc import Mapping

from survcore.analyses.checks import CONFOUNDING, Check
from survcore.analyses.scan.confounding import MOST_HITS, Loss, worst_loss
from survcore.analyses.task import Task
from survcore.results.pieces import Pieces, smallest
from survcore.significance import HIT_TEXT
from survcore.study.atlas import Atlas
from survcore.study.wording import examples

MOST_ENDPOINTS = 5


def _hits(task: Task[Atlas]) -> Pieces:
    """In the first model, as the summary counts them."""
    model = task.models_and_causes[0][0]
    pieces = task.pieces("hits", ["endpoint", "feature", "model", "neg_log10_p"])
    return (rows[rows["model"] == model] for rows in pieces)


def richest_endpoints(task: Task[Atlas]) -> list[str]:
    counts: Counter[str] = Counter()
    for rows in _hits(task):
        counts.update(rows["endpoint"].value_counts().to_dict())
    return [name for name, hits in counts.most_common(MOST_ENDPOINTS) if hits]


def endpoint_loss(task: Task[Atlas], endpoint: str, scan: Task) -> Loss | None:
    own = (rows[rows["endpoint"] == endpoint] for rows in _hits(task))
    hits = smallest(own, "neg_log10_p", MOST_HITS, falling=True)["feature"].tolist()
    return worst_loss(scan, task.models_and_causes[0], hits, len(scan.feature_source.rows))


def confounding_checks(task: Task[Atlas], losses: Mapping[str, Loss | None]) -> list[Check]:
    """`losses` are by endpoint. It fails if most of the hits that were examined are lost."""
    confounded = {name: loss for name, loss in losses.items() if loss and loss.is_confounding}
    if not confounded:
        steady = f"Fuller adjustments show no clear confounding of the hits in {examples(losses)}, which have the most."
        return [Check(CONFOUNDING, False, steady)] if any(losses.values()) else []
    counts = {name: sum((rows["endpoint"] == name).sum() for rows in _hits(task)) for name in losses}
    lost = sum(counts[name] * loss.lost / loss.hits for name, loss in confounded.items() if loss.is_beyond_chance)
    name, worst = max(confounded.items(), key=lambda each: each[1].lost)
    others = [other for other in confounded if other != name]
    message = f"Once {worst.condition}, {HIT_TEXT} is lost for {worst.lost:,} of {worst.hits:,} hit(s) in {name}."
    if others:
        message += f" Hits are also lost in {examples(others)}."
    return [Check(CONFOUNDING, True, f"{message} {worst.advice}", fail=bool(lost > sum(counts.values()) / 2))]
