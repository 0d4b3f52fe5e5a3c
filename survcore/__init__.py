"""Omics survival studies with competing risks."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the command line starts without the scientific stack.
_HOMES = {
    "Course": "estimators.multistate.course",
    "InputError": "errors",
    "Outcome": "estimators.outcome",
    "Stated": "estimators.joint.contrasts",
    "Trajectory": "estimators.joint.data",
    "aalen_johansen": "estimators.incidence",
    "case_cohort": "estimators.sampled_designs",
    "cox": "library.regression",
    "cross_validate": "estimators.prediction.library",
    "elastic_net": "estimators.penalised.elastic_net",
    "fine_gray": "library.regression",
    "gene_set_test": "estimators.gene_sets.library",
    "gray_test": "estimators.rank_tests",
    "impute": "library.regression",
    "joint_model": "estimators.joint.fit",
    "kaplan_meier": "estimators.descriptive",
    "landmark_curves": "estimators.landmarks",
    "load_model": "analyses.risk.predictor",
    "log_log": "estimators.descriptive",
    "logrank_test": "estimators.rank_tests",
    "matched_outcome": "estimators.sampled_designs",
    "mean_gain": "estimators.validation.validate",
    "median_times": "estimators.descriptive",
    "meta_analysis": "estimators.meta",
    "multistate": "estimators.multistate.model",
    "plot_curves": "report.model.figures",
    "plot_log_log": "report.model.figures",
    "ranked_list": "estimators.meta",
    "read_gene_sets": "readers.gene_sets",
    "restricted_means": "estimators.restricted_means",
    "risk_curves": "estimators.prediction.library",
    "risk_group_test": "estimators.validation.risk_groups",
    "risk_model": "estimators.prediction.library",
    "save_model": "analyses.risk.predictor",
    "scan": "estimators.scan",
    "scan_endpoints": "estimators.atlas",
    "scan_joint": "estimators.joint.scan",
    "scan_markers": "estimators.markers",
    "scores": "library.scores",
    "simulate": "simulation",
    "start_stop": "estimators.intervals",
    "state_occupancy": "estimators.multistate.occupancy",
    "table_one": "estimators.descriptive",
    "time_in_state": "estimators.multistate.occupancy",
    "validate_centres": "estimators.validation.centres",
    "validate": "estimators.validation.validate",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'survcore' has no attribute {name!r}")
    return getattr(import_module(f"survcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
