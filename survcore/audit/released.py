"""The settings of a manifest from version 0.1.0, as they must be written today to mean the same."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from survcore.study.wording import spelling

# Those of cross-validated figures, and of a sandwich without outliers.
_REVISED_ERRORS = ("/performance.parquet", "/gain.parquet", "/overview.parquet", "/sensitivity.parquet")
# Those of Firth's estimates, and with weights or clusters.
_REVISED_INTERVALS = ("/associations.parquet", "/leading.parquet", "/coefficients.parquet")


def _is_later(outputs: Iterable[str]) -> bool:
    return any(name.endswith("/cohort_checks.parquet") for name in outputs)  # which every later analysis has


def revised_columns(table: str, outputs: Iterable[str]) -> tuple[str, ...]:
    """What no setting brings back."""
    if _is_later(outputs):
        return ()
    if table.endswith(_REVISED_ERRORS):
        return "se", "ci_low", "ci_high"
    return ("ci_low", "ci_high") if table.endswith(_REVISED_INTERVALS) else ()


def as_meant(settings: dict[str, Any], outputs: Iterable[str]) -> dict[str, Any]:
    """Where a default has changed, the manifest mostly holds the old one. These are the keys that it leaves unset."""
    if _is_later(outputs):
        return settings
    settings = deepcopy(settings)
    for assay in _entries(settings, "assays"):
        assay["min_carriers"] = assay.get("min_carriers") or 1
        if assay.get("format") == "vcf" or ".vcf" in str(assay.get("path")).lower():
            assay["flagged_features"] = "keep"
    for analysis in _entries(settings, "analyses"):
        by = analysis.get("group_by")
        if analysis.get("kind") == "model" and by:
            terms, strata = ({spelling(str(name)) for name in analysis.get(key) or ()} for key in ("terms", "strata"))
            # The group was a term if the model had it so, or had other strata.
            by = spelling(str(by))
            analysis["constant_ratio"] = by not in strata and (by in terms or bool(strata))
    return settings


def _entries(settings: dict[str, Any], section: str) -> list[dict[str, Any]]:
    """Those of a damaged manifest are left for the schema to refuse."""
    entries = settings.get(section)
    return [entry for entry in entries.values() if isinstance(entry, dict)] if isinstance(entries, dict) else []
