"""Builds the page from a study's result tables."""

from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from survcore.report import formats
from survcore.report.cohort import describe_cohort
from survcore.report.scan.section import describe_scan
from survcore.report.settings import shown_settings
from survcore.results.tables import read_table
from survcore.study.schema import Study

# A kind's function gives its template, templates/KIND.html, what to show: at least the summary's sentences.
KINDS: dict[str, Callable[..., dict[str, Any]]] = {"scan": describe_scan}
FORMATS = ("count", "counted", "number", "ratio", "ratio_with_interval", "percent", "p_value")


def render_report(study: Study, results: Path, provenance: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("survcore.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(formats, name) for name in FORMATS}
    environment.tests["known"] = pd.notna
    return environment.get_template("page.html").render(
        title=study.study.title,
        analyses=[_describe(study, name, results / name) for name in study.analyses],
        settings=shown_settings(study),
        settings_hash=provenance["settings_hash"],
        software=provenance["software"],
        inputs=[(PurePath(path).name, digest) for path, digest in provenance["inputs"].items()],
    )


def _describe(study: Study, name: str, folder: Path) -> dict[str, Any]:
    @cache
    def tables(table: str, columns: tuple[str, ...] | None = None) -> pd.DataFrame:
        return read_table(folder / f"{table}.parquet", columns)

    analysis = study.analyses[name]
    endpoint = study.endpoints[analysis.endpoint]
    checks = pd.concat([tables("incidence_checks"), tables("checks")])
    return {
        "name": name,
        "settings": analysis,
        "endpoint": endpoint,
        "checks": list(checks.sort_values("verdict", kind="stable").itertuples()),
        **describe_cohort(tables, endpoint, str(analysis.cause)),
        **KINDS[analysis.kind](tables, analysis, endpoint),
    }
