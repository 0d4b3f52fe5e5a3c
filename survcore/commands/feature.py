"""`feature`: one feature of a finished scan, refitted and drawn as the report draws a leading one."""

import shutil
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.atlas.endpoints import scans_of
from survcore.analyses.scan.calibration import calibration_tables
from survcore.analyses.scan.diagnostics import are_binary
from survcore.analyses.scan.refit import Refit, refits_of
from survcore.analyses.scan.residuals import residual_tables
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.assays.store import find_names
from survcore.cohort.endpoints.for_each import read_listed
from survcore.errors import InputError
from survcore.jobs.finished import finished_task
from survcore.report.feature_page import feature_files
from survcore.report.vocabulary import Vocabulary
from survcore.results.files import write_bytes
from survcore.results.pieces import joined
from survcore.results.tables import write_table
from survcore.study.wording import examples, suggestion

ESTIMATED = ("ok", "firth", "screened_out")


def write_feature(folder: Path, wanted: str, endpoint: str | None, output: Path | None) -> list[str]:
    task = finished_task(folder)
    if task.analysis.kind not in ("scan", "atlas"):
        raise InputError(f"{folder} is a {task.analysis.kind} analysis. Name a scan's folder.")
    if (task.analysis.kind == "atlas") != bool(endpoint):
        fault = "one endpoint. Leave out" if endpoint else "many endpoints. Choose one with"
        raise InputError(f"{folder} has {fault} --endpoint.")
    feature = _feature(task, wanted)
    output = output or Path("".join(each if each.isalnum() else "-" for each in f"{feature} {endpoint or ''}".strip()))
    if output.exists():
        raise InputError(f"{output} exists. Remove it, or choose another --output.")
    fits = joined(rows[rows["feature"] == feature] for rows in task.pieces("associations"))
    scan = _scan_of(task, endpoint) if endpoint else task
    fits = fits[fits["endpoint"] == endpoint] if endpoint else fits
    refit = _refit(scan, feature, fits)

    found = defaultdict(list, leading=[fits.assign(binary=are_binary(scan, fits["feature"]))])
    for model in refit.models:
        for name, table in residual_tables(refit, model).items():
            found[name].append(table)
    found["calibration"] += calibration_tables(refit)
    with TemporaryDirectory() as scratch:
        _write_results(task, folder, Path(scratch) / task.name, found, endpoint)
        files = feature_files(task.study, task.name, Path(scratch), endpoint)
    for name, content in files.items():
        write_bytes(content, output / name)
    return [f"Wrote {output / 'feature.html'}, with each figure's files beside it."]


def _feature(task: Task, wanted: str) -> str:
    """By its name, its label or its symbol."""
    names = task.feature_source.names
    unlabelled = {label: name for name, label in Vocabulary(task.study, task.name).names.items()}
    if wanted not in names:
        wanted = unlabelled.get(wanted, wanted)
        symbols = task.with_symbols(pd.DataFrame({"feature": names})).get("symbol", pd.Series(names))
        sharing = names[(symbols.str.lower() == wanted.lower()).fillna(False).to_numpy(bool)]
        if len(sharing) > 1:
            raise InputError(f"{wanted!r} stands for several features: {examples(sharing)}. Name one of them.")
        wanted = next(iter(sharing), wanted)
    return names[find_names([wanted], names, "The scan")[0]]


def _scan_of(atlas: Task, endpoint: str) -> Task:
    listed = {one.name: one for one in read_listed(atlas.study, atlas.analysis.endpoint)}
    if endpoint not in listed:
        raise InputError(f"The atlas has no endpoint {endpoint!r}. {suggestion(endpoint, list(listed))}")
    _, _, scan = next(scans_of(atlas, [listed[endpoint]]))
    if scan is None:
        raise InputError(f"{endpoint} was not fitted. The atlas's endpoints.tsv says why.")
    return scan


def _refit(scan: Task, feature: str, fits: pd.DataFrame) -> Refit:
    own = fits[fits["cause"] == scan.cause]
    if not own["status"].isin(ESTIMATED).any():
        reason = f"its status is {own['status'].iloc[0]}" if len(own) else "it was not scanned"
        raise InputError(f"{feature} has no estimate for {scan.cause} to draw: {reason}.")
    return next(refits_of(scan, own.replace({"status": {"screened_out": "ok"}}), [feature]))


def _write_results(task: Task, folder: Path, copy: Path, found: dict[str, list], endpoint: str | None) -> None:
    """The analysis's folder as it would be if this feature alone led it. Tables of all features are left out."""
    copy.mkdir()
    for name, table in KINDS[task.analysis.kind].results.items():
        path = copy / f"{name}.parquet"
        columns = table.columns.split()
        if name in found or "feature" in columns:
            rows = stacked(found[name], columns) if name != "leading" else found[name][0]
            write_table(task.with_symbols(rows.assign(endpoint=endpoint) if endpoint else rows), path, "")
        elif (folder / path.name).is_file():
            shutil.copyfile(folder / path.name, path)
