"""Each kind of analysis, with the class of its settings and its `Kind`. Its rules are workflow/rules/NAME.smk."""

import pkgutil

REGISTRY = {
    "scan": ("survcore.study.analyses:Scan", "survcore.analyses.scan:KIND"),
    "atlas": ("survcore.study.atlas:Atlas", "survcore.analyses.atlas:KIND"),
    "model": ("survcore.study.model:ModelAnalysis", "survcore.analyses.model:KIND"),
    "risk": ("survcore.study.risk:Risk", "survcore.analyses.risk:KIND"),
    "joint": ("survcore.study.joint:Joint", "survcore.analyses.joint:KIND"),
    "multistate": ("survcore.analyses.multistate.settings:Multistate", "survcore.analyses.multistate:KIND"),
}


def has_grids(kind: str) -> bool:
    return pkgutil.resolve_name(REGISTRY[kind][1]).grid is not None
