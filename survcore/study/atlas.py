"""A scan of many endpoints."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from survcore.study.analyses import Scan
from survcore.study.section import Many, Text

# A scan's other keys describe one endpoint, so an atlas refuses them.
_KEYS = (
    *("kind", "endpoint", "cause", "causes", "models", "include", "strata", "ties", "weights", "cluster"),
    *("censoring_groups", "principal_components", "assay", "variables", "features", "adjust", "splines"),
    *("feature_adjust", "interaction", "screen", "min_events", "sensitivity", "examine"),
    *("missing_covariates", "imputations", "auxiliary"),
)


class Atlas(Scan):
    """What a scan becomes when its endpoint has `for_each`: an [atlas](scans.md#an-atlas-of-many-diseases)."""

    takes_varying = False
    kind: Literal["atlas"]  # type: ignore[assignment]
    """The kind of analysis."""
    examine: dict[Text, Many[Text]] = Field({}, max_length=20)  # type: ignore[assignment]
    """Endpoints, each with features to examine beside the five leading pairs, as in `{stroke: [IL6]}`."""

    @property
    def examined_features(self) -> list[str]:
        return [feature for features in self.examine.values() for feature in features]

    def varying_conflicts(self, varying: list[str]) -> Iterator[str]:
        if varying:
            yield f"adjust: {varying[0]!r} varies in time, which an atlas cannot take. Use a grid of endpoints."

    def conflicts(self) -> Iterator[str]:
        for key, field in type(self).model_fields.items():
            if key not in _KEYS and getattr(self, key) not in (field.default, None):
                yield f"{key}: does not apply to many endpoints at once. Use a scan of one endpoint, or a grid."
                return
        yield from super().conflicts()


def with_atlases(study: Any) -> Any:
    """The study as it was typed, with `kind: atlas` for each scan of an endpoint that has `for_each`."""

    def entries(section: str) -> dict[Any, Any]:
        given = study.get(section) if isinstance(study, Mapping) else None
        named = given.items() if isinstance(given, Mapping) else ()
        return {name: entry for name, entry in named if isinstance(entry, Mapping)}

    listing = {str(name) for name, endpoint in entries("endpoints").items() if endpoint.get("for_each")}
    atlases = {
        name: {**analysis, "kind": "atlas"}
        for name, analysis in entries("analyses").items()
        if analysis.get("kind") == "scan" and str(analysis.get("endpoint")).strip() in listing
    }
    return {**study, "analyses": {**study["analyses"], **atlases}} if atlases else study
